import type { CommandOutput, OutputStream } from "./protocol.js";

/** The result of a command that has exited. `stdout` and `stderr` are decoded as UTF-8. */
export interface RunResult extends CommandOutput {
  /** The bytes of `stdout`, which need not be UTF-8. */
  stdoutBytes: Buffer;
}

/** The chunks that arrived in `output` notifications before the result. */
export type StreamedChunks = Record<OutputStream, Buffer[]>;

export function decodeRunResult(output: CommandOutput, chunks: StreamedChunks = { stdout: [], stderr: [] }): RunResult {
  const stdoutBytes = Buffer.concat([...chunks.stdout, Buffer.from(output.stdout, "base64")]);
  const stderrBytes = Buffer.concat([...chunks.stderr, Buffer.from(output.stderr, "base64")]);
  let stdoutText: string | undefined;
  return {
    ...output,
    // Decoded on first use, so that a caller that needs only the bytes of a large output does not pay for the text.
    get stdout(): string {
      stdoutText ??= stdoutBytes.toString();
      return stdoutText;
    },
    set stdout(text: string) {
      stdoutText = text;
    },
    stdoutBytes,
    stderr: stderrBytes.toString(),
  };
}

export function encodeInput(input: string | Uint8Array = ""): string {
  return Buffer.from(input).toString("base64");
}

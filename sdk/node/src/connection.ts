import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { Socket } from "node:net";
import type { Readable } from "node:stream";

import { BackendError, type BelljarError, convertFailure, InvalidCallError, VersionMismatchError } from "./errors.js";
import {
  type ActionMethodName,
  type ActionOf,
  type ActionResultOf,
  type MethodName,
  type ParamsOf,
  PROTOCOL_VERSION,
  type ResultOf,
} from "./methods.js";
import platformPackage from "./program.cjs";
import type * as rpc from "./protocol.js";

/** How to start the server. */
export interface ServerOptions {
  /**
   * The command that starts `belljar rpc`, such as `["ssh", "host", "belljar", "rpc"]`.
   * The default program is `BELLJAR_PROGRAM`, or else the one that npm installed, or else `belljar` on `PATH`.
   */
  server?: readonly string[];
}

export interface Abortable {
  /** Cancels the call, which then rejects with the signal's reason. */
  signal?: AbortSignal;
}

export interface RequestOptions extends Abortable {
  /** Receives the `output` notifications of the request. */
  onOutput?: (stream: rpc.OutputStream, chunk: Buffer) => void;
}

interface RpcResponse {
  id: number | null;
  result?: unknown;
  error?: { code: number; message: string; data?: rpc.Failure };
}

type RpcNotification = {
  [M in keyof rpc.ServerNotifications]: { method: M; params: rpc.ServerNotifications[M] };
}[keyof rpc.ServerNotifications];

interface PendingCall extends Pick<RequestOptions, "onOutput"> {
  resolve: (result: unknown) => void;
  reject: (error: BelljarError) => void;
}

const HANDSHAKE_REQUEST_ID = 0;
const METHOD_NOT_FOUND = -32601;
/** The length of the end of the server's standard error that is kept for an error message. */
const STDERR_TAIL_LENGTH = 2000;
/** The server cannot read the id of a longer request, so the call would never get a response. */
const MAX_MESSAGE_BYTES = 16 << 20;

/**
 * A `belljar rpc` process. It keeps Node's event loop alive only while a call is pending.
 *
 * Requests are queued until the handshake succeeds, so a server with another protocol version executes none.
 */
export class Connection {
  onTraffic: ((event: rpc.HostTraffic) => void) | undefined;
  readonly #command: readonly string[];
  readonly #serverProcess: ChildProcessWithoutNullStreams;
  readonly #serverExited: Promise<void>;
  readonly #pendingCalls = new Map<number, PendingCall>();
  /** `undefined` once the handshake has succeeded. */
  #queuedMessages: Buffer[] | undefined = [];
  #lastRequestId = HANDSHAKE_REQUEST_ID;
  #closeReason: BelljarError | undefined;

  constructor({ server }: ServerOptions) {
    this.#command = server ?? [process.env.BELLJAR_PROGRAM ?? platformPackage.findProgram() ?? "belljar", "rpc"];
    const [program = "", ...args] = this.#command;
    const serverProcess = spawn(program, args, { windowsHide: true });
    this.#serverProcess = serverProcess;

    let stderrTail = "";
    serverProcess.stderr.setEncoding("utf8").on("data", (text: string) => {
      stderrTail = (stderrTail + text).slice(-STDERR_TAIL_LENGTH);
    });
    // A write fails only if the server has exited, which the "close" event reports.
    serverProcess.stdin.on("error", () => undefined);
    readLines(serverProcess.stdout, (line) => this.#handleLine(line));
    this.#serverExited = new Promise((resolve) => {
      serverProcess.on("error", (error) => {
        const hint = "install belljar, and put it on PATH or name it in BELLJAR_PROGRAM";
        this.#rejectAllCalls(new BackendError(`cannot start ${program}: ${error.message}\n  fix: ${hint}`, hint));
        resolve();
      });
      serverProcess.on("close", (exitCode, signal) => {
        const exitReason = signal ?? `status ${exitCode ?? 0}`;
        this.#rejectAllCalls(new BackendError(`${program} has exited with ${exitReason}\n${stderrTail}`.trim()));
        resolve();
      });
    });

    const params: ParamsOf<"handshake"> = { protocolVersion: PROTOCOL_VERSION };
    serverProcess.stdin.write(encodeMessage({ id: HANDSHAKE_REQUEST_ID, method: "handshake", params }));
    this.#setKeepAlive(false);
  }

  /** Calls a method. The type of the result follows from `method`, and from `params.action` if there is one. */
  call<M extends ActionMethodName, A extends ActionOf<M>>(
    method: M,
    params: Omit<ParamsOf<M>, "action"> & { action: A },
    options?: RequestOptions,
  ): Promise<ActionResultOf<M, A>>;
  call<M extends Exclude<MethodName, ActionMethodName>>(
    method: M,
    params: ParamsOf<M>,
    options?: RequestOptions,
  ): Promise<ResultOf<M>>;
  async call(method: MethodName, params: object, { signal, onOutput }: RequestOptions = {}): Promise<unknown> {
    signal?.throwIfAborted();
    if (this.#closeReason) throw this.#closeReason;
    const id = ++this.#lastRequestId;
    this.#sendMessage({ id, method, params });

    const cancelParams: rpc.ClientNotifications["cancel"] = { id };
    const cancelCall = (): void => this.#sendMessage({ method: "cancel", params: cancelParams });
    signal?.addEventListener("abort", cancelCall);
    try {
      return await new Promise((resolve, reject) => {
        this.#pendingCalls.set(id, { resolve, reject, onOutput });
        this.#setKeepAlive(true);
      });
    } catch (error) {
      signal?.throwIfAborted();
      throw error;
    } finally {
      signal?.removeEventListener("abort", cancelCall);
    }
  }

  /** Waits until the server has cleaned up and exited. Pending and later calls reject with `reason`. */
  async close(reason: BelljarError): Promise<void> {
    this.#rejectAllCalls(reason);
    this.#setKeepAlive(true);
    this.#serverProcess.stdin.end();
    await this.#serverExited;
  }

  #sendMessage(message: object): void {
    const line = encodeMessage(message);
    if (this.#queuedMessages) this.#queuedMessages.push(line);
    else this.#serverProcess.stdin.write(line);
  }

  #handleLine(line: string): void {
    // A remote login shell can print a banner before the server starts.
    if (!line.startsWith('{"')) return;
    const message = JSON.parse(line) as RpcResponse | RpcNotification;
    if ("method" in message) this.#handleNotification(message);
    else if (message.id === HANDSHAKE_REQUEST_ID) this.#completeHandshake(message);
    else this.#completeCall(message);
  }

  #handleNotification({ method, params }: RpcNotification): void {
    switch (method) {
      case "traffic":
        this.onTraffic?.(params.traffic);
        break;
      case "output":
        this.#pendingCalls.get(Number(params.id))?.onOutput?.(params.stream, Buffer.from(params.bytes, "base64"));
        break;
    }
  }

  #completeHandshake(response: RpcResponse): void {
    if (this.#closeReason) return;
    const error = checkHandshakeResponse(response, this.#command);
    if (error) {
      this.#rejectAllCalls(error);
      this.#serverProcess.stdin.end();
      return;
    }
    for (const line of this.#queuedMessages ?? []) this.#serverProcess.stdin.write(line);
    this.#queuedMessages = undefined;
  }

  #completeCall({ id, result, error }: RpcResponse): void {
    if (id === null) return;
    const pendingCall = this.#pendingCalls.get(id);
    if (!pendingCall) return;
    this.#pendingCalls.delete(id);
    this.#setKeepAlive(this.#pendingCalls.size > 0);
    if (!error) pendingCall.resolve(result);
    else if (error.data) pendingCall.reject(convertFailure(error.data));
    else pendingCall.reject(new InvalidCallError(error.message));
  }

  /** Rejects the pending calls and all later ones. If this is called again, the first reason stays. */
  #rejectAllCalls(reason: BelljarError): void {
    this.#closeReason ??= reason;
    for (const pendingCall of this.#pendingCalls.values()) pendingCall.reject(this.#closeReason);
    this.#pendingCalls.clear();
  }

  #setKeepAlive(shouldKeepAlive: boolean): void {
    const { stdin, stdout, stderr } = this.#serverProcess;
    const pipes = [stdin, stdout, stderr].filter((stream) => stream instanceof Socket);
    for (const handle of [this.#serverProcess, ...pipes]) {
      if (shouldKeepAlive) handle.ref();
      else handle.unref();
    }
  }
}

function encodeMessage(message: object): Buffer {
  const line = Buffer.from(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
  if (line.length > MAX_MESSAGE_BYTES) {
    throw new InvalidCallError(`the request has ${line.length} bytes, and the limit is ${MAX_MESSAGE_BYTES >> 20} MiB`);
  }
  return line;
}

/** Returns the error with which calls reject, unless the server has the SDK's protocol version. */
function checkHandshakeResponse({ result, error }: RpcResponse, command: readonly string[]): BelljarError | undefined {
  const server = `\`${command.join(" ")}\``;
  if (error?.code === METHOD_NOT_FOUND) return new VersionMismatchError(`${server}, which has no handshake,`, 0);
  if (error) return new BackendError(`the handshake with ${server} failed: ${error.message}`);
  const { protocolVersion, belljarVersion } = result as ResultOf<"handshake">;
  if (protocolVersion === PROTOCOL_VERSION) return undefined;
  return new VersionMismatchError(`${server} (belljar ${belljarVersion})`, protocolVersion);
}

/** Splits `stream` at line feeds. `readline` is slower, because it also searches for other line endings. */
function readLines(stream: Readable, onLine: (line: string) => void): void {
  let partialLine = "";
  stream.setEncoding("utf8").on("data", (chunk: string) => {
    const [firstPart = "", ...laterParts] = chunk.split("\n");
    partialLine += firstPart;
    for (const part of laterParts) {
      onLine(partialLine);
      partialLine = part;
    }
  });
}

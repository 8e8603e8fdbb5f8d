import type { Abortable } from "./connection.js";
import { ignoreUnavailableError } from "./errors.js";
import type { ActionResultOf } from "./methods.js";
import type { HelperAction } from "./protocol.js";
import type { Scope } from "./scope.js";

async function performHelperAction<A extends HelperAction>(
  { connection, address }: Scope,
  action: A,
  options?: Abortable,
): Promise<ActionResultOf<"helper", A>> {
  return await connection.call("helper", { desktop: address.desktop, action }, options);
}

/** Starts jobs of the desktop's helper. Each job is a child process of the guest agent. */
export class HelperLauncher {
  constructor(private readonly scope: Scope) {}

  /** `picker` reports the control under the pointer as JSON, ten times a second. */
  async start(name: "picker", options?: Abortable): Promise<HelperJob> {
    const jobId = await performHelperAction(this.scope, { start: name }, options);
    return new HelperJob(this.scope, jobId);
  }
}

/** A running job of the helper. Iterating over it yields its output lines. */
export class HelperJob implements AsyncDisposable, AsyncIterable<string> {
  constructor(
    private readonly scope: Scope,
    private readonly jobId: number,
  ) {}

  /** Waits for the next output line. Returns `null` after `close`. */
  async nextLine(options?: Abortable): Promise<string | null> {
    return await performHelperAction(this.scope, { nextLine: this.jobId }, options);
  }

  async close(): Promise<void> {
    await performHelperAction(this.scope, { end: this.jobId });
  }

  async *[Symbol.asyncIterator](): AsyncIterator<string> {
    for (let line = await this.nextLine(); line !== null; line = await this.nextLine()) yield line;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.close().catch(ignoreUnavailableError);
  }
}

import { ignoreUnavailableError } from "./errors.js";
import { SearchRoot } from "./locator.js";
import type { ActionResultOf } from "./methods.js";
import type * as rpc from "./protocol.js";
import { type CallOptions, getCallAddress, performSurfaceAction, type Scope } from "./scope.js";
import { selectWindow, type Window, type WindowOptions } from "./window.js";

/** A running program. Its windows include those of the processes that it starts. */
export class Application extends SearchRoot implements AsyncDisposable {
  /** The process id on the desktop. */
  readonly pid: number;

  constructor({ connection, address }: Scope, { application, pid }: rpc.Started) {
    super({ connection, address: { ...address, application } });
    this.pid = pid;
  }

  /** Returns the application's one window with this title or id, or by default its main window. */
  window(options?: WindowOptions): Window {
    return selectWindow(this.scope, options);
  }

  /** Lists the application's windows, oldest first. */
  async windows(options?: CallOptions): Promise<rpc.WindowInfo[]> {
    return await performSurfaceAction(this.scope, "windows", options);
  }

  async isRunning(): Promise<boolean> {
    return await this.#performAction("isRunning");
  }

  /** Returns the exit status, or `null` for an application that was attached rather than launched. */
  async waitForExit(options?: CallOptions): Promise<number | null> {
    return await this.#performAction("waitForExit", options);
  }

  /** Keeps the desktop's `dispose` from terminating the application. */
  async leaveRunning(): Promise<void> {
    await this.#performAction("leaveRunning");
  }

  /** Kills the application and the processes that it started. `Window.close` sends a close request instead. */
  async close(): Promise<void> {
    await this.#performAction("close");
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.close().catch(ignoreUnavailableError);
  }

  async #performAction<A extends rpc.ApplicationAction>(
    action: A,
    options?: CallOptions,
  ): Promise<ActionResultOf<"application", A>> {
    return await this.scope.connection.call("application", { place: getCallAddress(this.scope, options), action }, options);
  }
}

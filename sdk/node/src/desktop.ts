import { Application } from "./application.js";
import { type Abortable, Connection, type ServerOptions } from "./connection.js";
import { SandboxUnavailableError } from "./errors.js";
import { HelperLauncher } from "./helper.js";
import { decodeRunResult, encodeInput, type RunResult } from "./output.js";
import type * as rpc from "./protocol.js";
import { type SandboxOptions, SandboxRuntime } from "./runtime.js";
import { type CallOptions, performSurfaceAction } from "./scope.js";
import { type Text, toTextMatch } from "./text.js";
import { selectWindow, Surface, type Window, type WindowOptions } from "./window.js";

export interface DesktopOptions extends SandboxOptions, ServerOptions {
  /** `local` drives the user's own desktop, without a box. Nothing falls back to it. */
  runtime?: "sandbox" | "local" | SandboxRuntime;
  /** The default timeout of a call, in milliseconds. */
  timeout?: number;
}

/** Identifies a program by one of its windows. */
export type Target = { pid: number } | { program: string } | { title: Text };

export interface LaunchOptions extends Omit<rpc.LaunchRequest, "target">, Abortable {
  /** For a program whose window belongs to a process that is not its descendant. */
  target?: Target;
}

export interface DesktopRunOptions extends Omit<rpc.DesktopRun, "command" | "input">, Abortable {
  input?: string | Uint8Array;
}

/** A desktop on which programs run. It is disposed of when this process exits, at the latest. */
export class Desktop extends Surface implements AsyncDisposable {
  readonly runtimeName: string;
  /** The driver and where it runs, such as `atspi@sandbox`. */
  readonly backendName: string;
  readonly sandboxId: string;
  readonly ownsSandbox: boolean;
  /** Starts other jobs of the desktop's helper. */
  readonly guestHelper = new HelperLauncher(this.scope);
  #disposal: Promise<unknown> | undefined;

  private constructor(connection: Connection, created: rpc.Created) {
    super({ connection, address: { desktop: created.desktop } });
    this.runtimeName = created.runtimeName;
    this.backendName = created.backendName;
    this.sandboxId = created.sandboxId;
    this.ownsSandbox = created.ownsSandbox;
  }

  /** Starts a desktop, or joins the one that `sandboxId` or `shared` selects. */
  static async create({ runtime = "sandbox", server, ...overrides }: DesktopOptions = {}): Promise<Desktop> {
    const sandboxRuntime = runtime instanceof SandboxRuntime ? runtime : new SandboxRuntime({});
    const { transcript, ...options } = { ...sandboxRuntime.options, ...overrides };
    const params: rpc.CreateParams = {
      ...options,
      runtime: runtime instanceof SandboxRuntime ? "sandbox" : runtime,
      traffic: transcript?.onTraffic !== undefined,
    };
    const connection = new Connection({ server });
    connection.onTraffic = transcript?.onTraffic;
    try {
      return await sandboxRuntime.prepare(async () => new Desktop(connection, await connection.call("create", params)));
    } catch (error) {
      await connection.close(createDisposedError());
      throw error;
    }
  }

  /** Starts a program, and waits for its first window. */
  async launch({ signal, target, ...options }: LaunchOptions): Promise<Application> {
    const { connection, address } = this.scope;
    const launch = { ...options, target: target && toRpcTarget(target) };
    const started = await connection.call("launch", { desktop: address.desktop, launch }, { signal });
    return new Application(this.scope, started);
  }

  /** Waits for a program that another client started. Disposing of the desktop leaves that program running. */
  async attach(target: Target, options?: Abortable): Promise<Application> {
    const { connection, address } = this.scope;
    const started = await connection.call("attach", { desktop: address.desktop, target: toRpcTarget(target) }, options);
    return new Application(this.scope, started);
  }

  /** Runs a program with its arguments on the desktop, and waits for it to exit. No shell interprets `command`. */
  async run(command: string[], { signal, input, ...options }: DesktopRunOptions = {}): Promise<RunResult> {
    const { connection, address } = this.scope;
    const run = { ...options, command, input: encodeInput(input) };
    return decodeRunResult(await connection.call("run", { desktop: address.desktop, run }, { signal }));
  }

  /** Returns the one window with this title or id, of any program. */
  window(options: WindowOptions): Window {
    return selectWindow(this.scope, options);
  }

  /** Lists the windows of all programs, oldest first. */
  async windows(options?: CallOptions): Promise<rpc.WindowInfo[]> {
    return await performSurfaceAction(this.scope, "windows", options);
  }

  /**
   * Terminates the programs that this object launched. Stops the desktop if `ownsSandbox` is true and `keepRunning` is not set.
   * Every step is attempted, and the error's cause is an `AggregateError` of those that failed. A second call does nothing.
   */
  async dispose(): Promise<void> {
    await this.#disposeOnce({ stop: false });
  }

  /** Like `dispose`, but stops the desktop even if another client started it. */
  async stop(): Promise<void> {
    await this.#disposeOnce({ stop: true });
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.dispose();
  }

  async #disposeOnce({ stop }: { stop: boolean }): Promise<void> {
    if (this.#disposal) {
      // Only the first call reports an error.
      await Promise.allSettled([this.#disposal]);
      return;
    }
    const { connection, address } = this.scope;
    const response = connection.call("dispose", { desktop: address.desktop, stop });
    this.#disposal = response.finally(() => connection.close(createDisposedError()));
    await this.#disposal;
  }
}

function toRpcTarget(target: Target): rpc.Target {
  return "title" in target ? { title: toTextMatch(target.title) } : target;
}

function createDisposedError(): SandboxUnavailableError {
  return new SandboxUnavailableError("the desktop has been disposed of", "disposed");
}

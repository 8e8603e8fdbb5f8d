import { type Abortable, Connection, type RequestOptions, type ServerOptions } from "./connection.js";
import { InvalidCallError } from "./errors.js";
import type { ActionResultOf } from "./methods.js";
import { decodeRunResult, encodeInput, type RunResult, type StreamedChunks } from "./output.js";
import type * as rpc from "./protocol.js";

export interface ProjectOptions extends ServerOptions {
  /** The project directory. Defaults to the server's working directory. */
  folder?: string;
}

/** The policy options have the names of the command line's flags. */
export interface RunOptions extends rpc.PolicyOptions, Abortable {
  /** Whether the run can be undone. Defaults to true. */
  checkpoint?: boolean;
  input?: string | Uint8Array;
}

export interface UndoOptions {
  /** Also reverts git directories, which discards later commits. */
  git?: boolean;
}

export interface RestoreOptions extends UndoOptions {
  /** Defaults to all paths. */
  paths?: string[];
}

/** Selects the box's changes at and below `paths`, or all of them. An empty `paths` is an error. */
export type ChangeSelection = { paths: string[]; all?: never } | { all: true; paths?: never };

export type ApplyOptions = ChangeSelection & {
  /** Also deletes the paths that were deleted in the box. */
  deletions?: boolean;
};

/** A project's box, history and snapshots. No method asks for confirmation. */
export class Project implements AsyncDisposable {
  readonly #connection: Connection;
  readonly #directory: string | undefined;

  constructor({ folder, server }: ProjectOptions = {}) {
    this.#connection = new Connection({ server });
    this.#directory = folder;
  }

  /** Runs a program with its arguments in the box, and waits for it to exit. A non-zero status is not an error. */
  async run(command: string[], { signal, input, checkpoint, ...policy }: RunOptions = {}): Promise<RunResult> {
    const run = { command, policy, checkpoint, input: encodeInput(input), stream: true };
    const chunks: StreamedChunks = { stdout: [], stderr: [] };
    const output = await this.#performAction({ run }, { signal, onOutput: (stream, chunk) => chunks[stream].push(chunk) });
    return decodeRunResult(output, chunks);
  }

  /** Lists the runs that changed the project, oldest first. */
  async runs(): Promise<rpc.RunRecord[]> {
    return await this.#performAction("runs");
  }

  /** Lists the changes of a run to the project, by default of the newest, and all changes that the box holds. */
  async changes(runId?: number): Promise<rpc.ChangesRecord> {
    return await this.#performAction({ changes: { run: runId } });
  }

  /** Reverts a run, by default the newest that is not undone. */
  async undo(runId?: number, { git = false }: UndoOptions = {}): Promise<rpc.UndoRecord> {
    return await this.#performAction({ undo: { run: runId, git } });
  }

  async createSnapshot(name: string): Promise<rpc.SnapshotRecord> {
    return await this.#performAction({ createSnapshot: name });
  }

  /** Lists the snapshots, oldest first. */
  async snapshots(): Promise<rpc.SnapshotRecord[]> {
    return await this.#performAction("snapshots");
  }

  /** Restores the snapshot `name`, after saving what that replaces. */
  async restoreSnapshot(name: string, { paths = [], git = false }: RestoreOptions = {}): Promise<rpc.EditsRecord> {
    return await this.#performAction({ restoreSnapshot: { name, paths, git } });
  }

  /** Returns what has changed since the snapshot `name`. */
  async diffSnapshot(name: string): Promise<rpc.DiffRecord> {
    return await this.#performAction({ diffSnapshot: name });
  }

  async deleteSnapshot(name: string): Promise<void> {
    await this.#performAction({ deleteSnapshot: name });
  }

  /** Moves changes from the box to the host. A conflict is listed in the result, and is not an error. */
  async apply(options: ApplyOptions): Promise<rpc.ApplyRecord> {
    return await this.#performAction({ apply: options });
  }

  /** Discards changes that the box holds. This cannot be undone. */
  async reset(selection: ChangeSelection): Promise<void> {
    await this.#performAction({ reset: selection });
  }

  /** Lists the boxes of all of the user's projects. */
  async boxes(): Promise<rpc.BoxRecord[]> {
    return await this.#performAction("boxes");
  }

  /** Removes and returns the boxes of the projects that no longer exist. Their snapshots stay. */
  async pruneBoxes(): Promise<rpc.BoxRecord[]> {
    return await this.#performAction("pruneBoxes");
  }

  /** Terminates the running commands, and stops the server. */
  async dispose(): Promise<void> {
    await this.#connection.close(new InvalidCallError("the project has been disposed of"));
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.dispose();
  }

  async #performAction<A extends rpc.ProjectAction>(action: A, options?: RequestOptions): Promise<ActionResultOf<"project", A>> {
    return await this.#connection.call("project", { project: this.#directory, action }, options);
  }
}

import type { Desktop } from "./desktop.js";
import { SandboxUnavailableError } from "./errors.js";
import type { HelperLauncher } from "./helper.js";
import type { CreateParams, HostTraffic } from "./protocol.js";

export interface SandboxOptions extends Omit<CreateParams, "runtime" | "timeout" | "traffic"> {
  /** `onTraffic` receives the events of the connection to the desktop's helper. They contain no text that is typed or read. */
  transcript?: { onTraffic?: (event: HostTraffic) => void };
}

/** The `sandbox` runtime with options. An instance can be used for one desktop. */
export class SandboxRuntime {
  #desktop: Desktop | undefined;
  #isInUse = false;

  constructor(readonly options: SandboxOptions) {}

  /** The value of the `sandboxId` option that joins the desktop. `undefined` until the desktop has been created. */
  get sandboxId(): string | undefined {
    return this.#desktop?.sandboxId;
  }

  /** Whether the desktop was started by this runtime. */
  get ownsSandbox(): boolean {
    return this.#desktop?.ownsSandbox ?? false;
  }

  /** Starts other jobs of the desktop's helper. `undefined` until the desktop has been created. */
  get guestHelper(): HelperLauncher | undefined {
    return this.#desktop?.guestHelper;
  }

  /** Binds this runtime to the result of `createDesktop`. Only `Desktop.create` calls this. */
  async prepare(createDesktop: () => Promise<Desktop>): Promise<Desktop> {
    if (this.#isInUse) throw new SandboxUnavailableError("the runtime has already been used for a desktop", "disposed");
    this.#isInUse = true;
    try {
      this.#desktop = await createDesktop();
      return this.#desktop;
    } catch (error) {
      this.#isInUse = false;
      throw error;
    }
  }
}

export function createSandboxRuntime(options: SandboxOptions = {}): SandboxRuntime {
  return new SandboxRuntime(options);
}

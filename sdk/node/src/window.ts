import { Keyboard, Mouse, Pen, Touchscreen } from "./devices.js";
import { SearchRoot } from "./locator.js";
import type { ActionResultOf } from "./methods.js";
import type * as rpc from "./protocol.js";
import { type CallOptions, getCallAddress, performSurfaceAction, type Scope } from "./scope.js";
import { decodeScreenshot, type ScreenshotOptions } from "./screenshot.js";
import { type Text, type TextOptions, toTextMatch } from "./text.js";

export type WindowOptions = (TextOptions & { title: Text }) | { id: rpc.WindowId };

export function selectWindow({ connection, address }: Scope, options?: WindowOptions): Window {
  return new Window({ connection, address: { ...address, window: toWindowSelector(options) } });
}

function toWindowSelector(options?: WindowOptions): rpc.WindowSelector {
  if (!options) return "main";
  if ("id" in options) return { id: options.id };
  return { title: toTextMatch(options.title, options) };
}

/** A desktop or a window. */
export abstract class Surface extends SearchRoot {
  readonly mouse = new Mouse(this.scope);
  readonly keyboard = new Keyboard(this.scope);

  /** Returns a PNG. A window is raised first if another window covers it. */
  async screenshot(options?: ScreenshotOptions): Promise<Buffer> {
    return await decodeScreenshot(await performSurfaceAction(this.scope, "screenshot", options), options);
  }

  /** Returns the lines of text that OCR finds. Requires tesseract. */
  async readText(options?: CallOptions): Promise<rpc.PixelText[]> {
    return await performSurfaceAction(this.scope, "readText", options);
  }
}

/** A window, which need not exist yet. Each call waits until the window exists. */
export class Window extends Surface {
  readonly touchscreen = new Touchscreen(this.scope);
  readonly pen = new Pen(this.scope);

  async waitFor(options?: CallOptions): Promise<rpc.WindowInfo> {
    return await this.#performAction("waitFor", options);
  }

  async waitForClose(options?: CallOptions): Promise<void> {
    await this.#performAction("waitForClose", options);
  }

  async title(options?: CallOptions): Promise<string> {
    return (await this.waitFor(options)).title;
  }

  async bounds(options?: CallOptions): Promise<rpc.Rect> {
    return (await this.waitFor(options)).bounds;
  }

  async focus(options?: CallOptions): Promise<void> {
    await this.#performAction("focus", options);
  }

  async move(x: number, y: number, options?: CallOptions): Promise<void> {
    await this.#performAction({ moveTo: { x, y } }, options);
  }

  async resize(width: number, height: number, options?: CallOptions): Promise<void> {
    await this.#performAction({ resize: { width, height } }, options);
  }

  /** Sends a close request, and waits until the window has closed or has opened a dialog. */
  async close(options?: CallOptions): Promise<void> {
    await this.#performAction("close", options);
  }

  async #performAction<A extends rpc.WindowAction>(action: A, options?: CallOptions): Promise<ActionResultOf<"window", A>> {
    return await this.scope.connection.call("window", { place: getCallAddress(this.scope, options), action }, options);
  }
}

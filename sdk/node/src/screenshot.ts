import { writeFile } from "node:fs/promises";

import type { Picture } from "./protocol.js";
import type { CallOptions } from "./scope.js";

export interface ScreenshotOptions extends CallOptions {
  /** A file on this machine to which the PNG is also written. */
  path?: string;
}

/** Returns the PNG, after writing it to `path` if that is set. */
export async function decodeScreenshot(screenshot: Picture, { path }: ScreenshotOptions = {}): Promise<Buffer> {
  const png = Buffer.from(screenshot.png, "base64");
  if (path !== undefined) await writeFile(path, png);
  return png;
}

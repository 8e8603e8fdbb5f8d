import { execFileSync } from "node:child_process";

import { chromium } from "@playwright/test";

/** Launches the system's Chromium, which can resolve no host except 127.0.0.1. */
export async function launchBrowser() {
  const executablePath = execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim();
  return await chromium.launch({ executablePath, args: ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"] });
}

// Importing this module gives the process a temporary home directory, and a project in it as the working directory.

import { execFileSync } from "node:child_process";
import { chmodSync, cpSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, realpathSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";

export const sdkDirectory = join(import.meta.dirname, "..");
export const repositoryDirectory = join(sdkDirectory, "../..");
export const belljarProgram = realpathSync(process.env.BELLJAR_PROGRAM ?? "set BELLJAR_PROGRAM, as scripts/test-node does");
export const playwrightProgram = join(sdkDirectory, "node_modules/.bin/playwright");
export const temporaryDirectory = mkdtempSync(join(tmpdir(), "belljar-test-"));
export const homeDirectory = join(temporaryDirectory, "home");
export const projectDirectory = join(homeDirectory, "app");

export const PYTHON = "/usr/bin/python3";
export const FORM_APP = { executable: PYTHON, args: ["gtk_form.py", "3"] };
/** Long enough for a busy machine. No test waits until it expires. */
export const LONG_TIMEOUT_MS = 60_000;
/** A command whose 20 arguments total 1 MB. Each is below the limit that Linux has for one argument. */
export const LARGE_COMMAND = ["printf", "%s", ...Array.from({ length: 20 }, (_, index) => String(index).padEnd(50_000, "x"))];
export const LARGE_COMMAND_OUTPUT = LARGE_COMMAND.slice(2).join("");

const POLL_INTERVAL_MS = 20;
const INHERITED_VARIABLES = ["PATH", "CI", "NODE_TEST_CONTEXT", "STUDIO_SCREENSHOT_PATH"];

cpSync(join(repositoryDirectory, "tests/linux/desktop/programs"), projectDirectory, { recursive: true });
for (const path of ["my-app", "build/my-app"]) {
  cpSync(join(projectDirectory, "my_app.py"), join(projectDirectory, path));
  chmodSync(join(projectDirectory, path), 0o755);
}
mkdirSync(join(projectDirectory, "node_modules"));
symlinkSync(sdkDirectory, join(projectDirectory, "node_modules/belljar"));
for (const name of Object.keys(process.env)) {
  if (!INHERITED_VARIABLES.includes(name)) Reflect.deleteProperty(process.env, name);
}
Object.assign(process.env, { HOME: homeDirectory, LANG: "C.UTF-8", BELLJAR_PROGRAM: belljarProgram });
process.chdir(projectDirectory);
process.on("exit", () => execFileSync("sh", ["-c", 'chmod -R u+rwX "$0"; rm -rf "$0"', temporaryDirectory]));

/** The environment for a child process that must not act as a part of this test run. */
export const childEnvironment = { ...process.env, NODE_TEST_CONTEXT: undefined } as unknown as Record<string, string>;

/** Returns the names of the processes that run in the box of a project in the temporary home directory. */
export function listBoxProcesses() {
  const names = [];
  for (const pid of readdirSync("/proc")) {
    try {
      const isInBox = readFileSync(`/proc/${pid}/mountinfo`, "utf8").includes(homeDirectory);
      if (isInBox) names.push(readFileSync(`/proc/${pid}/comm`, "utf8").trim());
    } catch {
      // The entry is not a process, or the process has exited.
    }
  }
  return names;
}

export function isRunningInBox(processName: string) {
  return listBoxProcesses().includes(processName);
}

export async function waitUntil(description: string, predicate: () => boolean | Promise<boolean>) {
  const deadline = Date.now() + LONG_TIMEOUT_MS;
  while (!(await predicate())) {
    if (Date.now() > deadline) throw new Error(`timed out waiting until ${description}`);
    await setTimeout(POLL_INTERVAL_MS);
  }
}

export async function waitUntilBoxIsIdle() {
  await waitUntil("only the keeper runs in the box", () => listBoxProcesses().every((name) => name === "belljar-keeper"));
}

export function readPngWidth(png: Buffer) {
  const widthOffset = 16;
  return png.readUInt32BE(widthOffset);
}

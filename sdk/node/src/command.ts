#!/usr/bin/env node
// The `belljar` command that npm installs. It runs the program from the platform's package.

import { isUtf8 } from "node:buffer";
import { spawn } from "node:child_process";
import { readFileSync } from "node:fs";

import platformPackage from "./program.cjs";

/** The exit code with which belljar reports its own failures. */
const FAILURE_EXIT_CODE = 125;

function exitWithError(message: string, hint: string): never {
  console.error(`belljar: ${message}\n  fix: ${hint}`);
  process.exit(FAILURE_EXIT_CODE);
}

/** Replaces this process with `program`. For Linux. */
function execProgram(program: string, args: string[]): void {
  if (!process.execve) exitWithError(`Node ${process.version} is too old`, `use Node 26, or run ${program} itself`);
  // Node replaces invalid bytes, so a rule would name a different file.
  if (!isUtf8(readFileSync("/proc/self/cmdline"))) {
    exitWithError("Node cannot pass on an argument that is not UTF-8", `run ${program} itself`);
  }
  // Node ignores SIGXFSZ, and the command would inherit that. A handler is reset by exec.
  process.on("SIGXFSZ", () => undefined);
  process.execve(program, [program, ...args], process.env);
}

/** Runs `program` as a child process, and exits with its exit code. For Windows, which has no exec. */
function spawnProgram(program: string, args: string[]): void {
  // The console also sends these signals to the child, which decides whether to exit.
  for (const signal of ["SIGINT", "SIGBREAK"]) process.on(signal, () => undefined);
  spawn(program, args, { stdio: "inherit" })
    .on("error", (error) => exitWithError(`cannot start ${program}: ${error.message}`, "install belljar again"))
    .on("exit", (exitCode) => process.exit(exitCode ?? FAILURE_EXIT_CODE));
}

const program = platformPackage.findProgram();
if (program === undefined) {
  exitWithError(
    `the package ${platformPackage.name} is not installed`,
    "install belljar with its optional dependencies, or with Cargo",
  );
}
if (process.platform === "win32") spawnProgram(program, process.argv.slice(2));
else execProgram(program, process.argv.slice(2));

// Runs the examples in docs/node.md, docs/rpc.md, docs/mcp.md and docs/studio.md.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { test } from "node:test";

import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

import { shouldSkipWithoutSshd, startSshd } from "./sshd.ts";
import {
  belljarProgram,
  childEnvironment,
  homeDirectory,
  playwrightProgram,
  repositoryDirectory,
  sdkDirectory,
  temporaryDirectory,
  waitUntilBoxIsIdle,
} from "./support.ts";

const binDirectory = join(temporaryDirectory, "bin");
mkdirSync(binDirectory);
symlinkSync(belljarProgram, join(binDirectory, "belljar"));
const env = { ...childEnvironment, PATH: `${binDirectory}:${process.env.PATH ?? ""}` };

/** Returns the first group of each match of `pattern`. */
function extractFromPage(pageName: string, pattern: RegExp) {
  const markdown = readFileSync(join(repositoryDirectory, "docs", pageName), "utf8");
  return Array.from(markdown.matchAll(pattern), ([, text = ""]) => text);
}

function extractIndentedLines(pageName: string) {
  return extractFromPage(pageName, /^ {4}(\S.*)$/gm);
}

function runProgram(program: string, ...args: string[]) {
  return execFileSync(program, args, { env, encoding: "utf8" });
}

test("the examples in node.md run", { skip: shouldSkipWithoutSshd }, async (t) => {
  // ssh ignores HOME, and would read its config from the account's home directory.
  const sshConfigPath = await startSshd(t);
  writeFileSync(join(binDirectory, "ssh"), `#!/bin/sh\nexec /usr/bin/ssh -F ${sshConfigPath} "$@"\n`, { mode: 0o755 });
  writeFileSync("package.json", JSON.stringify({ scripts: { test: "echo corrupt > result; exit 1" } }));
  writeFileSync(join(homeDirectory, ".npmrc"), "offline=true\nupdate-notifier=false\n");

  const sourceFiles = [];
  for (const [index, code] of extractFromPage("node.md", /^```ts\n([^]*?)^```/gm).entries()) {
    const fileName = code.includes("belljar/playwright") ? `example-${index}.spec.mts` : `example-${index}.mts`;
    writeFileSync(fileName, code);
    sourceFiles.push(fileName);
  }
  assert.equal(sourceFiles.length, 4);
  const compilerOptions = [
    ..."--strict --skipLibCheck --target es2025 --module nodenext --lib es2025,esnext.disposable --types node".split(" "),
    ...["--outDir", "examples", "--typeRoots", join(sdkDirectory, "node_modules/@types")],
  ];
  runProgram(join(sdkDirectory, "node_modules/.bin/tsc"), ...compilerOptions, ...sourceFiles);

  for (const sourceFile of sourceFiles) {
    const outputFile = join("examples", sourceFile.replace(".mts", ".mjs"));
    if (outputFile.includes(".spec")) assert.match(runProgram(playwrightProgram, "test", outputFile), /1 passed/);
    else runProgram("node", outputFile);
  }
  assert(existsSync("saved"));
  assert(!existsSync("result"));
  assert.match(runProgram("belljar", "runs"), /npm test/);
  await waitUntilBoxIsIdle();
});

test("the requests in rpc.md get the documented responses", async (t) => {
  const server = spawn(belljarProgram, ["rpc"]);
  t.after(async () => {
    server.stdin.end();
    await once(server, "exit");
  });
  const responses = createInterface({ input: server.stdout })[Symbol.asyncIterator]();
  const transcript = extractIndentedLines("rpc.md");
  assert(transcript.length > 0);
  for (const line of transcript) {
    // A line is "> request" or "< response", and " ..." abbreviates the rest of a response.
    const [message = ""] = line.slice(2).split(" ...");
    if (line.startsWith(">")) server.stdin.write(`${message}\n`);
    else assert.equal(String((await responses.next()).value).slice(0, message.length), message);
  }
});

test("the command in mcp.md starts a server with its rules", async (t) => {
  writeFileSync(".env", "secret");
  const [, serverCommand = ""] = extractIndentedLines("mcp.md").join("\n").split(" -- ");
  const client = new Client({ name: "test", version: "0" });
  await client.connect(new StdioClientTransport({ command: "sh", args: ["-c", `exec ${serverCommand}`], env }));
  t.after(() => client.close());
  const result = await client.callTool({ name: "run", arguments: { command: "cat .env" } });
  assert.match(JSON.stringify(result), /Permission denied/);
});

test("the command in studio.md serves the project's desktop", async (t) => {
  const studio = spawn("sh", ["-c", `exec ${extractIndentedLines("studio.md").join("\n")}`], { env });
  t.after(() => studio.kill("SIGINT"));
  const url = String(await once(studio.stdout, "data")).trim();
  const response = await fetch(url);
  assert.match(await response.text(), /belljar studio/);
  assert.match(runProgram(belljarProgram, "desktop", "tree"), /button "Save"/);
});

// The SDK's handshake, against a fake server, and its connection through ssh.

import assert from "node:assert/strict";
import { mkdtempSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { Desktop, expect, Project, VersionMismatchError } from "belljar";

import { shouldSkipWithoutSshd, startSshd } from "./sshd.ts";
import { belljarProgram, FORM_APP, homeDirectory, LONG_TIMEOUT_MS, projectDirectory, readPngWidth, temporaryDirectory } from "./support.ts";

/** Logs each request's method. It responds to `handshake` as it is told to, and to any other method with `[]`. */
const FAKE_SERVER_SCRIPT = `
  const [logPath, handshakeResponse] = process.argv.slice(1);
  require("node:readline").createInterface({ input: process.stdin }).on("line", (line) => {
    const { id, method } = JSON.parse(line);
    require("node:fs").appendFileSync(logPath, method + "\\n");
    const response = method === "handshake" ? JSON.parse(handshakeResponse) : { result: [] };
    console.log(JSON.stringify({ jsonrpc: "2.0", id, ...response }));
  });`;

function createFakeServer(handshakeResponse: object) {
  const logPath = join(mkdtempSync(join(temporaryDirectory, "fake-server-")), "methods");
  return {
    server: [process.execPath, "-e", FAKE_SERVER_SCRIPT, logPath, JSON.stringify(handshakeResponse)],
    readReceivedMethods: () => readFileSync(logPath, "utf8").trim().split("\n"),
  };
}

test("the handshake happens once per connection", async () => {
  const { server, readReceivedMethods } = createFakeServer({ result: { protocolVersion: 1, belljarVersion: "9.9.9" } });
  await using project = new Project({ server });
  assert.deepEqual(await Promise.all([project.runs(), project.snapshots()]), [[], []]);
  assert.deepEqual(await project.runs(), []);
  assert.deepEqual(readReceivedMethods(), ["handshake", "project", "project", "project"]);
});

test("a server with another protocol version receives no call", async () => {
  const { server, readReceivedMethods } = createFakeServer({ result: { protocolVersion: 2, belljarVersion: "9.9.9" } });
  const project = new Project({ server });
  const message = /this SDK uses protocol version 1, but [^]* \(belljar 9\.9\.9\) uses version 2\n {2}fix: /;
  await assert.rejects(project.undo(), { kind: "version-mismatch", sdkProtocolVersion: 1, serverProtocolVersion: 2, message });
  await assert.rejects(project.runs(), VersionMismatchError);
  await project.dispose();
  assert.deepEqual(readReceivedMethods(), ["handshake"]);
});

test("a server without the handshake method counts as protocol version 0", async () => {
  const { server, readReceivedMethods } = createFakeServer({ error: { code: -32601, message: "unknown variant `handshake`" } });
  const message = /protocol version 1, but [^]*has no handshake, uses version 0/;
  await assert.rejects(Desktop.create({ server }), { name: "VersionMismatchError", serverProtocolVersion: 0, message });
  assert.deepEqual(readReceivedMethods(), ["handshake"]);
});

test("the server can run behind ssh", { skip: shouldSkipWithoutSshd }, async (t) => {
  const server = ["ssh", "-F", await startSshd(t), "builder", belljarProgram, "-C", projectDirectory, "rpc"];
  await using desktop = await Desktop.create({ server, timeout: LONG_TIMEOUT_MS });
  const app = await desktop.launch(FORM_APP);
  await app.getByRole("button", { name: "Count" }).click();
  await expect(app.getByText("Status")).toHaveText("Status: count 1");
  assert.equal(readPngWidth(await desktop.screenshot()), 1920);
  const { stdout } = await desktop.run(["sh", "-c", "echo $SSH_CONNECTION $HOME"]);
  assert.match(stdout, new RegExp(`^127.0.0.1 .* ${homeDirectory}\n`));
});

// The servers' wire protocol, through a client that does not use the SDK.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { startServer } from "./raw-client.ts";
import {
  belljarProgram,
  isRunningInBox,
  LARGE_COMMAND,
  LARGE_COMMAND_OUTPUT,
  listBoxProcesses,
  temporaryDirectory,
  waitUntil,
} from "./support.ts";

const PARSE_ERROR = -32700;
const INVALID_REQUEST = -32600;
const METHOD_NOT_FOUND = -32601;
const INVALID_PARAMS = -32602;
const CANCELLED = -32800;
const CALL_FAILED = -32000;

const MALFORMED_MESSAGES: [string, number][] = [
  ["{ nonsense", PARSE_ERROR],
  ["[".repeat(100_000), PARSE_ERROR],
  ["[]", INVALID_REQUEST],
  ["x".repeat(17 << 20), INVALID_REQUEST],
];

function buildListRunsRequest(id: number | string) {
  return { id, method: "project", params: { action: "runs" } };
}

function buildRunRequest(id: number, command: string[]) {
  return { id, method: "project", params: { action: { run: { command } } } };
}

test("rpc keeps serving after invalid requests", async (t) => {
  const { sendRequest, closeInput } = startServer(t, "rpc");
  const invalidRequests: [object | string, number][] = [
    ...MALFORMED_MESSAGES,
    [{ id: 1, method: "unknown" }, METHOD_NOT_FOUND],
    [{ id: 1, method: "launch", params: { desktop: -1 } }, INVALID_PARAMS],
    [{ id: 1, method: "project", params: { action: "unknown" } }, INVALID_PARAMS],
    [{ id: 1, method: "run", params: { desktop: 7, run: { command: ["true"] } } }, CALL_FAILED],
  ];
  for (const [request, expectedCode] of invalidRequests) {
    assert.equal((await sendRequest(request)).error?.code, expectedCode);
  }
  assert.deepEqual(await sendRequest(buildListRunsRequest("last")), { jsonrpc: "2.0", id: "last", result: [] });
  assert.deepEqual(await closeInput(), [0, null]);
});

test("mcp keeps serving after invalid requests", async (t) => {
  const { sendMessage, sendRequest, closeInput } = startServer(t, "mcp");
  const params = { protocolVersion: "2025-06-18", capabilities: {}, clientInfo: { name: "test", version: "0" } };
  assert((await sendRequest({ id: 0, method: "initialize", params })).result);
  sendMessage({ method: "notifications/initialized" });
  for (const [message, expectedCode] of MALFORMED_MESSAGES) {
    assert.equal((await sendRequest(message)).error?.code, expectedCode);
  }
  assert.equal((await sendRequest({ id: 1, method: "tools/call", params: { name: "apply" } })).error?.code, INVALID_PARAMS);
  assert.deepEqual((await sendRequest({ id: 2, method: "ping" })).result, {});
  assert.deepEqual(await closeInput(), [0, null]);
});

test("the handshake reports the server's versions to a client of any version", async (t) => {
  const { sendRequest } = startServer(t, "rpc");
  const [, belljarVersion] = execFileSync(belljarProgram, ["--version"], { encoding: "utf8" }).trim().split(" ");
  for (const params of [{ protocolVersion: 1 }, { protocolVersion: 99, futureField: true }]) {
    const { result } = await sendRequest({ id: 1, method: "handshake", params });
    assert.deepEqual(result, { protocolVersion: 1, belljarVersion });
  }
});

test("an error of the box has its kind in the error data", async (t) => {
  const { sendRequest } = startServer(t, "rpc");
  const { error } = await sendRequest(buildRunRequest(1, ["no-such-program"]));
  assert.partialDeepStrictEqual(error, { code: CALL_FAILED, data: { kind: "box", errorKind: "command-not-found", status: 127 } });
});

test("a 1 MB command runs", async (t) => {
  const { sendRequest } = startServer(t, "rpc");
  const { result, error } = await sendRequest(buildRunRequest(1, LARGE_COMMAND));
  assert.ifError(error);
  const { status, stdout } = result as { status: number; stdout: string };
  assert.equal(status, 0);
  assert(Buffer.from(stdout, "base64").toString() === LARGE_COMMAND_OUTPUT);
});

test("concurrent calls", async (t) => {
  const { sendMessage, receiveMessage, sendRequest, closeInput } = startServer(t, "rpc");
  assert((await sendRequest({ id: 1, method: "create", params: {} })).result);
  sendMessage(buildRunRequest(2, ["sleep", "600"]));
  sendMessage(buildRunRequest(3, ["sleep", "600"]));
  await waitUntil("both commands are running", () => listBoxProcesses().filter((name) => name === "sleep").length === 2);

  await t.test("must have distinct ids", async () => {
    assert.match((await sendRequest(buildListRunsRequest(3))).error?.message ?? "", /already in progress/);
    assert((await sendRequest(buildListRunsRequest(4))).result);
  });

  await t.test("can be cancelled individually", async () => {
    const { id, error } = await sendRequest({ method: "cancel", params: { id: 2 } });
    assert.deepEqual([id, error?.code], [2, CANCELLED]);
  });

  await t.test("end, as do the desktops, when standard input is closed", async () => {
    const [{ id, error }] = await Promise.all([receiveMessage(), closeInput()]);
    assert.deepEqual([id, error?.code], [3, CANCELLED]);
    assert(!isRunningInBox("Xvfb"));
    await waitUntil("the commands have exited", () => !isRunningInBox("sleep"));
  });
});

test("a killed server leaves nothing behind", async (t) => {
  const serverTemporaryDirectory = mkdtempSync(join(temporaryDirectory, "tmp-"));
  const { serverProcess, sendMessage } = startServer(t, "rpc", { ...process.env, TMPDIR: serverTemporaryDirectory });
  sendMessage(buildRunRequest(1, ["sleep", "600"]));
  await waitUntil("the command is running", () => isRunningInBox("sleep"));
  serverProcess.kill("SIGKILL");
  await waitUntil("the command has exited", () => !isRunningInBox("sleep"));
  assert.deepEqual(readdirSync(serverTemporaryDirectory), []);
});

test("a command that exceeds the output limit is terminated", async (t) => {
  const { sendRequest } = startServer(t, "rpc");
  const { error } = await sendRequest(buildRunRequest(1, ["sh", "-c", "yes; sleep 600"]));
  assert.match(error?.message ?? "", /terminated after 256 MiB/);
  await waitUntil("the command has exited", () => !isRunningInBox("sh"));
});

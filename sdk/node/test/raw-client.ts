// A JSON-RPC client that does not use the SDK, and never calls `handshake` by itself.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import type { TestContext } from "node:test";

import { belljarProgram } from "./support.ts";

export interface RpcResponse {
  id: unknown;
  result?: unknown;
  error?: { code: number; message: string; data?: Record<string, unknown> };
}

/** Starts a server. Its standard input is closed after the test, at the latest. */
export function startServer(t: TestContext, subcommand: "rpc" | "mcp", env = process.env) {
  const serverProcess = spawn(belljarProgram, [subcommand], { env, stdio: ["pipe", "pipe", "inherit"] });
  const exited = once(serverProcess, "exit");
  const lines = createInterface({ input: serverProcess.stdout })[Symbol.asyncIterator]();

  /** A string is sent verbatim. */
  function sendMessage(message: object | string) {
    const line = typeof message === "string" ? message : JSON.stringify({ jsonrpc: "2.0", ...message });
    serverProcess.stdin.write(`${line}\n`);
  }

  async function receiveMessage() {
    return JSON.parse((await lines.next()).value as string) as RpcResponse;
  }

  async function sendRequest(message: object | string) {
    sendMessage(message);
    return await receiveMessage();
  }

  /** Returns the server's exit code and signal. */
  async function closeInput() {
    serverProcess.stdin.end();
    return (await exited) as unknown[];
  }

  t.after(closeInput);
  return { serverProcess, sendMessage, receiveMessage, sendRequest, closeInput };
}

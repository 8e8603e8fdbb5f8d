import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test, type TestContext } from "node:test";

import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import type { RunRecord } from "belljar";

import {
  belljarProgram,
  childEnvironment,
  homeDirectory,
  isRunningInBox,
  PYTHON,
  readPngWidth,
  waitUntil,
  waitUntilBoxIsIdle,
} from "./support.ts";

async function connectClient(t: TestContext, ...flags: string[]) {
  const client = new Client({ name: "test", version: "0" });
  await client.connect(new StdioClientTransport({ command: belljarProgram, args: ["mcp", ...flags], env: childEnvironment }));
  t.after(() => client.close());

  /** Returns the result's text or base64 image, with the prefix `error: ` if the call failed. */
  async function callTool(name: string, args: Record<string, unknown> = {}) {
    const { content, isError } = await client.callTool({ name, arguments: args });
    const [block] = content;
    let text = "";
    if (block?.type === "text") text = block.text;
    if (block?.type === "image") text = block.data;
    return isError ? `error: ${text}` : text;
  }

  return { client, callTool };
}

function getNewestRun() {
  const runs = JSON.parse(execFileSync(belljarProgram, ["runs", "--json"], { encoding: "utf8" })) as RunRecord[];
  return runs.at(-1) ?? assert.fail("the project has no runs");
}

test("there are at most ten tools, each with a description", async (t) => {
  const { client } = await connectClient(t);
  const { tools } = await client.listTools();
  assert(tools.length <= 10);
  assert(tools.every(({ description = "" }) => description.length > 50));
  assert.deepEqual(tools[0]?.inputSchema.required, ["command"]);
});

test("undo reverts the run that changes lists", async (t) => {
  const { callTool } = await connectClient(t);
  const output = await callTool("run", { command: "echo hi | tee created ~/note; echo oops >&2; exit 2" });
  assert.equal(output, "status 2\nstdout:\nhi\nstderr:\noops");
  assert(existsSync("created"));
  assert(!existsSync(join(homeDirectory, "note")));
  assert.match(await callTool("changes"), /added +created[^]*note/);
  assert.match(await callTool("undo"), /Undoing run/);
  assert(!existsSync("created"));
  assert.match(await callTool("undo"), /^error: this server has no run to undo/);
  assert.match(await callTool("changes"), /^No run of this server has changed the project[^]*note/);
});

test("the middle of a long output is omitted", async (t) => {
  const { callTool } = await connectClient(t);
  const output = await callTool("run", { command: "seq 1000000; seq 1000000 >&2" });
  assert(output.length < 16_100);
  assert.match(output, /stdout:\n1\n2\n[^]*bytes omitted[^]*\n1000000\nstderr/);
});

test("a command is terminated at its timeout", async (t) => {
  const { callTool } = await connectClient(t);
  assert.match(await callTool("run", { command: "sleep 600", timeout_seconds: 1 }), /^status 124\nthe command reached its limit of 1s/);
});

test("a cancelled command is terminated", async (t) => {
  const { client } = await connectClient(t);
  await assert.rejects(client.callTool({ name: "run", arguments: { command: "sleep 600" } }, { timeout: 1000 }));
  await waitUntil("the cancelled command has exited", () => !isRunningInBox("sleep"));
});

test("a 1 MB command runs as one script", async (t) => {
  const { callTool } = await connectClient(t);
  const contents = "é '$1' \"`date`\" \\\n".repeat(53_000);
  // The second `cat` would print a part of the script if that were passed on standard input.
  const command = `cat > large <<'END'\n${contents}END\ncat; echo "$# arguments"; exit 3`;
  assert(Buffer.byteLength(command) > 1_000_000);
  assert.equal(await callTool("run", { command }), "status 3\nstdout:\n0 arguments");
  assert(readFileSync("large", "utf8") === contents);
  assert.match(getNewestRun().command, /^\(mcp \w+\) cat > large <<.{1,300}\.\.\. \(\d{7} bytes\)$/);
});

test("no tool widens the policy", async (t) => {
  writeFileSync(".env", "secret");
  const { callTool } = await connectClient(t, "--readonly", "--deny", ".env");
  assert.match(await callTool("run", { command: "touch in-box" }), /^status 0/);
  assert.match(await callTool("run", { command: "touch in-box && cat .env" }), /Permission denied/);
  assert(!existsSync("in-box"));
  assert.match(await callTool("run", { command: "cat .env", readonly: false }), /^error: .*unknown field `readonly`/);
  assert.match(await callTool("desktop_launch", { program: "true", runtime: "local" }), /^error: .*unknown field `runtime`/);
  assert.match(await callTool("desktop_launch", { program: "cat", args: [".env"] }), /Permission denied/);
  assert.match(await callTool("run", { command: `${belljarProgram} apply --all --yes` }), /outside the box/);
  await callTool("desktop_stop");
  await waitUntilBoxIsIdle();
  execFileSync(belljarProgram, ["reset", "--yes"]);
});

test("the runs of other clients are inaccessible", async (t) => {
  execFileSync(belljarProgram, ["touch", "foreign-file"]);
  const { callTool } = await connectClient(t);
  assert.match(await callTool("undo", { run: getNewestRun().id }), /was not started by this server/);
  assert.doesNotMatch(await callTool("changes"), /foreign-file/);
  assert(existsSync("foreign-file"));

  await callTool("run", { command: "touch own-file" });
  assert.match(await callTool("undo", { run: getNewestRun().id }), /Undoing run/);
});

test("an invalid rule is reported when the server starts", () => {
  assert.match(spawnSync(belljarProgram, ["mcp", "--share", "/absent"], { encoding: "utf8" }).stderr, /cannot use --share/);
});

test("the desktop tools", async (t) => {
  const { client, callTool } = await connectClient(t);

  await t.test("require a launch first", async () => {
    assert.match(await callTool("desktop_tree"), /use desktop_launch/);
  });

  await t.test("act on a control by its ref", async () => {
    const tree = await callTool("desktop_launch", { program: PYTHON, args: ["gtk_form.py", "3"] });
    const findControl = (lineText: string) => ({ ref: new RegExp(`${lineText}.*ref=(\\w+)`).exec(tree)?.[1] });
    await callTool("desktop_type", { control: findControl('combobox "Colour"'), text: "Blue" });
    assert.match(await callTool("desktop_tree", findControl("Status")), /^- text "Status: colour Blue"/);
  });

  await t.test("act on a control by its role, name or text", async () => {
    await callTool("desktop_click", { control: { role: "button", name: "Ask" } });
    await callTool("desktop_type", { control: { role: "textbox", name: "Answer" }, text: "yes" });
    await callTool("desktop_press", { keys: "End" });
    await callTool("desktop_type", { text: "!" });
    await callTool("desktop_click", { control: { text: "OK" } });
    await waitUntil("the status shows the answer", async () => (await callTool("desktop_tree")).includes("Status: answer yes!"));
    assert.match(await callTool("desktop_click", { control: { text: "Same" } }), /^error: .*matches 6 controls/);
    assert.match(await callTool("desktop_click", { control: { role: "button", text: "unlock" } }), /^clicked button with text/);
  });

  await t.test("capture a screen of the default size", async () => {
    assert.equal(readPngWidth(Buffer.from(await callTool("desktop_screenshot"), "base64")), 1280);
  });

  await t.test("stop the desktop on request", async () => {
    await callTool("desktop_stop");
    assert(!isRunningInBox("Xvfb"));
  });

  await t.test("truncate a large tree", async () => {
    const tree = await callTool("desktop_launch", { program: PYTHON, args: ["gtk_form.py", "3", "buttons", "2000"] });
    assert(tree.length < 8100);
    assert.match(tree, /controls were cut/);
  });

  await t.test("stop the desktop when the client disconnects", async () => {
    await client.close();
    await waitUntilBoxIsIdle();
  });
});

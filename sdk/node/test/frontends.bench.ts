// The Node part of benches/desktop. Each input line is a JSON array with the name and the arguments of a job.
// Each output line is the job's measurement.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { setTimeout } from "node:timers/promises";

import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { Desktop, Project } from "belljar";

import { launchBrowser } from "./browser.ts";

const STUDIO_WARM_UP_MS = 2000;
const STUDIO_SAMPLE_SECONDS = 3;
const CALL_TIMEOUT_MS = 300_000;
const MAX_TREE_ATTEMPTS = 20;
const COUNT_BUTTON = { role: "button", name: "Count" } as const;
const TREE_OPTIONS = { budget: 8000 };
const FRAME_COUNTER_SCRIPT = `
  let frameCount = 0;
  const { drawImage } = CanvasRenderingContext2D.prototype;
  CanvasRenderingContext2D.prototype.drawImage = function (...args) { frameCount++; drawImage.apply(this, args); };
  globalThis.getFrameCount = () => frameCount;`;

const [belljarProgram = ""] = process.argv.slice(2);
const server = [belljarProgram, "rpc"];
await using project = new Project({ server });
const mcpClient = new Client({ name: "bench", version: "0" });
await mcpClient.connect(new StdioClientTransport({ command: belljarProgram, args: ["mcp", "--screen", "1920x1080"] }));
let sdkDesktop = undefined as Desktop | undefined;
/** The ref of the Count button on the MCP server's desktop. */
let countButtonRef = "";

async function callTool(name: string, args: Record<string, unknown> = {}) {
  const { content, isError } = await mcpClient.callTool({ name, arguments: args }, { timeout: CALL_TIMEOUT_MS });
  if (isError) assert.fail(JSON.stringify(content));
}

function getDesktop() {
  assert(sdkDesktop, "the launch job must run first");
  return sdkDesktop;
}

function getCountButton() {
  return getDesktop().getByRole(COUNT_BUTTON.role, { name: COUNT_BUTTON.name, exact: true });
}

/** Joins the project's desktop, which already shows `program`, and launches `program` on the MCP server's desktop. */
async function prepareDesktops(program = "", ...args: string[]) {
  sdkDesktop = await Desktop.create({ shared: true, server, timeout: CALL_TIMEOUT_MS });
  const launchRequest = { name: "desktop_launch", arguments: { program, args } };
  let tree = JSON.stringify(await mcpClient.callTool(launchRequest, { timeout: CALL_TIMEOUT_MS }));
  // The first reads of a large program's tree can time out.
  for (let attempt = 0; attempt < MAX_TREE_ATTEMPTS && !tree.includes("Count"); attempt++) {
    tree = JSON.stringify(await mcpClient.callTool({ name: "desktop_tree" }));
  }
  countButtonRef = /Count[^=]*ref=(\w+)/.exec(tree)?.[1] ?? assert.fail(tree);
}

/** Returns the user and system time of a process, in hundredths of a second. */
function readCpuTicks(pid: number) {
  const [userTicks = 0, systemTicks = 0] = readFileSync(`/proc/${pid}/stat`, "utf8").split(" ").slice(13, 15).map(Number);
  return userTicks + systemTicks;
}

/** Measures the frame rate of Studio's page, and the CPU usage of its server. */
async function measureStudio() {
  const studio = spawn(belljarProgram, ["studio"], { stdio: ["ignore", "pipe", "ignore"] });
  const url = String(await once(studio.stdout, "data")).trim();
  const browser = await launchBrowser();
  const page = await browser.newPage();
  await page.addInitScript(FRAME_COUNTER_SCRIPT);
  await page.goto(url);
  await setTimeout(STUDIO_WARM_UP_MS);

  async function readCounters() {
    const cpuTicks = readCpuTicks(studio.pid ?? 0);
    return { cpuTicks, frameCount: await page.evaluate<number>("getFrameCount()") };
  }

  const before = await readCounters();
  await setTimeout(STUDIO_SAMPLE_SECONDS * 1000);
  const after = await readCounters();
  await browser.close();
  studio.kill("SIGINT");
  const frameRate = (after.frameCount - before.frameCount) / STUDIO_SAMPLE_SECONDS;
  const cpuPercent = (after.cpuTicks - before.cpuTicks) / STUDIO_SAMPLE_SECONDS;
  return `${frameRate.toFixed(0)} frames a second, ${cpuPercent.toFixed(1)}% of a core`;
}

const timedJobs: Record<string, (...args: string[]) => Promise<unknown>> = {
  launch: prepareDesktops,
  "sdk tree": () => getDesktop().outline(TREE_OPTIONS),
  "mcp tree": () => callTool("desktop_tree"),
  "sdk find": () => getCountButton().outline(TREE_OPTIONS),
  "mcp find": () => callTool("desktop_tree", { ref: countButtonRef }),
  "sdk click": () => getCountButton().click(),
  "mcp click": () => callTool("desktop_click", { control: COUNT_BUTTON }),
  "sdk screenshot": () => getDesktop().screenshot(),
  "mcp screenshot": () => callTool("desktop_screenshot"),
  "sdk run": (script = "") => project.run(["sh", "-c", script]),
  "mcp run": (script) => callTool("run", { command: script }),
  "sdk changes": () => project.changes(),
  "mcp changes": () => callTool("changes"),
  "sdk diff": (snapshotName = "") => project.diffSnapshot(snapshotName),
  "sdk snapshot": (snapshotName = "") => project.createSnapshot(snapshotName),
};

/** Returns the job's duration in seconds. */
async function timeJob(jobName: string, args: string[]) {
  const job = timedJobs[jobName];
  assert(job, `unknown job: ${jobName}`);
  const startTime = performance.now();
  await job(...args);
  return (performance.now() - startTime) / 1000;
}

for await (const line of createInterface({ input: process.stdin })) {
  const [jobName = "", ...args] = JSON.parse(line) as string[];
  console.log(jobName === "studio" ? await measureStudio() : await timeJob(jobName, args));
}
await Promise.all([mcpClient.close(), sdkDesktop?.dispose()]);

// The SDK's `Desktop`.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import {
  AssertionError,
  BackendError,
  type BelljarError,
  createSandboxRuntime,
  Desktop,
  expect,
  type HostTraffic,
  InvalidCallError,
  LaunchError,
  SandboxUnavailableError,
  StrictModeViolationError,
  TimeoutError,
} from "belljar";

import {
  childEnvironment,
  FORM_APP,
  isRunningInBox,
  LONG_TIMEOUT_MS,
  readPngWidth,
  sdkDirectory,
  waitUntil,
  waitUntilBoxIsIdle,
} from "./support.ts";

const SHORT_TIMEOUT = { timeout: 1500 };

function runSample(fileName: string, ...args: string[]) {
  return execFileSync("node", [join(sdkDirectory, "test/samples", fileName), ...args], { encoding: "utf8" }).trim();
}

async function assertRejectsWith(call: Promise<unknown>, errorClass: new (...args: never[]) => Error, properties: object) {
  await assert.rejects(call, errorClass);
  await assert.rejects(call, properties);
}

test("the click-save sample runs unmodified", () => {
  runSample("click-save.ts");
  assert(existsSync("saved"));
  assert(!isRunningInBox("Xvfb"));
});

test("the keep-running sample rejoins its desktop", async () => {
  const [, sandboxId = ""] = /^sandbox atspi@sandbox true (\w+)$/.exec(runSample("keep-running.ts")) ?? [];
  assert.equal(runSample("keep-running.ts", sandboxId), `sandbox atspi@sandbox false ${sandboxId}`);
  const desktop = await Desktop.create({ sandboxId });
  await desktop.stop();
  await waitUntilBoxIsIdle();
});

test("on a desktop with a form", async (t) => {
  const events: HostTraffic[] = [];
  const runtime = createSandboxRuntime({ transcript: { onTraffic: (event) => events.push(event) } });
  const desktop = await Desktop.create({ runtime, timeout: LONG_TIMEOUT_MS });
  await using app = await desktop.launch(FORM_APP);
  const nameField = app.getByLabel("Name");
  const statusLabel = app.getByText(/^status:/i);

  await t.test("the runtime describes the desktop", () => {
    assert.equal(runtime.sandboxId, desktop.sandboxId);
    assert.equal(runtime.ownsSandbox, true);
  });

  await t.test("actions change the controls", async () => {
    await nameField.fill("Zoë");
    await nameField.pressSequentially(" 😀");
    await expect(nameField).toHaveValue("Zoë 😀");
    await app.getByRole("checkbox", { checked: false }).check();
    await expect(app.getByRole("checkbox")).toBeChecked();
    await app.getByLabel("Colour").selectOption("Green");
    await expect(statusLabel).toHaveText("Status: colour Green");
    await app.getByRole("tab").filter({ hasNot: app.getByRole("button") }).select();
    await app.getByRole("button", { name: "On Two" }).click();
    await expect(statusLabel).toContainText("page two");
  });

  await t.test("locators filter by state", async () => {
    await expect(app.getByRole("menuitem", { name: "Ping" })).not.toBeVisible();
    await expect(app.getByRole("menuitem", { name: "Ping", includeHidden: true })).toHaveCount(1);
    assert.deepEqual(await app.getByRole("button", { disabled: true }).allTextContents(), ["Locked"]);
  });

  await t.test("the window can be inspected after a move", async () => {
    await app.window().move(30, 40);
    assert.deepEqual(await app.window({ title: "Form" }).bounds(), { x: 30, y: 40, width: 640, height: 720 });
    assert.equal(readPngWidth(await app.window().screenshot({ path: "form.png" })), 640);
    assert.equal((await app.tree())[0]?.name, "Form");
  });

  await t.test("a command's streams carry bytes that are not UTF-8", async () => {
    const { stdoutBytes } = await desktop.run(["cat"], { input: Uint8Array.of(255) });
    assert.equal(stdoutBytes[0], 255);
  });

  await t.test("the picker reports the control under the pointer until it is closed", async () => {
    await nameField.hover();
    const picker = await runtime.guestHelper?.start("picker");
    assert(picker);
    assert.match((await picker.nextLine()) ?? "", /"name":"Name"/);
    await picker.close();
    assert.equal(await picker.nextLine(), null);
  });

  await t.test("each failure has its error class", async () => {
    await assertRejectsWith(app.getByText("Same").click(), StrictModeViolationError, { kind: "ambiguous", count: 6 });
    await assertRejectsWith(app.getByText("Locked").click(SHORT_TIMEOUT), TimeoutError, { kind: "timeout", message: /is disabled/ });
    await assertRejectsWith(expect(statusLabel).toHaveText("other", SHORT_TIMEOUT), AssertionError, {
      kind: "assertion",
      message: /its text is "Status: page Two"/,
    });
    await assertRejectsWith(desktop.launch({ executable: "absent" }), LaunchError, { kind: "launch", name: "LaunchError" });
    await assertRejectsWith(nameField.tap(), BackendError, { kind: "backend", hint: /with the `touch` option/ });
    await assertRejectsWith(nameField.press("Entr"), InvalidCallError, { kind: "invalid", message: /is not a key/ });
    await assertRejectsWith(Desktop.create({ sandboxId: "absent" }), SandboxUnavailableError, {
      kind: "sandboxUnavailable",
      reason: "not-running",
    });
    await assertRejectsWith(Desktop.create({ policy: { denny: [] } as object }), InvalidCallError, { message: /denny/ });
    await assertRejectsWith(Desktop.create({ server: ["no-such-program"] }), BackendError, { hint: /install belljar/ });
  });

  await t.test("calls fail after dispose, which is idempotent", async () => {
    await desktop.dispose();
    await desktop.dispose();
    await assertRejectsWith(nameField.click(), SandboxUnavailableError, { reason: "disposed" });
  });

  await t.test("onTraffic receives the helper's events", () => {
    assert.deepEqual(events.slice(0, 3).map(({ event }) => event), ["started", "asked", "answered"]);
  });
});

test("a waiting call", async (t) => {
  const timeout = 10 * LONG_TIMEOUT_MS;
  await using desktop = await Desktop.create({ timeout });
  const app = await desktop.launch(FORM_APP);
  const controller = new AbortController();
  const { signal } = controller;
  const waitingCalls = [app.getByText("Never").waitFor({ signal }), desktop.run(["sleep", "600"], { signal, timeout })];

  await t.test("does not block other calls", async () => {
    const expectation = expect(app.getByText("Status")).toHaveText("Status: count 1");
    await app.getByText("Count", { exact: true }).click();
    await expectation;
  });

  await t.test("rejects with the reason when it is aborted", async () => {
    controller.abort(new Error("abort reason"));
    await Promise.all(waitingCalls.map((call) => assert.rejects(call, { message: "abort reason" })));
    assert(!isRunningInBox("sleep"));
  });
});

test("a failed clean-up has an AggregateError as its cause", async () => {
  const desktop = await Desktop.create();
  await desktop.launch({ executable: "sleep", args: ["600"], windowTimeout: 0 });
  // The guest agent has pid 2, after the box's init. While it is stopped, it cannot terminate programs.
  const suspendScript = "sleep 0.2; kill -STOP 2; touch frozen; sleep 13; kill -CONT 2";
  const suspender = await desktop.launch({ executable: "sh", args: ["-c", suspendScript], windowTimeout: 0 });
  await suspender.leaveRunning();
  await waitUntil("the guest agent is stopped", () => existsSync("frozen"));
  await assert.rejects(desktop.dispose(), ({ kind, cause }: BelljarError) => {
    assert.equal(kind, "aggregate");
    assert(cause instanceof AggregateError);
    return cause.errors[0] instanceof BackendError;
  });
  await desktop.dispose();
  await waitUntilBoxIsIdle();
});

test("a killed client leaves no desktop running", async () => {
  const script = `
    import { Desktop } from "belljar";
    const desktop = await Desktop.create();
    await desktop.launch(${JSON.stringify(FORM_APP)});
    console.log("ready");
    await desktop.getByText("Never").waitFor({ timeout: 1e6 });`;
  const client = spawn("node", ["--input-type=module", "-e", script], { env: childEnvironment });
  await once(client.stdout, "data");
  assert(isRunningInBox("Xvfb"));
  client.kill("SIGKILL");
  await waitUntilBoxIsIdle();
});

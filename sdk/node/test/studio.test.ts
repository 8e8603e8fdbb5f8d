import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { get, type IncomingMessage, type OutgoingHttpHeaders } from "node:http";
import { join } from "node:path";
import { test, type TestContext } from "node:test";

import { expect as playwrightExpect, type Page } from "@playwright/test";
import { Desktop, expect as expectControl, type Locator } from "belljar";

import { launchBrowser } from "./browser.ts";
import {
  belljarProgram,
  childEnvironment,
  FORM_APP,
  LONG_TIMEOUT_MS,
  playwrightProgram,
  repositoryDirectory,
  waitUntilBoxIsIdle,
} from "./support.ts";

const expect = playwrightExpect.configure({ timeout: LONG_TIMEOUT_MS });
const SCREEN_SIZE = { width: 900, height: 740 };
const WEBSOCKET_HEADERS = {
  connection: "upgrade",
  upgrade: "websocket",
  "sec-websocket-version": "13",
  "sec-websocket-key": `${"a".repeat(22)}==`,
};

/** Starts Studio with the form, and joins its desktop through the SDK. */
async function startStudio(t: TestContext) {
  const screenSize = `${SCREEN_SIZE.width}x${SCREEN_SIZE.height}`;
  const args = ["studio", "--sandbox", "--screen", screenSize, FORM_APP.executable, ...FORM_APP.args];
  const studio = spawn(belljarProgram, args, { stdio: ["ignore", "pipe", "ignore"] });
  t.after(async () => {
    studio.kill("SIGINT");
    await waitUntilBoxIsIdle();
  });
  const url = String(await once(studio.stdout, "data")).trim();
  const desktop = await Desktop.create({ shared: true, timeout: LONG_TIMEOUT_MS });
  t.after(() => desktop.dispose());
  return { url, desktop };
}

async function openPage(t: TestContext, url: string) {
  const browser = await launchBrowser();
  t.after(() => browser.close());
  const page = await browser.newPage({ viewport: { width: 1440, height: 860 }, colorScheme: "dark" });
  page.on("pageerror", assert.ifError);
  await page.goto(url);
  await expect(page.getByRole("treeitem", { name: "window Form" })).toBeVisible();
  return page;
}

/** Returns the page coordinates at which the live view shows the centre of `control`. */
async function getPagePosition(page: Page, control: Locator): Promise<[number, number]> {
  const canvasBounds = await page.locator("canvas").boundingBox();
  const controlBounds = await control.boundingBox();
  assert(canvasBounds && controlBounds);
  const scale = canvasBounds.width / SCREEN_SIZE.width;
  return [
    canvasBounds.x + (controlBounds.x + controlBounds.width / 2) * scale,
    canvasBounds.y + (controlBounds.y + controlBounds.height / 2) * scale,
  ];
}

function getStatusCode(url: string, headers: OutgoingHttpHeaders = {}) {
  return new Promise((resolve) => {
    const handleResponse = (response: IncomingMessage) => {
      response.socket.destroy();
      resolve(response.statusCode);
    };
    get(url, { headers, agent: false }, handleResponse).on("upgrade", handleResponse);
  });
}

test("a recorded session passes when it is replayed", async (t) => {
  const { url, desktop } = await startStudio(t);
  const page = await openPage(t, url);
  const testCode = page.getByRole("group", { name: "Recorded test" });
  const statusLabel = desktop.getByText("Status");
  const clickControl = async (control: Locator) => page.mouse.click(...(await getPagePosition(page, control)));
  const captureCanvas = () => page.locator("canvas").evaluate((canvas: HTMLCanvasElement) => canvas.toDataURL());
  const initialImage = await captureCanvas();

  await page.getByRole("button", { name: "Record" }).click();
  await clickControl(desktop.getByLabel("Name"));
  await page.keyboard.type("Adaa");
  await page.keyboard.press("Backspace");
  await clickControl(desktop.getByLabel("Secret"));
  await page.keyboard.type("hunter22");
  await page.keyboard.press("Backspace");
  await clickControl(desktop.getByLabel("Agree"));
  await clickControl(desktop.getByText("File"));
  await clickControl(desktop.getByText("Ping"));
  await expectControl(statusLabel).toHaveText("Status: pinged");
  await clickControl(desktop.getByText("Same").nth(3));
  await expectControl(statusLabel).toHaveText("Status: same 3");

  await page.getByRole("radio", { name: "Assert" }).check();
  await clickControl(desktop.getByLabel("Agree"));
  await page.getByRole("button", { name: "Undo" }).click();
  await clickControl(desktop.getByLabel("Name"));
  await clickControl(statusLabel);
  await expect(testCode).toContainText("toBeVisible");
  await expect(testCode).not.toContainText("hunter");
  await expect.poll(captureCanvas).not.toBe(initialImage);

  await page.getByRole("radio", { name: "Pick" }).check();
  await clickControl(desktop.getByText("Unlock"));
  await expect(page.getByRole("textbox", { name: "Locator" })).toHaveValue('getByRole("button", { name: "Unlock" })');
  await expect(page.getByRole("status")).toHaveText("1 match");
  // This regenerates docs/studio.png.
  if (process.env.STUDIO_SCREENSHOT_PATH) await page.screenshot({ path: process.env.STUDIO_SCREENSHOT_PATH });

  const [download] = await Promise.all([page.waitForEvent("download"), page.getByRole("button", { name: "Save" }).click()]);
  await download.saveAs(download.suggestedFilename());
  const env = { ...childEnvironment, SECRET_1: "hunter2" };
  assert.match(execFileSync(playwrightProgram, ["test", "--reporter=list"], { env, encoding: "utf8" }), /1 passed/);

  // The Rust tests replay recorded.rs.
  await page.getByRole("radio", { name: "Rust" }).check();
  const expectedRustCode = readFileSync(join(repositoryDirectory, "tests/linux/desktop/recorded.rs"), "utf8");
  assert.equal((await testCode.textContent())?.replace("#[test]\n", "pub "), expectedRustCode);
});

test("the page", async (t) => {
  const { url, desktop } = await startStudio(t);
  const page = await openPage(t, url);
  const locatorInput = page.getByRole("textbox", { name: "Locator" });
  const matchStatus = page.getByRole("status");

  await t.test("highlights the matches of a typed locator", async () => {
    await locatorInput.fill("getByText('Same')");
    await expect(matchStatus).toHaveText("6 matches");
    await expect(page.locator("#highlights div")).toHaveCount(6);
  });

  await t.test("reports an invalid locator", async () => {
    await locatorInput.fill("getByRole('buton')");
    await expect(matchStatus).toContainText("is not a role");
  });

  await t.test("suggests a locator for a row that is selected by keyboard", async () => {
    for (const key of ["Tab", "Home", "ArrowDown", "ArrowLeft", "ArrowDown", "ArrowDown"]) await page.keyboard.press(key);
    await expect(locatorInput).toHaveValue('getByTestId("name-field")');
  });

  await t.test("suggests a locator for the control under the pointer", async () => {
    await page.mouse.move(...(await getPagePosition(page, desktop.getByText("Locked", { exact: true }))));
    await expect(page.locator("#hint")).toHaveText('getByRole("button", { name: "Locked" })');
  });

  await t.test("does not parse a program's text as markup", async () => {
    const markup = "<img src=x onerror=alert(1)>";
    await page.keyboard.press("Alt+2");
    await page.locator("canvas").focus();
    await page.keyboard.type(markup);
    await page.keyboard.press("Shift+Escape");
    await expect(page.getByRole("button", { name: "Record" })).toBeFocused();
    await expect(page.getByRole("treeitem", { name: "textbox Name" })).toContainText(markup);
    await expect(page.locator("img")).toHaveCount(0);
  });

  await t.test("keeps working after another socket sends invalid messages", async () => {
    const response = await page.evaluate(async () => {
      const socket = new WebSocket(`ws://${location.host}${location.pathname}socket`);
      socket.onopen = () => socket.send("{ nonsense");
      const firstText = await new Promise((resolve) => {
        socket.onmessage = ({ data }) => {
          if (typeof data === "string") resolve(data);
        };
      });
      // The server closes a socket that sends an oversized message.
      socket.send("x".repeat(2 << 20));
      await new Promise((resolve) => (socket.onclose = resolve));
      return firstText;
    });
    assert.match(String(response), /invalid request/);
    await page.getByLabel("Program to launch").fill("no-such-program");
    await page.keyboard.press("Enter");
    await expect(page.getByRole("alert")).toContainText("command not found");
  });
});

test("the server accepts requests only from its own page", async (t) => {
  const { url } = await startStudio(t);
  const { origin, hostname } = new URL(url);
  assert.equal(hostname, "127.0.0.1");
  assert.equal(await getStatusCode(url), 200);
  assert.equal(await getStatusCode(`${url}socket`, { ...WEBSOCKET_HEADERS, origin }), 101);

  assert.equal(await getStatusCode(`${origin}/`), 403);
  assert.equal(await getStatusCode(`${origin}/${"0".repeat(32)}/socket`, { ...WEBSOCKET_HEADERS, origin }), 403);
  assert.equal(await getStatusCode(url, { host: "rebound.test" }), 403);
  assert.equal(await getStatusCode(`${url}socket`, { ...WEBSOCKET_HEADERS, origin: "http://elsewhere.test" }), 403);
  assert.equal(await getStatusCode(`${url}socket`, WEBSOCKET_HEADERS), 403);
});

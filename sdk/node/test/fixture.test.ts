// The fixtures of belljar/playwright.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { test } from "node:test";

import type { JSONReport } from "@playwright/test/reporter";

import { childEnvironment, FORM_APP, LONG_TIMEOUT_MS, playwrightProgram, readPngWidth, waitUntilBoxIsIdle } from "./support.ts";

/** Sixteen tests, of which the last fails. */
const SPEC = `
import { expect, test } from "belljar/playwright";

test.use({ desktopOptions: { timeout: ${LONG_TIMEOUT_MS}, screen: { width: 800, height: 800 } } });

for (let index = 0; index < 16; index++) {
  test("form " + index, async ({ desktop }, testInfo) => {
    testInfo.annotations.push({ type: desktop.sandboxId });
    expect(await desktop.windows()).toEqual([]);
    await desktop.launch(${JSON.stringify(FORM_APP)});
    await desktop.getByLabel("Name").type("test " + index);
    await expect(desktop.getByLabel("Name")).toHaveValue("test " + index);
    if (index === 15) await expect(desktop.getByText("Status")).toHaveText("other", { timeout: 3000 });
  });
}`;

test("a run with eight workers", async (t) => {
  writeFileSync("form.spec.mts", SPEC);
  const args = ["test", "--workers=8", "--fully-parallel", "--reporter=json", `--timeout=${2 * LONG_TIMEOUT_MS}`];
  const { stdout } = spawnSync(playwrightProgram, args, { env: childEnvironment, encoding: "utf8" });
  const report = JSON.parse(stdout) as JSONReport;
  const tests = report.suites.flatMap((suite) => suite.specs).flatMap((spec) => spec.tests);
  const failures = tests.flatMap(({ results }) => results).filter(({ status }) => status !== "passed");
  const errors = JSON.stringify([report.errors, failures.map(({ error }) => error)]);
  assert.deepEqual([report.stats.expected, failures.length], [15, 1], errors);

  function readAttachment(name: string) {
    const attachment = failures[0]?.attachments.find((candidate) => candidate.name === name);
    return Buffer.from(attachment?.body ?? "", "base64");
  }

  await t.test("gives each worker its own desktop", () => {
    const sandboxIds = new Set(tests.map(({ annotations }) => annotations[0]?.type));
    assert.equal(sandboxIds.size, 8);
  });
  await t.test("attaches a screenshot to a failed test", () => {
    assert.equal(readPngWidth(readAttachment("desktop")), 800);
  });
  await t.test("attaches the tree to a failed test", () => {
    assert.match(readAttachment("tree").toString(), /textbox "Name".*"test 15"/);
  });
  await t.test("leaves no desktop running", waitUntilBoxIsIdle);
});

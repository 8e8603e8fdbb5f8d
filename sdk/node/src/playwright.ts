import { expect as playwrightExpect, test as playwrightTest } from "@playwright/test";

import { Desktop, type DesktopOptions } from "./desktop.js";
import { InvalidCallError } from "./errors.js";
import { expect as expectLocator, type LocatorAssertions } from "./expect.js";
import { Locator } from "./locator.js";

const TREE_BUDGET_BYTES = 100_000;

export interface DesktopFixtures {
  /** The worker's desktop. The programs that a test launches through this fixture are terminated after the test. */
  desktop: Desktop;
}

export interface DesktopWorkerFixtures {
  /** Set with `test.use`, or under `use` in the configuration. */
  desktopOptions: DesktopOptions;
  /** The same desktop, for programs that run until the worker exits. */
  workerDesktop: Desktop;
}

export const test = playwrightTest.extend<DesktopFixtures, DesktopWorkerFixtures>({
  desktopOptions: [{}, { scope: "worker", option: true }],

  workerDesktop: [
    async ({ desktopOptions }, use): Promise<void> => {
      await using desktop = await Desktop.create(desktopOptions);
      await use(desktop);
    },
    { scope: "worker" },
  ],

  desktop: async ({ workerDesktop, desktopOptions: { server, timeout, driver } }, use, testInfo): Promise<void> => {
    const runtime = workerDesktop.runtimeName === "local" ? "local" : "sandbox";
    await using desktop = await Desktop.create({ runtime, sandboxId: workerDesktop.sandboxId, server, timeout, driver });
    await use(desktop);
    if (testInfo.status === testInfo.expectedStatus) return;
    // A failure to attach these must not replace the test's own error.
    await Promise.allSettled([
      desktop.screenshot().then((body) => testInfo.attach("desktop", { body, contentType: "image/png" })),
      desktop.outline({ budget: TREE_BUDGET_BYTES }).then((body) => testInfo.attach("tree", { body, contentType: "text/plain" })),
    ]);
  },
});

/** Returns the environment variable `name`, which must be set. Studio records a call of this instead of a password. */
export function secret(name: string): string {
  const value = process.env[name];
  if (value === undefined) throw new InvalidCallError(`set the environment variable ${name} to the text for this field`);
  return value;
}

/** Playwright's `expect`, which also accepts this package's locators. */
export const expect = new Proxy(playwrightExpect, {
  apply: (target, thisArgument, args: unknown[]): unknown =>
    args[0] instanceof Locator ? expectLocator(args[0]) : Reflect.apply(target, thisArgument, args),
}) as ((locator: Locator) => LocatorAssertions) & typeof playwrightExpect;

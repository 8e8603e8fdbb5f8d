// Validates the server's responses against sdk/protocol.schema.json.
//
// The Rust compiler checks the result type of a method, but not which type belongs to which of its actions.

import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test, type TestContext } from "node:test";

import { Ajv } from "ajv";

import { startServer } from "./raw-client.ts";
import { FORM_APP, homeDirectory, LONG_TIMEOUT_MS, sdkDirectory, waitUntilBoxIsIdle } from "./support.ts";

type Action = string | Record<string, unknown>;

interface ObjectSchema {
  type?: unknown;
  properties?: Record<string, ObjectSchema>;
}

const schemaText = readFileSync(join(sdkDirectory, "../protocol.schema.json"), "utf8");
const schema = JSON.parse(schemaText) as { definitions: Record<string, ObjectSchema> };
const ajv = new Ajv({ validateFormats: false, allowUnionTypes: true }).addSchema(schema, "protocol");

function assertMatchesSchema(pointer: string, value: unknown) {
  const isValid = ajv.validate(`protocol#${pointer}`, value);
  assert(isValid, `${pointer}: ${ajv.errorsText()} in ${JSON.stringify(value).slice(0, 500)}`);
}

function startValidatingClient(t: TestContext) {
  const { sendRequest } = startServer(t, "rpc");
  const performedActions = new Set<string>();

  async function callMethod(method: string, params: Record<string, unknown> & { action?: Action }) {
    const methodPointer = `/definitions/Methods/properties/${method}/properties`;
    assertMatchesSchema(`${methodPointer}/params`, params);
    const { result, error } = await sendRequest({ id: 1, method, params });
    assert.equal(error, undefined, error?.message);
    assertMatchesSchema(`${methodPointer}/result`, result);
    if (params.action) {
      const actionName = typeof params.action === "string" ? params.action : Object.keys(params.action).join();
      assertMatchesSchema(`${methodPointer}/resultByAction/properties/${actionName}`, result);
      performedActions.add(`${method}.${actionName}`);
    }
    return result;
  }

  /** Asserts that each action of `method` whose result is not always null has been performed. */
  function assertActionsCovered(method: string) {
    const results = schema.definitions.Methods?.properties?.[method]?.properties?.resultByAction?.properties;
    assert(results, method);
    for (const [actionName, { type }] of Object.entries(results)) {
      assert(type === "null" || performedActions.has(`${method}.${actionName}`), `${method}.${actionName} is not tested`);
    }
  }

  return { sendRequest, callMethod, assertActionsCovered };
}

test("the results of desktop actions match the schema", async (t) => {
  const { callMethod, assertActionsCovered } = startValidatingClient(t);
  await callMethod("handshake", { protocolVersion: 1 });
  await callMethod("create", { timeout: LONG_TIMEOUT_MS, screen: { width: 800, height: 800 } });
  await callMethod("launch", { desktop: 0, launch: FORM_APP });
  await callMethod("attach", { desktop: 0, target: { title: { exact: "Form" } } });
  await callMethod("run", { desktop: 0, run: { command: ["true"] } });

  const applicationAddress = { desktop: 0, application: 0 };
  const place = { ...applicationAddress, window: "main" };
  await callMethod("window", { place, action: "waitFor" });
  await callMethod("window", { place, action: "focus" });
  for (const action of ["windows", "screenshot", "readText", { press: "Tab" }]) await callMethod("surface", { place, action });

  const locator = { place, selector: [{ label: { exact: "Name" } }] };
  const queries = ["count", "isVisible", "describe", "text", "allTexts", "value", "bounds", "screenshot", "readText"];
  for (const action of [{ fill: "Ada" }, "hover", ...queries, { outline: {} }]) await callMethod("locator", { locator, action });
  await callMethod("locator", { locator: { place, selector: [] }, action: { controls: {} } });

  const jobId = await callMethod("helper", { desktop: 0, action: { start: "picker" } });
  for (const action of [{ nextLine: jobId }, { end: jobId }, { nextLine: jobId }]) await callMethod("helper", { desktop: 0, action });
  for (const action of ["isRunning", "close", "waitForExit"]) await callMethod("application", { place: applicationAddress, action });
  await callMethod("dispose", { desktop: 0, stop: false });

  for (const method of ["window", "surface", "locator", "helper", "application"]) assertActionsCovered(method);
  await waitUntilBoxIsIdle();
});

test("the results of project actions match the schema", async (t) => {
  const { callMethod, assertActionsCovered } = startValidatingClient(t);
  writeFileSync("tracked", "old\n");
  const actions: Action[] = [
    { createSnapshot: "before" },
    { run: { command: ["sh", "-c", "echo new > tracked; touch ~/applied ~/discarded"] } },
    "runs",
    { changes: {} },
    "snapshots",
    { diffSnapshot: "before" },
    { undo: { git: false } },
    { restoreSnapshot: { name: "before", paths: [], git: false } },
    { deleteSnapshot: "before" },
    { apply: { paths: [join(homeDirectory, "applied")] } },
    { reset: { all: true } },
    "boxes",
    "pruneBoxes",
  ];
  for (const action of actions) await callMethod("project", { action });
  assertActionsCovered("project");
});

test("error data matches the schema", async (t) => {
  const { sendRequest } = startValidatingClient(t);
  const failingRequests = [
    { method: "project", params: { action: { diffSnapshot: "absent" } } },
    { method: "project", params: { action: { run: { command: [] } } } },
    { method: "create", params: { sandboxId: "absent" } },
  ];
  for (const request of failingRequests) {
    const { error } = await sendRequest({ id: 1, ...request });
    assertMatchesSchema("/properties/errorData", error?.data ?? null);
  }
  assert(!ajv.validate("protocol#/properties/errorData", { kind: "box", message: "no other field" }));
});

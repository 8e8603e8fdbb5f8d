// A command and a desktop program, through the SDK as npm installs it.

import assert from "node:assert/strict";

import { Desktop, expect, Project } from "belljar";

const project = new Project({ folder: "." });
const { stdout } = await project.run(["sh", "-c", "echo hello > ~/from-node; cat ~/from-node"]);
assert.equal(stdout, "hello\n");

const desktop = await Desktop.create({ runtime: "sandbox" });
const app = await desktop.launch({ executable: "gtk3-widget-factory" });
await app.window().getByRole("radio", { name: "Page 2" }).click();
await expect(app.getByRole("button", { name: "Inform" })).toBeVisible();
await desktop.dispose();

// The SDK's `Project`.

import assert from "node:assert/strict";
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { type Change, Project } from "belljar";

import { homeDirectory, isRunningInBox, LARGE_COMMAND, LARGE_COMMAND_OUTPUT, waitUntil, waitUntilBoxIsIdle } from "./support.ts";

/** Returns a new project, which has a box and a history of its own. */
function createProject() {
  const directory = mkdtempSync(join(homeDirectory, "project-"));
  return Object.assign(new Project({ folder: directory }), { directory });
}

function summarizeChanges(changes: Change[]) {
  return changes.map(({ path, change }) => `${change} ${path}`);
}

async function listBoxChanges(project: Project) {
  return summarizeChanges((await project.changes()).box);
}

test("in the project of the working directory", async (t) => {
  await using project = new Project();
  const notePath = join(homeDirectory, "note");
  writeFileSync(".env", "secret");
  assert.equal((await project.createSnapshot("before")).name, "before");

  await t.test("a command runs under its policy", async () => {
    const script = "cat > created; echo boxed > ~/note; cat .env; exit 3";
    const { status, stdout, stderr } = await project.run(["sh", "-c", script], { deny: [".env"], input: "é" });
    assert.deepEqual([status, stdout], [3, ""]);
    assert.match(stderr, /Permission denied/);
    assert.equal(readFileSync("created", "utf8"), "é");
  });

  await t.test("a write outside the project stays in the box", async () => {
    assert.equal((await project.run(["cat", ".env", notePath])).stdout, "secretboxed\n");
    assert(!existsSync(notePath));
  });

  await t.test("diffSnapshot returns the paths with a patch", async () => {
    const { changes, patch } = await project.diffSnapshot("before");
    assert.deepEqual(summarizeChanges(changes), ["added created"]);
    assert.match(patch, /created[^]*^\+é$/m);
  });

  await t.test("undo reverts the run that changes lists", async () => {
    const changes = await project.changes();
    assert.deepEqual(summarizeChanges(changes.project), ["added created"]);
    const { undone_run, edits } = await project.undo(changes.run?.id);
    assert.equal(undone_run.id, changes.run?.id);
    assert.deepEqual(summarizeChanges(edits.changes), ["deleted created"]);
    assert(!existsSync("created"));
    assert((await project.runs()).some(({ undone }) => undone));
  });

  await t.test("restoreSnapshot restores the selected paths", async () => {
    writeFileSync(".env", "corrupt");
    const { changes, run } = await project.restoreSnapshot("before", { paths: [".env"] });
    assert.equal(readFileSync(".env", "utf8"), "secret");
    assert.deepEqual(summarizeChanges(changes), ["changed .env"]);
    assert.equal(run, (await project.runs()).at(-1)?.id);
  });

  await t.test("a deleted snapshot cannot be restored", async () => {
    assert.deepEqual((await project.snapshots()).map(({ name }) => name), ["before"]);
    await project.deleteSnapshot("before");
    await assert.rejects(project.restoreSnapshot("before"), { name: "BoxError", kind: "not-found", message: /not found/, hint: /snap list/ });
  });
});

test("a missing program is a BoxError", async () => {
  await using project = new Project();
  await assert.rejects(project.run(["no-such-program"]), { name: "BoxError", kind: "command-not-found", status: 127 });
});

test("a command is terminated at its timeout", async () => {
  await using project = new Project();
  assert((await project.run(["sleep", "600"], { timeout: 300 })).timedOut);
  await waitUntilBoxIsIdle();
});

test("an aborted command is terminated", async () => {
  await using project = new Project();
  await assert.rejects(project.run(["sleep", "600"], { signal: AbortSignal.timeout(300) }), { name: "TimeoutError" });
  await waitUntilBoxIsIdle();
});

test("a large output is complete", async () => {
  await using project = new Project();
  const { stdout, stderr } = await project.run(["sh", "-c", "seq 1000000 >&2 & seq 1000000; wait"]);
  const expected = Array.from({ length: 1_000_000 }, (_, index) => `${index + 1}\n`).join("");
  assert(stdout === expected);
  assert(stderr === expected);
});

test("a 1 MB command runs", async () => {
  await using project = new Project();
  const { status, stdout } = await project.run(LARGE_COMMAND);
  assert.equal(status, 0);
  assert(stdout === LARGE_COMMAND_OUTPUT);
});

test("apply moves only the selected changes to the host", async () => {
  await using project = createProject();
  const appliedPath = join(homeDirectory, "applied");
  const unselectedPath = join(homeDirectory, "unselected");
  await project.run(["touch", appliedPath, unselectedPath]);
  const { edits, conflicts } = await project.apply({ paths: [appliedPath] });
  assert.deepEqual(summarizeChanges(edits.changes), [`added ${appliedPath}`]);
  assert.deepEqual(conflicts, []);
  assert(existsSync(appliedPath));
  assert(!existsSync(unselectedPath));
  assert.deepEqual(await listBoxChanges(project), [`added ${unselectedPath}`]);
});

test("apply deletes a path only on request", async () => {
  await using project = createProject();
  const path = join(homeDirectory, "deleted");
  writeFileSync(path, "host");
  await project.run(["rm", path]);
  assert.deepEqual(summarizeChanges((await project.apply({ all: true })).deletions), [`deleted ${path}`]);
  assert(existsSync(path));
  await project.apply({ all: true, deletions: true });
  assert(!existsSync(path));
});

test("apply lists a conflict instead of overwriting the host's change", async () => {
  await using project = createProject();
  const path = join(homeDirectory, "conflicting");
  writeFileSync(path, "original");
  await project.run(["sh", "-c", 'echo box > "$0"', path]);
  await waitUntil("the host's change is newer than the box's", async () => {
    writeFileSync(path, "host");
    return (await project.changes()).box.some((change) => change.hides_newer);
  });
  assert.deepEqual(summarizeChanges((await project.apply({ all: true })).conflicts), [`changed ${path}`]);
  assert.equal(readFileSync(path, "utf8"), "host");
});

test("reset discards only the selected changes", async () => {
  await using project = createProject();
  const firstPath = join(homeDirectory, "first");
  const secondPath = join(homeDirectory, "second");
  await project.run(["touch", firstPath, secondPath]);
  await project.reset({ paths: [firstPath] });
  assert.deepEqual(await listBoxChanges(project), [`added ${secondPath}`]);
  await project.reset({ all: true });
  assert.deepEqual(await listBoxChanges(project), []);
});

test("an empty list of paths does not select everything", async () => {
  await using project = createProject();
  const path = join(homeDirectory, "kept");
  await project.run(["touch", path]);
  await assert.rejects(project.apply({ paths: [] }), { name: "InvalidCallError", message: /`paths` is empty/ });
  await assert.rejects(project.reset({ paths: [] }), { name: "InvalidCallError", message: /`paths` is empty/ });
  assert.deepEqual(await listBoxChanges(project), [`added ${path}`]);
});

test("reset is refused while a command runs", async () => {
  await using project = createProject();
  const controller = new AbortController();
  const runningCommand = project.run(["sleep", "600"], { signal: controller.signal });
  await waitUntil("the command is running", () => isRunningInBox("sleep"));
  await assert.rejects(project.reset({ all: true }), { name: "BoxError", kind: "busy" });

  controller.abort();
  await assert.rejects(runningCommand, { name: "AbortError" });
  await waitUntilBoxIsIdle();
  await project.reset({ all: true });
});

test("pruneBoxes removes only the boxes of deleted projects", async () => {
  await using keptProject = createProject();
  await using deletedProject = createProject();
  await keptProject.run(["true"]);
  await deletedProject.run(["true"]);
  rmSync(deletedProject.directory, { recursive: true });

  async function getBoxStatus(directory: string) {
    return (await keptProject.boxes()).find(({ project }) => project === directory)?.status;
  }

  assert.equal(await getBoxStatus(deletedProject.directory), "orphaned");
  assert.deepEqual((await keptProject.pruneBoxes()).map(({ project }) => project), [deletedProject.directory]);
  assert.equal(await getBoxStatus(deletedProject.directory), undefined);
  assert.equal(await getBoxStatus(keptProject.directory), "idle");
});

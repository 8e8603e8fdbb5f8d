//! Checkpoints, the history and undo.

use std::assert_matches;

use belljar_snapshot::{
    ChangeCounts, Error, Retention, RunAction, RunId, RunStatus, SkipReason, SkippedEditReason,
    SkippedPath, StoreOptions,
};

use crate::support::random::generate_bytes;
use crate::support::{
    Fixture, create_skipped_edit, format_changes, read_tree, wait_for_clock_tick,
};

fn list_run_ids(fixture: &Fixture) -> Vec<RunId> {
    fixture.store.list_runs().unwrap().iter().map(|run| run.id).collect()
}

/// In this fixture, a file of more than 100 bytes is oversized.
fn create_fixture_with_size_limit() -> Fixture {
    Fixture::with_options(StoreOptions { max_checkpoint_file_bytes: 100, ..Default::default() })
}

#[test]
fn run_is_recorded_only_if_it_changed_something() {
    let fixture = Fixture::new();
    fixture.write_files(&["changed", "deleted"], "old");
    assert!(fixture.record_run(|| fixture.write_file("changed", "old")).run.is_none());
    assert!(fixture.record_run(|| fixture.write_file("node_modules/a", "new")).run.is_none());

    let run = fixture.store.begin_run("make all").unwrap();
    fixture.write_files(&["changed", "added"], "new");
    fixture.remove_path("deleted");
    let info = run.finish(3).unwrap().run.unwrap();
    assert_eq!(info.id, 1);
    assert_eq!(info.action, RunAction::Command("make all".into()));
    assert_eq!(info.status, RunStatus::Exited(3));
    assert_eq!(info.counts, ChangeCounts { added: 1, changed: 1, deleted: 1, git: 0 });
    assert_eq!(fixture.store.list_runs().unwrap(), [info]);
    let changes = fixture.store.get_changes(1).unwrap();
    assert_eq!(format_changes(&changes), ["A added", "M changed", "D deleted"]);
    assert_matches!(fixture.store.get_changes(2).err(), Some(Error::RunNotFound(2)));
}

#[test]
fn run_in_an_unchanged_project_writes_only_its_slot() {
    let fixture = Fixture::new();
    fixture.write_file("src/file", "text");
    wait_for_clock_tick();
    fixture.record_run(|| {});
    let old_tree = read_tree(&fixture.store_directory);
    fixture.record_run(|| {});
    let new_tree = read_tree(&fixture.store_directory);

    assert!(old_tree.keys().eq(new_tree.keys()));
    for (path, state) in old_tree.iter().filter(|(path, _)| !path.starts_with("runs")) {
        assert_eq!(new_tree[path], *state, "{path:?}");
    }
}

#[test]
fn undo_skips_paths_edited_after_the_run() {
    let fixture = Fixture::new();
    fixture.write_files(&["by-run", "by-both", "by-user"], "original");
    fixture.record_run(|| fixture.write_files(&["by-run", "by-both", "new/by-run"], "run"));
    fixture.write_files(&["by-both", "by-user", "new/by-user"], "user");

    let expected_skipped = [
        create_skipped_edit("by-both", SkippedEditReason::EditedSince),
        create_skipped_edit("new", SkippedEditReason::NotEmpty),
    ];
    assert_eq!(fixture.undo_run(None).skipped, expected_skipped);
    assert_eq!(fixture.read_file("by-run"), "original");
    assert_eq!(fixture.read_file("by-both"), "user");
    assert_eq!(fixture.read_file("by-user"), "user");
    assert!(fixture.has_path("new/by-user"));
    assert!(!fixture.has_path("new/by-run"));
}

/// Records run 1, which deletes `deleted` and adds `one` and `two`.
fn create_fixture_with_run() -> Fixture {
    let fixture = Fixture::new();
    fixture.write_file("deleted", "original");
    fixture.record_run(|| {
        fixture.remove_path("deleted");
        fixture.write_files(&["one", "two"], "run");
    });
    fixture
}

#[test]
fn planning_does_not_modify_the_project() {
    let fixture = create_fixture_with_run();
    let expected_tree = fixture.read_project_tree();
    let plan = fixture.store.plan_undo(None, false).unwrap();
    assert_eq!(plan.undo_target(), Some(1));
    assert_eq!(plan.changes.iter().count(), 3);
    assert_eq!(fixture.read_project_tree(), expected_tree);
}

#[test]
fn execution_skips_paths_edited_after_planning() {
    let fixture = create_fixture_with_run();
    let plan = fixture.store.plan_undo(None, false).unwrap();
    let edited_paths = ["deleted", "one"];
    fixture.write_files(&edited_paths, "new");

    let report = fixture.store.execute_plan(plan).unwrap();
    let expected_skipped =
        edited_paths.map(|path| create_skipped_edit(path, SkippedEditReason::EditedSince));
    assert_eq!(report.skipped, expected_skipped);
    assert_eq!(edited_paths.map(|path| fixture.read_file(path)), ["new", "new"]);
    assert!(!fixture.has_path("two"));
}

/// Records runs 1 and 2, each of which writes its id to `file`.
fn create_fixture_with_two_runs() -> Fixture {
    let fixture = Fixture::new();
    fixture.write_file("file", "0");
    fixture.record_run(|| fixture.write_file("file", "1"));
    fixture.record_run(|| fixture.write_file("file", "2"));
    fixture
}

#[test]
fn repeated_undo_reverts_runs_newest_first() {
    let fixture = create_fixture_with_two_runs();
    fixture.undo_run(None);
    assert_eq!(fixture.read_file("file"), "1");
    fixture.undo_run(None);
    assert_eq!(fixture.read_file("file"), "0");
    assert_matches!(fixture.store.plan_undo(None, false), Err(Error::NothingToUndo));
}

#[test]
fn undoing_an_undo_reinstates_its_target() {
    let fixture = create_fixture_with_two_runs();
    fixture.undo_run(None);
    let last_undo = fixture.undo_run(None);

    fixture.undo_run(last_undo.run);
    assert_eq!(fixture.read_file("file"), "1");
    assert_eq!(fixture.store.plan_undo(None, false).unwrap().undo_target(), Some(1));
}

#[test]
fn abandoned_run_includes_the_changes_of_an_overlapping_run() {
    let fixture = Fixture::new();
    let outer_run = fixture.store.begin_run("outer").unwrap();
    fixture.write_file("early", "");
    fixture.record_run(|| fixture.write_file("late", ""));
    fixture.store.collect_garbage().unwrap();
    assert_eq!(list_run_ids(&fixture), [1]);
    assert_eq!(format_changes(&fixture.store.get_changes(1).unwrap()), ["A late"]);

    drop(outer_run);
    assert_eq!(fixture.store.list_runs().unwrap()[1].status, RunStatus::Interrupted);
    assert_eq!(format_changes(&fixture.store.get_changes(2).unwrap()), ["A early", "A late"]);
    assert_eq!(list_run_ids(&fixture), [1, 2]);
}

#[test]
fn undo_never_loses_an_oversized_file() {
    let fixture = create_fixture_with_size_limit();
    fixture.write_file("lost", [1; 101]);
    fixture.write_file("grown", [2; 100]);
    let run = fixture.store.begin_run("test").unwrap();
    let expected_path = SkippedPath { path: "lost".into(), reason: SkipReason::Oversized(101) };
    assert_eq!(run.skipped(), [expected_path]);
    fixture.remove_path("lost");
    fixture.write_file("grown", [2; 500]);
    fixture.write_file("added", [3; 500]);
    assert_eq!(run.finish(0).unwrap().skipped.len(), 2);

    let report = fixture.undo_run(None);
    let expected_skipped = [
        create_skipped_edit("added", SkippedEditReason::Oversized),
        create_skipped_edit("lost", SkippedEditReason::NotSaved),
    ];
    assert_eq!(report.skipped, expected_skipped);
    assert_eq!(fixture.read_file("added").len(), 500);
    assert_eq!(fixture.read_file("grown").len(), 100);
    fixture.undo_run(report.run);
    assert_eq!(fixture.read_file("grown").len(), 500);
}

#[test]
fn restore_of_oversized_files_is_undoable() {
    let fixture = create_fixture_with_size_limit();
    fixture.write_file("big", [1; 500]);
    fixture.write_file("touched", [2; 500]);
    let saved_tree = fixture.read_project_tree();
    wait_for_clock_tick();
    fixture.create_snapshot("a");
    assert!(fixture.record_run(|| {}).run.is_none());
    fixture.write_file("big", [3; 500]);
    fixture.write_file("touched", [2; 500]);
    fixture.write_file("new", [4; 500]);
    let modified_tree = fixture.read_project_tree();
    assert_eq!(format_changes(&fixture.store.diff_snapshot("a").unwrap()), ["M big", "A new"]);

    let report = fixture.restore_snapshot("a");
    assert_eq!(fixture.read_project_tree(), saved_tree);
    fixture.store.collect_garbage().unwrap();
    fixture.undo_run(report.run);
    assert_eq!(fixture.read_project_tree(), modified_tree);
}

#[test]
fn oversized_file_is_saved_again_after_its_snapshot_is_deleted() {
    let fixture = create_fixture_with_size_limit();
    fixture.write_file("big", generate_bytes(1, 50_000));
    wait_for_clock_tick();
    fixture.create_snapshot("a");
    fixture.record_run(|| {});
    fixture.store.delete_snapshot("a").unwrap();
    assert!(fixture.sum_pack_bytes() < 1000);

    fixture.create_snapshot("b");
    assert_eq!(fixture.read_snapshot_tree("b"), fixture.read_project_tree());
}

#[test]
fn retention_prunes_runs_but_not_snapshots() {
    let retention = Retention { max_runs: 4, max_bytes: 100_000, size_exempt_runs: 2 };
    let fixture = Fixture::with_options(StoreOptions { retention, ..Default::default() });
    fixture.write_file("file", "saved");
    fixture.create_snapshot("a");
    for run_id in 1..=6 {
        fixture.record_run(|| fixture.write_file("file", run_id.to_string()));
    }
    assert_eq!(list_run_ids(&fixture), [3, 4, 5, 6]);
    for run_id in 7..=12 {
        fixture.record_run(|| fixture.write_file("file", generate_bytes(run_id, 80_000)));
    }
    assert_eq!(list_run_ids(&fixture), [11, 12]);

    fixture.store.collect_garbage().unwrap();
    assert!(fixture.sum_pack_bytes() < 250_000);
    fixture.store.verify().unwrap();
    fixture.restore_snapshot("a");
    assert_eq!(fixture.read_file("file"), "saved");
}

#[test]
fn undo_reverts_a_case_only_rename() {
    let fixture = Fixture::new();
    fixture.write_files(&["readme", "src/file"], "text");
    let original_tree = fixture.read_project_tree();
    fixture.record_run(|| {
        for name in ["readme", "src"] {
            // Two renames are needed, because Wine treats the direct rename as a no-op.
            let temporary_path = fixture.get_path("temporary");
            std::fs::rename(fixture.get_path(name), &temporary_path).unwrap();
            std::fs::rename(&temporary_path, fixture.get_path(name.to_uppercase())).unwrap();
        }
    });
    assert_eq!(fixture.undo_run(None).skipped, []);
    assert_eq!(fixture.read_project_tree(), original_tree);
}

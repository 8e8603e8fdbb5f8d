//! Restoring and undoing in real git repositories.

use std::fs;
use std::path::Path;

use belljar_snapshot::{RestoreOptions, RunId, StoreOptions};

use super::git_fixture::{create_linked_worktree, create_repository};
use crate::support::platform::{create_symlink, set_mode};
use crate::support::random::generate_bytes;
use crate::support::{Fixture, read_tree};

fn undo_including_git(fixture: &Fixture, run_id: Option<RunId>) {
    let plan = fixture.store.plan_undo(run_id, true).unwrap();
    fixture.store.execute_plan(plan).unwrap();
}

#[test]
fn undo_restores_paths_that_git_cannot() {
    let Some(fixture) = create_repository() else { return };
    fixture.write_file(".gitignore", ".env");
    fixture.write_file(".env", "SECRET=1");
    set_mode(&fixture.get_path(".env"), 0o600);
    create_symlink("first", &fixture.get_path("symlink"));
    fs::create_dir(fixture.get_path("empty")).unwrap();
    set_mode(&fixture.get_path("empty"), 0o710);
    fixture.run_git("branch node_modules/x");
    let tree_before_run = fixture.read_project_tree();
    fixture.record_run(|| {
        for path in [".git", ".env", "symlink", "empty"] {
            fixture.remove_path(path);
        }
    });
    let tree_after_run = fixture.read_project_tree();

    let report = fixture.undo_run(None);
    assert_eq!(fixture.read_project_tree(), tree_before_run);
    assert_eq!(fixture.read_git_log(), "first");
    fixture.undo_run(report.run);
    assert_eq!(fixture.read_project_tree(), tree_after_run);
}

#[test]
fn size_limit_does_not_apply_to_a_git_pack() {
    let Some(mut fixture) = create_repository() else { return };
    fixture.write_file("large", generate_bytes(1, 50_000));
    fixture.create_commit("second");
    fixture.run_git("repack -ad");
    fixture.reopen_store(StoreOptions { max_checkpoint_file_bytes: 1000, ..Default::default() });

    assert_eq!(fixture.record_run(|| fixture.remove_path(".git")).skipped.len(), 1);
    fixture.undo_run(None);
    assert_eq!(fixture.read_git_log(), "second first");
}

#[test]
fn restore_keeps_commits_unless_git_is_included() {
    let Some(fixture) = create_repository() else { return };
    fixture.create_snapshot("a");
    fixture.create_commit("second");
    fixture.write_file("node_modules/package", "installed");
    let plan = fixture.store.plan_restore("a", &RestoreOptions::default()).unwrap();
    assert_eq!(plan.skipped_git_directories, [Path::new(".git")]);
    fixture.store.execute_plan(plan).unwrap();
    assert_eq!(fixture.read_git_log(), "second first");
    assert!(!fixture.has_path("second"));
    assert!(fixture.has_path("node_modules/package"));

    let options = RestoreOptions { include_git: true, ..Default::default() };
    let report = fixture.restore_with_options("a", &options);
    assert_eq!(fixture.read_git_log(), "first");
    fixture.undo_run(report.run);
    assert_eq!(fixture.read_git_log(), "second first");
}

#[test]
fn undo_keeps_commits_unless_git_is_included() {
    let Some(fixture) = create_repository() else { return };
    let run = fixture.record_run(|| fixture.create_commit("second")).run.unwrap();
    assert_eq!(run.counts.added, 1);
    assert!(run.counts.git > 0);
    for change in fixture.store.get_changes(run.id).unwrap().paths.iter() {
        assert_eq!(change.git_directory.is_some(), change.path.starts_with(".git"), "{change:?}");
    }

    fixture.undo_run(None);
    assert_eq!(fixture.read_git_log(), "second first");
    assert!(!fixture.has_path("second"));
    undo_including_git(&fixture, Some(run.id));
    assert_eq!(fixture.read_git_log(), "first");
}

#[test]
fn undo_does_not_break_later_commits() {
    let Some(fixture) = create_repository() else { return };
    fixture.record_run(|| fixture.create_commit("second"));
    fixture.create_commit("third");
    undo_including_git(&fixture, None);
    assert_eq!(fixture.read_git_log(), "third second first");

    fixture.record_run(|| fixture.remove_path(".git"));
    let report = fixture.undo_run(None);
    fixture.create_commit("fourth");
    fixture.undo_run(report.run);
    assert_eq!(fixture.read_git_log(), "fourth third second first");
}

#[test]
fn only_the_broken_repository_is_restored() {
    let Some(fixture) = create_repository() else { return };
    fixture.run_git("clone . nested");
    fixture.create_snapshot("a");
    fixture.run_git("commit --allow-empty -m second");
    fixture.remove_path("nested/.git/objects");

    fixture.restore_snapshot("a");
    assert_eq!(fixture.run_git_in(&fixture.get_path("nested"), "log --format=%s"), "first");
    assert_eq!(fixture.read_git_log(), "second first");
}

#[test]
fn undo_restores_a_deleted_submodule_repository() {
    let Some(fixture) = create_repository() else { return };
    fixture.run_git("clone . ../library");
    fixture.run_git("-c protocol.file.allow=always submodule add ../library library");
    fixture.record_run(|| {
        fixture.create_commit("second");
        fixture.remove_path(".git/modules");
    });

    fixture.undo_run(None);
    assert_eq!(fixture.run_git_in(&fixture.get_path("library"), "log --format=%s"), "first");
    assert_eq!(fixture.read_git_log(), "second first");
}

#[test]
fn deleted_shared_git_directory_is_restored_from_its_recorded_path() {
    let Some((mut fixture, git_directory)) = create_linked_worktree() else { return };
    let original_tree = read_tree(&git_directory);
    fixture.create_snapshot("a");
    fixture.record_run(|| fixture.remove_path(&git_directory));
    fixture.reopen_store(StoreOptions::default());
    fixture.undo_run(None);
    assert_eq!(read_tree(&git_directory), original_tree);

    fixture.remove_path(&git_directory);
    fixture.restore_snapshot("a");
    assert_eq!(fixture.read_git_log(), "first");
}

#[test]
fn undo_restores_a_dangling_gitdir_pointer() {
    let Some((fixture, _)) = create_linked_worktree() else { return };
    fixture.record_run(|| fixture.write_file(".git", "gitdir: ../nonexistent"));
    fixture.undo_run(None);
    assert_eq!(fixture.read_git_log(), "first");
}

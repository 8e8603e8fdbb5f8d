//! Symlinks, special files, permissions and the depth limit.

use std::assert_matches;
use std::fs;
use std::os::unix::net::UnixListener;
use std::path::PathBuf;
use std::process::Command;

use belljar_snapshot::{
    Error, MAX_DEPTH, RestoreOptions, SkipReason, SkippedEditReason, SkippedPath,
};
use rustix::fs::{CWD, Mode, mkfifoat};

use super::subprocess::{run_in_subprocess, run_unprivileged};
use crate::support::platform::{create_symlink, get_mode, set_mode};
use crate::support::{Fixture, create_skipped_edit, read_tree};

/// Returns a project whose snapshot `a` has `directory/file`, and an outside directory that also
/// has a `file`.
fn create_fixture_with_outside_directory() -> (Fixture, PathBuf) {
    let fixture = Fixture::new();
    let outside = fixture.root.join("outside");
    fixture.write_file(outside.join("file"), "outside");
    fixture.write_file("directory/file", "inside");
    fixture.create_snapshot("a");
    (fixture, outside)
}

#[test]
fn restore_replaces_a_symlink_without_following_it() {
    for (path, target) in [("directory", ""), ("directory/file", "file"), ("../project", "")] {
        let (fixture, outside) = create_fixture_with_outside_directory();
        let project_tree = fixture.read_project_tree();
        let outside_tree = read_tree(&outside);
        let symlink_path = fs::canonicalize(fixture.get_path(path)).unwrap();
        fixture.remove_path(&symlink_path);
        create_symlink(outside.join(target), &symlink_path);

        fixture.restore_snapshot("a");
        assert_eq!(fixture.read_project_tree(), project_tree, "{path}");
        assert_eq!(read_tree(&outside), outside_tree, "{path}");
    }
}

#[test]
fn symlink_created_after_planning_is_not_followed() {
    let (fixture, outside) = create_fixture_with_outside_directory();
    fixture.write_file("directory/file", "outside");
    let plan = fixture.store.plan_restore("a", &RestoreOptions::default()).unwrap();
    fixture.remove_path("directory");
    create_symlink(&outside, &fixture.get_path("directory"));

    assert_eq!(fixture.store.execute_plan(plan).unwrap().skipped.len(), 1);
    assert_eq!(fixture.read_file(outside.join("file")), "outside");
}

#[test]
fn undo_does_not_follow_a_parent_symlink() {
    let (fixture, outside) = create_fixture_with_outside_directory();
    let outside_tree = read_tree(&outside);
    fixture.record_run(|| fixture.remove_path("directory/file"));
    fixture.remove_path("directory");
    create_symlink(&outside, &fixture.get_path("directory"));

    let expected = create_skipped_edit("directory/file", SkippedEditReason::ParentNotDirectory);
    assert_eq!(fixture.undo_run(None).skipped, [expected]);
    assert_eq!(read_tree(&outside), outside_tree);
}

#[test]
fn apply_does_not_follow_symlinks() {
    let (fixture, outside) = create_fixture_with_outside_directory();
    let outside_tree = read_tree(&outside);
    let symlink_path = fixture.get_path("directory");
    fixture.remove_path(&symlink_path);
    create_symlink(&outside, &symlink_path);
    let target = symlink_path.join("file");

    let report = fixture.store.apply(&[(target.clone(), Some(symlink_path.clone()))]).unwrap();
    let expected = create_skipped_edit("directory/file", SkippedEditReason::ParentNotDirectory);
    assert_eq!(report.skipped, [expected]);
    fixture.store.apply(&[(target, None), (fixture.get_path("copy"), Some(symlink_path))]).unwrap();
    assert_eq!(fixture.get_path("copy").read_link().unwrap(), outside);
    assert_eq!(read_tree(&outside), outside_tree);
}

#[test]
fn restore_does_not_write_through_a_hard_link() {
    let (fixture, outside) = create_fixture_with_outside_directory();
    fixture.remove_path("directory/file");
    for path in ["directory/file", "second", "third"] {
        fs::hard_link(outside.join("file"), fixture.get_path(path)).unwrap();
    }
    assert_eq!(fixture.restore_snapshot("a").skipped, []);
    assert_eq!(fixture.read_file("directory/file"), "inside");
    assert_eq!(fixture.read_file(outside.join("file")), "outside");
}

#[test]
fn special_files_are_skipped_without_blocking() {
    let fixture = Fixture::new();
    let tag_path = "directory/CACHEDIR.TAG";
    fixture.write_file(tag_path, "");
    fixture.create_snapshot("regular");
    fixture.remove_path(tag_path);
    mkfifoat(CWD, fixture.get_path(tag_path), Mode::RWXU).unwrap();
    let _socket = UnixListener::bind(fixture.get_path("socket")).unwrap();
    let expected_tree = fixture.read_project_tree();

    fixture.create_snapshot("special");
    assert_eq!(fixture.read_snapshot_tree("special").len(), 1);
    let report = fixture.restore_snapshot("regular");
    assert_eq!(report.skipped, [create_skipped_edit(tag_path, SkippedEditReason::Excluded)]);
    assert_eq!(fixture.read_project_tree(), expected_tree);
}

#[test]
fn unreadable_paths_are_skipped() {
    run_unprivileged(|| {
        let fixture = Fixture::new();
        fixture.write_file("file", "old");
        fixture.create_snapshot("old");
        fixture.write_files(&["file", "directory/inner", "readable"], "new");
        let unreadable_paths = ["directory", "file"];
        for path in unreadable_paths {
            set_mode(&fixture.get_path(path), 0);
        }
        let expected_paths = unreadable_paths
            .map(|path| SkippedPath { path: path.into(), reason: SkipReason::Unreadable });
        assert_eq!(fixture.store.create_snapshot("new").unwrap().skipped, expected_paths);

        let expected_edits =
            unreadable_paths.map(|path| create_skipped_edit(path, SkippedEditReason::Unreadable));
        assert_eq!(fixture.restore_snapshot("old").skipped, expected_edits);
        assert!(!fixture.has_path("readable"));

        for path in unreadable_paths {
            set_mode(&fixture.get_path(path), 0o700);
        }
        fixture.restore_snapshot("new");
        assert_eq!(fixture.read_file("file"), "new");
        assert_eq!(fixture.read_file("directory/inner"), "new");
    });
}

#[test]
fn unprivileged_user_restores_into_a_read_only_directory() {
    run_unprivileged(|| {
        let fixture = Fixture::new();
        let directory = fixture.get_path("read-only");
        fixture.write_file("read-only/file", "old");
        set_mode(&directory, 0o555);
        fixture.record_run(|| fixture.write_file("read-only/file", "new"));
        set_mode(&directory, 0o500);
        assert!(fs::write(directory.join("other"), "").is_err());

        assert_eq!(fixture.undo_run(None).changes.iter().count(), 1);
        assert_eq!(fixture.read_file("read-only/file"), "old");
        assert_eq!(get_mode(&directory), 0o500);
    });
}

#[test]
fn random_trees_round_trip_for_an_unprivileged_user() {
    run_unprivileged(crate::round_trip::random_trees_round_trip);
}

#[test]
fn exceeding_the_depth_limit_fails_a_snapshot_but_not_an_undo() {
    let fixture = Fixture::new();
    let deepest_directory: PathBuf = std::iter::repeat_n("d", MAX_DEPTH).collect();
    fixture.write_file(deepest_directory.join("file"), "deep");
    fixture.create_snapshot("at-limit");
    assert_eq!(fixture.read_snapshot_tree("at-limit"), fixture.read_project_tree());

    let summary = fixture.record_run(|| {
        fixture.write_file(deepest_directory.join("d/file"), "too deep");
        fixture.remove_path(deepest_directory.join("file"));
    });
    assert_eq!(summary.skipped[0].reason, SkipReason::TooDeep);
    assert_matches!(fixture.store.create_snapshot("over-limit"), Err(Error::TooDeep(_)));
    fixture.undo_run(None);
    assert!(fixture.has_path(deepest_directory.join("file")));
    assert!(fixture.has_path(deepest_directory.join("d/file")));
}

#[test]
fn no_thread_or_inheritable_descriptor_outlives_a_call() {
    // The subprocess has no threads or descriptors of other tests.
    run_in_subprocess(&[], || {
        let count_threads = || fs::read_dir("/proc/self/task").unwrap().count();
        let list_inherited_descriptors =
            || Command::new("ls").arg("/proc/self/fd").output().unwrap().stdout;
        let expected_thread_count = count_threads();
        let expected_descriptors = list_inherited_descriptors();
        let fixture = Fixture::new();
        for index in 0..200 {
            fixture.write_file(index.to_string(), "text");
        }

        let _run = fixture.store.begin_run("test").unwrap();
        assert_eq!(list_inherited_descriptors(), expected_descriptors);
        assert_eq!(count_threads(), expected_thread_count);
    });
}

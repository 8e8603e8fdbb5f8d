//! Creating, comparing and deleting named snapshots.

use std::assert_matches;
use std::fs;

use belljar_snapshot::{Contents, Error, RestoreOptions, Store, StoreOptions};

use crate::support::random::generate_bytes;
use crate::support::{Fixture, format_changes};

#[test]
fn queries_do_not_create_the_store() {
    let fixture = Fixture::new();
    assert!(fixture.list_snapshot_names().is_empty());
    assert!(fixture.store.list_runs().unwrap().is_empty());
    assert_matches!(fixture.store.plan_undo(None, false), Err(Error::NothingToUndo));
    assert_matches!(fixture.store.delete_snapshot("a"), Err(Error::SnapshotNotFound(_)));
    assert!(!Store::exists(&fixture.store_directory));
    assert!(!fixture.store_directory.exists());

    fixture.create_snapshot("a");
    assert!(Store::exists(&fixture.store_directory));
}

#[test]
fn invalid_name_is_rejected() {
    let fixture = Fixture::new();
    for name in ["../x", "a/b", "a\\b", "", ".", "-f", "a b", "a\n", &"x".repeat(101)] {
        assert_matches!(fixture.store.create_snapshot(name), Err(Error::InvalidName(_)), "{name}");
    }
    fixture.create_snapshot("v1.0-été");
    assert_eq!(fixture.list_snapshot_names(), ["v1.0-été"]);
}

#[test]
fn duplicate_name_is_rejected() {
    let fixture = Fixture::new();
    fixture.create_snapshot("v1.0-été");
    let error = fixture.store.create_snapshot("v1.0-été").unwrap_err();
    assert_eq!(error.to_string(), "snapshot \"v1.0-été\" already exists");
    assert_eq!(fixture.list_snapshot_names(), ["v1.0-été"]);
}

#[test]
fn unknown_name_is_rejected() {
    let fixture = Fixture::new();
    fixture.create_snapshot("v1");
    fixture.store.plan_restore("v1", &RestoreOptions::default()).unwrap();
    let error = fixture.store.plan_restore("v2", &RestoreOptions::default()).unwrap_err();
    assert_eq!(error.to_string(), "snapshot \"v2\" not found");
}

#[test]
fn newer_format_is_rejected() {
    let fixture = Fixture::new();
    fixture.create_snapshot("a");
    let open_store =
        || Store::open(&fixture.store_directory, &fixture.project, StoreOptions::default());
    assert!(open_store().is_ok());

    fs::write(fixture.store_directory.join("format"), "belljar-snapshots 2\n").unwrap();
    assert_matches!(open_store().err(), Some(Error::NewerFormat { found: 2, .. }));
    assert_matches!(fixture.store.begin_run("x").err(), Some(Error::NewerFormat { .. }));
}

/// The snapshot `a` has two equal incompressible files and a compressible one. The snapshot `b` has
/// only the compressible file.
fn create_fixture_with_duplicates() -> Fixture {
    let fixture = Fixture::new();
    fixture.write_file("original", generate_bytes(1, 300_000));
    fixture.write_file("copy", generate_bytes(1, 300_000));
    fixture.write_file("text", "a line\n".repeat(50_000));
    let snapshot = fixture.store.create_snapshot("a").unwrap().snapshot;
    assert_eq!(snapshot.file_count, 3);
    assert_eq!(snapshot.byte_count, 950_000);
    fixture.remove_path("original");
    fixture.remove_path("copy");
    fixture.create_snapshot("b");
    fixture
}

#[test]
fn redundant_contents_take_no_extra_space() {
    let fixture = create_fixture_with_duplicates();
    assert_matches!(fixture.sum_pack_bytes(), 300_000..310_000);
}

#[test]
fn deletion_frees_only_unshared_contents() {
    let fixture = create_fixture_with_duplicates();
    fixture.store.delete_snapshot("a").unwrap();
    assert!(fixture.sum_pack_bytes() < 10_000);
    assert_eq!(fixture.read_snapshot_tree("b"), fixture.read_project_tree());
}

#[test]
fn small_packs_are_merged() {
    let fixture = Fixture::new();
    for index in 0..120 {
        fixture.write_file("file", index.to_string());
        fixture.create_snapshot(&index.to_string());
    }
    assert!(fixture.list_packs().len() < 60);
    fixture.restore_snapshot("7");
    assert_eq!(fixture.read_file("file"), "7");
}

#[test]
fn diff_lists_changes_with_their_contents() {
    let fixture = Fixture::new();
    fixture.write_files(&["deleted/file", "edited", "rewritten"], "old");
    fixture.create_snapshot("a");
    fixture.remove_path("deleted");
    fixture.write_file("edited", "newer");
    fixture.write_file("rewritten", "old");
    fixture.write_file("new", "hello");

    let changes = fixture.store.diff_snapshot("a").unwrap();
    assert_eq!(format_changes(&changes), ["D deleted", "D deleted/file", "M edited", "A new"]);
    let paths: Vec<_> = changes.paths.iter().collect();
    let edited = &paths[2];
    let added = &paths[3];
    assert_eq!(changes.read_before(edited, 3).unwrap(), Contents::File(b"old".into()));
    assert_eq!(changes.read_after(edited, 3).unwrap(), Contents::TooLarge(5));
    assert_eq!(changes.read_before(added, 3).unwrap(), Contents::Absent);
}

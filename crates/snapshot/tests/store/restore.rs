//! Restoring selected paths, and restoring into another directory.

use std::assert_matches;

use belljar_snapshot::{Error, RestoreOptions, StoreOptions};

use crate::support::{Fixture, read_tree};

#[test]
fn restores_only_the_selected_paths() {
    let fixture = Fixture::new();
    fixture.write_files(&["src/deep/one", "src/two", "other"], "old");
    fixture.create_snapshot("a");
    fixture.remove_path("src");
    fixture.write_file("other", "new");
    let select_path =
        |path: &str| RestoreOptions { paths: vec![path.into()], ..Default::default() };
    let plan_path = |path| fixture.store.plan_restore("a", &select_path(path));
    assert_matches!(plan_path("missing"), Err(Error::PathNotFound { .. }));
    assert_matches!(plan_path("../state"), Err(Error::InvalidPath { .. }));

    fixture.restore_with_options("a", &select_path("./src/deep/"));
    assert_eq!(fixture.read_file("src/deep/one"), "old");
    assert_eq!(fixture.read_file("other"), "new");
    assert!(!fixture.has_path("src/two"));
}

#[test]
fn deleted_project_is_restored_in_place_or_into_a_destination() {
    let mut fixture = Fixture::new();
    fixture.write_file("src/file", "text");
    let saved_tree = fixture.read_project_tree();
    fixture.create_snapshot("a");
    fixture.remove_path(&fixture.project);
    fixture.reopen_store(StoreOptions::default());
    assert_matches!(fixture.store.create_snapshot("b"), Err(Error::Io { .. }));

    let destination = fixture.root.join("new/destination");
    fixture.restore_into("a", &destination);
    assert_eq!(read_tree(&destination), saved_tree);
    assert!(!fixture.project.exists());

    fixture.restore_snapshot("a");
    assert_eq!(fixture.read_project_tree(), saved_tree);
}

#[test]
fn restore_into_a_destination_loses_none_of_its_files() {
    let fixture = Fixture::new();
    fixture.write_file("file", "saved");
    fixture.create_snapshot("a");
    let destination = fixture.root.join("other");
    fixture.write_file(destination.join("file"), "existing");
    fixture.write_file(destination.join("unrelated"), "existing");

    let report = fixture.restore_into("a", &destination);
    assert_eq!(fixture.read_file(destination.join("file")), "saved");
    assert_eq!(fixture.read_file(destination.join("unrelated")), "existing");
    fixture.undo_run(report.run);
    assert_eq!(fixture.read_file(destination.join("file")), "existing");
}

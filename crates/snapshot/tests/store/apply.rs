//! Copying files to arbitrary paths with `Store::apply`.

use std::assert_matches;

use belljar_snapshot::{Error, RunAction, SkippedEditReason};

use crate::support::platform::{get_mode, set_mode};
use crate::support::{Fixture, create_skipped_edit, read_tree};

#[test]
fn applies_a_thousand_files() {
    let fixture = Fixture::new();
    let home = fixture.root.join("home");
    let overlay = fixture.root.join("overlay");
    fixture.write_file(home.join("0/0"), "host");
    let mut operations = Vec::new();
    for index in 0..1000 {
        let name = format!("{}/{index}", index / 100);
        fixture.write_file(overlay.join(&name), &name);
        operations.push((home.join(&name), Some(overlay.join(&name))));
    }
    assert_eq!(fixture.store.apply(&operations).unwrap().skipped, []);
    assert_eq!(read_tree(&home), read_tree(&overlay));
}

#[test]
fn mixed_operations_form_one_undoable_run() {
    let fixture = Fixture::new();
    let home = fixture.root.join("home");
    let overlay = fixture.root.join("overlay");
    for path in ["replaced", "kept", "tree/node_modules/deep", "opaque/old"] {
        fixture.write_file(home.join(path), "host");
    }
    let source = overlay.join("file");
    fixture.write_file(&source, "box");
    set_mode(&source, 0o444);
    let original_tree = read_tree(&home);

    let operations = [
        (home.join("new/parent/file"), Some(source.clone())),
        (home.join("replaced"), Some(source.clone())),
        (home.join("tree"), None),
        (home.join("nonexistent"), None),
        (home.join("opaque/new"), Some(source.clone())),
        (home.join("opaque"), Some(overlay.clone())),
        (home.join("opaque"), None),
        (fixture.get_path("inside"), Some(source)),
    ];
    let report = fixture.store.apply(&operations).unwrap();
    assert_eq!(report.skipped, []);
    for path in ["new/parent/file", "replaced", "opaque/new"] {
        assert_eq!(fixture.read_file(home.join(path)), "box");
        assert_eq!(get_mode(&home.join(path)), 0o444);
    }
    assert!(!fixture.has_path(home.join("tree")));
    assert!(!fixture.has_path(home.join("opaque/old")));
    assert!(report.changes.iter().any(|change| change.path.as_os_str() == "inside"));
    assert_eq!(fixture.store.list_runs().unwrap()[0].action, RunAction::Apply);
    assert_eq!(fixture.store.apply(&operations).unwrap().run, None);

    fixture.remove_path(&overlay);
    fixture.undo_run(report.run);
    assert_eq!(read_tree(&home), original_tree);
    assert!(!fixture.has_path("inside"));
}

#[test]
fn non_empty_directory_is_replaced_only_if_its_deletion_is_listed() {
    let fixture = Fixture::new();
    fixture.write_file("source", "box");
    fixture.write_file("directory/file", "host");
    let replacement = (fixture.get_path("directory"), Some(fixture.get_path("source")));
    let report = fixture.store.apply(std::slice::from_ref(&replacement)).unwrap();
    assert_eq!(report.skipped, [create_skipped_edit("directory", SkippedEditReason::NotEmpty)]);
    assert!(fixture.has_path("directory/file"));

    fixture.store.apply(&[replacement, (fixture.get_path("directory"), None)]).unwrap();
    assert_eq!(fixture.read_file("directory"), "box");
}

#[test]
fn invalid_operation_is_rejected_before_any_change() {
    let fixture = Fixture::new();
    fixture.write_file("file", "host");
    let deletion = (fixture.get_path("file"), None);
    let apply_with = |target, source| fixture.store.apply(&[deletion.clone(), (target, source)]);
    assert_matches!(apply_with("relative".into(), None), Err(Error::InvalidPath { .. }));
    assert_matches!(apply_with(fixture.get_path("a/../b"), None), Err(Error::InvalidPath { .. }));
    let missing_source = Some(fixture.get_path("missing"));
    assert_matches!(apply_with(fixture.get_path("a"), missing_source), Err(Error::Io { .. }));
    assert!(fixture.has_path("file"));

    // A target in the store is skipped, and does not prevent the other operation.
    let catalog = fixture.store_directory.join("catalog");
    let report = apply_with(catalog.clone(), None).unwrap();
    assert_eq!(report.skipped, [create_skipped_edit(catalog, SkippedEditReason::Excluded)]);
    assert!(!fixture.has_path("file"));
}

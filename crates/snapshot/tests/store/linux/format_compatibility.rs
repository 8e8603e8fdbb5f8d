//! Reading a store that release 0.1 wrote. The files in `format-1` must never be regenerated.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use belljar_snapshot::RunAction;

use crate::support::{EntryState, FileTree, Fixture, format_changes};

/// The files are embedded, because the tests also run where the source tree is unreadable.
macro_rules! embed_files {
    ($($name:literal),* $(,)?) => {
        [$(($name, &include_bytes!(concat!("format-1/", $name))[..])),*]
    };
}

fn create_format_1_store() -> Fixture {
    let fixture = Fixture::new();
    let files = embed_files![
        "format",
        "catalog",
        "cache",
        "runs/0.run",
        "packs/1.pack",
        "packs/2.pack",
        "packs/3.pack",
        "packs/4.pack",
    ];
    for (name, contents) in files {
        fixture.write_file(fixture.store_directory.join(name), contents);
    }
    fixture
}

/// Returns the contents of the snapshot `first`.
fn get_first_tree() -> FileTree {
    let create_file =
        |mode, contents: &[u8]| EntryState::File { mode, hash: blake3::hash(contents) };
    let entries = [
        (&b"caf\xe9"[..], create_file(0o644, b"raw\n")),
        (b"large", create_file(0o644, &b"belljar\n".repeat(312_500))),
        (b"notes", create_file(0o644, b"one\n")),
        (b"src", EntryState::Directory { mode: 0o755 }),
        (b"src/empty", EntryState::Directory { mode: 0o700 }),
        (b"src/link", EntryState::Symlink { target: "../notes".into() }),
        (b"src/nothing", create_file(0o644, b"")),
        (b"src/tool", create_file(0o755, b"#!/bin/sh\n")),
    ];
    entries.map(|(name, state)| (OsStr::from_bytes(name).into(), state)).into()
}

#[test]
fn format_1_history_is_readable() {
    let fixture = create_format_1_store();
    fixture.store.verify().unwrap();
    let runs = fixture.store.list_runs().unwrap();
    let actions: Vec<_> = runs.into_iter().map(|run| run.action).collect();
    assert_eq!(actions[1..], [RunAction::Restore("first".into()), RunAction::Undo(2)]);
    let changes = fixture.store.get_changes(1).unwrap();
    assert_eq!(format_changes(&changes), ["A added", "M notes", "D src/tool"]);
}

#[test]
fn format_1_store_remains_usable() {
    let fixture = create_format_1_store();
    let first_tree = get_first_tree();
    assert_eq!(fixture.read_snapshot_tree("first"), first_tree);
    fixture.restore_snapshot("second");
    assert_eq!(fixture.read_file("added"), "new\n");
    fixture.undo_run(Some(1));
    assert_eq!(fixture.read_project_tree(), first_tree);

    fixture.store.delete_snapshot("second").unwrap();
    assert_eq!(fixture.read_snapshot_tree("first"), first_tree);
}

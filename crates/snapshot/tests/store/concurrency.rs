//! Concurrent commands, and files that change during a command.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;

use belljar_snapshot::{Phase, Progress, SkippedEditReason, StoreOptions};

use crate::support::random::generate_bytes;
use crate::support::{Fixture, create_skipped_edit, read_tree};

#[test]
fn concurrent_commands_lose_no_updates() {
    let fixture = Fixture::new();
    thread::scope(|scope| {
        for worker_index in 0..4 {
            let root = &fixture.root;
            scope.spawn(move || run_worker(root, worker_index));
        }
    });
    fixture.store.verify().unwrap();
    assert!(fixture.store.list_runs().unwrap().iter().map(|run| run.id).eq(1..=24));
    let names = fixture.list_snapshot_names();
    assert_eq!(names.len(), 12);
    for name in names {
        fixture.restore_snapshot(&name);
        assert_eq!(fixture.read_file(&name), name);
    }
}

/// Records six runs and six snapshots, and deletes three of the snapshots.
fn run_worker(root: &Path, worker_index: u32) {
    let fixture = Fixture::open_existing(root, StoreOptions::default());
    for round in 0..6 {
        let name = format!("{worker_index}-{round}");
        let summary = fixture.record_run(|| fixture.write_file(&name, &name));
        assert!(summary.run.is_some());
        fixture.create_snapshot(&name);
        if round % 2 == 0 {
            fixture.store.delete_snapshot(&name).unwrap();
        }
    }
}

#[test]
fn scan_tolerates_concurrent_modifications() {
    let fixture = Fixture::new();
    fixture.write_file("constant", "constant");
    let should_stop = AtomicBool::new(false);
    let results: Vec<_> = thread::scope(|scope| {
        scope.spawn(|| modify_until_stopped(&fixture, &should_stop));
        let results =
            (0..30).map(|index| fixture.store.create_snapshot(&index.to_string())).collect();
        should_stop.store(true, Relaxed);
        results
    });
    assert!(results.iter().all(Result::is_ok), "{results:?}");
    fixture.store.verify().unwrap();

    fixture.create_snapshot("final");
    assert_eq!(fixture.read_snapshot_tree("final"), fixture.read_project_tree());
    let destination = fixture.root.join("first");
    fixture.restore_into("0", &destination);
    assert!(read_tree(&destination).contains_key(Path::new("constant")));
}

fn modify_until_stopped(fixture: &Fixture, should_stop: &AtomicBool) {
    let bytes = generate_bytes(1, 3 << 20);
    let mut rng = fastrand::Rng::with_seed(1);
    while !should_stop.load(Relaxed) {
        let path = fixture.get_path(rng.choice(["a", "b", "a/c", "a/c/d", "b/e"]).unwrap());
        let result = match rng.u32(..5) {
            0 => fs::create_dir_all(path),
            1 => fs::remove_dir_all(path),
            2 => fs::remove_file(path),
            _ => fs::write(path, &bytes[..rng.usize(..bytes.len()) >> rng.u32(..8)]),
        };
        // Most errors are expected, because the path often has a type that the operation rejects.
        if let Err(error) = result {
            assert_ne!(error.kind(), ErrorKind::StorageFull);
        }
    }
}

#[test]
fn edit_during_a_restore_is_not_overwritten() {
    let mut fixture = Fixture::new();
    fixture.write_file("file", "saved");
    fixture.create_snapshot("a");
    fixture.write_file("file", "later");
    let path = fixture.get_path("file");
    let edit_file = move |progress: Progress| {
        if progress.phase == Phase::Restoring && progress.file_count == 0 {
            fs::write(&path, "concurrent edit").unwrap();
        }
    };
    fixture.reopen_store(StoreOptions {
        on_progress: Some(Arc::new(edit_file)),
        ..Default::default()
    });

    let report = fixture.restore_snapshot("a");
    assert_eq!(report.skipped, [create_skipped_edit("file", SkippedEditReason::EditedSince)]);
    assert_eq!(fixture.read_file("file"), "concurrent edit");
    assert_eq!(fixture.read_project_tree().len(), 1);
}

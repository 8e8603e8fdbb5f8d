//! Which paths a scan excludes, and which it reads again.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use belljar_snapshot::{Phase, Progress, SkippedEditReason, StoreOptions};
use parking_lot::Mutex;

use crate::support::{Fixture, create_skipped_edit, wait_for_clock_tick};

const CACHE_TAG: &str = "Signature: 8a477f597d28d172789f06886806bc55\n";

#[test]
fn excluded_paths_are_neither_saved_nor_restored() {
    let options = StoreOptions { excluded_paths: vec!["private".into()], ..Default::default() };
    let fixture = Fixture::with_options(options);
    let excluded_files = ["node_modules/a", "src/__pycache__/b", "target/c", "private/d"];
    fixture.write_files(&excluded_files, "old");
    fixture.write_file("target/CACHEDIR.TAG", CACHE_TAG);
    fixture.write_file("invalid/CACHEDIR.TAG", "no signature");
    fixture.create_snapshot("a");
    let saved_paths: Vec<_> = fixture.read_snapshot_tree("a").into_keys().collect();
    assert_eq!(saved_paths, ["invalid", "invalid/CACHEDIR.TAG", "src"].map(PathBuf::from));

    fixture.write_files(&excluded_files, "new");
    fixture.write_files(&["added/node_modules/e", "added/index.js"], "new");
    let report = fixture.restore_snapshot("a");
    assert_eq!(report.skipped, [create_skipped_edit("added", SkippedEditReason::NotEmpty)]);
    for path in excluded_files {
        assert_eq!(fixture.read_file(path), "new", "{path}");
    }
    assert!(fixture.has_path("added/node_modules/e"));
    assert!(!fixture.has_path("added/index.js"));
}

#[test]
fn cache_tag_does_not_hide_changes_to_saved_files() {
    let fixture = Fixture::new();
    fixture.write_file("src/main", "old");
    fs::create_dir(fixture.get_path("build")).unwrap();
    fixture.create_snapshot("a");
    fixture.write_files(&["src/CACHEDIR.TAG", "build/CACHEDIR.TAG"], CACHE_TAG);
    fixture.write_files(&["src/main", "build/main"], "new");

    fixture.restore_snapshot("a");
    assert_eq!(fixture.read_file("src/main"), "old");
    assert_eq!(fixture.read_file("build/main"), "new");
}

#[test]
fn store_inside_the_project_is_excluded() {
    let mut fixture = Fixture::new();
    fixture.store_directory = fixture.get_path("state/store");
    fixture.reopen_store(StoreOptions::default());
    fixture.write_file("file", "old");
    fixture.create_snapshot("a");
    assert!(fixture.record_run(|| {}).run.is_none());

    fixture.write_file("file", "new");
    assert_eq!(fixture.restore_snapshot("a").changes.iter().count(), 1);
    assert_eq!(fixture.list_snapshot_names(), ["a"]);
}

#[test]
fn detects_an_edit_within_one_clock_tick() {
    let fixture = Fixture::new();
    // Both versions of the file have two bytes.
    for round in 10..40 {
        fixture.write_file("file", "--");
        let summary = fixture.record_run(|| fixture.write_file("file", round.to_string()));
        assert_eq!(summary.run.unwrap().counts.changed, 1);
    }
}

#[test]
fn detects_an_edit_that_preserves_the_mtime() {
    let fixture = Fixture::new();
    let path = fixture.get_path("file");
    let write_preserving_mtime = |contents| {
        let mtime = path.metadata().unwrap().modified().unwrap();
        fixture.write_file(&path, contents);
        fs::File::options().write(true).open(&path).unwrap().set_modified(mtime).unwrap();
        wait_for_clock_tick();
    };
    fixture.write_file(&path, "old");
    wait_for_clock_tick();
    fixture.create_snapshot("a");

    write_preserving_mtime("new");
    fixture.create_snapshot("b");
    assert_eq!(fixture.read_snapshot_tree("b"), fixture.read_project_tree());
    let summary = fixture.record_run(|| write_preserving_mtime("run"));
    assert_eq!(summary.run.unwrap().counts.changed, 1);
}

#[test]
fn progress_counts_only_files_that_are_read_or_written() {
    let updates = Arc::new(Mutex::new(Vec::<Progress>::new()));
    let callback_updates = Arc::clone(&updates);
    let on_progress = Arc::new(move |update| callback_updates.lock().push(update));
    let fixture = Fixture::with_options(StoreOptions {
        on_progress: Some(on_progress),
        ..Default::default()
    });
    // Returns the final file count and byte count of `phase` since the previous call.
    let take_totals = |phase| {
        let mut phase_updates = std::mem::take(&mut *updates.lock());
        phase_updates.retain(|update| update.phase == phase);
        let file_count = phase_updates.iter().map(|update| update.file_count).max();
        let byte_count = phase_updates.iter().map(|update| update.byte_count).max();
        file_count.zip(byte_count)
    };
    fixture.write_file("one", "12345");
    fixture.write_file("two", "123");
    wait_for_clock_tick();

    fixture.create_snapshot("a");
    assert_eq!(take_totals(Phase::Saving), Some((2, 8)));
    fixture.record_run(|| {});
    assert_eq!(take_totals(Phase::Saving), None);
    fixture.remove_path("one");
    fixture.restore_snapshot("a");
    assert_eq!(take_totals(Phase::Restoring), Some((1, 5)));
}

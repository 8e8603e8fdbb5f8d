//! More files and snapshots than the store processes at a time.

use std::fs;

use crate::support::random::generate_bytes;
use crate::support::{Fixture, format_changes, wait_for_clock_tick};

/// The names are long, so that the listing has several chunks as well as several pages.
fn format_path(index: u32) -> String {
    format!("flat/{index:0100}")
}

#[test]
#[cfg_attr(windows, ignore = "takes minutes under Wine, and is independent of the platform")]
fn tracks_changes_in_a_directory_with_several_pages() {
    let fixture = Fixture::new();
    fs::create_dir(fixture.get_path("flat")).unwrap();
    for index in 0..9000 {
        fs::write(fixture.get_path(format_path(index * 2)), "").unwrap();
    }
    wait_for_clock_tick();
    fixture.create_snapshot("a");
    let saved_tree = fixture.read_project_tree();

    // These entries are at both ends of the two cache pages.
    fixture.record_run(|| {
        fixture.remove_path(format_path(0));
        for index in [8998, 8999, 9000, 20_001] {
            fixture.write_file(format_path(index), "new");
        }
    });
    let expected = [('D', 0), ('M', 8998), ('A', 8999), ('M', 9000), ('A', 20_001)]
        .map(|(status, index)| format!("{status} {}", format_path(index)));
    assert_eq!(format_changes(&fixture.store.get_changes(1).unwrap()), expected);

    fs::remove_dir_all(fixture.get_path("flat")).unwrap();
    let report = fixture.restore_snapshot("a");
    assert!(report.skipped.is_empty());
    // `assert_eq!` would print 9,000 entries.
    assert!(fixture.read_project_tree() == saved_tree);
    assert_eq!(fixture.undo_run(report.run).changes.iter().count(), saved_tree.len());
    assert!(fixture.read_project_tree().is_empty());
}

#[test]
fn among_many_snapshots_only_a_large_deletion_collects_garbage() {
    let fixture = Fixture::new();
    fixture.write_file("base", generate_bytes(0, 500_000));
    for index in 1..=70 {
        let size = if index == 30 { 300_000 } else { 100 };
        fixture.write_file("file", generate_bytes(index, size));
        fixture.create_snapshot(&index.to_string());
    }
    let original_packs = fixture.list_packs();
    fixture.store.delete_snapshot("69").unwrap();
    assert_eq!(fixture.list_packs(), original_packs);

    fixture.store.delete_snapshot("30").unwrap();
    assert!(fixture.sum_pack_bytes() < 600_000);
    fixture.store.verify().unwrap();
}

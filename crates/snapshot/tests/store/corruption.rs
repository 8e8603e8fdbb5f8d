//! Detection and repair of a corrupt store.

use std::assert_matches;
use std::fs;
use std::path::Path;

use belljar_snapshot::{Error, RestoreOptions, RestoreReport, Result};

use crate::support::random::generate_bytes;
use crate::support::{Fixture, wait_for_clock_tick};

const FILE_COUNT: u64 = 10;

/// `get_offset` maps the length of the file to the offset of the byte.
fn flip_byte(path: &Path, get_offset: impl Fn(usize) -> usize) {
    let mut bytes = fs::read(path).unwrap();
    let offset = get_offset(bytes.len());
    bytes[offset] ^= 0x55;
    fs::write(path, bytes).unwrap();
}

fn corrupt_preserving_mtime(path: &Path) {
    let mtime = path.metadata().unwrap().modified().unwrap();
    flip_byte(path, |length| length / 2);
    fs::File::options().write(true).open(path).unwrap().set_modified(mtime).unwrap();
}

/// Creates a project and its snapshot `a`.
fn create_saved_project() -> Fixture {
    let fixture = Fixture::new();
    for seed in 0..FILE_COUNT {
        fixture.write_file(format!("src/{seed}"), generate_bytes(seed, 10_000));
    }
    wait_for_clock_tick();
    fixture.create_snapshot("a");
    fixture
}

fn create_modified_project() -> Fixture {
    let fixture = create_saved_project();
    for index in 0..FILE_COUNT {
        fixture.write_file(format!("src/{index}"), "edited");
    }
    fixture.write_file("added", "new");
    fixture
}

fn try_restore(fixture: &Fixture) -> Result<RestoreReport> {
    let plan = fixture.store.plan_restore("a", &RestoreOptions::default())?;
    fixture.store.execute_plan(plan)
}

#[test]
fn corruption_is_reported_before_the_project_is_modified() {
    let control = create_modified_project();
    let modified_tree = control.read_project_tree();
    try_restore(&control).unwrap();
    assert_ne!(control.read_project_tree(), modified_tree);
    control.store.verify().unwrap();

    let corruptions: [fn(&Fixture); 8] = [
        |fixture| corrupt_preserving_mtime(&fixture.list_packs()[0]),
        |fixture| flip_byte(&fixture.list_packs()[0], |length| length - 20),
        |fixture| flip_byte(&fixture.list_packs()[0], |length| length - 1),
        |fixture| fs::write(&fixture.list_packs()[0], "").unwrap(),
        |fixture| fs::remove_file(&fixture.list_packs()[0]).unwrap(),
        |fixture| corrupt_preserving_mtime(&fixture.store_directory.join("catalog")),
        |fixture| fs::remove_file(fixture.store_directory.join("catalog")).unwrap(),
        |fixture| fs::write(fixture.store_directory.join("format"), "?").unwrap(),
    ];
    for (index, corrupt_store) in corruptions.into_iter().enumerate() {
        let fixture = create_modified_project();
        let modified_tree = fixture.read_project_tree();
        corrupt_store(&fixture);
        assert_matches!(try_restore(&fixture), Err(Error::Corrupt { .. }), "corruption {index}");
        assert_eq!(fixture.read_project_tree(), modified_tree, "corruption {index}");
        assert_matches!(fixture.store.verify(), Err(Error::Corrupt { .. }), "corruption {index}");
    }
}

#[test]
fn corrupt_cache_does_not_affect_a_snapshot() {
    let fixture = create_saved_project();
    corrupt_preserving_mtime(&fixture.store_directory.join("cache"));
    fixture.create_snapshot("b");
    assert_eq!(fixture.read_snapshot_tree("b"), fixture.read_project_tree());
}

#[test]
fn next_snapshot_repairs_objects_from_the_project() {
    let fixture = create_saved_project();
    corrupt_preserving_mtime(&fixture.list_packs()[0]);
    assert_matches!(fixture.store.verify(), Err(Error::Corrupt { .. }));
    fixture.create_snapshot("b");
    fixture.store.collect_garbage().unwrap();
    assert_eq!(fixture.read_snapshot_tree("a"), fixture.read_project_tree());

    for pack in fixture.list_packs() {
        fs::remove_file(pack).unwrap();
    }
    fixture.create_snapshot("c");
    assert_eq!(fixture.read_snapshot_tree("c"), fixture.read_project_tree());
}

#[test]
fn restore_repairs_the_stored_copy_of_a_file_that_it_replaces() {
    let fixture = Fixture::new();
    fixture.create_snapshot("a");
    fixture.write_file("file", generate_bytes(1, 50_000));
    wait_for_clock_tick();
    fixture.create_snapshot("b");
    let expected_tree = fixture.read_project_tree();
    corrupt_preserving_mtime(&fixture.list_packs()[1]);

    let report = fixture.restore_snapshot("a");
    fixture.undo_run(report.run);
    assert_eq!(fixture.read_project_tree(), expected_tree);
}

//! Passing results between processes with postcard.

use std::fmt::Debug;

use belljar_snapshot::{ChangeList, Contents, StoreOptions};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::support::Fixture;
use crate::support::platform::list_unusual_names;

fn assert_round_trip<T: Debug + Serialize + DeserializeOwned>(value: &T) -> T {
    let decoded = postcard::from_bytes(&postcard::to_vec(value).unwrap()).unwrap();
    assert_eq!(format!("{decoded:?}"), format!("{value:?}"));
    decoded
}

#[test]
fn results_with_unusual_paths_round_trip() {
    let fixture = Fixture::with_options(StoreOptions {
        max_checkpoint_file_bytes: 100,
        ..Default::default()
    });
    let directory = fixture.get_path(&list_unusual_names()[0]);
    let summary = fixture.record_run(|| {
        fixture.write_file(directory.join("large"), [0; 101]);
        fixture.write_file(directory.join("small"), "text");
        fixture.write_file(directory.join(".git/config"), "[core]\npager = less\n");
    });
    assert_eq!(summary.skipped.len(), 1);
    assert_eq!(summary.git_settings.len(), 1);
    assert_round_trip(&summary);
    assert_round_trip(&fixture.store.create_snapshot("a").unwrap());

    let report = fixture.undo_run(None);
    assert!(!report.skipped.is_empty());
    assert!(!report.changes.is_empty());
    assert_round_trip(&report);
}

#[test]
fn deserialized_change_can_be_read() {
    let fixture = Fixture::new();
    fixture.record_run(|| fixture.write_file("file", "text"));
    let changes = fixture.store.get_changes(1).unwrap();

    let paths: ChangeList = assert_round_trip(&changes.paths);
    let change = assert_round_trip(&paths.iter().next().unwrap());
    assert_eq!(changes.read_after(&change, 100).unwrap(), Contents::File(b"text".into()));
}

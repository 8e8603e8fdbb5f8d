//! Snapshots, checkpoints, and the changes in the overlay.

use std::fs::File;
use std::time::{Duration, SystemTime};

use super::fixture::{TestEnvironment, assert_contains};

crate::tests![
    snapshot_restores_project_after_reset,
    undo_reverts_only_changes_of_run,
    overlay_changes_can_be_applied_or_discarded,
    file_changed_on_host_is_not_applied,
];

fn snapshot_restores_project_after_reset() {
    let environment = TestEnvironment::new();
    environment.write_file(r"src\kept", "before");
    environment.run_expecting_success(&["/snap", "CREATE", "first"]);
    let mut session = environment.start_session(&[]);
    assert!(session.write_file(r"src\kept", "after"));
    assert!(session.write_file("new", "after"));
    drop(session);

    environment.run_expecting_success(&["/reset"]);
    assert_contains(&environment.run_expecting_success(&["/snap", "list"]), "first");
    environment.run_expecting_success(&["/snap", "restore", "first"]);
    assert_eq!(environment.read_file(r"src\kept").unwrap(), "before");
    assert_eq!(environment.read_file("new"), None);

    environment.run_expecting_rejection(&["/snap", "delete", r"..\.."], "name");
    environment.run_expecting_success(&["/snap", "delete", "first"]);
    environment.run_expecting_rejection(&["/snap", "restore", "first"], "first");
}

fn undo_reverts_only_changes_of_run() {
    let environment = TestEnvironment::new();
    let paths = ["edited", "deleted", "edited-on-host"];
    for path in paths {
        environment.write_file(path, "before");
    }
    let mut session = environment.start_session(&[]);
    assert!(session.write_file("edited", "after"));
    assert!(session.delete_file("deleted"));
    drop(session);
    environment.write_file("edited-on-host", "after");

    let changes = environment.run_expecting_success(&["changes", "--diff"]);
    assert_contains(&changes, "deleted");
    assert_contains(&changes, "+after");
    environment.run_expecting_success(&["undo", "--yes"]);
    assert_eq!(
        paths.map(|path| environment.read_file(path).unwrap()),
        ["before", "before", "after"]
    );
}

fn overlay_changes_can_be_applied_or_discarded() {
    let environment = TestEnvironment::new();
    let edited_path = r"..\edited";
    let added_path = r"..\directory\added";
    let discarded_path = r"..\discarded";
    let deleted_path = r"..\deleted";
    environment.write_file(edited_path, "host");
    environment.write_file(deleted_path, "host");
    // Under Wine a whiteout appears to date from 1986, so the host's file has to be older.
    let year_1982 = SystemTime::UNIX_EPOCH + Duration::from_secs(400_000_000);
    let deleted_file = File::options().write(true).open(environment.project.join(deleted_path));
    deleted_file.unwrap().set_modified(year_1982).unwrap();

    let mut session = environment.start_session(&[]);
    let uppercase_edited_path = environment.home.join("edited").to_str().unwrap().to_uppercase();
    for path in [&uppercase_edited_path, added_path, discarded_path] {
        assert!(session.write_file(path, "box"), "{path}");
    }
    assert!(session.delete_file(deleted_path));
    environment.run_expecting_rejection(&["apply", "--all"], "a command is running");
    drop(session);

    let json_text = environment.run_expecting_success(&["changes", "--json"]);
    for name in ["edited", "added", "discarded", "deleted"] {
        assert_contains(&json_text, &format!(r#"\\{name}""#));
    }

    environment.run_expecting_success(&["reset", discarded_path]);
    environment.run_expecting_success(&["apply", r"..\EDITED"]);
    assert_eq!(environment.read_file(edited_path).unwrap(), "box");
    assert_eq!(environment.read_file(added_path), None);

    environment.run_expecting_success(&["apply", "--all"]);
    assert_eq!(environment.read_file(added_path).unwrap(), "box");
    assert_eq!(environment.read_file(discarded_path), None);
    assert_eq!(environment.read_file(deleted_path).unwrap(), "host");

    environment.run_expecting_success(&["apply", "--all", "--deletions"]);
    assert_eq!(environment.read_file(deleted_path), None);
    assert_contains(&environment.run_expecting_success(&["changes"]), "The box holds no changes");

    environment.run_expecting_success(&["undo", "--yes"]);
    assert_eq!(environment.read_file(deleted_path).unwrap(), "host");
}

fn file_changed_on_host_is_not_applied() {
    let environment = TestEnvironment::new();
    let mut session = environment.start_session(&[]);
    assert!(session.write_file(r"..\contested", "box"));
    assert!(session.write_file(r"..\uncontested", "box"));
    drop(session);
    environment.write_file(r"..\contested", "host");
    // This makes the box's copy the newer one, although it lacks the host's edit.
    assert!(environment.start_session(&[]).write_file(r"..\contested", "box again"));

    environment.run_expecting_rejection(&["apply", "--all"], "the host has changed");
    assert_eq!(environment.read_file(r"..\contested").unwrap(), "host");
    assert_eq!(environment.read_file(r"..\uncontested").unwrap(), "box");
}

//! History, snapshots, apply, reset and boxes through the Rust library.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use belljar::{
    ApplyOptions, BoxStatus, ChangeKind, ChangeList, ErrorKind, Project, RestoreOptions, RunAction,
    RunStatus, SkippedEditReason, UndoOptions,
};

use crate::support::{DocPage, TestEnvironment, assert_contains, is_test_subprocess, wait_until};

fn open_project(environment: &TestEnvironment, directory: &Path) -> Project {
    Project::new(directory).env_clear().env("HOME", &environment.home).env("PATH", "/usr/bin:/bin")
}

fn run_script(project: &Project, script: &str) {
    let output = project.command("bash").args(["-ec", script]).output().unwrap();
    assert_eq!(output.outcome.status, 0, "{output:?}");
}

fn list_changes(changes: &ChangeList) -> Vec<(ChangeKind, PathBuf)> {
    changes.iter().map(|change| (change.kind, change.path)).collect()
}

#[test]
fn changes_keep_paths_that_are_not_utf8() {
    let environment = TestEnvironment::new();
    let project = open_project(&environment, &environment.project);
    assert!(project.get_changes(None).unwrap().run.is_none());

    run_script(&project, r"touch $'\xff' ~/$'\xfe'");
    let report = project.get_changes(None).unwrap();
    let run_changes = report.run.unwrap();
    assert_eq!(run_changes.run.status, RunStatus::Exited(0));
    let expected = (ChangeKind::Added, OsStr::from_bytes(b"\xff").into());
    assert_eq!(list_changes(&run_changes.paths), [expected]);
    let overlay_paths: Vec<_> = report.overlay.into_iter().map(|change| change.path).collect();
    assert_eq!(overlay_paths, [environment.home.join(OsStr::from_bytes(b"\xfe"))]);
}

#[test]
fn undo_reports_reverted_and_skipped_paths() {
    let environment = TestEnvironment::new();
    let project = open_project(&environment, &environment.project);
    assert_eq!(project.undo(UndoOptions::default()).unwrap_err().kind, ErrorKind::NotFound);

    run_script(&project, "touch added edited");
    environment.write_file("edited", "by the user");
    let report = project.undo(UndoOptions::default()).unwrap();
    assert_eq!(report.undone_run.id, 1);
    assert_eq!(list_changes(&report.edits.changes), [(ChangeKind::Deleted, "added".into())]);
    assert_eq!(report.edits.skipped[0].path, Path::new("edited"));
    assert_eq!(report.edits.skipped[0].reason, SkippedEditReason::EditedSince);

    let runs = project.list_runs().unwrap();
    assert!(runs[0].undone);
    assert_eq!(runs[1].action, RunAction::Undo(1));
    assert_eq!(report.edits.run, Some(runs[1].id));
    assert_eq!(environment.run_expecting_success("ls"), "edited");
}

/// This needs a user namespace, which the multithreaded test process could not enter itself.
#[test]
fn undo_reverts_a_run_that_removed_the_owners_access() {
    let environment = TestEnvironment::new();
    let project = open_project(&environment, &environment.project);
    environment.run_expecting_success("mkdir src; echo kept > src/file");
    run_script(&project, "echo lost > src/file; chmod 0 src/file src");
    assert!(project.undo(UndoOptions::default()).unwrap().edits.skipped.is_empty());
    assert_eq!(environment.run_expecting_success("cat src/file"), "kept");
}

#[test]
fn snapshot_lifecycle_returns_typed_results() {
    let environment = TestEnvironment::new();
    let project = open_project(&environment, &environment.project);
    environment.write_file("notes", "old\n");
    let snapshot = project.create_snapshot("before").unwrap().snapshot;
    assert_eq!(snapshot.byte_count, 4);
    assert_eq!(project.list_snapshots().unwrap(), [snapshot]);
    assert_eq!(project.create_snapshot("before").unwrap_err().kind, ErrorKind::AlreadyExists);
    assert_eq!(project.create_snapshot("-x").unwrap_err().kind, ErrorKind::InvalidInput);

    environment.write_file("notes", "newer\n");
    let expected = [(ChangeKind::Changed, PathBuf::from("notes"))];
    let diff = project.diff_snapshot("before").unwrap();
    assert_eq!(list_changes(&diff.paths), expected);
    assert_contains(str::from_utf8(&diff.patch).unwrap(), "-old\n+newer\n");

    let report = project.restore_snapshot("before", RestoreOptions::default()).unwrap();
    assert_eq!(list_changes(&report.changes), expected);
    assert_eq!(environment.run_expecting_success("cat notes"), "old");

    project.delete_snapshot("before").unwrap();
    assert_eq!(project.diff_snapshot("before").unwrap_err().kind, ErrorKind::NotFound);
}

#[test]
fn apply_reports_deletions_and_conflicts() {
    let environment = TestEnvironment::new();
    let project = open_project(&environment, &environment.project);
    environment.run_expecting_success("touch ~/deleted ~/conflict");
    run_script(&project, "rm ~/deleted; echo box | tee ~/conflict ~/new");
    environment.wait_for_new_timestamp();
    environment.write_file("../conflict", "host\n");

    let report = project.apply(ApplyOptions::default()).unwrap();
    assert_eq!(report.deletions[0].path, environment.home.join("deleted"));
    assert_eq!(report.conflicts[0].path, environment.home.join("conflict"));
    assert_eq!(report.check().unwrap_err().kind, ErrorKind::Conflict);
    assert_eq!(environment.run_expecting_success("cat ~/new ~/deleted ~/conflict"), "box\nhost");

    let options = ApplyOptions { paths: vec!["~/deleted".into()], include_deletions: true };
    project.apply(options).unwrap().check().unwrap();
    assert!(!environment.home.join("deleted").exists());
}

#[test]
fn reset_discards_the_given_paths_or_everything() {
    let environment = TestEnvironment::new();
    let project = open_project(&environment, &environment.project);
    run_script(&project, "touch ~/first ~/second");
    assert_eq!(project.reset_paths(["~/third"]).unwrap_err().kind, ErrorKind::NotFound);

    assert_eq!(project.reset_paths(["~/first"]).unwrap(), [environment.home.join("first")]);
    assert_eq!(project.get_changes(None).unwrap().overlay.len(), 1);
    project.reset().unwrap();
    assert!(project.get_changes(None).unwrap().overlay.is_empty());
}

#[test]
fn running_box_is_busy() {
    let environment = TestEnvironment::new();
    let project = open_project(&environment, &environment.project);
    let mut child = project.command("cat").stdin(Stdio::piped()).spawn().unwrap();
    wait_until("cat is running", || environment.find_process("cat").is_some());
    assert_eq!(project.list_boxes().unwrap()[0].status, BoxStatus::Running);
    assert_eq!(project.reset().unwrap_err().kind, ErrorKind::Busy);

    child.wait().unwrap();
    assert_eq!(project.list_boxes().unwrap()[0].status, BoxStatus::Idle);
    project.reset().unwrap();
}

#[test]
fn prune_removes_only_orphaned_boxes() {
    let environment = TestEnvironment::new();
    let project = open_project(&environment, &environment.project);
    let other_directory = environment.home.join("other");
    std::fs::create_dir(&other_directory).unwrap();
    run_script(&project, "true");
    run_script(&open_project(&environment, &other_directory), "true");
    std::fs::remove_dir(&other_directory).unwrap();

    let removed_boxes = project.prune_boxes().unwrap();
    assert_eq!(removed_boxes.len(), 1);
    assert_eq!(removed_boxes[0].project, other_directory);
    assert_eq!(project.list_boxes().unwrap().len(), 1);
}

#[test]
fn one_megabyte_command_runs_from_rust_and_the_command_line() {
    let environment = TestEnvironment::new();
    let project = open_project(&environment, &environment.project);
    let script = r#"printf %s "$@" | wc -c | tee -a sizes"#;
    let arguments = vec!["x".repeat(1024); 1024];

    let output =
        project.command("sh").args(["-c", script, "sh"]).args(&arguments).output().unwrap();
    assert_eq!(output.stdout, b"1048576\n");
    let mut command = environment.command("belljar");
    assert!(command.args(["sh", "-c", script, "sh"]).args(&arguments).output().is_ok());
    assert_eq!(environment.run_expecting_success("cat sizes"), "1048576\n1048576");
    assert_eq!(project.list_runs().unwrap().len(), 2);
}

#[test]
fn oversized_argument_is_rejected_with_the_limit() {
    let environment = TestEnvironment::new();
    let project = open_project(&environment, &environment.project);
    let run_with_argument = |length| project.command("true").arg("x".repeat(length)).output();
    assert_eq!(run_with_argument((128 << 10) - 1).unwrap().outcome.status, 0);
    let error = run_with_argument(128 << 10).unwrap_err();
    assert_eq!(error.kind, ErrorKind::CommandNotExecutable);
    assert_contains(&error.hint.unwrap(), "128 KiB");
}

#[test]
fn command_does_not_inherit_the_workers_pipes() {
    let environment = TestEnvironment::new();
    let project = open_project(&environment, &environment.project);
    let output = project.command("sh").args(["-c", "ls /proc/$$/fd; true"]).output().unwrap();
    assert_eq!(output.stdout, b"0\n1\n2\n");
}

#[test]
fn documented_example_runs() -> Result<(), belljar::Error> {
    if !is_test_subprocess() {
        let page = DocPage(include_str!("../../docs/rust.md"));
        page.assert_rust_examples_in(include_str!("project_api.rs"));
        let environment = TestEnvironment::new();
        environment.run_expecting_success("mkdir app");
        environment.write_script("app/upgrade.sh", "touch half-done ~/.toolrc; exit 1");
        environment.run_in_subprocess(&[]);
        environment.run_expecting_success("test ! -e app/half-done; test -e ~/.toolrc");
        return Ok(());
    }

    use belljar::{ApplyOptions, ErrorKind, Project, UndoOptions};

    let project = Project::new("app");
    let outcome = project.command("./upgrade.sh").status()?;
    if let Some(changes) = project.get_changes(None)?.run {
        for change in changes.paths.iter() {
            println!("{:?} {}", change.kind, change.path.display());
        }
        if outcome.status != 0 {
            project.undo(UndoOptions { run: Some(changes.run.id), include_git: false })?;
        }
    }
    match project.apply(ApplyOptions { paths: vec!["~/.toolrc".into()], ..Default::default() }) {
        Ok(report) => report.check()?,
        Err(error) if error.kind == ErrorKind::NotFound => println!("the script did not write it"),
        Err(error) => return Err(error),
    }

    Ok(())
}

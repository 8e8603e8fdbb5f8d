//! The command does not run if Sandboxie has any fault.

use std::fs;
use std::path::Path;

use super::fixture::{TestEnvironment, assert_contains, assert_failure, assert_success};
use crate::fake_sandboxie::{FakeSandboxie, Fault, GLOBAL_SECTION};

crate::tests![
    reminder_dialog_causes_timeout,
    missing_installation_stops_the_run,
    failed_settings_write_stops_the_run,
    unisolated_guest_agent_stops_the_run,
    global_setting_that_disables_isolation_stops_the_run,
];

/// Creates the directory `ran`, which shows that the command was executed.
const MARKER_COMMAND: [&str; 2] = ["md", "ran"];

#[track_caller]
fn assert_run_is_rejected(environment: &TestEnvironment, expected_message: &str) {
    let stderr = environment.run_expecting_rejection(&MARKER_COMMAND, expected_message);
    assert_contains(&stderr, "fix:");
    assert!(!environment.project.join("ran").exists());
}

#[track_caller]
fn assert_fault_stops_run(environment: &TestEnvironment, fault: Fault, expected_message: &str) {
    let sandboxie = environment.fake_sandboxie();
    sandboxie.with_fault(fault, || assert_run_is_rejected(environment, expected_message));
}

#[track_caller]
fn assert_run_succeeds(environment: &TestEnvironment) {
    environment.run_expecting_success(&MARKER_COMMAND);
    fs::remove_dir(environment.project.join("ran")).unwrap();
}

fn reminder_dialog_causes_timeout() {
    let environment = TestEnvironment::new();
    assert_run_succeeds(&environment);
    assert_fault_stops_run(&environment, Fault::ShowsReminder, "reminder");
}

fn missing_installation_stops_the_run() {
    let environment = TestEnvironment::new();
    let installation_in_project = FakeSandboxie::install(environment.project.join("tools"));
    for (directory, message) in [
        (&environment.home, "is not a Sandboxie installation"),
        (&installation_in_project.directory, "inside the project"),
    ] {
        let mut command = environment.command(&MARKER_COMMAND);
        assert_failure(command.env("BELLJAR_SANDBOXIE", directory), 125, message);
    }

    // A real installation would be found first, through its service.
    if windows_registry::LOCAL_MACHINE.open(r"SYSTEM\CurrentControlSet\Services\SbieSvc").is_ok() {
        return;
    }
    let build_command = |program_files: &Path| {
        let mut command = environment.command(&MARKER_COMMAND);
        command.env_remove("BELLJAR_SANDBOXIE");
        command.env("ProgramFiles", program_files).env("ProgramW6432", program_files);
        command
    };
    assert_failure(&mut build_command(&environment.home), 125, "winget install");
    assert!(!environment.project.join("ran").exists());
    assert_success(&mut build_command(&environment.root));
    assert!(environment.project.join("ran").exists());
}

fn failed_settings_write_stops_the_run() {
    let environment = TestEnvironment::new();
    assert_fault_stops_run(&environment, Fault::HasPassword, "password");
    assert_fault_stops_run(&environment, Fault::IgnoresClosedPaths, "did not store");

    // The section of this run remains, and must not be mistaken for that of the next run.
    environment.run_expecting_success(&["--net-block", "ver"]);
    assert_fault_stops_run(&environment, Fault::IgnoresWrites, "did not store");
    assert_run_succeeds(&environment);
}

fn unisolated_guest_agent_stops_the_run() {
    let environment = TestEnvironment::new();
    assert_fault_stops_run(&environment, Fault::StartsOutsideBox, "outside the box");
    assert_fault_stops_run(&environment, Fault::DoesNotIsolate, "does not enforce");
    assert_fault_stops_run(&environment, Fault::CannotStart, "did not start the guest agent");
    assert_run_succeeds(&environment);
}

fn global_setting_that_disables_isolation_stops_the_run() {
    let environment = TestEnvironment::new();
    let sandboxie = environment.fake_sandboxie();
    sandboxie.add_setting(GLOBAL_SECTION, "OpenPipePath", r"\Device\NamedPipe\harmless");
    assert_run_succeeds(&environment);
    sandboxie.add_setting(GLOBAL_SECTION, "OpenPipePath", "*");
    assert_run_is_rejected(&environment, "OpenPipePath=*");
}

//! Runs a test in a subprocess with its own namespaces.

use std::process::Command;

use crate::support::select_current_test;

const SUBPROCESS_VARIABLE: &str = "BELLJAR_TEST_IN_NAMESPACE";

/// Runs `test` in a separate process, under `unshare` with `unshare_options`.
pub fn run_in_subprocess(unshare_options: &[&str], test: fn()) {
    if std::env::var_os(SUBPROCESS_VARIABLE).is_some() {
        test();
        return;
    }
    let create_command = || {
        let mut command = Command::new("unshare");
        command.args(unshare_options).env(SUBPROCESS_VARIABLE, "1");
        command
    };
    if !check_prerequisite(create_command().arg("true")) {
        return;
    }
    let test_program = std::env::current_exe().unwrap();
    let output = select_current_test(create_command().arg(test_program)).output().unwrap();
    let text = String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{text}");
    assert!(text.contains("1 passed"), "{text}");
}

/// Runs `test` without the capability to override permissions, even if the tests run as root.
pub fn run_unprivileged(test: fn()) {
    run_in_subprocess(&["--map-user=1000", "--map-group=1000"], test);
}

/// Returns whether `command` succeeds. In CI, a failure panics instead of skipping the test.
pub fn check_prerequisite(command: &mut Command) -> bool {
    if command.output().is_ok_and(|output| output.status.success()) {
        return true;
    }
    assert!(std::env::var_os("CI").is_none_or(|value| value != "true"), "cannot run {command:?}");
    eprintln!("skipped: cannot run {command:?}");
    false
}

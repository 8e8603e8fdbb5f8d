//! Runs a test in a temporary home directory, and provides the assertions that tests share.

use std::process::Command;
use std::time::Duration;

use belljar::desktop::{
    Application, Desktop, DesktopOptions, Error, LaunchOptions, Locator, Result, Role, TextMatch,
    expect,
};

use crate::support::{
    TestEnvironment, assert_contains, is_test_subprocess, should_skip_without,
    should_skip_without_programs,
};

/// Debian's interpreter, which has the bindings of the toolkits.
pub const PYTHON: &str = "/usr/bin/python3";
/// Sufficient on a loaded machine. No passing test reaches this timeout.
pub const LONG_TIMEOUT: Duration = Duration::from_secs(60);
/// For a call that is expected to time out.
pub const SHORT_TIMEOUT: Duration = Duration::from_millis(1500);

const PROGRAMS: &[(&str, &str)] = &[
    ("gtk_form.py", include_str!("programs/gtk_form.py")),
    ("qt_form.py", include_str!("programs/qt_form.py")),
    ("Form.java", include_str!("programs/Form.java")),
    ("form.html", include_str!("programs/form.html")),
    ("laggard.py", include_str!("programs/laggard.py")),
    ("probe.py", include_str!("programs/probe.py")),
];

/// Creates an environment with [`PROGRAMS`] in its project.
///
/// Returns `None` if this machine cannot run a desktop.
#[track_caller]
pub fn create_desktop_environment() -> Option<TestEnvironment> {
    if should_skip_without_programs(&["Xvfb", "dbus-daemon"])
        || should_skip_without("python3-gi", can_run_python("import gi"))
    {
        return None;
    }
    let environment = TestEnvironment::new();
    for (name, source) in PROGRAMS {
        std::fs::write(environment.project.join(name), source).unwrap();
    }
    Some(environment)
}

pub fn can_run_python(code: &str) -> bool {
    Command::new(PYTHON).args(["-c", code]).status().is_ok_and(|status| status.success())
}

/// Runs `test` in a subprocess that has a temporary home directory and project.
#[track_caller]
pub fn run_in_test_environment(test: impl FnOnce() -> Result<()>) {
    run_in_test_environment_under(&[], test);
}

/// Like [`run_in_test_environment`], but prefixes the subprocess's command line with `wrapper`.
#[track_caller]
pub fn run_in_test_environment_under(wrapper: &[&str], test: impl FnOnce() -> Result<()>) {
    if is_test_subprocess() {
        test().unwrap();
    } else if let Some(environment) = create_desktop_environment() {
        environment.run_in_subprocess(wrapper);
    }
}

pub fn long_timeout_options() -> DesktopOptions {
    DesktopOptions { timeout: LONG_TIMEOUT, ..DesktopOptions::default() }
}

/// Returns the options that join the running desktop with the id `sandbox_id`.
pub fn options_for_id(sandbox_id: &str) -> DesktopOptions {
    DesktopOptions { sandbox_id: Some(sandbox_id.into()), ..long_timeout_options() }
}

pub fn create_desktop() -> Result<Desktop> {
    Desktop::create(long_timeout_options())
}

pub fn python_launch_options(script_path: &str) -> LaunchOptions {
    LaunchOptions::executable(PYTHON).args([script_path])
}

pub fn shell_launch_options(script: &str) -> LaunchOptions {
    LaunchOptions::executable("sh").args(["-c", script])
}

pub fn get_button(app: &Application, name: &str) -> Locator {
    app.get_by_role(Role::Button).named(TextMatch::exact(name))
}

/// Waits until the status label of a test form shows `status`.
pub fn expect_status_text(app: &Application, status: &str) -> Result<()> {
    expect(&app.get_by_text("Status:")).to_have_text(&format!("Status: {status}"))
}

/// Asserts that `result` is an error whose message contains `expected`, and returns the error.
#[track_caller]
pub fn assert_error_contains<T>(result: Result<T>, expected: &str) -> Error {
    let Err(error) = result else { panic!("expected an error that contains {expected:?}") };
    assert_contains(&error.to_string(), expected);
    error
}

/// Runs a shell script on `desktop`, asserts that it succeeds, and returns its standard output.
#[track_caller]
pub fn run_on_desktop(desktop: &Desktop, script: &str) -> String {
    let output = desktop.run(["sh", "-ec", script]).unwrap();
    assert_eq!(output.status, 0, "{script}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim_end().into()
}

/// Returns the ids of the processes on `desktop` whose command lines include `argument`.
#[track_caller]
pub fn find_pids_by_argument(desktop: &Desktop, argument: &str) -> Vec<u32> {
    // The pattern is on standard input, so that `grep` does not match its own command line.
    let script =
        format!("echo '{argument}' | grep -lzxFf - /proc/[0-9]*/cmdline 2>/dev/null | cut -d/ -f3");
    run_on_desktop(desktop, &script).lines().map(|line| line.parse().unwrap()).collect()
}

//! The environment of one test: a temporary home directory with a project and a fake wsb.exe.

use std::env;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::time::{Duration, Instant};

use belljar::desktop::{Desktop, DesktopOptions, Error, UnavailableReason};
use belljar_sys::windows::job::JobObject;

use crate::wsb::FakeWsb;

const WAIT_TIMEOUT: Duration = Duration::from_secs(60);
const POLL_INTERVAL: Duration = Duration::from_millis(20);

pub fn is_live() -> bool {
    env::var_os("BELLJAR_TEST_LIVE").is_some_and(|value| value == "1")
}

pub fn is_wine() -> bool {
    system_program_path("winecfg.exe").exists()
}

pub fn system_program_path(name: &str) -> PathBuf {
    Path::new(&env::var_os("SystemRoot").unwrap()).join("System32").join(name)
}

/// Runs this executable in a new temporary project, and then terminates its remaining processes.
///
/// Returns the combined output, as `Err` if the process failed.
pub fn run_in_subprocess(arguments: &[&str]) -> Result<String, String> {
    let temporary_directory = tempfile::tempdir().unwrap();
    let root = dunce::canonicalize(temporary_directory.path()).unwrap();
    let home = root.join("the home");
    let project = home.join("project");
    let app_data = home.join("data");
    fs::create_dir_all(&project).unwrap();

    let mut command = Command::new(env::current_exe().unwrap());
    command.args(arguments).current_dir(project);
    command.env("BELLJAR_HOME", app_data.join("belljar"));
    command.env("BELLJAR_PROGRAM", env!("CARGO_BIN_EXE_belljar"));
    if !is_live() {
        FakeWsb::new(&app_data).install();
        command.env("USERPROFILE", &home).env("LOCALAPPDATA", &app_data).env("APPDATA", &app_data);
        command.env_remove("HOME").env_remove("BELLJAR_WSB");
    }
    let log_path = root.join("log");
    let log_file = File::create(&log_path).unwrap();
    command.stdout(log_file.try_clone().unwrap()).stderr(log_file);

    let job = JobObject::new().unwrap();
    let status = job.spawn(&mut command).unwrap().wait();
    job.terminate();
    wait_until("the test's processes have exited", || job.is_empty());
    let output = String::from_utf8_lossy_owned(fs::read(log_path).unwrap());
    if status.unwrap().success() { Ok(output) } else { Err(output) }
}

pub fn fake_wsb() -> FakeWsb {
    FakeWsb::new(env::var_os("LOCALAPPDATA").unwrap().as_ref())
}

pub fn get_desktops_directory() -> PathBuf {
    Path::new(&env::var_os("BELLJAR_HOME").unwrap()).join("desktops")
}

/// Returns the default options, with a timeout that suffices on a busy machine.
pub fn long_timeout_options() -> DesktopOptions {
    DesktopOptions { timeout: Duration::from_secs(30), ..DesktopOptions::default() }
}

/// Writes a file, and creates its parent directories.
pub fn write_file(path: &str, contents: &str) {
    fs::create_dir_all(Path::new(path).parent().unwrap()).unwrap();
    fs::write(path, contents).unwrap();
}

/// Runs `command` on `desktop`, asserts that it succeeds, and returns its trimmed standard output.
#[track_caller]
pub fn run_on_desktop<const N: usize>(desktop: &Desktop, command: [&str; N]) -> String {
    let output = desktop.run(command).unwrap();
    assert_eq!(output.status, 0, "{output:?}");
    String::from_utf8(output.stdout).unwrap().trim().into()
}

/// Asserts that `result` is `SandboxUnavailable` with `expected_reason` and `expected_text`.
#[track_caller]
pub fn assert_unavailable<T>(
    result: Result<T, Error>,
    expected_reason: UnavailableReason,
    expected_text: &str,
) {
    let error = result.err().expect("the operation should have failed");
    let has_reason =
        matches!(error, Error::SandboxUnavailable { reason, .. } if reason == expected_reason);
    assert!(has_reason, "expected {expected_reason}, got: {error}");
    assert_contains(&error.to_string(), expected_text);
}

#[track_caller]
pub fn assert_contains(text: &str, expected: &str) {
    assert!(text.contains(expected), "expected {expected:?} in: {text}");
}

/// Runs belljar.exe. Returns only after every process that holds its output pipes has exited.
pub fn run_belljar(arguments: &[&str]) -> Output {
    Command::new(env!("CARGO_BIN_EXE_belljar")).args(arguments).output().unwrap()
}

/// Runs belljar.exe, asserts that it succeeds, and returns its trimmed standard output.
#[track_caller]
pub fn run_belljar_expecting_success(arguments: &[&str]) -> String {
    let output = run_belljar(arguments);
    assert!(output.status.success(), "{arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().into()
}

#[track_caller]
pub fn wait_until(description: &str, mut condition: impl FnMut() -> bool) {
    let start_time = Instant::now();
    while !condition() {
        assert!(start_time.elapsed() < WAIT_TIMEOUT, "timed out waiting until {description}");
        std::thread::sleep(POLL_INTERVAL);
    }
}

/// Returns the file counts of the last copy in the transcript, such as `4 files, copied 4`.
pub fn get_last_staging_summary() -> String {
    let transcript = fs::read_to_string(get_desktops_directory().join("transcript.txt")).unwrap();
    let (_, summary) =
        transcript.lines().rev().find_map(|line| line.split_once(": staged ")).unwrap();
    summary.into()
}

//! A scratch home directory, project and state directory for one test.

use std::convert::Infallible;
use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use belljar_common::IfFound;
use belljar_common::poll::poll_until;

use crate::conformance_suite::probe::PROBE_FLAG;
use crate::conformance_suite::probe_session::ProbeSession;
use crate::fake_sandboxie::FakeSandboxie;

const INHERITED_VARIABLES: [&str; 5] =
    ["SystemRoot", "SystemDrive", "ComSpec", "Path", "BELLJAR_TEST_LIVE"];
const WAIT_TIMEOUT: Duration = Duration::from_secs(30);
const POLL_INTERVAL: Duration = Duration::from_millis(20);

pub fn get_belljar_path() -> PathBuf {
    dunce::canonicalize(env!("CARGO_BIN_EXE_belljar")).unwrap()
}

/// Returns whether the tests use the installed Sandboxie instead of the fake.
pub fn is_live() -> bool {
    std::env::var_os("BELLJAR_TEST_LIVE").is_some_and(|value| value == "1")
}

pub struct TestEnvironment {
    pub root: PathBuf,
    /// Paths in tests start at the project, so this is `..`.
    pub home: PathBuf,
    pub project: PathBuf,
    fake_sandboxie: Option<FakeSandboxie>,
    _directory: tempfile::TempDir,
}

impl TestEnvironment {
    pub fn new() -> Self {
        Self::with_names("home", "app")
    }

    pub fn with_names(home_name: &str, project_name: &str) -> Self {
        let directory = tempfile::tempdir().unwrap();
        let root = dunce::canonicalize(directory.path()).unwrap();
        let home = root.join(home_name);
        let project = home.join(project_name);
        fs::create_dir_all(&project).unwrap();
        let fake_sandboxie = if is_live() {
            None
        } else {
            Some(FakeSandboxie::install(root.join("Sandboxie-Plus")))
        };
        Self { root, home, project, fake_sandboxie, _directory: directory }
    }

    pub fn fake_sandboxie(&self) -> &FakeSandboxie {
        self.fake_sandboxie.as_ref().expect("this test requires the fake Sandboxie")
    }

    pub fn boxes_directory(&self) -> PathBuf {
        self.home.join(r"AppData\Local\belljar\boxes")
    }

    /// Writes a file on the host, and creates its parent directories.
    pub fn write_file(&self, path: &str, contents: &str) {
        let path = self.project.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }

    /// Reads a file on the host. Returns `None` if it cannot be read.
    pub fn read_file(&self, path: &str) -> Option<String> {
        fs::read_to_string(self.project.join(path)).ok()
    }

    /// Returns a command for belljar.exe that starts in the project and uses scratch directories.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(get_belljar_path());
        command.args(arguments).current_dir(&self.project).stdin(Stdio::null()).env_clear();
        for name in INHERITED_VARIABLES {
            if let Some(value) = std::env::var_os(name) {
                command.env(name, value);
            }
        }
        command
            .env("USERPROFILE", &self.home)
            .env("APPDATA", self.home.join(r"AppData\Roaming"))
            .env("LOCALAPPDATA", self.home.join(r"AppData\Local"))
            .env("TEMP", &self.root)
            .env("TMP", &self.root);
        if let Some(fake_sandboxie) = &self.fake_sandboxie {
            command.env("BELLJAR_SANDBOXIE", &fake_sandboxie.directory);
        } else if let Some(directory) = std::env::var_os("BELLJAR_SANDBOXIE") {
            command.env("BELLJAR_SANDBOXIE", directory);
        }
        command
    }

    /// Returns a command that runs the probe with `probe_arguments`, under belljar's `flags`.
    pub fn probe_command(&self, flags: &[&str], probe_arguments: &[&str]) -> Command {
        let mut command = self.command(flags);
        command.arg(std::env::current_exe().unwrap()).arg(PROBE_FLAG).args(probe_arguments);
        command
    }

    /// Runs belljar.exe, asserts that it succeeds, and returns its standard output.
    #[track_caller]
    pub fn run_expecting_success(&self, arguments: &[&str]) -> String {
        assert_success(&mut self.command(arguments))
    }

    /// Runs belljar.exe, and asserts that it exits with 125 and prints `expected_message`.
    #[track_caller]
    pub fn run_expecting_rejection(&self, arguments: &[&str], expected_message: &str) -> String {
        assert_failure(&mut self.command(arguments), 125, expected_message)
    }

    #[track_caller]
    pub fn start_session(&self, flags: &[&str]) -> ProbeSession {
        ProbeSession::start(self.probe_command(flags, &["serve"]))
    }

    /// Resets each box, which removes its sections from Sandboxie.ini.
    fn reset_boxes(&self) -> std::io::Result<()> {
        let Some(entries) = fs::read_dir(self.boxes_directory()).if_found()? else { return Ok(()) };
        for entry in entries {
            let project_record = fs::read_to_string(entry?.path().join("project")).if_found()?;
            let Some(project) = project_record else { continue };
            let output = self.command(&["-C", &project, "reset", "--yes"]).output()?;
            if !output.status.success() {
                eprintln!("cannot reset the box of {project}: {output:?}");
            }
        }
        Ok(())
    }
}

impl Drop for TestEnvironment {
    fn drop(&mut self) {
        // The installed Sandboxie must not keep the sections of a test.
        if is_live()
            && let Err(error) = self.reset_boxes()
        {
            eprintln!("cannot reset the boxes in {}: {error}", self.root.display());
        }
    }
}

/// Runs `command`, asserts that it succeeds, and returns its standard output.
#[track_caller]
pub fn assert_success(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {output:?}");
    String::from_utf8_lossy_owned(output.stdout)
}

/// Runs `command`, asserts its exit code and a part of its standard error, and returns the latter.
#[track_caller]
pub fn assert_failure(command: &mut Command, exit_code: i32, expected_message: &str) -> String {
    let output = command.output().unwrap();
    assert_eq!(output.status.code(), Some(exit_code), "{command:?}: {output:?}");
    let stderr = String::from_utf8_lossy_owned(output.stderr);
    assert_contains(&stderr, expected_message);
    stderr
}

#[track_caller]
pub fn assert_contains(text: &str, expected: &str) {
    assert!(text.contains(expected), "{expected:?} is not in:\n{text}");
}

/// Polls `condition` until it is true. `description` completes "timed out waiting until ...".
#[track_caller]
pub fn wait_until(description: &str, mut condition: impl FnMut() -> bool) {
    let attempt = || Ok::<_, Infallible>(condition().then_some(()));
    let Ok(result) = poll_until(WAIT_TIMEOUT, POLL_INTERVAL, attempt);
    assert!(result.is_some(), "timed out waiting until {description}");
}

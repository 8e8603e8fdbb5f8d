//! Runs the real `belljar` program and the probe in a scratch environment.

use std::fs;
use std::path::Path;
use std::process::Command;

use belljar_common::IfFound;
use belljar_policy::Capabilities;
use belljar_sandbox::{Runtime, select_runtime};

use super::probe::PROBE_FLAG;
use super::probe_session::ProbeSession;

/// A scratch home directory, with a project directly inside it.
pub trait TestHost {
    fn project(&self) -> &Path;

    /// Returns a command for `belljar` that starts in the project and uses only scratch directories.
    /// Its environment is cleared, so [`Command::get_envs`] returns all of it.
    fn belljar_command(&self) -> Command;

    /// Returns the arguments that the test executable needs before [`PROBE_FLAG`].
    fn probe_entry_arguments(&self) -> &[&str];
}

pub struct RuntimeFixture<'a> {
    pub capabilities: Capabilities,
    host: &'a dyn TestHost,
}

impl<'a> RuntimeFixture<'a> {
    pub fn new(runtime: &dyn Runtime, host: &'a dyn TestHost) -> Self {
        // `belljar` has no option that selects a runtime, so no other runtime could be tested.
        assert_eq!(runtime.kind(), select_runtime(None).unwrap().kind());
        Self { capabilities: runtime.capabilities(), host }
    }

    /// Writes a file on the host. `path` is relative to the project.
    pub fn write_host_file(&self, path: &str, contents: &str) {
        let path = self.host.project().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }

    /// Reads a file on the host. `path` is relative to the project.
    pub fn read_host_file(&self, path: &str) -> Option<String> {
        fs::read_to_string(self.host.project().join(path)).if_found().unwrap()
    }

    pub fn belljar_command(&self, arguments: &[&str]) -> Command {
        let mut command = self.host.belljar_command();
        command.args(arguments);
        command
    }

    /// Runs `belljar`, asserts that it succeeds, and returns its standard output.
    #[track_caller]
    pub fn run_belljar(&self, arguments: &[&str]) -> String {
        let output = self.belljar_command(arguments).output().unwrap();
        assert!(output.status.success(), "belljar {arguments:?}: {output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    /// Returns a command that runs the probe with `probe_arguments`, under belljar's `flags`.
    pub fn probe_command(&self, flags: &[&str], probe_arguments: &[&str]) -> Command {
        let mut command = self.belljar_command(flags);
        command.arg(std::env::current_exe().unwrap());
        command.args(self.host.probe_entry_arguments()).arg(PROBE_FLAG).args(probe_arguments);
        command
    }

    /// Like [`Self::probe_command`], but for the Rust library, whose errors have a kind.
    ///
    /// The `belljar` crate would link the desktop code into the test executable, all of which Wine
    /// reads for each process that it starts.
    pub fn library_probe_command(&self, probe_arguments: &[&str]) -> belljar_project::Command {
        let mut command = belljar_project::Command::new(std::env::current_exe().unwrap())
            .args(self.host.probe_entry_arguments())
            .arg(PROBE_FLAG)
            .args(probe_arguments)
            .project(self.host.project())
            .env_clear();
        for (name, value) in self.host.belljar_command().get_envs() {
            command = command.env(name, value.unwrap());
        }
        command
    }

    #[track_caller]
    pub fn start_session(&self, flags: &[&str]) -> ProbeSession {
        ProbeSession::start(self.probe_command(flags, &["serve"]))
    }
}

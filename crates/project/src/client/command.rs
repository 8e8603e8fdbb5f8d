//! Builds a command that runs in a box.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{self, Stdio};

use belljar_common::Result;
use belljar_policy::Policy;
use belljar_sandbox::Outcome;

use super::child::{Child, Output};
use super::worker_process::{Worker, WorkerEnvironment};
use crate::protocol::{Envelope, Request, RunRequest};

/// A command to run in its project's box, built like a [`std::process::Command`].
///
/// Each run has its own `belljar` process. The calling process is therefore unaffected, and any
/// number of threads can run commands at once, in one box or in several.
///
/// ```no_run
/// # mod belljar { pub use {belljar_common::Error, belljar_policy::*, belljar_project::*}; }
/// use belljar::{Command, Network, Policy};
///
/// let policy = Policy {
///     deny: vec![".env".into()],
///     network: Network::Only(vec!["npm".into()]),
///     timeout: Some(std::time::Duration::from_secs(600)),
///     ..Policy::default()
/// };
/// let output = Command::new("npm").arg("ci").project("app").policy(policy).output()?;
/// for connection in &output.outcome.refused {
///     eprintln!("npm tried to connect to {connection}");
/// }
/// assert_eq!(output.outcome.status, 0);
/// # Ok::<(), belljar::Error>(())
/// ```
#[derive(Debug)]
#[must_use]
pub struct Command {
    project: PathBuf,
    run: RunRequest,
    environment: WorkerEnvironment,
    is_detached: bool,
    stdin: Option<Stdio>,
    stdout: Option<Stdio>,
    stderr: Option<Stdio>,
}

impl Command {
    /// Creates a command with the current directory as its project, the default policy, and
    /// checkpoints.
    pub fn new(program: impl AsRef<OsStr>) -> Self {
        Self {
            project: ".".into(),
            run: RunRequest {
                policy: Policy::default(),
                command: vec![program.as_ref().into()],
                label: None,
                checkpoint: true,
            },
            environment: WorkerEnvironment::default(),
            is_detached: false,
            stdin: None,
            stdout: None,
            stderr: None,
        }
    }

    /// Appends an argument.
    pub fn arg(self, argument: impl AsRef<OsStr>) -> Self {
        self.args([argument])
    }

    /// Appends arguments.
    pub fn args(mut self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.run.command.extend(arguments.into_iter().map(|argument| argument.as_ref().into()));
        self
    }

    /// Sets the project directory, in which the command starts and whose changes reach the host.
    pub fn project(mut self, directory: impl AsRef<Path>) -> Self {
        self.project = directory.as_ref().into();
        self
    }

    /// Sets the rules. As with flags, the user's and the project's config apply too.
    pub fn policy(mut self, policy: Policy) -> Self {
        self.run.policy = policy;
        self
    }

    /// Sets the run's name in `belljar runs`, which defaults to the command line.
    pub fn label(mut self, label: impl Into<String>) -> Self {
        self.run.label = Some(label.into());
        self
    }

    /// Sets whether to take the checkpoints with which the run can be undone.
    pub fn checkpoint(mut self, is_enabled: bool) -> Self {
        self.run.checkpoint = is_enabled;
        self
    }

    /// Sets an environment variable as if this process had it: belljar reads `HOME` and
    /// `BELLJAR_HOME`, and withholds credentials. [`Policy::env`] sets one for the command alone.
    pub fn env(mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
        self.environment.set(name.as_ref(), value.as_ref());
        self
    }

    /// Removes the variables of this process, and those that were set so far.
    pub fn env_clear(mut self) -> Self {
        self.environment.clear();
        self
    }

    pub(super) fn with_environment(self, environment: WorkerEnvironment) -> Self {
        Self { environment, ..self }
    }

    /// Lets the run outlive this process, in its own process group. Dropping the [`Child`] still
    /// terminates the run. An error is written to the run's standard error too.
    #[doc(hidden)]
    pub fn detached(self) -> Self {
        Self { is_detached: true, ..self }
    }

    /// Sets the standard input.
    pub fn stdin(self, stream: impl Into<Stdio>) -> Self {
        Self { stdin: Some(stream.into()), ..self }
    }

    /// Sets the standard output.
    pub fn stdout(self, stream: impl Into<Stdio>) -> Self {
        Self { stdout: Some(stream.into()), ..self }
    }

    /// Sets the standard error.
    pub fn stderr(self, stream: impl Into<Stdio>) -> Self {
        Self { stderr: Some(stream.into()), ..self }
    }

    /// Starts the run. A stream that was not set is inherited from this process.
    ///
    /// Fails if there is no `belljar` program. A rule that cannot be enforced, or a command that
    /// does not exist, is an error of [`Child::wait`].
    pub fn spawn(self) -> Result<Child> {
        let mut worker_command = self.environment.build_worker_command()?;
        worker_command
            .stdin(self.stdin.unwrap_or_else(Stdio::inherit))
            .stdout(self.stdout.unwrap_or_else(Stdio::inherit))
            .stderr(self.stderr.unwrap_or_else(Stdio::inherit));
        #[cfg(unix)]
        if self.is_detached {
            std::os::unix::process::CommandExt::process_group(&mut worker_command, 0);
        }
        let parent_pid = (!self.is_detached).then(process::id);
        let request = Request::Run { run: Box::new(self.run), parent_pid };
        Worker::spawn(worker_command, Envelope { project: self.project, request }).map(Child::new)
    }

    /// Runs the command to completion. A stream that was not set is inherited from this process.
    pub fn status(self) -> Result<Outcome> {
        self.spawn()?.wait()
    }

    /// Runs the command to completion. By default it has no input, and its output is captured.
    pub fn output(mut self) -> Result<Output> {
        self.stdin.get_or_insert_with(Stdio::null);
        self.stdout.get_or_insert_with(Stdio::piped);
        self.stderr.get_or_insert_with(Stdio::piped);
        self.spawn()?.wait_with_output()
    }
}

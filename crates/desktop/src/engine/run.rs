//! Runs a command on a desktop, and captures its output.

use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use belljar_agent::Job;
use belljar_common::escape::escape_for_display;
use belljar_common::{LogError, exit_code};
use parking_lot::Mutex;

use super::job::{
    DesktopJob, ExitReason, JobControl, OutputHandler, spawn_thread, to_launch_error,
};
use super::scope::DesktopSession;
use crate::cancellation::Cancellation;
use crate::deadline::Deadline;
use crate::error::{Error, Result, connection_lost_error};
use crate::launch_options::apply_overrides;

const DEFAULT_RUN_TIMEOUT: Duration = Duration::from_secs(60);

/// A command to run. An array of arguments converts to this type.
#[derive(Clone, Debug)]
pub struct RunOptions {
    command: Vec<OsString>,
    env: Vec<(OsString, OsString)>,
    cwd: Option<PathBuf>,
    input: Vec<u8>,
    timeout: Duration,
}

/// The result of a command.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Output {
    /// The exit code, 128 plus the number of the terminating signal, or 124 after a timeout.
    pub status: u32,
    /// The captured standard output.
    pub stdout: Vec<u8>,
    /// The captured standard error.
    pub stderr: Vec<u8>,
    /// Whether the command and its descendants were terminated by the timeout.
    pub timed_out: bool,
}

impl RunOptions {
    /// The limit on the captured output, for both streams together. A command that exceeds it is
    /// terminated.
    pub const MAX_OUTPUT_BYTES: usize = 256 << 20;

    /// Takes a program and its arguments, which no shell interprets.
    pub fn new(command: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        Self {
            command: command.into_iter().map(|argument| argument.as_ref().to_owned()).collect(),
            env: Vec::new(),
            cwd: None,
            input: Vec::new(),
            timeout: DEFAULT_RUN_TIMEOUT,
        }
    }

    /// Sets an environment variable.
    pub fn env(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.env.push((name.into(), value.into()));
        self
    }

    /// Sets the working directory.
    pub fn cwd(self, directory: impl Into<PathBuf>) -> Self {
        Self { cwd: Some(directory.into()), ..self }
    }

    /// Sets the contents of standard input, which is empty by default.
    pub fn input(self, bytes: impl Into<Vec<u8>>) -> Self {
        Self { input: bytes.into(), ..self }
    }

    /// Sets the timeout. The default is one minute.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }
}

impl<T: AsRef<OsStr>, const N: usize> From<[T; N]> for RunOptions {
    fn from(command: [T; N]) -> Self {
        Self::new(command)
    }
}

/// Holds `None` once the output has exceeded [`RunOptions::MAX_OUTPUT_BYTES`].
#[derive(Clone)]
struct OutputCollector(Arc<Mutex<Option<Output>>>);

impl OutputCollector {
    fn append(&self, append_to: impl FnOnce(&mut Output)) -> JobControl {
        let mut collected = self.0.lock();
        let Some(output) = &mut *collected else { return JobControl::Continue };
        append_to(output);
        if output.stdout.len() + output.stderr.len() > RunOptions::MAX_OUTPUT_BYTES {
            *collected = None;
            return JobControl::Terminate;
        }
        JobControl::Continue
    }
}

impl OutputHandler for OutputCollector {
    fn on_stdout(&mut self, bytes: &[u8]) -> JobControl {
        self.append(|output| output.stdout.extend(bytes))
    }

    fn on_stderr(&mut self, bytes: &[u8]) -> JobControl {
        self.append(|output| output.stderr.extend(bytes))
    }
}

pub fn run_command(session: &DesktopSession, options: RunOptions) -> Result<Output> {
    let RunOptions { command, env, cwd, input, timeout } = options;
    session.driver.check_open()?;
    let name = command.first().map_or_default(|name| escape_for_display(name).to_string());
    let mut program = session.provider.build_program(command);
    apply_overrides(&mut program, &env, cwd.as_deref())?;

    let collector = OutputCollector(Arc::new(Mutex::new(Some(Output::default()))));
    let job = DesktopJob::start(&session.provider, Job::Piped(program), collector.clone())?
        .map_err(|spawn_error| to_launch_error(&name, &spawn_error))?;
    tracing::debug!(name, pid = job.process_ids.program, ?timeout, "started command");
    let mut stdin = job.input.clone();
    spawn_thread("belljar-stdin", move || {
        let result = stdin.write_all(&input).and_then(|()| stdin.close_stdin());
        result.log_error("write the command's standard input");
    })?;

    let exit_reason = wait_for_exit(&job, Deadline::after(timeout));
    let status = match exit_reason {
        Some(ExitReason::Exited(status)) => status,
        Some(ExitReason::ConnectionLost) => return Err(connection_lost_error()),
        None => {
            job.terminate()?;
            exit_code::TIMED_OUT.into()
        }
    };
    let Some(output) = collector.0.lock().take() else {
        let limit_mib = RunOptions::MAX_OUTPUT_BYTES >> 20;
        let cause = format!("{name} wrote more than {limit_mib} MiB, and was terminated");
        return Err(Error::backend(cause).with_hint("redirect its output to a file"));
    };
    Ok(Output { status, timed_out: exit_reason.is_none(), ..output })
}

/// Returns `None` if the deadline expires, or the call is cancelled, before the job exits.
fn wait_for_exit(job: &DesktopJob, deadline: Deadline) -> Option<ExitReason> {
    loop {
        let exit_reason = job.wait_timeout(deadline.remaining().min(Cancellation::POLL_INTERVAL));
        if exit_reason.is_some() || deadline.is_expired() {
            return exit_reason;
        }
    }
}

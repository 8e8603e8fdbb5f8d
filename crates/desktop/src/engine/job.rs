//! A job on the desktop. A thread reads its events, so that no caller blocks past its deadline.

use std::io;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use belljar_agent::{Job, JobEvent, JobHandle, JobInput, JobProcessIds, SpawnError, StartError};
use belljar_common::LogError;
use belljar_common::escape::escape_for_display;
use parking_lot::{Condvar, Mutex};

use crate::error::{Error, Result, connection_lost_error};
use crate::providers::provider::DesktopProvider;

/// The time that the agent has to start or to terminate a job.
const AGENT_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ExitReason {
    Exited(u32),
    /// The connection was closed before the job exited.
    ConnectionLost,
}

/// Whether a job continues after its [`OutputHandler`] has received output.
#[derive(Clone, Copy, PartialEq)]
pub enum JobControl {
    Continue,
    Terminate,
}

/// Receives a job's output, on the job's thread.
pub trait OutputHandler: Send + 'static {
    fn on_stdout(&mut self, bytes: &[u8]) -> JobControl;

    fn on_stderr(&mut self, bytes: &[u8]) -> JobControl;

    /// Called once, after the job has exited or its connection has been closed.
    fn on_exit(&mut self) {}
}

/// Dropping this closes the connection, which terminates any job except an application.
pub struct DesktopJob {
    pub input: JobInput,
    pub process_ids: JobProcessIds,
    exit_state: Arc<ExitState>,
}

#[derive(Default)]
struct ExitState {
    reason: Mutex<Option<ExitReason>>,
    changed: Condvar,
}

impl DesktopJob {
    /// The inner error means that the agent responded but could not start the program.
    pub fn start(
        provider: &Arc<dyn DesktopProvider>,
        job: Job,
        mut handler: impl OutputHandler,
    ) -> Result<Result<Self, SpawnError>> {
        let provider = Arc::clone(provider);
        let (start_sender, start_receiver) = mpsc::channel();
        let report_start = move |result: Result<Result<Self, SpawnError>>| {
            start_sender.send(result).log_error("report the start of a job");
        };
        spawn_thread("belljar-job", move || {
            let mut handle = match connect_and_start(provider, &job) {
                Ok(Ok(handle)) => handle,
                Ok(Err(spawn_error)) => return report_start(Ok(Err(spawn_error))),
                Err(error) => return report_start(Err(error)),
            };
            let exit_state = Arc::new(ExitState::default());
            report_start(Ok(Ok(Self {
                input: handle.input(),
                process_ids: handle.process_ids(),
                exit_state: Arc::clone(&exit_state),
            })));

            let exit_reason = forward_output(&mut handle, &mut handler);
            tracing::debug!(pid = handle.process_ids().program, ?exit_reason, "job finished");
            *exit_state.reason.lock() = Some(exit_reason);
            exit_state.changed.notify_all();
            handler.on_exit();
        })?;
        start_receiver
            .recv_timeout(AGENT_TIMEOUT)
            .map_err(|_| Error::backend("the desktop does not respond"))?
    }

    /// Returns `None` if the job is still running.
    pub fn exit_reason(&self) -> Option<ExitReason> {
        *self.exit_state.reason.lock()
    }

    /// Returns `None` if the job is still running after `timeout`.
    pub fn wait_timeout(&self, timeout: Duration) -> Option<ExitReason> {
        let mut reason = self.exit_state.reason.lock();
        self.exit_state.changed.wait_while_for(&mut reason, |reason| reason.is_none(), timeout);
        *reason
    }

    /// Terminates the job's process tree, and waits until it has exited.
    pub fn terminate(&self) -> Result<ExitReason> {
        self.input.terminate_job().log_error("request the termination of a job");
        self.wait_timeout(AGENT_TIMEOUT).ok_or_else(|| {
            Error::backend(format!("process {} did not terminate", self.process_ids.program))
        })
    }
}

impl Drop for DesktopJob {
    fn drop(&mut self) {
        self.input.close_connection();
    }
}

/// Takes `provider` by value, so that a long-running job does not keep the provider alive.
fn connect_and_start(
    provider: Arc<dyn DesktopProvider>,
    job: &Job,
) -> Result<Result<JobHandle, SpawnError>> {
    match provider.connect()?.start_job(job) {
        Ok(handle) => Ok(Ok(handle)),
        Err(StartError::Spawn(spawn_error)) => Ok(Err(spawn_error)),
        Err(StartError::Connection(error)) if error.kind() == io::ErrorKind::InvalidInput => {
            Err(Error::Invalid(error.to_string()))
        }
        Err(StartError::Connection(error)) => {
            tracing::debug!(%error, "connection failed while starting a job");
            Err(connection_lost_error())
        }
    }
}

fn forward_output(handle: &mut JobHandle, handler: &mut impl OutputHandler) -> ExitReason {
    let input = handle.input();
    loop {
        let control = match handle.next_event().log_error("read the next event of a job") {
            Some(JobEvent::Stdout(bytes)) => handler.on_stdout(bytes),
            Some(JobEvent::Stderr(bytes)) => handler.on_stderr(bytes),
            Some(JobEvent::Exited(exit_code)) => return ExitReason::Exited(exit_code),
            None => return ExitReason::ConnectionLost,
        };
        if control == JobControl::Terminate {
            input.terminate_job().log_error("request the termination of a job");
        }
    }
}

/// Runs `body` on a detached thread.
pub fn spawn_thread(name: &str, body: impl FnOnce() + Send + 'static) -> Result<()> {
    match std::thread::Builder::new().name(name.into()).spawn(body) {
        Ok(_) => Ok(()),
        Err(error) => Err(Error::backend(format!("cannot start a thread: {error}"))),
    }
}

/// `program_name` must be escaped already.
pub fn to_launch_error(program_name: &str, spawn_error: &SpawnError) -> Error {
    let cause = spawn_error.to_string();
    let error =
        Error::launch(format!("cannot start {program_name}: {}", escape_for_display(&cause)));
    match spawn_error {
        SpawnError::NotFound => {
            error.with_hint("check the spelling and PATH; a path needs a `/`, as in ./app")
        }
        _ => error,
    }
}

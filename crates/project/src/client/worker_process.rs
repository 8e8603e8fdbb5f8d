//! Starts a worker, sends its request and receives its response.

use std::ffi::{OsStr, OsString};
use std::process::{self, ExitStatus};
use std::sync::mpsc;
use std::time::Duration;
use std::{io, thread};

use belljar_common::{Context, Error, ErrorKind, LogError, Result};
use belljar_sys::inherited_pipe::{PipePair, spawn_with_pipes};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;

use super::program::find_belljar_program;
use crate::protocol::{Envelope, VERSION, WORKER_FLAG, read_message, write_message};

/// How long to wait for the response of a worker that has exited. This elapses only if the worker
/// was killed, and an unrelated process has inherited its end of the pipe.
const RESPONSE_TIMEOUT: Duration = Duration::from_secs(60);

/// Changes to the environment variables that a worker inherits.
#[derive(Clone, Debug, Default)]
pub struct WorkerEnvironment {
    is_cleared: bool,
    variables: Vec<(OsString, OsString)>,
}

impl WorkerEnvironment {
    pub fn set(&mut self, name: &OsStr, value: &OsStr) {
        self.variables.push((name.into(), value.into()));
    }

    pub fn clear(&mut self) {
        *self = Self { is_cleared: true, variables: Vec::new() };
    }

    /// Returns the command for [`Worker::spawn`].
    pub fn build_worker_command(&self) -> Result<process::Command> {
        let mut command = process::Command::new(find_belljar_program()?);
        if self.is_cleared {
            command.env_clear();
        }
        command.arg(WORKER_FLAG).envs(self.variables.iter().map(|(name, value)| (name, value)));
        Ok(command)
    }
}

/// A worker process that responds with a `Result<T>`.
#[derive(Debug)]
pub struct Worker<T> {
    pub process: process::Child,
    /// The mutex only keeps this type `Sync`, which a `Receiver` is not.
    response: Mutex<mpsc::Receiver<Result<T>>>,
    /// The thread that spawned the process exits when this is dropped.
    _spawning_thread: mpsc::Sender<()>,
}

impl<T: DeserializeOwned + Send + 'static> Worker<T> {
    /// Linux kills the worker of a run when the thread that spawned it exits. So each worker is
    /// spawned by a dedicated thread, which also sends the request and receives the response.
    pub fn spawn(command: process::Command, envelope: Envelope) -> Result<Self> {
        const OPERATION: &str = "start the belljar program";
        let (process_sender, process_receiver) = mpsc::channel();
        let (response_sender, response_receiver) = mpsc::channel();
        let (drop_sender, drop_receiver) = mpsc::channel();
        let supervise_worker = move || {
            let (process, pipes) = match spawn_with_pipes(command) {
                Ok((process, pipes)) => (Ok(process), Some(pipes)),
                Err(error) => (Err(error), None),
            };
            process_sender.send(process).log_error("deliver the worker process");
            let Some(pipes) = pipes else { return };
            if let Some(response) = send_request(pipes, &envelope) {
                response_sender.send(response).log_error("deliver the worker's response");
            }
            drop(response_sender);
            while let Ok(()) = drop_receiver.recv() {}
        };
        let thread_builder = thread::Builder::new().name("belljar-worker".into());
        thread_builder.spawn(supervise_worker).context(OPERATION)?;

        let spawn_result = process_receiver.recv().map_err(io::Error::other).context(OPERATION)?;
        Ok(Self {
            process: spawn_result.context(OPERATION)?,
            response: Mutex::new(response_receiver),
            _spawning_thread: drop_sender,
        })
    }

    /// Returns the response of a process that has exited, or `None` if it sent none.
    pub fn take_response(&mut self) -> Option<Result<T>> {
        self.response.get_mut().recv_timeout(RESPONSE_TIMEOUT).ok()
    }
}

/// Sends `envelope` and blocks until the response. Returns `None` if the worker sent none.
fn send_request<T: DeserializeOwned>(pipes: PipePair, envelope: &Envelope) -> Option<Result<T>> {
    let PipePair { mut reader, mut writer } = pipes;
    // A worker of another version responds without reading the request, so the write can fail.
    write_message(&mut writer, &VERSION)
        .and_then(|()| write_message(&mut writer, envelope))
        .log_error("send a request to the worker");
    drop(writer);
    let response: io::Result<Result<T>> = read_message(&mut reader);
    response.log_error("read the worker's response")
}

pub fn build_no_response_error(status: ExitStatus) -> Error {
    let message = format!("the belljar program did not respond to the request ({status})");
    Error::new(ErrorKind::Internal, message)
        .with_hint("see its standard error, and check that it is of this library's version")
}

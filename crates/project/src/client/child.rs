//! A command that is running in a box.

use std::io::{self, Read};
use std::process::{ChildStderr, ChildStdin, ChildStdout, ExitStatus};
use std::thread;

use belljar_common::{Context, LogError, Result, exit_code};
use belljar_sandbox::Outcome;

use super::worker_process::{Worker, build_no_response_error};

/// A running command. Dropping it kills the command and its descendants.
///
/// So does the exit of this process, even if this process is killed.
#[derive(Debug)]
pub struct Child {
    /// The command's standard input, if that is piped.
    pub stdin: Option<ChildStdin>,
    /// The command's standard output, if that is piped.
    pub stdout: Option<ChildStdout>,
    /// The command's standard error, if that is piped. belljar writes its notices there too.
    pub stderr: Option<ChildStderr>,
    worker: Worker<Outcome>,
    result: Option<Result<Outcome>>,
}

/// The outcome and the captured output of a command.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Output {
    /// How the command exited.
    pub outcome: Outcome,
    /// The command's standard output.
    pub stdout: Vec<u8>,
    /// The command's standard error, with belljar's notices.
    pub stderr: Vec<u8>,
}

impl Child {
    pub(super) fn new(mut worker: Worker<Outcome>) -> Self {
        Self {
            stdin: worker.process.stdin.take(),
            stdout: worker.process.stdout.take(),
            stderr: worker.process.stderr.take(),
            worker,
            result: None,
        }
    }

    /// Returns the id of the run's `belljar` process, which forwards signals to the command.
    pub fn id(&self) -> u32 {
        self.worker.process.id()
    }

    /// Kills the run. Its changes can still be undone.
    pub fn kill(&mut self) -> Result<()> {
        self.worker.process.kill().context("kill the run")
    }

    /// Closes the command's input, and waits until the command and its descendants have exited.
    ///
    /// A nonzero exit code is not an error. An error means that the command did not run, or that
    /// its rules could no longer be enforced.
    pub fn wait(&mut self) -> Result<Outcome> {
        self.stdin = None;
        let status = self.worker.process.wait().context("wait for the run")?;
        self.get_result(status)
    }

    /// Returns the result of [`Self::wait`] if the run has ended, and otherwise `None`.
    pub fn try_wait(&mut self) -> Result<Option<Outcome>> {
        let status = self.worker.process.try_wait().context("wait for the run")?;
        status.map(|status| self.get_result(status)).transpose()
    }

    /// Reads the piped output to its end, then calls [`Self::wait`].
    pub fn wait_with_output(mut self) -> Result<Output> {
        self.stdin = None;
        let stdout_pipe = self.stdout.take();
        let stderr_pipe = self.stderr.take();
        let read_result = thread::scope(|scope| {
            let stderr_reader =
                thread::Builder::new().spawn_scoped(scope, || read_to_end(stderr_pipe))?;
            let stdout = read_to_end(stdout_pipe)?;
            let stderr = stderr_reader.join().map_err(|_| io::ErrorKind::Other)??;
            io::Result::Ok((stdout, stderr))
        });
        let (stdout, stderr) = read_result.context("read the command's output")?;
        Ok(Output { outcome: self.wait()?, stdout, stderr })
    }

    fn get_result(&mut self, status: ExitStatus) -> Result<Outcome> {
        let receive_result = || match self.worker.take_response() {
            Some(result) => result,
            None if status.code() == Some(exit_code::FAILED.into()) => {
                Err(build_no_response_error(status))
            }
            // The worker was killed.
            None => Ok(Outcome { status: to_shell_status(status), ..Outcome::default() }),
        };
        self.result.get_or_insert_with(receive_result).clone()
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.worker
            .process
            .kill()
            .and_then(|()| self.worker.process.wait())
            .log_error("kill the run");
    }
}

fn read_to_end(pipe: Option<impl Read>) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if let Some(mut pipe) = pipe {
        pipe.read_to_end(&mut bytes)?;
    }
    Ok(bytes)
}

#[cfg(unix)]
fn to_shell_status(status: ExitStatus) -> i32 {
    use std::os::unix::process::ExitStatusExt;
    status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or_default())
}

#[cfg(windows)]
fn to_shell_status(status: ExitStatus) -> i32 {
    status.code().unwrap_or_default()
}

//! Runs auxiliary jobs on a desktop, in addition to the driver process.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::time::Duration;

use belljar_common::escape::{escape_bytes, escape_for_display};

use super::job::{DesktopJob, JobControl, OutputHandler, to_launch_error};
use super::scope::DesktopSession;
use crate::error::{Error, Result};
use crate::output_tail::OutputTail;
use crate::protocol::PICKER_JOB_NAME;

const MAX_LINE_BYTES: usize = 1 << 20;
/// A job is blocked while this many of its lines are unread.
const MAX_QUEUED_LINES: usize = 64;

/// Starts helper jobs, each as a separate child of the desktop's agent.
#[derive(Clone)]
pub struct HelperLauncher(pub(super) Arc<DesktopSession>);

/// A running helper job. Dropping the handle terminates the job.
pub struct HelperJob {
    _job: DesktopJob,
    lines: Receiver<Vec<u8>>,
    stderr_tail: OutputTail,
}

impl HelperLauncher {
    /// Starts the job `name`. The job `picker` reports the control under the pointer as JSON, ten
    /// times a second.
    pub fn start(&self, name: &str) -> Result<HelperJob> {
        let Self(session) = self;
        session.driver.check_open()?;
        if name != PICKER_JOB_NAME {
            let name = escape_for_display(name);
            return Err(Error::Invalid(format!("the helper has no job '{name}'")));
        }
        let (line_sender, lines) = mpsc::sync_channel(MAX_QUEUED_LINES);
        let stderr_tail = OutputTail::default();
        let reader =
            LineReader { partial_line: Vec::new(), line_sender, stderr_tail: stderr_tail.clone() };
        let job = DesktopJob::start(&session.provider, session.provider.picker_job(), reader)?
            .map_err(|spawn_error| to_launch_error(name, &spawn_error))?;
        tracing::debug!(name, pid = job.process_ids.program, "started helper job");
        Ok(HelperJob { _job: job, lines, stderr_tail })
    }
}

impl HelperJob {
    /// Returns the next line of output, escaped, or `None` if none arrives within `timeout`.
    pub fn next_line(&self, timeout: Duration) -> Result<Option<String>> {
        match self.lines.recv_timeout(timeout) {
            Ok(line) => Ok(Some(escape_bytes(&line).to_string())),
            Err(RecvTimeoutError::Timeout) => Ok(None),
            Err(RecvTimeoutError::Disconnected) => {
                Err(Error::backend(format!("the helper job has exited{}", self.stderr_tail)))
            }
        }
    }
}

/// Splits a job's standard output into lines.
struct LineReader {
    partial_line: Vec<u8>,
    line_sender: SyncSender<Vec<u8>>,
    stderr_tail: OutputTail,
}

impl OutputHandler for LineReader {
    fn on_stdout(&mut self, bytes: &[u8]) -> JobControl {
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            self.partial_line.extend(piece);
            if piece.ends_with(b"\n") {
                self.partial_line.pop();
                let line = std::mem::take(&mut self.partial_line);
                // The receiver is disconnected after the `HelperJob` has been dropped.
                if self.line_sender.send(line).is_err() {
                    return JobControl::Terminate;
                }
            } else if self.partial_line.len() > MAX_LINE_BYTES {
                return JobControl::Terminate;
            }
        }
        JobControl::Continue
    }

    fn on_stderr(&mut self, bytes: &[u8]) -> JobControl {
        self.stderr_tail.push(bytes);
        JobControl::Continue
    }
}

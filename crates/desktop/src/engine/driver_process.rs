//! The transport to one driver process.

use std::io::Write;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::sync::{Arc, Weak};
use std::time::Duration;

use belljar_common::LogError;

use super::job::{DesktopJob, JobControl, OutputHandler, spawn_thread};
use belljar_common::escape::escape_bytes;

use crate::driver_event::{DriverEvent, DriverEventHandler};
use crate::error::{Error, Result};
use crate::output_tail::OutputTail;
use crate::protocol::{FRAME_HEADER_BYTES, MAX_FRAME_BYTES};
use crate::providers::provider::DesktopProvider;

/// The agent always buffers this much input, so a write of this size cannot block on the driver.
const MAX_NONBLOCKING_WRITE_BYTES: usize = 64 << 10;

/// Exchanges frames with a driver. Dropping the value terminates the driver.
pub trait DriverProcess: Send {
    fn pid(&self) -> u32;

    fn is_running(&self) -> bool;

    fn stderr_tail(&self) -> OutputTail;

    /// Does not block. If the driver has exited, [`Self::receive_frame`] reports that.
    fn send_frame(&mut self, frame: Vec<u8>) -> Result<()>;

    /// Returns the next response, including its header.
    fn receive_frame(&mut self, timeout: Duration) -> Result<Vec<u8>, RecvTimeoutError>;
}

/// A driver that runs as a job of the desktop's guest agent.
pub struct GuestDriverProcess {
    /// While this is alive, the driver's exit is unexpected. It must be dropped before `job`.
    _in_use: Arc<()>,
    job: DesktopJob,
    responses: Receiver<Vec<u8>>,
    stderr_tail: OutputTail,
}

impl GuestDriverProcess {
    /// `event_handler` receives [`DriverEvent::Stopped`] if the driver exits unexpectedly.
    pub fn start(
        provider: &Arc<dyn DesktopProvider>,
        event_handler: DriverEventHandler,
    ) -> Result<Self> {
        let in_use = Arc::new(());
        let stderr_tail = OutputTail::default();
        let (response_sender, responses) = mpsc::sync_channel(1);
        let reader = ResponseReader {
            partial_frame: Vec::new(),
            response_sender,
            stderr_tail: stderr_tail.clone(),
            in_use: Arc::downgrade(&in_use),
            event_handler,
        };
        let job = DesktopJob::start(provider, provider.driver_job(), reader)?
            .map_err(|error| Error::backend(format!("cannot start the driver process: {error}")))?;
        Ok(Self { _in_use: in_use, job, responses, stderr_tail })
    }
}

impl DriverProcess for GuestDriverProcess {
    fn pid(&self) -> u32 {
        self.job.process_ids.root
    }

    fn is_running(&self) -> bool {
        self.job.exit_reason().is_none()
    }

    fn stderr_tail(&self) -> OutputTail {
        self.stderr_tail.clone()
    }

    fn send_frame(&mut self, frame: Vec<u8>) -> Result<()> {
        let may_block = frame.len() > MAX_NONBLOCKING_WRITE_BYTES;
        let mut input = self.job.input.clone();
        let mut write_frame = move || {
            input.write_all(&frame).log_error("send a request to the driver");
        };
        if may_block {
            return spawn_thread("belljar-request", write_frame);
        }
        write_frame();
        Ok(())
    }

    fn receive_frame(&mut self, timeout: Duration) -> Result<Vec<u8>, RecvTimeoutError> {
        self.responses.recv_timeout(timeout)
    }
}

/// Assembles frames from the driver's standard output, and terminates a driver that writes
/// anything other than one frame for each request.
struct ResponseReader {
    partial_frame: Vec<u8>,
    response_sender: SyncSender<Vec<u8>>,
    stderr_tail: OutputTail,
    in_use: Weak<()>,
    event_handler: DriverEventHandler,
}

impl OutputHandler for ResponseReader {
    fn on_stdout(&mut self, bytes: &[u8]) -> JobControl {
        self.partial_frame.extend(bytes);
        let Some(header) = self.partial_frame.first_chunk() else { return JobControl::Continue };
        let frame_bytes = FRAME_HEADER_BYTES + u32::from_le_bytes(*header) as usize;
        let received_bytes = self.partial_frame.len();
        if frame_bytes > MAX_FRAME_BYTES || received_bytes > frame_bytes {
            tracing::warn!(frame_bytes, received_bytes, "driver wrote an invalid frame");
            self.partial_frame = Vec::new();
            return JobControl::Terminate;
        }
        if received_bytes < frame_bytes {
            return JobControl::Continue;
        }
        let frame = std::mem::take(&mut self.partial_frame);
        match self.response_sender.try_send(frame).log_error("deliver a driver response") {
            Some(()) => JobControl::Continue,
            None => JobControl::Terminate,
        }
    }

    fn on_stderr(&mut self, bytes: &[u8]) -> JobControl {
        for line in bytes.split(|&byte| byte == b'\n').filter(|line| !line.is_empty()) {
            tracing::debug!("driver process: {}", escape_bytes(line));
        }
        self.stderr_tail.push(bytes);
        JobControl::Continue
    }

    fn on_exit(&mut self) {
        if self.in_use.strong_count() > 0 {
            tracing::warn!("driver process exited unexpectedly");
            (self.event_handler)(&DriverEvent::Stopped(self.stderr_tail.to_string()));
        }
    }
}

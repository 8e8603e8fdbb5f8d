//! The client side of a connection, which starts a job and exchanges its streams.

use std::borrow::Cow;
use std::io::{self, ErrorKind, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use parking_lot::{Condvar, Mutex};

use crate::connection::{Connection, FrameSender};
use crate::frame::{Frame, MAX_CHUNK_BYTES, STDIN_WINDOW_BYTES, unexpected_frame_error};
use crate::job::{Job, JobProcessIds, SpawnError, TerminalSize};

/// The reason why a job did not start.
#[derive(Debug, thiserror::Error)]
pub enum StartError {
    /// The agent could not spawn the job.
    #[error("{0}")]
    Spawn(SpawnError),
    /// The connection failed before the agent responded.
    #[error(transparent)]
    Connection(#[from] io::Error),
}

/// An event of a running job.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JobEvent<'a> {
    /// The job wrote to its standard output or its terminal.
    Stdout(&'a [u8]),
    /// The job wrote to its standard error.
    Stderr(&'a [u8]),
    /// The job's whole process tree has exited, and all its output has been reported.
    ///
    /// On Windows the exit code has all 32 bits. On Linux a signal gives 128 plus its number.
    Exited(u32),
}

/// A running job. Dropping the handle terminates the job, unless it is a [`Job::Application`].
pub struct JobHandle {
    process_ids: JobProcessIds,
    connection: Connection,
    input: JobInput,
    output_buffer: Vec<u8>,
}

impl Connection {
    /// Requests that the agent run `job`, and waits until the job has started.
    pub fn start_job(mut self, job: &Job) -> Result<JobHandle, StartError> {
        self.sender.send_frame(&Frame::Start(Cow::Borrowed(job)))?;
        let process_ids = match self.receive_frame()? {
            Frame::Started(process_ids) => process_ids,
            Frame::SpawnFailed(error) => return Err(StartError::Spawn(error)),
            _ => return Err(unexpected_frame_error().into()),
        };
        let input =
            JobInput { sender: Arc::clone(&self.sender), window: Arc::new(SendWindow::new()) };
        Ok(JobHandle { process_ids, connection: self, input, output_buffer: Vec::new() })
    }
}

impl JobHandle {
    /// The ids of the job's processes.
    pub fn process_ids(&self) -> JobProcessIds {
        self.process_ids
    }

    /// A handle to the job's input, which another thread can use.
    pub fn input(&self) -> JobInput {
        self.input.clone()
    }

    /// Waits for the next event.
    ///
    /// This also receives the agent's window updates. Without calls to it, writes to the job's
    /// input block after 256 KiB.
    pub fn next_event(&mut self) -> io::Result<JobEvent<'_>> {
        loop {
            match self.connection.receive_frame()? {
                Frame::Stdout(bytes) => {
                    bytes.clone_into(&mut self.output_buffer);
                    return Ok(JobEvent::Stdout(&self.output_buffer));
                }
                Frame::Stderr(bytes) => {
                    bytes.clone_into(&mut self.output_buffer);
                    return Ok(JobEvent::Stderr(&self.output_buffer));
                }
                Frame::Exited(exit_code) => return Ok(JobEvent::Exited(exit_code)),
                Frame::WindowUpdate(byte_count) => self.input.window.release(byte_count),
                _ => return Err(unexpected_frame_error()),
            }
        }
    }

    /// Copies the job's output to `stdout` and `stderr` until the job exits, and returns its exit
    /// code.
    pub fn wait_with_output(
        mut self,
        stdout: &mut impl Write,
        stderr: &mut impl Write,
    ) -> io::Result<u32> {
        loop {
            match self.next_event()? {
                JobEvent::Stdout(bytes) => stdout.write_all(bytes)?,
                JobEvent::Stderr(bytes) => stderr.write_all(bytes)?,
                JobEvent::Exited(exit_code) => return Ok(exit_code),
            }
        }
    }
}

impl Drop for JobHandle {
    fn drop(&mut self) {
        self.input.window.close();
    }
}

/// The standard input and the controls of a job. A write blocks while the send window is full.
#[derive(Clone)]
pub struct JobInput {
    sender: Arc<FrameSender>,
    window: Arc<SendWindow>,
}

impl JobInput {
    /// Closes the standard input of a job whose streams are pipes.
    pub fn close_stdin(&self) -> io::Result<()> {
        self.sender.send_frame(&Frame::CloseStdin)
    }

    /// Resizes the job's terminal, if it has one.
    pub fn resize(&self, size: TerminalSize) -> io::Result<()> {
        self.sender.send_frame(&Frame::Resize(size))
    }

    /// Requests the termination of the job's process tree. [`JobEvent::Exited`] confirms it.
    pub fn terminate_job(&self) -> io::Result<()> {
        self.sender.send_frame(&Frame::Terminate)
    }

    /// Closes the connection, which terminates any job except a [`Job::Application`].
    pub fn close_connection(&self) {
        self.window.close();
        self.sender.close();
    }
}

impl Write for JobInput {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if bytes.is_empty() {
            return Ok(0);
        }
        let requested_bytes = bytes.len().min(MAX_CHUNK_BYTES);
        let length = self.window.acquire(requested_bytes).ok_or(ErrorKind::BrokenPipe)?;
        self.sender.send_frame(&Frame::Stdin(&bytes[..length]))?;
        Ok(length)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Flow control for a job's input.
struct SendWindow {
    /// The number of bytes that the agent will accept, or `None` after the window is closed.
    available_bytes: Mutex<Option<usize>>,
    changed: Condvar,
}

impl SendWindow {
    fn new() -> Self {
        Self { available_bytes: Mutex::new(Some(STDIN_WINDOW_BYTES)), changed: Condvar::new() }
    }

    /// Blocks while the window is full, and then reserves up to `requested_bytes`.
    ///
    /// Returns the number of reserved bytes, or `None` if the window is closed.
    fn acquire(&self, requested_bytes: usize) -> Option<usize> {
        let mut guard = self.available_bytes.lock();
        self.changed.wait_while(&mut guard, |available_bytes| *available_bytes == Some(0));
        let available_bytes = guard.as_mut()?;
        let reserved_bytes = requested_bytes.min(*available_bytes);
        *available_bytes -= reserved_bytes;
        Some(reserved_bytes)
    }

    fn release(&self, byte_count: usize) {
        if let Some(available_bytes) = self.available_bytes.lock().as_mut() {
            *available_bytes = available_bytes.saturating_add(byte_count);
        }
        self.changed.notify_all();
    }

    fn close(&self) {
        *self.available_bytes.lock() = None;
        self.changed.notify_all();
    }
}

/// Forwards frames between `client` and `agent`, and returns the exit code of the client's job.
///
/// If the client disconnects first, the error has the kind `ConnectionAborted`.
pub fn forward_job(mut client: Connection, mut agent: Connection) -> Result<u32, StartError> {
    let client_sender = Arc::clone(&client.sender);
    let agent_sender = Arc::clone(&agent.sender);
    let has_client_disconnected = Arc::new(AtomicBool::new(false));
    let disconnect_flag = Arc::clone(&has_client_disconnected);
    thread::Builder::new().spawn(move || {
        let error = forward_frames(&mut client, &agent_sender);
        tracing::debug!(%error, "stopped forwarding the client's frames");
        disconnect_flag.store(true, Ordering::SeqCst);
        agent_sender.close();
    })?;
    loop {
        let frame = match agent.receive_frame() {
            Ok(frame) => frame,
            Err(mut error) => {
                if has_client_disconnected.load(Ordering::SeqCst) {
                    error = ErrorKind::ConnectionAborted.into();
                }
                client_sender.close();
                return Err(error.into());
            }
        };
        // The other thread detects a disconnected client, and closes the agent's connection.
        if let Err(error) = client_sender.send_frame(&frame) {
            tracing::trace!(%error, "cannot forward a frame to the client");
        }
        match frame {
            Frame::Exited(exit_code) => return Ok(exit_code),
            Frame::SpawnFailed(error) => return Err(StartError::Spawn(error)),
            _ => {}
        }
    }
}

/// Forwards frames until either connection fails, and returns that error.
fn forward_frames(source: &mut Connection, destination: &FrameSender) -> io::Error {
    loop {
        if let Err(error) = source.receive_frame().and_then(|frame| destination.send_frame(&frame))
        {
            return error;
        }
    }
}

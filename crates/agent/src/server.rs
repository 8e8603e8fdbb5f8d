//! The agent's side of a connection.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::thread::{self, Scope, ScopedJoinHandle};
use std::time::Duration;

use belljar_common::LogError;

use crate::connection::{Connection, FrameSender};
use crate::frame::{
    Frame, MAX_CHUNK_BYTES, STDIN_WINDOW_BYTES, protocol_error, unexpected_frame_error,
};
use crate::job::{Job, ProgramSpec, SpawnError};
use crate::listener::AuthenticatingListener;
use crate::process::{self, JobStreams, ProcessTree, SpawnMode, SpawnedJob};
use crate::token::Token;

/// The first argument with which a [`Job::Helper`] runs the agent's own executable.
pub const HELPER_FLAG: &str = "--agent-helper";
/// The agent sends a window update after the job has consumed this much input.
const WINDOW_UPDATE_BYTES: usize = STDIN_WINDOW_BYTES / 4;

/// Serves each connection of `listener` on its own thread, and passes errors to `on_error`.
pub fn serve_forever(listener: &AuthenticatingListener, on_error: fn(io::Error)) -> ! {
    loop {
        let Some(connection) = listener.accept_timeout(Duration::MAX) else { continue };
        let serve = move || serve_connection(connection).unwrap_or_else(on_error);
        if let Err(error) = thread::Builder::new().spawn(serve) {
            on_error(error);
        }
    }
}

/// Runs the job that the client requests, and returns when the connection has closed and the job's
/// process tree has exited.
///
/// A protocol violation by the client is an error. A disconnect is not.
pub fn serve_connection(mut connection: Connection) -> io::Result<()> {
    match serve_job(&mut connection) {
        Err(error) if error.kind() == ErrorKind::InvalidData => {
            tracing::warn!(%error, "closed a connection");
            Err(error)
        }
        Err(error) => {
            tracing::debug!(reason = %error, "the connection has closed");
            Ok(())
        }
        Ok(()) => Ok(()),
    }
}

fn serve_job(connection: &mut Connection) -> io::Result<()> {
    let sender = Arc::clone(&connection.sender);
    let job = receive_job(connection, &sender)?;
    let outlives_connection = matches!(job, Job::Application(_));
    let SpawnedJob { tree, process_ids, streams } = match spawn_job(job) {
        Ok(spawned_job) => spawned_job,
        Err(error) => {
            tracing::info!(?error, "cannot spawn the job");
            return sender.send_frame(&Frame::SpawnFailed(error));
        }
    };
    sender.send_frame(&Frame::Started(process_ids))?;

    let session = JobSession {
        tree,
        root_pid: process_ids.root,
        sender,
        unacknowledged_bytes: AtomicUsize::new(0),
    };
    thread::scope(|scope| {
        // The client's frames are also read after the job has exited. Closing a socket that has
        // unread input resets the connection, and the client could then lose the exit code.
        let result = session
            .spawn_threads(scope, streams)
            .and_then(|stdin_queue| session.handle_client_frames(connection, stdin_queue));
        if !outlives_connection {
            session.tree.terminate();
        }
        session.sender.close();
        result
    })
}

fn receive_job(connection: &mut Connection, sender: &FrameSender) -> io::Result<Job> {
    loop {
        match connection.receive_frame()? {
            Frame::Start(job) => return Ok(job.into_owned()),
            Frame::Ping => sender.send_frame(&Frame::Pong)?,
            _ => return Err(unexpected_frame_error()),
        }
    }
}

fn spawn_job(job: Job) -> Result<SpawnedJob, SpawnError> {
    let (program, mode) = match job {
        Job::Piped(program) => (program, SpawnMode::Piped),
        Job::Terminal(program, size) => (program, SpawnMode::Terminal(size)),
        Job::Helper(arguments) => (build_helper_program(arguments)?, SpawnMode::Piped),
        Job::Application(program) => (program, SpawnMode::Application),
    };
    process::spawn_process_tree(&program, mode)
}

fn build_helper_program(arguments: Vec<OsString>) -> io::Result<ProgramSpec> {
    let mut command = vec![std::env::current_exe()?.into(), HELPER_FLAG.into()];
    command.extend(arguments);
    let environment = std::env::vars_os().filter(|(name, _)| name != Token::ENVIRONMENT_VARIABLE);
    Ok(ProgramSpec {
        command,
        environment: environment.collect(),
        working_directory: std::env::current_dir()?.into(),
    })
}

/// The state that the threads of one running job share.
struct JobSession {
    tree: ProcessTree,
    root_pid: u32,
    sender: Arc<FrameSender>,
    /// The input that has been received and not yet reported in a window update.
    unacknowledged_bytes: AtomicUsize,
}

impl JobSession {
    /// Spawns a thread for each of the `streams`, and one that reports the exit code.
    ///
    /// Returns the queue for the job's standard input. Dropping the queue closes that stream.
    fn spawn_threads<'scope>(
        &'scope self,
        scope: &'scope Scope<'scope, '_>,
        streams: JobStreams,
    ) -> io::Result<mpsc::Sender<Vec<u8>>> {
        let JobStreams { stdin, stdout, stderr } = streams;
        let (stdin_queue, stdin_chunks) = mpsc::channel();
        thread::Builder::new().spawn_scoped(scope, || self.write_stdin(stdin_chunks, stdin))?;
        let forward_stdout = || self.forward_output(stdout, |bytes| Frame::Stdout(bytes));
        let mut output_threads = vec![thread::Builder::new().spawn_scoped(scope, forward_stdout)?];
        if let Some(stderr) = stderr {
            let forward_stderr = || self.forward_output(stderr, |bytes| Frame::Stderr(bytes));
            output_threads.push(thread::Builder::new().spawn_scoped(scope, forward_stderr)?);
        }
        thread::Builder::new().spawn_scoped(scope, || self.report_exit(output_threads))?;
        Ok(stdin_queue)
    }

    /// Handles frames until the connection fails. This never blocks on the job, so a disconnect is
    /// always detected.
    fn handle_client_frames(
        &self,
        connection: &mut Connection,
        stdin_queue: mpsc::Sender<Vec<u8>>,
    ) -> io::Result<()> {
        let mut stdin_queue = Some(stdin_queue);
        loop {
            match (connection.receive_frame()?, &stdin_queue) {
                (Frame::Stdin(bytes @ [_, ..]), Some(queue)) => self.queue_stdin(queue, bytes)?,
                (Frame::CloseStdin, _) => stdin_queue = None,
                (Frame::Terminate, _) => {
                    tracing::debug!(root_pid = self.root_pid, "the client requested termination");
                    self.tree.terminate();
                }
                (Frame::Resize(size), _) => self.tree.resize_terminal(size),
                _ => return Err(unexpected_frame_error()),
            }
        }
    }

    fn queue_stdin(&self, queue: &mpsc::Sender<Vec<u8>>, bytes: &[u8]) -> io::Result<()> {
        let previous_bytes = self.unacknowledged_bytes.fetch_add(bytes.len(), Ordering::SeqCst);
        if previous_bytes + bytes.len() > STDIN_WINDOW_BYTES {
            return Err(protocol_error(format_args!(
                "unacknowledged input exceeds the window of {STDIN_WINDOW_BYTES} bytes"
            )));
        }
        if queue.send(bytes.to_vec()).is_err() {
            tracing::trace!(root_pid = self.root_pid, "discarding input for a closed stdin");
        }
        Ok(())
    }

    /// Writes `chunks` to the job's `stdin`, and sends window updates to the client.
    fn write_stdin(&self, chunks: mpsc::Receiver<Vec<u8>>, mut stdin: File) {
        let mut consumed_bytes = 0;
        for chunk in chunks {
            // After the job closes its input, the window stays full, so the client stops reading
            // its own input.
            if stdin.write_all(&chunk).log_error("write to the job's stdin").is_none() {
                return;
            }
            consumed_bytes += chunk.len();
            if consumed_bytes >= WINDOW_UPDATE_BYTES {
                self.unacknowledged_bytes.fetch_sub(consumed_bytes, Ordering::SeqCst);
                let frame = Frame::WindowUpdate(consumed_bytes);
                self.sender.send_frame(&frame).log_error("send a window update");
                consumed_bytes = 0;
            }
        }
    }

    /// Sends the contents of `stream` to the client until EOF.
    ///
    /// Only one chunk is buffered, so a slow client applies backpressure to the job. After a
    /// disconnect the output is discarded, so that an application that keeps running can write.
    fn forward_output(&self, mut stream: File, build_frame: fn(&[u8]) -> Frame<'_>) {
        let mut chunk = vec![0; MAX_CHUNK_BYTES];
        loop {
            let length = match stream.read(&mut chunk) {
                Ok(0) => return,
                Ok(length) => length,
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                // A pty reports the end of its output as `EIO`.
                Err(error) => return tracing::trace!(%error, "the job's output has closed"),
            };
            if let Err(error) = self.sender.send_frame(&build_frame(&chunk[..length])) {
                tracing::trace!(root_pid = self.root_pid, %error, "discarding output");
            }
        }
    }

    /// Sends the exit code, after the `output_threads` have sent all output.
    fn report_exit(&self, output_threads: Vec<ScopedJoinHandle<'_, ()>>) {
        let result = self.tree.wait();
        tracing::info!(root_pid = self.root_pid, exit_code = ?result, "the job has exited");
        for thread in output_threads {
            if thread.join().is_err() {
                tracing::warn!(root_pid = self.root_pid, "an output thread panicked");
            }
        }
        let result = result.and_then(|exit_code| self.sender.send_frame(&Frame::Exited(exit_code)));
        if result.log_error("report the job's exit code").is_none() {
            self.sender.close();
        }
    }
}

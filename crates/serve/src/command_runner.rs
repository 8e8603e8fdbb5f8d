//! Runs a command in a box with piped streams, and kills it when its call is cancelled.

use std::io::{self, Read, Write};
use std::process::{ChildStdin, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};

use belljar_common::{Context, LogError, Result};
use belljar_desktop::Cancellation;
use belljar_project::{Command, Output};
use schemars::JsonSchema;
use serde::Serialize;

/// The size of the buffer into which a command's output is read.
pub const READ_BUFFER_BYTES: usize = 64 << 10;

/// An output stream of a command.
#[derive(Clone, Copy, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum OutputStream {
    Stdout,
    Stderr,
}

/// Runs `command` until it exits, the current call is cancelled, or `read_stream` fails.
///
/// `read_stream` is called once for each stream, on a thread of its own. It reads the stream to
/// the end and returns the bytes to keep.
pub fn run_command(
    command: Command,
    input: Vec<u8>,
    read_stream: impl Fn(OutputStream, &mut dyn Read) -> io::Result<Vec<u8>> + Sync,
) -> Result<Output> {
    let command = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    std::thread::scope(|scope| {
        // The child is local to the scope, so an early return kills the command before the reader
        // threads are joined.
        let mut child = command.spawn()?;
        let stdin = child.stdin.take().expect("standard input is piped");
        let stdout_pipe = child.stdout.take().expect("standard output is piped");
        let stderr_pipe = child.stderr.take().expect("standard error is piped");
        scope.spawn(move || write_input(stdin, &input));

        let (sender, receiver) = mpsc::channel();
        let pipes: [(OutputStream, Box<dyn Read + Send>); 2] = [
            (OutputStream::Stdout, Box::new(stdout_pipe)),
            (OutputStream::Stderr, Box::new(stderr_pipe)),
        ];
        for (stream, mut pipe) in pipes {
            let sender = sender.clone();
            let read_stream = &read_stream;
            scope.spawn(move || {
                let result = read_stream(stream, &mut pipe);
                sender.send((stream, result)).log_error("deliver the command's output");
            });
        }
        drop(sender);

        let mut stdout = Vec::new();
        let mut stderr = Vec::new();
        loop {
            match receiver.recv_timeout(Cancellation::POLL_INTERVAL) {
                Ok((OutputStream::Stdout, result)) => {
                    stdout = result.context("read the command's standard output")?;
                }
                Ok((OutputStream::Stderr, result)) => {
                    stderr = result.context("read the command's standard error")?;
                }
                Err(RecvTimeoutError::Timeout) if Cancellation::is_current_cancelled() => {
                    tracing::debug!(pid = child.id(), "killing the command of a cancelled call");
                    child.kill()?;
                }
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => break,
            }
        }
        Ok(Output { outcome: child.wait()?, stdout, stderr })
    })
}

fn write_input(mut stdin: ChildStdin, input: &[u8]) {
    match stdin.write_all(input) {
        // A command may exit without reading all of its input.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {}
        result => {
            result.log_error("write the command's standard input");
        }
    }
}

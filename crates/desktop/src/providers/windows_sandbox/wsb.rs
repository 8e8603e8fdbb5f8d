//! Runs wsb.exe, and records each invocation in the transcript.

use std::convert::Infallible;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::windows::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use belljar_common::escape::escape_for_display;
use belljar_common::poll::poll_until;
use belljar_common::{Error, ErrorKind, LogError, Result};
use belljar_sandbox::StateDirectory;

use super::output_parser::{WsbError, WsbOutput};
use crate::providers::windows::creation_flags::CREATE_NO_WINDOW;
use crate::providers::windows::transcript_writer::TranscriptWriter;

/// wsb.exe hangs while the Windows Sandbox app is being updated.
const LIST_TIMEOUT: Duration = Duration::from_secs(20);
const STOP_TIMEOUT: Duration = Duration::from_secs(60);
const STOP_POLL_INTERVAL: Duration = Duration::from_millis(200);
const EXIT_POLL_INTERVAL: Duration = Duration::from_millis(5);
const MAX_OUTPUT_BYTES: u64 = 1 << 20;

pub struct WsbClient {
    program: PathBuf,
    pub transcript: TranscriptWriter,
}

/// The account that runs a command in the guest. The names are the values of `--run-as`.
#[derive(Clone, Copy, strum::IntoStaticStr)]
pub enum GuestAccount {
    System,
    /// The user who is signed in. Opening the sandbox's window signs that user in.
    ExistingLogin,
}

/// A running wsb.exe. Dropping this does not terminate the process.
pub struct WsbProcess<'a> {
    transcript: &'a TranscriptWriter,
    subcommand: &'static str,
    child: Child,
    /// The streams are files, because children of wsb.exe hold them open until the sandbox stops.
    stdout: File,
    stderr: File,
}

impl WsbClient {
    pub fn new(program: PathBuf, state: &StateDirectory) -> Self {
        Self { program, transcript: TranscriptWriter::new(state) }
    }

    /// Returns the ids of the running sandboxes.
    pub fn list_sandboxes(&self) -> Result<Vec<String>> {
        let output = self.spawn("list", &[]).and_then(|process| process.wait(LIST_TIMEOUT));
        output.and_then(|output| output.parse_sandbox_ids()).map_err(|error| {
            Error::new(ErrorKind::Unsupported, format!("wsb.exe cannot list sandboxes: {error}"))
                .with_hint(
                    "open Windows Sandbox once from the Start menu, and run `belljar doctor`",
                )
        })
    }

    /// Stops the sandbox `id`, and waits until it is no longer listed.
    pub fn stop_sandbox(&self, id: &str) -> Result<()> {
        let start_time = Instant::now();
        let stop_result =
            self.run("stop", id, &[], STOP_TIMEOUT).and_then(|output| output.check_success());
        let stop_error = |kind, cause: &dyn std::fmt::Display| {
            Error::new(kind, format!("cannot stop the sandbox: {cause}"))
                .with_hint(format!("run `wsb stop --id {id}`"))
        };
        let remaining_time = STOP_TIMEOUT.saturating_sub(start_time.elapsed());
        let stopped = poll_until(remaining_time, STOP_POLL_INTERVAL, || {
            // An error of `wsb stop` is irrelevant if the sandbox is not running.
            if !self.list_sandboxes()?.iter().any(|running_id| running_id == id) {
                return Ok(Some(()));
            }
            match &stop_result {
                Ok(()) => Ok(None),
                Err(error) => Err(stop_error(ErrorKind::Io, error)),
            }
        })?;
        stopped.ok_or_else(|| {
            stop_error(ErrorKind::TimedOut, &format!("it is still listed after {STOP_TIMEOUT:?}"))
        })
    }

    /// Runs `command` in the guest of the sandbox `id`, and returns the command's exit code.
    pub fn exec(
        &self,
        id: &str,
        account: GuestAccount,
        command: &str,
        timeout: Duration,
    ) -> Result<u32, WsbError> {
        self.spawn_exec(id, account, command)?.wait(timeout)?.parse_command_exit_code()
    }

    pub fn spawn_exec(
        &self,
        id: &str,
        account: GuestAccount,
        command: &str,
    ) -> Result<WsbProcess<'_>, WsbError> {
        self.spawn(
            "exec",
            &["--id", id, "--run-as", account.into(), "--command", command].map(OsStr::new),
        )
    }

    /// Opens the window of the sandbox `id`.
    pub fn spawn_connect(&self, id: &str) -> Result<WsbProcess<'_>, WsbError> {
        self.spawn("connect", &["--id", id].map(OsStr::new))
    }

    /// Runs `subcommand` for the sandbox `id`, and waits for its output.
    pub fn run(
        &self,
        subcommand: &'static str,
        id: &str,
        extra_arguments: &[&OsStr],
        timeout: Duration,
    ) -> Result<WsbOutput, WsbError> {
        let mut arguments = vec![OsStr::new("--id"), OsStr::new(id)];
        arguments.extend(extra_arguments);
        self.spawn(subcommand, &arguments)?.wait(timeout)
    }

    fn spawn(
        &self,
        subcommand: &'static str,
        arguments: &[&OsStr],
    ) -> Result<WsbProcess<'_>, WsbError> {
        let mut recorded_arguments = vec![subcommand.to_owned()];
        // The logon command of a configuration may contain a password.
        for argument in arguments.iter().take_while(|&&argument| argument != "--config") {
            recorded_arguments.push(escape_for_display(argument).to_string());
        }
        self.transcript.write_line(format_args!("wsb < {}", recorded_arguments.join(" ")));
        tracing::debug!(subcommand, "running wsb.exe");
        self.spawn_process(subcommand, arguments).map_err(|error| WsbError {
            hresult: None,
            message: format!("{}: {error}", escape_for_display(&self.program)),
        })
    }

    fn spawn_process(
        &self,
        subcommand: &'static str,
        arguments: &[&OsStr],
    ) -> io::Result<WsbProcess<'_>> {
        let stdout = tempfile::tempfile()?;
        let stderr = tempfile::tempfile()?;
        let child = Command::new(&self.program)
            .arg(subcommand)
            .args(arguments)
            .arg("--raw")
            .creation_flags(CREATE_NO_WINDOW)
            // A long-running wsb.exe must not prevent the project directory from being renamed.
            .current_dir(self.program.with_file_name(""))
            .stdin(Stdio::null())
            .stdout(stdout.try_clone()?)
            .stderr(stderr.try_clone()?)
            .spawn()?;
        Ok(WsbProcess { transcript: &self.transcript, subcommand, child, stdout, stderr })
    }
}

impl WsbProcess<'_> {
    /// Returns the output, if the process has exited.
    pub fn try_wait(&mut self) -> Option<WsbOutput> {
        let status = self.child.try_wait().log_error("query the status of wsb.exe")??;
        let output = WsbOutput {
            exit_code: status.code()?.cast_unsigned(),
            stdout: read_output(&mut self.stdout),
            stderr: read_output(&mut self.stderr),
        };
        let summary = match (output.parse_command_exit_code(), output.check_success()) {
            (Ok(exit_code), _) => format!("the command exited with {exit_code}"),
            (_, Ok(())) => "done".into(),
            (_, Err(error)) => error.to_string(),
        };
        self.transcript.write_line(format_args!("wsb > {}: {summary}", self.subcommand));
        Some(output)
    }

    /// Waits for the output. The process is killed if `timeout` elapses first.
    fn wait(mut self, timeout: Duration) -> Result<WsbOutput, WsbError> {
        let Ok(output) =
            poll_until::<_, Infallible>(timeout, EXIT_POLL_INTERVAL, || Ok(self.try_wait()));
        if let Some(output) = output {
            return Ok(output);
        }
        tracing::warn!(subcommand = self.subcommand, ?timeout, "wsb.exe has timed out");
        self.child.kill().log_error("kill wsb.exe");
        self.transcript.write_line(format_args!("wsb > {}: no answer", self.subcommand));
        Err(WsbError { hresult: None, message: format!("wsb.exe did not exit within {timeout:?}") })
    }
}

fn read_output(file: &mut File) -> Vec<u8> {
    let mut bytes = Vec::new();
    let result = file.rewind().and_then(|()| file.take(MAX_OUTPUT_BYTES).read_to_end(&mut bytes));
    result.log_error("read the output of wsb.exe");
    bytes
}

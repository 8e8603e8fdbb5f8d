//! Runs the services of a session, without any of which the desktop is unusable.

use std::fmt::Display;
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use belljar_common::escape::escape_for_display;
use belljar_common::{Context, Error, ErrorKind, LogError, Result};

use crate::drivers::x11::private_session::SESSION_DIRECTORY;
use crate::output_tail::OutputTail;

/// A service that runs as a child process.
pub struct SessionDaemon {
    name: String,
    process: Child,
    stderr_path: PathBuf,
}

impl SessionDaemon {
    pub fn spawn(command: &mut Command) -> Result<Self> {
        let file_name = Path::new(command.get_program()).file_name().unwrap_or_default();
        let name = escape_for_display(file_name).to_string();
        let stderr_path = Path::new(SESSION_DIRECTORY).join(format!("{name}.errors"));
        let stderr =
            File::create(&stderr_path).context(format_args!("create the log of {name}"))?;
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(stderr);
        let process = command.spawn().context(format_args!("start {name}"))?;
        tracing::debug!(name, pid = process.id(), "started a session daemon");
        Ok(Self { name, process, stderr_path })
    }

    /// Waits for the line on standard output with which the daemon reports that it is ready.
    pub fn wait_until_ready(&mut self) -> Result<()> {
        let stdout = self.process.stdout.as_mut().expect("standard output is piped");
        match BufReader::new(stdout).skip_until(b'\n').log_error("read from a session daemon") {
            Some(1..) => Ok(()),
            _ => Err(self.build_exit_error()),
        }
    }

    pub fn check_running(&mut self) -> Result<()> {
        match self.process.try_wait().log_error("poll a session daemon") {
            Some(None) => Ok(()),
            _ => Err(self.build_exit_error()),
        }
    }

    /// Makes this process exit when the daemon exits.
    pub fn supervise(mut self) -> Result<()> {
        spawn_critical_thread(move || {
            self.process.wait().log_error("wait for a session daemon");
            self.build_exit_error()
        })
    }

    fn build_exit_error(&self) -> Error {
        let stderr = fs::read(&self.stderr_path).log_error("read the log of a session daemon");
        let stderr_tail = OutputTail::default();
        stderr_tail.push(&stderr.unwrap_or_default());
        Error::new(ErrorKind::Internal, format!("{} has exited{stderr_tail}", self.name))
    }
}

/// Runs `service` on a new thread. If `service` returns, this process prints the error and exits.
pub fn spawn_critical_thread<E: Display>(
    service: impl FnOnce() -> E + Send + 'static,
) -> Result<()> {
    let run_then_exit = || {
        let error = service();
        eprintln!("belljar: {error}");
        std::process::exit(1)
    };
    std::thread::Builder::new().spawn(run_then_exit).context("start a thread")?;
    Ok(())
}

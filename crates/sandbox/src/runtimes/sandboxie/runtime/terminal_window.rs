//! Runs the command's terminal in a new window.
//!
//! The window belongs to the host. It runs a client process, whose connection to the guest agent
//! passes through the supervisor. So the run keeps the supervisor's rules and exit code, even if
//! the emulator only forwards the request to a server.

use std::ffi::OsString;
use std::os::windows::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{fs, io};

use belljar_agent::{AuthenticatingListener, Connection, ProgramSpec, StartError, Token};
use belljar_common::escape::escape_for_display;
use belljar_common::poll::poll_until;
use belljar_common::{Context, Error, ErrorKind, IfFound, LogError, Result};
use belljar_policy::{BoxDirectory, HostEnvironment};

use super::installation::get_windows_directory;
use super::streams::{self, ExitReason};
use super::timeouts::{POLL_INTERVAL, RESPONSE_TIMEOUT};
use crate::runtime::TERMINAL_WINDOW_FLAG;

const CREATE_NEW_CONSOLE: u32 = 0x10;
const EMULATOR_HINT: &str = "set BELLJAR_TERMINAL to a terminal emulator's .exe, or use --show";
const WINDOWS_TERMINAL: &str = "wt";

/// The emulators in order of preference, each with the arguments that precede a command.
const KNOWN_EMULATORS: &[(&str, &[&str])] = &[
    ("wezterm", &["start", "--"]),
    (WINDOWS_TERMINAL, &["new-tab", "--"]),
    ("alacritty", &["-e"]),
];

#[derive(Debug)]
pub enum TerminalEmulator {
    /// The window that Windows opens for a console program.
    DefaultConsole,
    Program(PathBuf),
}

impl TerminalEmulator {
    pub fn find(host: &HostEnvironment) -> Result<Self> {
        let Some(name) = host.get_variable("BELLJAR_TERMINAL") else {
            let program =
                KNOWN_EMULATORS.iter().find_map(|(name, _)| find_program(host, name.as_ref()));
            return Ok(program.map_or(Self::DefaultConsole, Self::Program));
        };
        let Some(program) = find_program(host, name.as_ref()) else {
            let message = format!(
                "BELLJAR_TERMINAL names no program outside the project: {}",
                escape_for_display(name)
            );
            return Err(Error::new(ErrorKind::InvalidInput, message).with_hint(EMULATOR_HINT));
        };
        Ok(Self::Program(program))
    }

    /// Opens a window, and returns the connection to the client process in it.
    pub fn open_window(&self, box_directory: &BoxDirectory) -> Result<Connection> {
        tracing::debug!(emulator = ?self, "opening a terminal window");
        // An emulator's server has its own environment, so the token is passed in a private file.
        let connection_file = box_directory.path.join(format!("{}.window", std::process::id()));
        let result = self.start_client(&connection_file);
        fs::remove_file(&connection_file).if_found().log_error("remove the connection file");
        result.context("open a window").map_err(|error| error.with_hint(EMULATOR_HINT))
    }

    fn start_client(&self, connection_file: &Path) -> io::Result<Connection> {
        let token = Token::generate()?;
        let listener = AuthenticatingListener::bind_loopback(token.clone())?;
        fs::write(connection_file, format!("{} {}", listener.address(), token.to_hex()))?;

        let client_command =
            [std::env::current_exe()?.into(), TERMINAL_WINDOW_FLAG.into(), connection_file.into()];
        let mut emulator = self
            .build_command(client_command)
            .current_dir(get_windows_directory())
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        let connection =
            poll_until(RESPONSE_TIMEOUT, POLL_INTERVAL, || match emulator.try_wait()? {
                Some(status) if !status.success() => Err(io::Error::other(status.to_string())),
                _ => Ok(listener.accept_timeout(POLL_INTERVAL)),
            })?;
        connection.ok_or_else(|| {
            io::Error::new(io::ErrorKind::TimedOut, "the terminal emulator did not start belljar")
        })
    }

    fn build_command(&self, client_command: [OsString; 3]) -> Command {
        let Self::Program(program) = self else {
            let mut command = Command::new(&client_command[0]);
            command.args(&client_command[1..]).creation_flags(CREATE_NEW_CONSOLE);
            return command;
        };
        let mut command = Command::new(program);
        let stem = program.file_stem().unwrap_or_default().to_string_lossy().to_lowercase();
        for (name, leading_arguments) in KNOWN_EMULATORS {
            if stem.trim_end_matches("-gui") == *name {
                command.args(*leading_arguments);
            }
        }
        for argument in client_command {
            match argument.to_str() {
                // Windows Terminal splits its command line at every unescaped semicolon.
                Some(text) if stem == WINDOWS_TERMINAL => command.arg(text.replace(';', r"\;")),
                _ => command.arg(argument),
            };
        }
        command
    }
}

/// Finds the executable `name`, which is an absolute path or is in `PATH`, outside the project.
fn find_program(host: &HostEnvironment, name: &Path) -> Option<PathBuf> {
    let file_name = name.with_extension("exe");
    let mut candidates = vec![file_name.clone()];
    if let Some(search_path) = host.get_variable("PATH") {
        candidates.extend(std::env::split_paths(search_path).map(|path| path.join(&file_name)));
    }
    // Windows Terminal's alias is a reparse point that only process creation can follow.
    candidates.into_iter().find(|path| {
        path.is_absolute() && path.symlink_metadata().is_ok() && !host.is_writable_by_run(path)
    })
}

/// Makes the client process in `window` run `program` through the guest `agent`.
pub fn run_in_window(
    window: Connection,
    agent: Connection,
    program: &ProgramSpec,
) -> Result<ExitReason, StartError> {
    window.send_message(program)?;
    match belljar_agent::forward_job(window, agent) {
        Ok(exit_code) => Ok(ExitReason::Exited(exit_code)),
        Err(StartError::Connection(error)) if error.kind() == io::ErrorKind::ConnectionAborted => {
            Ok(ExitReason::WindowClosed)
        }
        Err(error) => Err(error),
    }
}

/// The client process: shows on its console the command of the run that wrote `connection_file`.
pub fn serve_terminal_window(connection_file: &Path) -> Result<()> {
    run_client(connection_file).context("show the run that opened this window")
}

fn run_client(connection_file: &Path) -> io::Result<()> {
    let text = fs::read_to_string(connection_file)?;
    let (address, token) = text.split_once(' ').ok_or(io::ErrorKind::InvalidData)?;
    let address = address.parse().map_err(|_| io::ErrorKind::InvalidData)?;
    let token = Token::from_hex(token).ok_or(io::ErrorKind::InvalidData)?;

    let mut supervisor = Connection::connect(address, &token)?;
    let program = supervisor.receive_message()?;
    streams::run_on_console(supervisor, program).map_err(io::Error::other)?;
    Ok(())
}

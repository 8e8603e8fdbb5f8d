//! Runs the command on the terminal of a new window.
//!
//! The terminal emulator runs on the host and starts a helper, which sends its terminal to the
//! supervisor. The run keeps the supervisor's environment and exit status, even if the emulator
//! only passes the request to a server.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use belljar_common::escape::{escape_bytes, escape_for_display};
use belljar_common::fs::remove_file_best_effort;
use belljar_common::{Context, Error, ErrorKind, LogError, Result};
use belljar_policy::{BoxDirectory, HostEnvironment};
use belljar_sys::linux::signal::SignalReceiver;
use rustix::fs::MemfdFlags;
use rustix::process::Signal;

use super::program_lookup::find_trusted_program;
use super::terminal::HostTerminal;
use crate::runtime::TERMINAL_WINDOW_FLAG;
use crate::runtimes::namespaces::channel::{Channel, ChannelListener};
use crate::runtimes::namespaces::poll::{poll_descriptors, request_readable, wait_until_readable};

const HELPER_CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
const EMULATOR_POLL_INTERVAL: Duration = Duration::from_millis(20);
/// The length of the emulator's standard error that an error message includes.
const MAX_STDERR_BYTES: u64 = 500;
const EMULATOR_HINT: &str = "set BELLJAR_TERMINAL to a terminal emulator, such as `xterm -e`";

/// The emulators in order of preference, each with the arguments that must precede a command.
const KNOWN_EMULATORS: &[(&str, &[&str])] = &[
    ("xdg-terminal-exec", &[]),
    ("x-terminal-emulator", &["-e"]),
    ("wezterm", &["start", "--"]),
    ("ghostty", &["-e"]),
    ("kitty", &[]),
    ("alacritty", &["-e"]),
    ("ptyxis", &["--"]),
    ("gnome-terminal", &["--"]),
    ("konsole", &["-e"]),
    ("xfce4-terminal", &["-x"]),
    ("foot", &[]),
    ("xterm", &["-e"]),
];

pub struct TerminalEmulator {
    pub program: PathBuf,
    /// The arguments that precede the command.
    arguments: Vec<String>,
}

/// Returns the emulator that `BELLJAR_TERMINAL` names, or else the first installed known emulator.
pub fn find_terminal_emulator(host: &HostEnvironment) -> Result<TerminalEmulator> {
    if let Some(command_line) = host.get_variable("BELLJAR_TERMINAL") {
        return parse_emulator_command(host, command_line).ok_or_else(|| {
            let value = escape_for_display(command_line);
            let message = format!("BELLJAR_TERMINAL names no program outside the project: {value}");
            Error::new(ErrorKind::InvalidInput, message).with_hint(EMULATOR_HINT)
        });
    }
    for (name, command_prefix) in KNOWN_EMULATORS {
        if let Some(program) = find_trusted_program(host, name) {
            let arguments = command_prefix.iter().map(ToString::to_string).collect();
            return Ok(TerminalEmulator { program, arguments });
        }
    }
    Err(Error::new(ErrorKind::Unsupported, "no terminal emulator was found")
        .with_hint(EMULATOR_HINT))
}

/// Appends the arguments that must precede a command, unless `command_line` already ends in them.
fn parse_emulator_command(
    host: &HostEnvironment,
    command_line: &OsStr,
) -> Option<TerminalEmulator> {
    let mut arguments = shlex::split(command_line.to_str()?)?;
    if arguments.is_empty() {
        return None;
    }
    let program = find_trusted_program(host, &arguments.remove(0))?;
    let command_prefix = match KNOWN_EMULATORS.iter().find(|(name, _)| program.ends_with(name)) {
        Some((_, command_prefix)) => command_prefix,
        None if arguments.is_empty() => &["-e"][..],
        None => &[],
    };
    if arguments.last().map(String::as_str) != command_prefix.last().copied() {
        arguments.extend(command_prefix.iter().map(ToString::to_string));
    }
    Some(TerminalEmulator { program, arguments })
}

/// Opens a window, and returns its terminal and a channel to its helper. The helper sends a message
/// when the window is resized, and closes the channel when the window is closed.
pub fn open_terminal_window(
    host: &HostEnvironment,
    box_directory: &BoxDirectory,
) -> Result<(HostTerminal, Channel)> {
    let emulator = find_terminal_emulator(host)?;
    tracing::debug!(program = ?emulator.program, "opening a terminal window");
    let socket_path = box_directory.path.join(format!("window-{}.sock", std::process::id()));
    let result = start_emulator(&emulator, &socket_path);
    remove_file_best_effort(&socket_path);
    result.map_err(|error| {
        let program = escape_for_display(&emulator.program);
        Error::io(format_args!("open a window with {program}"), error)
            .with_hint(format!("check DISPLAY, or {EMULATOR_HINT}"))
    })
}

fn start_emulator(
    emulator: &TerminalEmulator,
    socket_path: &Path,
) -> io::Result<(HostTerminal, Channel)> {
    let listener = ChannelListener::bind(socket_path)?;
    let stderr_file = File::from(rustix::fs::memfd_create(c"emulator", MemfdFlags::CLOEXEC)?);
    let process = Command::new(&emulator.program)
        .args(&emulator.arguments)
        .arg(std::env::current_exe()?)
        .arg(TERMINAL_WINDOW_FLAG)
        .arg(socket_path)
        .current_dir("/")
        .process_group(0)
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(stderr_file.try_clone()?)
        .spawn()?;

    let helper = accept_helper(&listener, process, stderr_file)?;
    let terminal_fd = helper.receive_message_with_fds::<bool>().and_then(|(_, mut fds)| fds.pop());
    let Some(terminal_fd) = terminal_fd else {
        return Err(io::Error::other("the window was closed before the command started"));
    };
    Ok((HostTerminal::new(terminal_fd.as_fd(), terminal_fd.as_fd())?, helper))
}

/// Waits until the helper connects, or the emulator fails.
fn accept_helper(
    listener: &ChannelListener,
    mut emulator: Child,
    mut stderr_file: File,
) -> io::Result<Channel> {
    let deadline = Instant::now() + HELPER_CONNECT_TIMEOUT;
    while Instant::now() < deadline {
        if wait_until_readable(listener, EMULATOR_POLL_INTERVAL)
            && let Some(helper) = listener.try_accept()
        {
            return Ok(helper);
        }
        if let Some(status) = emulator.try_wait()?
            && !status.success()
        {
            let mut stderr = Vec::new();
            stderr_file.rewind()?;
            stderr_file.take(MAX_STDERR_BYTES).read_to_end(&mut stderr)?;
            return Err(io::Error::other(format!(
                "{status}: {}",
                escape_bytes(stderr.trim_ascii())
            )));
        }
    }
    emulator.kill().log_error("kill the terminal emulator");
    let seconds = HELPER_CONNECT_TIMEOUT.as_secs();
    let message = format!("the emulator did not start belljar within {seconds} seconds");
    Err(io::Error::new(io::ErrorKind::TimedOut, message))
}

/// The main function of the helper. Sends its terminal to the supervisor that listens at
/// `socket_path`, and reports each resize until the supervisor closes the channel.
pub fn serve_terminal_window(socket_path: &Path) -> Result<()> {
    let operation = "connect to the run that opened this window";
    let resize_signals = SignalReceiver::new(&[Signal::WINCH]).context(operation)?;
    let supervisor = Channel::connect(socket_path).context(operation)?;
    supervisor.send_message_with_fds(&true, &[rustix::stdio::stdin()]).context(operation)?;
    let requests = [request_readable(&supervisor), request_readable(&resize_signals)];
    loop {
        let has_supervisor_exited = poll_descriptors(&requests, None)[0];
        if has_supervisor_exited {
            return Ok(());
        }
        resize_signals.try_receive();
        supervisor.send_message(&true).log_error("report a resize");
    }
}

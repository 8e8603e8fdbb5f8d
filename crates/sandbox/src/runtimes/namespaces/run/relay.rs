//! Relays bytes between the user's terminal and the command's pty or pipes.

use std::io;
use std::os::fd::OwnedFd;
use std::time::{Duration, Instant};

use belljar_common::LogError;
use belljar_sys::linux::session::is_in_foreground;
use rustix::termios::{LocalModes, tcgetattr, tcgetwinsize, tcsetwinsize};

use super::stream_copier::StreamCopier;
use super::terminal::HostTerminal;
use crate::runtimes::namespaces::poll::PollRequest;

/// A shell moves a running job to the foreground without a notification.
const FOREGROUND_POLL_INTERVAL: Duration = Duration::from_millis(50);
/// Input that has been read cannot be returned to the terminal. A command that exits within this
/// time, and has not configured its terminal, leaves the type-ahead to the shell.
const TYPE_AHEAD_PERIOD: Duration = Duration::from_millis(100);
const TYPE_AHEAD_POLL_INTERVAL: Duration = Duration::from_millis(5);

#[derive(Default)]
pub struct TerminalRelay {
    /// The user's terminal, if the command has a pty.
    pub host_terminal: Option<HostTerminal>,
    pub input_copier: Option<StreamCopier>,
    pub output_copiers: Vec<StreamCopier>,
    /// Whether the user has typed Ctrl-C.
    pub was_interrupted: bool,
    pty: Option<ConnectedPty>,
    is_raw: bool,
    is_reading_input: bool,
}

struct ConnectedPty {
    master: OwnedFd,
    connect_time: Instant,
}

/// The user's terminal has hung up.
pub struct HangupError;

impl TerminalRelay {
    /// Starts to relay the master side of the command's pty.
    pub fn connect_pty(&mut self, master: OwnedFd) -> io::Result<()> {
        let Some(terminal) = &self.host_terminal else { return Ok(()) };
        self.input_copier =
            Some(StreamCopier::for_input(terminal.input.try_clone()?, master.try_clone()?)?);
        self.output_copiers =
            vec![StreamCopier::for_output(master.try_clone()?, terminal.output.try_clone()?)?];
        self.pty = Some(ConnectedPty { master, connect_time: Instant::now() });
        self.sync_window_size();
        Ok(())
    }

    /// Decides whether to read the terminal's input now. If not, returns how soon to decide again.
    pub fn update_input_state(&mut self) -> Option<Duration> {
        self.enter_raw_mode();
        let input_copier = self.input_copier.as_ref()?;
        let delay = if !self.is_raw && !is_in_foreground(input_copier.source()) {
            Some(FOREGROUND_POLL_INTERVAL)
        } else if self.should_leave_type_ahead() {
            Some(TYPE_AHEAD_POLL_INTERVAL)
        } else {
            None
        };
        self.is_reading_input = delay.is_none();
        delay
    }

    fn should_leave_type_ahead(&self) -> bool {
        let Some(pty) = &self.pty else { return false };
        pty.connect_time.elapsed() < TYPE_AHEAD_PERIOD
            && tcgetattr(&pty.master)
                .is_ok_and(|modes| modes.local_modes.contains(LocalModes::ICANON))
    }

    /// Returns what to poll for before calling [`Self::copy_ready_streams`].
    pub fn poll_requests(&self) -> impl Iterator<Item = PollRequest<'_>> {
        let input_copier = self.input_copier.iter().filter(|_| self.is_reading_input);
        self.output_copiers.iter().chain(input_copier).map(StreamCopier::poll_request)
    }

    /// Copies the streams that are ready. `readiness` is the result of polling for
    /// [`Self::poll_requests`].
    pub fn copy_ready_streams(
        &mut self,
        mut readiness: impl Iterator<Item = bool>,
    ) -> Result<(), HangupError> {
        let mut is_next_ready = || readiness.next().unwrap_or(false);
        self.output_copiers
            .retain_mut(|copier| !is_next_ready() || copier.copy_available().is_ok());

        let Some(input_copier) = &mut self.input_copier else { return Ok(()) };
        if !is_next_ready() {
            return Ok(());
        }
        match (input_copier.copy_available(), &self.host_terminal) {
            (Ok(input), Some(terminal)) => {
                self.was_interrupted |= input.contains(&terminal.interrupt_character());
            }
            (Ok(_), None) => {}
            (Err(_), Some(terminal)) if tcgetwinsize(&terminal.input).is_err() => {
                return Err(HangupError);
            }
            (Err(_), _) => self.input_copier = None,
        }
        Ok(())
    }

    /// Gives the pty the size of the user's terminal.
    pub fn sync_window_size(&self) {
        if let Some(terminal) = &self.host_terminal
            && let Some(pty) = &self.pty
        {
            tcgetwinsize(&terminal.input)
                .and_then(|size| tcsetwinsize(&pty.master, size))
                .log_error("resize the pty");
        }
    }

    /// Puts the user's terminal in raw mode, if this process is in its foreground.
    pub fn enter_raw_mode(&mut self) {
        if let Some(terminal) = &self.host_terminal
            && !self.is_raw
            && terminal.is_foreground()
        {
            terminal.enable_raw_mode();
            self.is_raw = true;
            self.sync_window_size();
        }
    }

    /// Flushes the command's output, and restores the modes of the user's terminal.
    pub fn leave_raw_mode(&mut self) {
        for copier in &mut self.output_copiers {
            copier.drain_source();
        }
        if let Some(terminal) = &self.host_terminal {
            terminal.restore_modes();
        }
        self.is_raw = false;
    }

    /// Marks the terminal as not raw. A shell sets its own modes while this process is stopped.
    pub fn invalidate_raw_mode(&mut self) {
        self.is_raw = false;
    }
}

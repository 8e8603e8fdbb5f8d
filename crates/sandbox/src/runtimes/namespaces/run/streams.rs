//! Selects the command's standard streams, and connects them inside the box.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use belljar_common::{Context, Error, ErrorKind, LogError, Result};
use belljar_policy::Access;
use rustix::fs::{FileType, Mode, OFlags};
use rustix::pipe::{PipeFlags, pipe_with};
use rustix::pty::OpenptFlags;
use rustix::stdio::{dup2_stderr, dup2_stdin, dup2_stdout, stderr, stdin, stdout};
use rustix::termios::{OptionalActions, isatty, tcgetwinsize, tcsetattr, tcsetwinsize};

use super::messages::InitEvent;
use super::mount_specs::MountSpec;
use super::relay::TerminalRelay;
use super::stream_copier::StreamCopier;
use super::terminal::HostTerminal;
use crate::runtimes::namespaces::channel::Channel;
use crate::runtimes::namespaces::mount::DEVICE_ATTRIBUTES;
use crate::runtimes::namespaces::nofollow::proc_fd_path;
use crate::runtimes::namespaces::rootfs::devices::CONSOLE_PATH;

pub enum CommandStreams {
    /// A new pty, which is relayed to `host_terminal`. Unless `includes_stderr` is set, the command
    /// inherits the supervisor's standard error.
    Pty { host_terminal: HostTerminal, includes_stderr: bool },
    /// The supervisor's streams, some of them on a terminal that other programs of a pipeline use
    /// too. The command stays in their job, so that it is stopped and interrupted with them.
    SharedTerminal,
    /// The supervisor's streams, with `pipes` in place of those that are terminals. The command has
    /// no controlling terminal.
    Detached { pipes: [Option<OwnedFd>; 3] },
}

impl CommandStreams {
    /// Selects the streams that are most like the supervisor's.
    pub fn inherit() -> Result<Self> {
        let [stdin_terminal, stdout_terminal, stderr_terminal] =
            standard_streams().map(get_terminal_device);
        if stdin_terminal.is_none() && stdout_terminal.is_none() && stderr_terminal.is_none() {
            return Ok(Self::Detached { pipes: [None, None, None] });
        }
        // The reader of a pipe may use the terminal too, as a pager does.
        let is_stderr_piped = matches!(get_file_type(stderr()), FileType::Fifo | FileType::Socket);
        let is_stderr_compatible =
            stderr_terminal == stdin_terminal || (stderr_terminal.is_none() && !is_stderr_piped);
        if stdin_terminal.is_some() && stdin_terminal == stdout_terminal && is_stderr_compatible {
            let host_terminal =
                HostTerminal::new(stdin(), stdout()).context("inspect the standard streams")?;
            if host_terminal.is_foreground() {
                return Ok(Self::Pty { host_terminal, includes_stderr: stderr_terminal.is_some() });
            }
        }
        Ok(Self::SharedTerminal)
    }

    /// Replaces each stream that is a terminal by a pipe, and returns a relay for those pipes.
    pub fn create_pipes() -> io::Result<(Self, TerminalRelay)> {
        let mut pipes = [None, None, None];
        let mut relay = TerminalRelay::default();
        for (index, stream) in standard_streams().into_iter().enumerate() {
            if !isatty(stream) {
                continue;
            }
            let (reader, writer) = pipe_with(PipeFlags::CLOEXEC)?;
            let terminal = stream.try_clone_to_owned()?;
            let is_stdin = index == 0;
            if is_stdin {
                relay.input_copier = Some(StreamCopier::for_input(terminal, writer)?);
                pipes[index] = Some(reader);
            } else {
                relay.output_copiers.push(StreamCopier::for_output(reader, terminal)?);
                pipes[index] = Some(writer);
            }
        }
        Ok((Self::Detached { pipes }, relay))
    }

    pub fn shares_terminal(&self) -> bool {
        matches!(self, Self::SharedTerminal)
    }

    /// Returns the descriptors that [`Self::connect`] and [`Self::restore_host_terminal`] use.
    pub fn fds(&self) -> Vec<BorrowedFd<'_>> {
        match self {
            Self::Pty { host_terminal, .. } => vec![host_terminal.input.as_fd()],
            Self::SharedTerminal => Vec::new(),
            Self::Detached { pipes } => pipes.iter().flatten().map(AsFd::as_fd).collect(),
        }
    }

    /// Returns the mount that gives a shared terminal a path in the box.
    pub fn build_console_spec(&self) -> Option<MountSpec> {
        if !self.shares_terminal() {
            return None;
        }
        let terminal = standard_streams().into_iter().find(|stream| isatty(stream))?;
        let terminal_path =
            std::fs::read_link(proc_fd_path(terminal)).log_error("locate the terminal")?;
        Some(MountSpec {
            path: CONSOLE_PATH.into(),
            access: Access::ReadWrite,
            source: Some(terminal_path),
            attributes: DEVICE_ATTRIBUTES,
            pinned_directories: Vec::new(),
        })
    }

    /// Makes these the standard streams of the init, which must be inside the box. Returns the slave
    /// side of the pty, if there is one.
    pub fn connect(&self, supervisor: &Channel) -> io::Result<Option<OwnedFd>> {
        match self {
            Self::SharedTerminal => Ok(None),
            Self::Detached { pipes } => {
                rustix::process::setsid()?;
                replace_standard_streams(pipes.each_ref().map(Option::as_ref))?;
                Ok(None)
            }
            Self::Pty { host_terminal, includes_stderr } => {
                rustix::process::setsid()?;
                let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
                let master = rustix::pty::openpt(flags)?;
                rustix::pty::unlockpt(&master)?;
                let slave = rustix::pty::ioctl_tiocgptpeer(&master, flags)?;
                tcsetattr(&slave, OptionalActions::Now, &host_terminal.original_modes)?;
                tcsetwinsize(&slave, tcgetwinsize(&host_terminal.input)?)?;
                rustix::process::ioctl_tiocsctty(&slave)?;
                supervisor.send_message_with_fds(&InitEvent::PtyCreated, &[master.as_fd()])?;
                let new_stderr = includes_stderr.then_some(&slave);
                replace_standard_streams([Some(&slave), Some(&slave), new_stderr])?;
                Ok(Some(slave))
            }
        }
    }

    pub fn restore_host_terminal(&self) {
        if let Self::Pty { host_terminal, .. } = self {
            host_terminal.restore_modes();
        }
    }
}

/// A descriptor of a directory would give the command access to the host's whole file system.
pub fn reject_directory_streams() -> Result<()> {
    if standard_streams().into_iter().any(|stream| get_file_type(stream) == FileType::Directory) {
        return Err(Error::new(ErrorKind::InvalidInput, "a standard stream is a directory")
            .with_hint("redirect from a file"));
    }
    Ok(())
}

/// Closes the standard streams of this process, so that their readers see the end of the file.
/// Later log output is discarded.
pub fn release_standard_streams() {
    let placeholder = rustix::fs::open(c"/", OFlags::PATH, Mode::empty());
    if let Some(placeholder) = placeholder.log_error("open the root directory") {
        replace_standard_streams([Some(&placeholder); 3]).log_error("release the standard streams");
    }
}

fn standard_streams() -> [BorrowedFd<'static>; 3] {
    [stdin(), stdout(), stderr()]
}

fn replace_standard_streams(replacements: [Option<&OwnedFd>; 3]) -> io::Result<()> {
    let [new_stdin, new_stdout, new_stderr] = replacements;
    if let Some(fd) = new_stdin {
        dup2_stdin(fd)?;
    }
    if let Some(fd) = new_stdout {
        dup2_stdout(fd)?;
    }
    if let Some(fd) = new_stderr {
        dup2_stderr(fd)?;
    }
    Ok(())
}

/// Returns the device number of `stream`, if it is a terminal.
fn get_terminal_device(stream: BorrowedFd<'_>) -> Option<rustix::io::Result<u64>> {
    isatty(stream).then(|| rustix::fs::fstat(stream).map(|stat| stat.st_rdev))
}

fn get_file_type(stream: BorrowedFd<'_>) -> FileType {
    let stat = rustix::fs::fstat(stream).log_error("inspect a standard stream");
    stat.map_or(FileType::Unknown, |stat| FileType::from_raw_mode(stat.st_mode))
}

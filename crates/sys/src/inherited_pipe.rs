//! A pair of pipes to a child process, in addition to its standard streams.

use std::ffi::OsStr;
use std::io::{self, PipeReader, PipeWriter};
use std::process::{Child, Command};
use std::sync::atomic::{AtomicBool, Ordering};

/// One process's ends of the two pipes.
#[derive(Debug)]
pub struct PipePair {
    /// Reads what the other process writes.
    pub reader: PipeReader,
    /// Writes what the other process reads.
    pub writer: PipeWriter,
}

/// Spawns `command` with one more argument, which the child passes to [`take_inherited_pipes`].
pub fn spawn_with_pipes(mut command: Command) -> io::Result<(Child, PipePair)> {
    let (child_reader, parent_writer) = io::pipe()?;
    let (parent_reader, child_writer) = io::pipe()?;
    let child_ends = PipePair { reader: child_reader, writer: child_writer };
    let child = platform::spawn(&mut command, child_ends)?;
    Ok((child, PipePair { reader: parent_reader, writer: parent_writer }))
}

/// Takes ownership of the pipes that `argument` names. Programs started later do not inherit them.
///
/// Call this before the process opens any pipe of its own. A second call fails.
pub fn take_inherited_pipes(argument: &OsStr) -> io::Result<PipePair> {
    static IS_TAKEN: AtomicBool = AtomicBool::new(false);
    let invalid_argument = || io::Error::new(io::ErrorKind::InvalidInput, "no pipes were passed");
    let (reader, writer) = parse_ids(argument).ok_or_else(invalid_argument)?;
    if reader == writer || IS_TAKEN.swap(true, Ordering::Relaxed) {
        return Err(invalid_argument());
    }
    Ok(PipePair {
        reader: platform::take_pipe(reader).ok_or_else(invalid_argument)?.into(),
        writer: platform::take_pipe(writer).ok_or_else(invalid_argument)?.into(),
    })
}

fn parse_ids(argument: &OsStr) -> Option<(usize, usize)> {
    let (reader, writer) = argument.to_str()?.split_once(',')?;
    Some((reader.parse().ok()?, writer.parse().ok()?))
}

#[cfg(unix)]
mod platform {
    use std::io;
    use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
    use std::os::unix::process::CommandExt;
    use std::process::{Child, Command};

    use super::PipePair;

    pub fn spawn(command: &mut Command, child_ends: PipePair) -> io::Result<Child> {
        let fds = [child_ends.reader.as_raw_fd(), child_ends.writer.as_raw_fd()];
        command.arg(format!("{},{}", fds[0], fds[1]));
        // The flag is cleared after the fork, so that no other thread's child inherits the pipes.
        let clear_close_on_exec = move || {
            for fd in fds {
                // SAFETY: `child_ends` keeps `fd` open until `spawn` has returned.
                if unsafe { libc::fcntl(fd, libc::F_SETFD, 0) } == -1 {
                    return Err(io::Error::last_os_error());
                }
            }
            Ok(())
        };
        // SAFETY: the closure calls only `fcntl`, which is async-signal-safe, and does not allocate.
        unsafe { command.pre_exec(clear_close_on_exec) }.spawn()
    }

    pub fn take_pipe(id: usize) -> Option<OwnedFd> {
        let fd = RawFd::try_from(id).ok().filter(|fd| *fd > libc::STDERR_FILENO)?;
        // SAFETY: these calls access only the flags of `fd`, and fail if it is not open.
        let is_inherited = unsafe {
            libc::fcntl(fd, libc::F_GETFD) == 0
                && libc::fcntl(fd, libc::F_SETFD, libc::FD_CLOEXEC) == 0
        };
        // SAFETY: `fd` is open and lacked `FD_CLOEXEC`, which every descriptor that this process
        // opened has. So it was inherited, it is not a standard stream, and nothing else owns it.
        is_inherited.then(|| unsafe { OwnedFd::from_raw_fd(fd) })
    }
}

#[cfg(windows)]
mod platform {
    use std::io;
    use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
    use std::process::{Child, Command};
    use std::sync::Mutex;

    use windows_sys::Win32::Foundation::{
        GetHandleInformation, HANDLE_FLAG_INHERIT, SetHandleInformation,
    };

    use super::PipePair;

    pub fn spawn(command: &mut Command, child_ends: PipePair) -> io::Result<Child> {
        // A child inherits every inheritable handle, so two calls must not overlap. A process that
        // other code spawns at this moment can still inherit the pipes.
        static SPAWN_LOCK: Mutex<()> = Mutex::new(());
        let _lock = SPAWN_LOCK.lock();
        // Declared after the lock, so that the handles are closed before the lock is released.
        let child_ends = child_ends;

        let handles = [child_ends.reader.as_raw_handle(), child_ends.writer.as_raw_handle()];
        command.arg(format!("{},{}", handles[0].addr(), handles[1].addr()));
        for handle in handles {
            // SAFETY: `child_ends` keeps `handle` open, and only its flags change.
            let result =
                unsafe { SetHandleInformation(handle, HANDLE_FLAG_INHERIT, HANDLE_FLAG_INHERIT) };
            if result == 0 {
                return Err(io::Error::last_os_error());
            }
        }
        command.spawn()
    }

    pub fn take_pipe(id: usize) -> Option<OwnedHandle> {
        let handle = std::ptr::without_provenance_mut(id);
        let standard_handles = [
            io::stdin().as_raw_handle(),
            io::stdout().as_raw_handle(),
            io::stderr().as_raw_handle(),
        ];
        if standard_handles.contains(&handle) {
            return None;
        }
        let mut flags = 0;
        // SAFETY: these calls access only the flags of `handle`, and fail if it is not open.
        let is_inherited = unsafe {
            GetHandleInformation(handle, &raw mut flags) != 0
                && flags & HANDLE_FLAG_INHERIT != 0
                && SetHandleInformation(handle, HANDLE_FLAG_INHERIT, 0) != 0
        };
        // SAFETY: `handle` is open and was inheritable, which no handle that this process opened
        // is. So it was inherited, it is not a standard stream, and nothing else owns it.
        is_inherited.then(|| unsafe { OwnedHandle::from_raw_handle(handle) })
    }
}

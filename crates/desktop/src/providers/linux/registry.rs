//! Registers running desktops as files in the state directory, which no box can access.
//!
//! Each desktop has a socket and a log. The log is the standard error of the desktop's processes,
//! so its lock is held until the last of them has exited.

use std::fs::{self, File, TryLockError};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use belljar_common::fs::{list_readable_entries, remove_file_best_effort};
use belljar_common::{IfFound, LogError};
use belljar_sandbox::{StateDirectory, with_socket_address};
use rustix::net::{self, AddressFamily, SocketFlags, SocketType};

use crate::options::Runtime;

const LISTEN_BACKLOG: i32 = 4096;
const MIN_POLL_INTERVAL: Duration = Duration::from_millis(1);
const MAX_POLL_INTERVAL: Duration = Duration::from_millis(50);

/// The directory of all [`RegistryEntry`]s.
pub struct DesktopRegistry {
    directory: PathBuf,
}

impl DesktopRegistry {
    pub fn new(state: &StateDirectory) -> Self {
        Self { directory: state.path().join("desktops") }
    }

    pub fn get_entry(&self, runtime: Runtime, id: &str) -> RegistryEntry {
        RegistryEntry { log_path: self.directory.join(format!("{runtime}-{id}.log")) }
    }

    /// Removes the files of the desktops that exited without being stopped.
    pub fn remove_stale_entries(&self) {
        for file in list_readable_entries(&self.directory) {
            let log_path = file.path();
            if log_path.extension() == Some("log".as_ref()) {
                RegistryEntry { log_path }.remove_if_exited();
            }
        }
    }
}

/// The files of one desktop, which is not necessarily running.
pub struct RegistryEntry {
    log_path: PathBuf,
}

/// The open files that make a process the guest agent of a [`RegistryEntry`].
pub struct EntryClaim {
    pub locked_log: File,
    pub listener: UnixListener,
}

impl RegistryEntry {
    pub fn connect(&self) -> io::Result<UnixStream> {
        let socket = create_socket()?;
        with_socket_address(&self.socket_path(), |address| net::connect(&socket, address))?;
        Ok(socket.into())
    }

    /// Creates the files for a new desktop. Returns `None` if another desktop holds the entry.
    pub fn try_claim(&self) -> io::Result<Option<EntryClaim>> {
        if let Some(directory) = self.log_path.parent() {
            fs::create_dir_all(directory)?;
        }
        let log = File::options().append(true).create(true).open(&self.log_path)?;
        if !try_lock_log(&log)? {
            return Ok(None);
        }
        log.set_len(0)?;
        let socket_path = self.socket_path();
        remove_file_best_effort(&socket_path);
        let socket = create_socket()?;
        with_socket_address(&socket_path, |address| net::bind(&socket, address))?;
        net::listen(&socket, LISTEN_BACKLOG)?;
        Ok(Some(EntryClaim { locked_log: log, listener: socket.into() }))
    }

    pub fn read_log(&self) -> Vec<u8> {
        fs::read(&self.log_path).log_error("read the desktop's log").unwrap_or_default()
    }

    /// Waits until the desktop has exited, and removes its files. Returns `false` after `timeout`.
    pub fn wait_and_remove(&self, timeout: Duration) -> bool {
        let start_time = Instant::now();
        while !self.remove_if_exited() {
            let elapsed = start_time.elapsed();
            if elapsed > timeout {
                return false;
            }
            // The interval grows, so that a quick exit is detected early and a slow one cheaply.
            std::thread::sleep((elapsed / 20).clamp(MIN_POLL_INTERVAL, MAX_POLL_INTERVAL));
        }
        true
    }

    /// Returns whether all of the desktop's processes have exited, and if so, removes its files.
    fn remove_if_exited(&self) -> bool {
        self.try_remove().log_error("lock a desktop's log").unwrap_or(false)
    }

    fn try_remove(&self) -> io::Result<bool> {
        let Some(log) = File::options().append(true).open(&self.log_path).if_found()? else {
            return Ok(true);
        };
        if !try_lock_log(&log)? {
            return Ok(false);
        }
        tracing::debug!(path = ?self.log_path, "removing the entry of an exited desktop");
        remove_file_best_effort(&self.socket_path());
        remove_file_best_effort(&self.log_path);
        Ok(true)
    }

    fn socket_path(&self) -> PathBuf {
        self.log_path.with_extension("sock")
    }
}

/// Returns `false` if `log` is locked, or if the previous holder of the lock has removed the file.
fn try_lock_log(log: &File) -> io::Result<bool> {
    match log.try_lock() {
        Ok(()) => Ok(log.metadata()?.nlink() > 0),
        Err(TryLockError::WouldBlock) => Ok(false),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

fn create_socket() -> io::Result<OwnedFd> {
    Ok(net::socket_with(AddressFamily::UNIX, SocketType::STREAM, SocketFlags::CLOEXEC, None)?)
}

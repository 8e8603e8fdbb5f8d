//! The lock of a box. Runs share it, and `reset` and `apply` hold it exclusively.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::PathBuf;
use std::time::Duration;

use belljar_common::escape::escape_for_display;
use belljar_common::poll::poll_until;
use belljar_common::{Context, Error, ErrorKind, Result};
use belljar_policy::BoxDirectory;
use bstr::ByteSlice;

use crate::state::PROJECT_FILE;

/// A killed run releases the lock with a delay, and [`is_running`] holds it briefly.
const EXCLUSIVE_LOCK_TIMEOUT: Duration = Duration::from_millis(200);
const RETRY_INTERVAL: Duration = Duration::from_millis(10);

/// Returns whether any command has run in the box.
pub fn exists(box_directory: &BoxDirectory) -> bool {
    get_lock_path(box_directory).exists()
}

/// Returns whether a command is running in the box.
pub fn is_running(box_directory: &BoxDirectory) -> bool {
    let file = File::open(get_lock_path(box_directory));
    file.is_ok_and(|file| matches!(file.try_lock(), Err(TryLockError::WouldBlock)))
}

/// Creates the box if necessary, and marks it as running until the returned file is closed.
pub(crate) fn lock_shared(box_directory: &BoxDirectory) -> Result<File> {
    let operation = format_args!("open the box {}", escape_for_display(&box_directory.path));
    let file = match File::open(get_lock_path(box_directory)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => create_box(box_directory),
        result => result,
    };
    let file = file.context(operation)?;
    file.lock_shared().context(operation)?;
    Ok(file)
}

/// Keeps runs out of the box until the returned file is closed. Fails while one is running.
pub(crate) fn lock_exclusive(box_directory: &BoxDirectory) -> Result<File> {
    let operation = format_args!("lock the box {}", escape_for_display(&box_directory.path));
    let file = File::open(get_lock_path(box_directory)).context(operation)?;
    let try_lock = || match file.try_lock() {
        Ok(()) => Ok(Some(())),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => Err(error),
    };
    if poll_until(EXCLUSIVE_LOCK_TIMEOUT, RETRY_INTERVAL, try_lock).context(operation)?.is_some() {
        return Ok(file);
    }
    let project = escape_for_display(&box_directory.project);
    Err(Error::new(ErrorKind::Busy, format!("a command is running in the box of {project}"))
        .with_hint("end it, or wait for it, and try again; `belljar desktop stop` ends a desktop"))
}

/// The lock file is created last, so that a box that has one is complete.
fn create_box(box_directory: &BoxDirectory) -> io::Result<File> {
    tracing::info!(path = ?box_directory.path, project = ?box_directory.project, "creating a box");
    fs::create_dir_all(&box_directory.path)?;
    let project =
        <[u8]>::from_path(&box_directory.project).ok_or(io::ErrorKind::InvalidFilename)?;
    fs::write(box_directory.path.join(PROJECT_FILE), project)?;
    File::create(get_lock_path(box_directory))
}

fn get_lock_path(box_directory: &BoxDirectory) -> PathBuf {
    box_directory.path.join("runs.lock")
}

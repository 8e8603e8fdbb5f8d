//! Exclusive file locks.

use std::fs::{File, TryLockError};
use std::io::ErrorKind;
use std::path::Path;

use belljar_common::LogError;

use crate::error::{Error, Result};
use crate::store_files;

/// An exclusive lock on a file. The system releases the lock if the process dies.
pub struct FileLock(File);

impl FileLock {
    /// Blocks until the lock is available.
    pub fn acquire(path: &Path) -> Result<Self> {
        let file = store_files::open_or_create(path)?;
        loop {
            match file.lock() {
                Ok(()) => return Ok(Self(file)),
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(Error::io("lock", path, error)),
            }
        }
    }

    /// Returns `None` if the lock is held.
    pub fn try_acquire(path: &Path) -> Result<Option<Self>> {
        let file = store_files::open_or_create(path)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Self(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(Error::io("lock", path, error)),
        }
    }
}

impl Drop for FileLock {
    fn drop(&mut self) {
        // Closing the file does not release the lock while a forked child has a copy of the
        // descriptor.
        self.0.unlock().log_error("release a lock of the snapshot store");
    }
}

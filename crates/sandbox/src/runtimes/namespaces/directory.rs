//! Best-effort operations on directories that the host or a box can change at any time.

use std::fs::{self, DirEntry};
use std::io::{self, ErrorKind};
use std::path::Path;

use belljar_common::LogError;

/// Filters out the errors of `entries`, and logs them.
pub fn skip_unreadable_entries(entries: fs::ReadDir) -> impl Iterator<Item = DirEntry> {
    entries.filter_map(|entry| entry.log_error("read a directory entry"))
}

/// Returns whether `entry` is a directory, without following a symlink.
pub fn is_directory_entry(entry: &DirEntry) -> bool {
    entry.file_type().is_ok_and(|file_type| file_type.is_dir())
}

/// Creates `directory`, and returns whether it is new. Logs any error but `AlreadyExists`.
pub fn try_create_directory(directory: &Path) -> bool {
    match fs::create_dir(directory) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => false,
        result => result.log_error(format_args!("create {}", directory.display())).is_some(),
    }
}

/// Removes `directory` if it is empty.
pub fn remove_if_empty(directory: &Path) -> io::Result<()> {
    match fs::remove_dir(directory) {
        Err(error) if error.kind() == ErrorKind::DirectoryNotEmpty => Ok(()),
        result => result,
    }
}

//! File system access that is relative to an open directory and never follows a symlink.

mod cursor;
#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod platform;
mod stat;

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

use belljar_common::LogError;
use belljar_sys::paths;
pub use cursor::PathCursor;
pub use platform::{
    ALWAYS_HAS_CTIME, DEFAULT_DIRECTORY_MODE, DirectoryHandle, FileSyncer,
    create_private_directory, decode_os_string, encode_os_string, sync_directory,
};
pub use stat::{EntryType, FileStat, current_time_ns, from_unix_ns, to_unix_ns};

/// Returns whether `error` means that the path does not exist, or has changed its type.
pub fn is_missing(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

pub fn is_access_denied(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem | ErrorKind::ResourceBusy
    )
}

/// Returns the value, or `None` after logging any error except one that [`is_missing`] accepts.
#[track_caller]
pub fn log_unless_missing<T>(result: io::Result<T>, operation: &str, path: &Path) -> Option<T> {
    match result {
        Err(error) if is_missing(&error) => None,
        result => result.log_error(format_args!("{operation} {}", path.display())),
    }
}

/// Reads `length` bytes at `offset`. The result is shorter only at the end of the file.
pub fn read_range(file: &File, offset: u64, length: usize) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; length];
    let mut filled_length = 0;
    while filled_length < length {
        match platform::read_at(file, &mut bytes[filled_length..], offset + filled_length as u64) {
            Ok(0) => break,
            Ok(byte_count) => filled_length += byte_count,
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    bytes.truncate(filled_length);
    Ok(bytes)
}

impl DirectoryHandle {
    /// Returns the sorted entry names. The handle must be fresh from [`Self::open_directory`].
    pub fn list_names(&self) -> io::Result<Vec<OsString>> {
        let mut names = Vec::new();
        self.for_each_name(|name| names.push(name.to_owned()))?;
        names.sort_unstable();
        // An entry that is replaced during the listing can be listed twice.
        names.dedup();
        Ok(names)
    }

    /// Reads up to `max_bytes` of a regular file.
    pub fn read_prefix(&self, name: &OsStr, max_bytes: u64) -> io::Result<Vec<u8>> {
        let (file, _) = self.open_file(name)?;
        let mut bytes = Vec::new();
        file.take(max_bytes).read_to_end(&mut bytes)?;
        Ok(bytes)
    }
}

/// Makes `path` absolute, and resolves the symlinks in the prefix that exists.
pub fn resolve_path(path: &Path) -> io::Result<PathBuf> {
    Ok(paths::resolve_symlinks(&std::path::absolute(path)?))
}

/// Like [`resolve_path`], but does not resolve a symlink in the last component.
pub fn resolve_parent(path: &Path) -> io::Result<PathBuf> {
    Ok(paths::resolve_parent_symlinks(&std::path::absolute(path)?))
}

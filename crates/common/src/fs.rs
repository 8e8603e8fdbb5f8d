//! File system helpers.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use crate::LogError;

/// Treats a missing file as an expected result.
pub trait IfFound<T> {
    /// Maps [`io::ErrorKind::NotFound`] to `Ok(None)`.
    fn if_found(self) -> io::Result<Option<T>>;
}

impl<T> IfFound<T> for io::Result<T> {
    fn if_found(self) -> io::Result<Option<T>> {
        match self {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            other => other.map(Some),
        }
    }
}

/// Iterates over the entries of `directory` that can be read. A missing directory has none, and
/// any other error is logged.
pub fn list_readable_entries(directory: &Path) -> impl Iterator<Item = fs::DirEntry> + use<> {
    let entries = fs::read_dir(directory).if_found().log_error(format_args!("list {directory:?}"));
    entries.flatten().into_iter().flatten().filter_map(|entry| entry.log_error("read an entry"))
}

/// Removes the file at `path` if it exists. Any other error is logged.
pub fn remove_file_best_effort(path: &Path) {
    fs::remove_file(path).if_found().log_error(format_args!("remove {path:?}"));
}

/// Whether [`write_atomically`] waits for the contents to reach the disk.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Durability {
    /// The contents are synced before the rename.
    Synced,
    /// The contents stay in the page cache. For files that can be rebuilt.
    Unsynced,
}

/// Replaces `path` with a file that has `contents`. On Unix only the owner can read that file.
///
/// The contents are written to `temporary_path`, which must be on the same file system, and then
/// renamed. A file left there by a killed writer is replaced, so the caller must ensure that
/// concurrent writers use different temporary paths.
pub fn write_atomically(
    path: &Path,
    temporary_path: &Path,
    contents: &[u8],
    durability: Durability,
) -> io::Result<()> {
    let mut options = File::options();
    // Exclusive creation does not follow a symlink at `temporary_path`.
    options.write(true).create_new(true);
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let file = match options.open(temporary_path) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
            fs::remove_file(temporary_path)?;
            options.open(temporary_path)?
        }
        result => result?,
    };
    let result =
        write_contents(file, contents, durability).and_then(|()| fs::rename(temporary_path, path));
    if result.is_err() {
        remove_file_best_effort(temporary_path);
    }
    result
}

fn write_contents(mut file: File, contents: &[u8], durability: Durability) -> io::Result<()> {
    file.write_all(contents)?;
    if durability == Durability::Synced {
        file.sync_all()?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn replaces_a_stale_temporary_file() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("file");
        let temporary_path = directory.path().join("file.new");
        fs::write(&path, "old").unwrap();
        fs::write(&temporary_path, "stale").unwrap();

        write_atomically(&path, &temporary_path, b"new", Durability::Synced).unwrap();
        assert_eq!(fs::read(&path).unwrap(), b"new");
        assert!(!temporary_path.exists());
    }

    #[test]
    fn failed_rename_removes_the_temporary_file() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("missing/file");
        let temporary_path = directory.path().join("file.new");

        write_atomically(&path, &temporary_path, b"new", Durability::Unsynced).unwrap_err();
        assert!(!temporary_path.exists());
    }
}

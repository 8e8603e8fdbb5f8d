//! The error type of this crate.

use std::io;
use std::path::{Path, PathBuf};

use crate::options::MAX_DEPTH;
use crate::run_info::RunId;

/// The result of every fallible call in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure of a store operation.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The snapshot name is empty, too long, or has a character that is not permitted.
    #[error(
        "{0:?} is not a valid snapshot name: use up to 100 letters, digits and . _ - + @ : \
         with no leading dot or dash"
    )]
    InvalidName(String),
    /// A snapshot with this name already exists.
    #[error("snapshot {0:?} already exists")]
    SnapshotExists(String),
    /// No snapshot has this name.
    #[error("snapshot {0:?} not found")]
    SnapshotNotFound(String),
    /// The run never existed, or has been pruned from the history.
    #[error("run {0} not found")]
    RunNotFound(RunId),
    /// The history is empty, or every run in the history has been undone.
    #[error("there is no run to undo")]
    NothingToUndo,
    /// A path selected for a restore is neither in the snapshot nor in the project.
    #[error("{path} not found in snapshot {snapshot:?}")]
    PathNotFound {
        /// The name of the snapshot.
        snapshot: String,
        /// The selected path.
        path: PathBuf,
    },
    /// A path argument is invalid.
    #[error("cannot use {path}: {reason}")]
    InvalidPath {
        /// The rejected path.
        path: PathBuf,
        /// The requirement that the path violates.
        reason: &'static str,
    },
    /// Directories are nested more than [`MAX_DEPTH`] levels deep.
    #[error("{0} is nested more than {MAX_DEPTH} directories deep")]
    TooDeep(PathBuf),
    /// A later release wrote the store.
    #[error("the snapshot store {path} has format {found}, which needs a newer belljar")]
    NewerFormat {
        /// The store directory.
        path: PathBuf,
        /// The format version of the store.
        found: u32,
    },
    /// Part of the store is missing or fails its checksum.
    #[error("the snapshot store is corrupt: {path}: {detail}")]
    Corrupt {
        /// The corrupt file or directory in the store.
        path: PathBuf,
        /// The check that failed.
        detail: &'static str,
    },
    /// The disk or the user's quota is full.
    #[error("no space left on the disk to write {0}")]
    DiskFull(PathBuf),
    /// Any other file system error.
    #[error("cannot {operation} {path}: {cause}")]
    Io {
        /// The operation that failed, such as `read`.
        operation: &'static str,
        /// The operand.
        path: PathBuf,
        /// The error from the operating system.
        cause: io::Error,
    },
}

impl Error {
    pub(crate) fn io(operation: &'static str, path: &Path, cause: io::Error) -> Self {
        let path = path.to_owned();
        match cause.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => Self::DiskFull(path),
            _ => Self::Io { operation, path, cause },
        }
    }

    pub(crate) fn corrupt(path: &Path, detail: &'static str) -> Self {
        Self::Corrupt { path: path.to_owned(), detail }
    }

    pub(crate) fn checksum_mismatch(path: &Path) -> Self {
        Self::corrupt(path, "checksum mismatch")
    }

    pub(crate) fn invalid_path(path: &Path, reason: &'static str) -> Self {
        Self::InvalidPath { path: path.to_owned(), reason }
    }

    pub(crate) fn project_is_root(path: &Path) -> Self {
        Self::invalid_path(path, "the root directory cannot be a project")
    }
}

/// Adds the operation and the path to an I/O error.
pub(crate) trait IoContext<T> {
    fn context(self, operation: &'static str, path: &Path) -> Result<T>;
}

impl<T> IoContext<T> for io::Result<T> {
    fn context(self, operation: &'static str, path: &Path) -> Result<T> {
        self.map_err(|cause| Error::io(operation, path, cause))
    }
}

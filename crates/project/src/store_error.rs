//! Converts the errors of the snapshot store.

use belljar_common::escape::escape_for_display;
use belljar_common::{Error, ErrorKind};
use belljar_snapshot::Error as StoreError;

/// Returns `error` with its kind, and with a hint that refers to belljar's commands.
pub fn convert_store_error(error: StoreError) -> Error {
    let (kind, hint) = match &error {
        StoreError::SnapshotExists(_) => (
            ErrorKind::AlreadyExists,
            Some("choose another name, or run `belljar snap delete` first"),
        ),
        StoreError::SnapshotNotFound(_) => {
            (ErrorKind::NotFound, Some("`belljar snap list` shows this project's snapshots"))
        }
        StoreError::RunNotFound(_) | StoreError::NothingToUndo => {
            (ErrorKind::NotFound, Some("`belljar runs` shows this project's runs"))
        }
        StoreError::PathNotFound { .. } => (ErrorKind::NotFound, None),
        StoreError::NewerFormat { .. } => (ErrorKind::VersionMismatch, Some("upgrade belljar")),
        StoreError::Corrupt { .. } => (
            ErrorKind::CorruptState,
            Some("bring that path back from a backup, or move the store aside to start a new one"),
        ),
        StoreError::DiskFull(_) => {
            (ErrorKind::StorageFull, Some("free some space, and run the same command again"))
        }
        StoreError::InvalidName(_) | StoreError::InvalidPath { .. } | StoreError::TooDeep(_) => {
            (ErrorKind::InvalidInput, None)
        }
        StoreError::Io { cause, .. } => (cause.kind().into(), None),
    };
    let message = escape_for_display(&error.to_string()).to_string();
    Error { kind, message, hint: hint.map(Into::into) }
}

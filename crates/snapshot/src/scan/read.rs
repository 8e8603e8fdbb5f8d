//! Reads one path, which may be modified or deleted concurrently.

use std::ffi::OsStr;
use std::io;
use std::path::Path;

use crate::error::{Error, Result};
use crate::fs::{self, DirectoryHandle, EntryType, FileStat};
use crate::objects::BlobSink;
use crate::progress::ProgressCounter;
use crate::tree::Node;

/// Reads the entry `name`, which had the metadata `stat`. Returns `None` if the entry no longer exists.
///
/// The returned metadata predates the read, so a later scan detects a concurrent modification.
pub fn read_node(
    directory: &DirectoryHandle,
    name: &OsStr,
    stat: FileStat,
    absolute_path: &Path,
    sink: BlobSink,
    progress: &ProgressCounter,
) -> Result<Option<(Node, FileStat)>> {
    let node = match stat.entry_type {
        EntryType::Directory => Some(Node::Directory { mode: stat.mode }),
        EntryType::Special => Some(Node::Special),
        EntryType::Symlink => match directory.read_symlink(name) {
            Ok((target, is_directory_symlink)) => {
                Some(Node::Symlink { target: target.into(), is_directory_symlink })
            }
            Err(error) => classify_open_error(error, absolute_path)?,
        },
        EntryType::File => match directory.open_file(name) {
            Ok((file, file_stat)) => {
                let content = sink.write_file(&file, file_stat.size, absolute_path, progress)?;
                return Ok(Some((Node::File { mode: file_stat.mode, content }, file_stat)));
            }
            Err(error) => classify_open_error(error, absolute_path)?,
        },
    };
    Ok(node.map(|node| (node, stat)))
}

/// Classifies a path that cannot be opened as absent, as unreadable, or as a failure of the scan.
pub fn classify_open_error(error: io::Error, absolute_path: &Path) -> Result<Option<Node>> {
    if fs::is_missing(&error) {
        Ok(None)
    } else if fs::is_access_denied(&error) {
        Ok(Some(Node::Unreadable))
    } else {
        Err(Error::io("read", absolute_path, error))
    }
}

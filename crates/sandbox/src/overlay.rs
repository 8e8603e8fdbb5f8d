//! The interface of the storage for a box's redirected writes.

use std::collections::VecDeque;
use std::fs::{File, Metadata};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use belljar_common::Result;
use belljar_common::fs::list_readable_entries;
use belljar_policy::BoxDirectory;

/// The writes that a runtime has redirected into one box.
pub trait Overlay: Send + Sync {
    /// Returns the box that the overlay belongs to.
    fn box_directory(&self) -> &BoxDirectory;

    /// Calls `visit` for each entry, a directory before its children.
    fn walk_entries(&self, visit: &mut dyn FnMut(&OverlayEntry) -> WalkControl) -> io::Result<()>;

    /// Returns where the box's version of `host_path` is stored, whether or not it exists.
    /// Returns `None` if the overlay cannot hold that path.
    fn overlay_path(&self, host_path: &Path) -> Option<PathBuf>;

    /// Opens a file of the overlay for reading and writing, without following any symlink.
    fn open_file(&self, overlay_path: &Path) -> io::Result<File>;

    /// Returns whether the entry with this metadata marks a deleted path.
    fn is_whiteout(&self, metadata: &Metadata) -> bool;

    /// Returns whether a path was written at or after `time`. May miss a write in a large overlay.
    fn has_written_since(&self, time: SystemTime) -> bool;

    /// Returns the size of the overlay's files, in bytes.
    fn disk_usage(&self) -> u64;

    /// Keeps the overlay unused until the returned file is closed. Fails while a command is running.
    fn lock_exclusive(&self) -> Result<File>;

    /// Discards the box's version of the sorted host `paths`. Requires [`Self::lock_exclusive`].
    fn discard_paths(&self, paths: &[PathBuf], depth: DiscardDepth) -> Result<()>;

    /// Discards everything. Fails while a command is running.
    fn reset(&self) -> Result<()>;

    /// Removes the box's directory. Fails while a command is running.
    fn remove_box(&self) -> Result<()>;
}

/// One path of an overlay, with the host's file at that path.
#[derive(Debug)]
pub struct OverlayEntry {
    /// The absolute path on the host.
    pub path: PathBuf,
    /// Where the entry is stored.
    pub overlay_path: PathBuf,
    /// The metadata of the box's version, or of the marker of its deletion.
    pub overlay_metadata: Metadata,
    /// Whether the box has deleted the path.
    pub is_deleted: bool,
    /// The earliest time at which the box is known to have had the entry.
    pub first_changed: SystemTime,
    /// The metadata of the host's file, if one is reachable without following a symlink.
    pub host_metadata: Option<Metadata>,
}

/// How [`Overlay::walk_entries`] continues after an entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WalkControl {
    /// Visit the entry's children, if it has any.
    Descend,
    /// Continue without the entry's children.
    SkipChildren,
    /// End the walk.
    Stop,
}

/// How much of the box's version of a path [`Overlay::discard_paths`] discards.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DiscardDepth {
    /// A file, or a directory if it is empty.
    Entry,
    /// Everything at and below the path.
    Tree,
}

/// Iterates over the metadata of every readable entry below `directory`, following no symlink.
///
/// The order is breadth-first, unlike `walkdir`'s, so that a prefix covers the top of every subtree.
pub(crate) fn walk_metadata(directory: &Path) -> impl Iterator<Item = Metadata> + use<> {
    let mut pending_directories = VecDeque::new();
    let mut entries = list_readable_entries(directory);
    std::iter::from_fn(move || {
        loop {
            let Some(entry) = entries.next() else {
                let directory: PathBuf = pending_directories.pop_front()?;
                entries = list_readable_entries(&directory);
                continue;
            };
            // A running command can remove an entry after it has been listed.
            let Ok(metadata) = entry.metadata() else { continue };
            if metadata.is_dir() {
                pending_directories.push_back(entry.path());
            }
            return Some(metadata);
        }
    })
}

//! The layout of Sandboxie's overlay, which stores `C:\a\b` as `drive\C\a\b`.

use std::ffi::OsString;
use std::fs::{self, Metadata};
use std::io;
use std::os::windows::fs::MetadataExt;
use std::path::{Component, Path, PathBuf, Prefix};

use belljar_common::IfFound;
use belljar_policy::BoxDirectory;

use crate::overlay::WalkControl;

/// The subdirectory of an overlay that has one directory per drive letter.
pub const DRIVES_DIRECTORY: &str = "drive";
/// An entry with this creation time marks a deletion.
const WHITEOUT_CREATION_TIME: u64 = 0x01B0_1234_DEAD_44A0;

/// An entry of a directory tree that has the overlay's layout.
pub struct LayoutEntry {
    /// The path that the entry stands for, in the letter case with which it was written.
    pub host_path: PathBuf,
    /// The entry's own path.
    pub stored_path: PathBuf,
    pub metadata: Metadata,
}

/// Returns Sandboxie's `FileRootPath`. Sandboxie may delete that directory, so it holds nothing else.
pub fn get_overlay_root(box_directory: &BoxDirectory) -> PathBuf {
    box_directory.path.join("overlay")
}

/// Returns the directory with the unmodified redacted copies, which has the overlay's layout.
pub fn get_redacted_copies_root(box_directory: &BoxDirectory) -> PathBuf {
    box_directory.path.join("stand-ins")
}

/// Returns where `host_path` is stored under `root`, or `None` if it is not on a drive.
pub fn map_host_path(root: &Path, host_path: &Path) -> Option<PathBuf> {
    let mut components = host_path.components();
    let Component::Prefix(prefix) = components.next()? else { return None };
    let (Prefix::Disk(letter) | Prefix::VerbatimDisk(letter)) = prefix.kind() else { return None };
    let mut stored_path = root.join(DRIVES_DIRECTORY).join(char::from(letter).to_string());
    for component in components {
        match component {
            Component::RootDir => {}
            Component::Normal(name) => stored_path.push(name),
            _ => return None,
        }
    }
    Some(stored_path)
}

/// Returns whether a directory between `root` and `path` is a symlink, which could leave `root`.
pub fn has_symlink_ancestor(root: &Path, path: &Path) -> bool {
    path.ancestors().skip(1).take_while(|ancestor| *ancestor != root).any(Path::is_symlink)
}

pub fn is_whiteout(metadata: &Metadata) -> bool {
    metadata.creation_time() == WHITEOUT_CREATION_TIME
}

/// Calls `visit` for each entry under `root`, parents before children, without following symlinks.
pub fn walk_layout(
    root: &Path,
    mut visit: impl FnMut(&LayoutEntry) -> WalkControl,
) -> io::Result<()> {
    let mut pending_directories = list_drives(root)?;
    while let Some((host_directory, stored_directory)) = pending_directories.pop() {
        for (name, metadata) in list_directory(&stored_directory)? {
            let entry = LayoutEntry {
                host_path: host_directory.join(&name),
                stored_path: stored_directory.join(&name),
                metadata,
            };
            match visit(&entry) {
                WalkControl::Descend if entry.metadata.is_dir() => {
                    pending_directories.push((entry.host_path, entry.stored_path));
                }
                WalkControl::Descend | WalkControl::SkipChildren => {}
                WalkControl::Stop => return Ok(()),
            }
        }
    }
    Ok(())
}

/// Returns the host path and the stored path of each drive under `root`.
fn list_drives(root: &Path) -> io::Result<Vec<(PathBuf, PathBuf)>> {
    let drives_directory = root.join(DRIVES_DIRECTORY);
    let mut drives = Vec::new();
    for (name, metadata) in list_directory(&drives_directory)? {
        if metadata.is_dir() && name.len() == 1 && !drives_directory.is_symlink() {
            let host_path = format!(r"{}:\", name.display()).to_uppercase();
            drives.push((host_path.into(), drives_directory.join(name)));
        }
    }
    Ok(drives)
}

/// A missing `directory` is treated as empty, because a run may be changing the overlay.
fn list_directory(directory: &Path) -> io::Result<Vec<(OsString, Metadata)>> {
    let mut entries = Vec::new();
    let Some(listing) = fs::read_dir(directory).if_found()? else { return Ok(entries) };
    for entry in listing {
        let entry = entry?;
        entries.push((entry.file_name(), entry.metadata()?));
    }
    Ok(entries)
}

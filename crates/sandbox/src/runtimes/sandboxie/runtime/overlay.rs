//! The [`Overlay`] of a Sandboxie box.

use std::collections::{HashMap, HashSet};
use std::fs::{File, Metadata};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use belljar_common::{IfFound, LogError, Result};
use belljar_policy::BoxDirectory;
use belljar_sys::metadata::change_time;
use belljar_sys::paths::resolve_symlinks;

use super::overlay_layout::{
    self, DRIVES_DIRECTORY, get_overlay_root, has_symlink_ancestor, map_host_path, walk_layout,
};
use super::{discard, redacted_copies};
use crate::overlay::{DiscardDepth, Overlay, OverlayEntry, WalkControl, walk_metadata};
use crate::runtimes::sandboxie::patterns::PathKey;

pub struct SandboxieOverlay {
    box_directory: BoxDirectory,
    root: PathBuf,
}

/// The host's counterpart of a directory in the overlay.
struct HostDirectory {
    /// The path in the host's letter case.
    path: PathBuf,
    /// Whether the host has a directory there, which is reached through no symlink.
    exists: bool,
}

impl SandboxieOverlay {
    pub fn new(box_directory: &BoxDirectory) -> Self {
        Self { box_directory: box_directory.clone(), root: get_overlay_root(box_directory) }
    }
}

impl Overlay for SandboxieOverlay {
    fn box_directory(&self) -> &BoxDirectory {
        &self.box_directory
    }

    /// Skips redacted copies, even those that the box has modified: applying one would remove the
    /// secrets from the host's file.
    fn walk_entries(&self, visit: &mut dyn FnMut(&OverlayEntry) -> WalkControl) -> io::Result<()> {
        let redacted_paths = redacted_copies::list_redacted_paths(&self.box_directory);
        let redacted_keys: HashSet<_> =
            redacted_paths.iter().map(|path| PathKey::new(path)).collect();
        let mut host_directories = HashMap::new();
        walk_layout(&self.root, |entry| {
            let (path, host_metadata) = look_up_on_host(&entry.host_path, &host_directories);
            if redacted_keys.contains(&PathKey::new(&path)) {
                return WalkControl::SkipChildren;
            }
            if entry.metadata.is_dir() {
                let exists = host_metadata.as_ref().is_some_and(Metadata::is_dir);
                let host_directory = HostDirectory { path: path.clone(), exists };
                host_directories.insert(entry.host_path.clone(), host_directory);
            }
            let is_deleted = overlay_layout::is_whiteout(&entry.metadata);
            let control = visit(&OverlayEntry {
                path,
                overlay_path: entry.stored_path.clone(),
                overlay_metadata: entry.metadata.clone(),
                is_deleted,
                // Sandboxie gives a copy the creation time of its original, so only the time of
                // the last write is known.
                first_changed: change_time(&entry.metadata),
                host_metadata,
            });
            match control {
                WalkControl::Descend if is_deleted => WalkControl::SkipChildren,
                control => control,
            }
        })
    }

    fn overlay_path(&self, host_path: &Path) -> Option<PathBuf> {
        map_host_path(&self.root, host_path)
    }

    fn open_file(&self, overlay_path: &Path) -> io::Result<File> {
        if overlay_path.is_symlink() || has_symlink_ancestor(&self.root, overlay_path) {
            return Err(io::Error::other("its path contains a symlink"));
        }
        File::options().read(true).write(true).open(overlay_path)
    }

    fn is_whiteout(&self, metadata: &Metadata) -> bool {
        overlay_layout::is_whiteout(metadata)
    }

    fn has_written_since(&self, time: SystemTime) -> bool {
        walk_metadata(&self.root.join(DRIVES_DIRECTORY))
            .any(|metadata| metadata.modified().is_ok_and(|modified| modified >= time))
    }

    /// Includes the box's registry hive.
    fn disk_usage(&self) -> u64 {
        walk_metadata(&self.root).filter(Metadata::is_file).map(|metadata| metadata.len()).sum()
    }

    fn lock_exclusive(&self) -> Result<File> {
        discard::lock_exclusive(&self.box_directory)
    }

    fn discard_paths(&self, paths: &[PathBuf], depth: DiscardDepth) -> Result<()> {
        discard::discard_paths(self, paths, depth)
    }

    fn reset(&self) -> Result<()> {
        discard::reset_box(self)
    }

    fn remove_box(&self) -> Result<()> {
        discard::remove_box(self)
    }
}

/// Returns the host's spelling of `written_path`, and the host's metadata for that path.
///
/// The overlay has the letter case in which a program wrote each name. `host_directories` maps the
/// parents that have already been visited.
fn look_up_on_host(
    written_path: &Path,
    host_directories: &HashMap<PathBuf, HostDirectory>,
) -> (PathBuf, Option<Metadata>) {
    let mut path = written_path.to_owned();
    if let Some(parent) = written_path.parent().and_then(|parent| host_directories.get(parent)) {
        path = parent.path.join(written_path.file_name().unwrap_or_default());
        if !parent.exists {
            return (path, None);
        }
    }
    let result = path.symlink_metadata().if_found();
    let metadata = result.log_error(format_args!("inspect {}", path.display())).flatten();
    if metadata.as_ref().is_some_and(|metadata| !metadata.is_symlink()) {
        path = resolve_symlinks(&path);
    }
    (path, metadata)
}

//! The [`Overlay`] of a box of this runtime.

use std::fs::{File, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use belljar_common::escape::escape_for_display;
use belljar_common::{Context, Result};
use belljar_policy::BoxDirectory;
use belljar_sys::metadata::change_time;

use super::box_paths::BoxPaths;
use super::mount_protocol::shut_down_server;
use super::nofollow::{self, proc_fd_path, rebase_path};
use super::overlay::{discard, markers, remove, walk};
use crate::baselines::Baselines;
use crate::box_lock;
use crate::overlay::{DiscardDepth, Overlay, OverlayEntry, WalkControl, walk_metadata};

/// The number of entries of each upper directory that `has_written_since` examines.
const MAX_SAMPLED_ENTRIES: usize = 2000;
/// The unit of `st_blocks`.
const BLOCK_BYTES: u64 = 512;

/// The two overlayfs upper directories of a box: the project's, and that of all other paths.
pub struct NamespaceOverlay {
    box_directory: BoxDirectory,
}

impl NamespaceOverlay {
    pub fn new(box_directory: &BoxDirectory) -> Self {
        Self { box_directory: box_directory.clone() }
    }

    fn upper_directories(&self) -> [PathBuf; 2] {
        [self.box_directory.overlay_directory(), self.box_directory.project_overlay_directory()]
    }
}

impl Overlay for NamespaceOverlay {
    fn box_directory(&self) -> &BoxDirectory {
        &self.box_directory
    }

    fn walk_entries(&self, visit: &mut dyn FnMut(&OverlayEntry) -> WalkControl) -> io::Result<()> {
        for upper_directory in self.upper_directories() {
            if walk::walk_upper_directory(upper_directory, visit).is_break() {
                break;
            }
        }
        Ok(())
    }

    fn overlay_path(&self, host_path: &Path) -> Option<PathBuf> {
        Some(rebase_path(&self.box_directory.overlay_directory(), host_path))
    }

    fn open_file(&self, overlay_path: &Path) -> io::Result<File> {
        let path_fd = nofollow::open_path(overlay_path)?;
        File::options().read(true).write(true).open(proc_fd_path(&path_fd))
    }

    fn is_whiteout(&self, metadata: &Metadata) -> bool {
        markers::is_whiteout(metadata)
    }

    fn has_written_since(&self, time: SystemTime) -> bool {
        self.upper_directories().iter().rev().any(|upper_directory| {
            let mut sample = walk_metadata(upper_directory).take(MAX_SAMPLED_ENTRIES);
            sample.any(|metadata| !metadata.is_dir() && change_time(&metadata) >= time)
        })
    }

    fn disk_usage(&self) -> u64 {
        let redacted_copies = self.box_directory.redacted_copies_directory();
        let mut total_bytes = 0;
        for directory in self.upper_directories().into_iter().chain([redacted_copies]) {
            for metadata in walk_metadata(&directory).filter(Metadata::is_file) {
                total_bytes += metadata.blocks() * BLOCK_BYTES;
            }
        }
        total_bytes
    }

    fn lock_exclusive(&self) -> Result<File> {
        let lock = box_lock::lock_exclusive(&self.box_directory)?;
        shut_down_server(&self.box_directory)?;
        Ok(lock)
    }

    fn discard_paths(&self, paths: &[PathBuf], depth: DiscardDepth) -> Result<()> {
        let result = self
            .upper_directories()
            .into_iter()
            .try_for_each(|upper_directory| discard::discard_paths(upper_directory, paths, depth));
        Baselines::update(self, || false);
        result
    }

    fn reset(&self) -> Result<()> {
        let box_directory = &self.box_directory;
        if !box_lock::exists(box_directory) {
            return Ok(());
        }
        let _lock = self.lock_exclusive()?;
        let operation = format_args!("reset the box {}", escape_for_display(&box_directory.path));
        // Renaming comes first, so that an interrupted reset leaves no partial overlay in use.
        let trash_directory = box_directory.path.join("trash");
        let directories = [
            box_directory.overlay_directory(),
            box_directory.project_overlay_directory(),
            box_directory.redacted_copies_directory(),
            box_directory.work_directory(),
        ];
        remove::move_to_trash(&directories, &trash_directory).context(operation)?;
        Baselines::update(self, || false);
        remove::remove_tree(&trash_directory).context(operation)
    }

    fn remove_box(&self) -> Result<()> {
        let _lock = self.lock_exclusive()?;
        let path = &self.box_directory.path;
        remove::remove_tree(path)
            .context(format_args!("remove the box {}", escape_for_display(path)))
    }
}

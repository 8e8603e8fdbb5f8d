//! Discards the box's version of some paths, so that the box sees the host's version again.

use std::collections::{BTreeMap, HashSet};
use std::fs::{self, Metadata, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use belljar_common::escape::escape_for_display;
use belljar_common::{Context, IfFound, LogError, Result};

use super::markers::{clear_opaque, create_whiteout, is_opaque, is_whiteout, set_opaque};
use super::remove::remove_tree;
use crate::overlay::DiscardDepth;
use crate::runtimes::namespaces::directory::remove_if_empty;
use crate::runtimes::namespaces::nofollow::rebase_path;

const OWNER_ACCESS_MODE: u32 = 0o700;

/// Removes `host_paths`, which must be sorted, from `upper_directory`, which must not be mounted.
pub fn discard_paths(
    upper_directory: PathBuf,
    host_paths: &[PathBuf],
    depth: DiscardDepth,
) -> Result<()> {
    let mut editor = UpperDirectoryEditor {
        upper_directory,
        expanded_directories: HashSet::new(),
        original_permissions: BTreeMap::new(),
    };
    for host_path in host_paths.iter().rev() {
        editor
            .discard_path(host_path, depth)
            .context(format_args!("discard {} from the box", escape_for_display(host_path)))?;
    }
    Ok(())
}

struct UpperDirectoryEditor {
    upper_directory: PathBuf,
    /// The host paths of the directories that [`Self::expand_directory`] has processed.
    expanded_directories: HashSet<PathBuf>,
    /// The permissions of the directories that were made writable, which are restored on drop.
    original_permissions: BTreeMap<PathBuf, Permissions>,
}

impl UpperDirectoryEditor {
    fn discard_path(&mut self, host_path: &Path, depth: DiscardDepth) -> io::Result<()> {
        let Some(host_parent) = host_path.parent() else { return Ok(()) };
        if !self.expand_directory(host_parent)? {
            return Ok(());
        }
        let upper_path = rebase_path(&self.upper_directory, host_path);
        let Ok(upper_metadata) = upper_path.symlink_metadata() else { return Ok(()) };
        if !upper_metadata.is_dir() {
            return fs::remove_file(upper_path);
        }
        self.expand_directory(host_path)?;
        self.expanded_directories.remove(host_path);
        match depth {
            DiscardDepth::Tree => remove_tree(&upper_path),
            DiscardDepth::Entry => remove_if_empty(&upper_path),
        }
    }

    /// Replaces a whiteout or an opaque marker on `host_directory` and its ancestors by a marker
    /// on each entry, so that one entry can be discarded. What the box sees does not change.
    ///
    /// Returns whether the upper directory has a directory at that path.
    fn expand_directory(&mut self, host_directory: &Path) -> io::Result<bool> {
        if self.expanded_directories.contains(host_directory) {
            return Ok(true);
        }
        if let Some(host_parent) = host_directory.parent()
            && !self.expand_directory(host_parent)?
        {
            return Ok(false);
        }

        let upper_path = rebase_path(&self.upper_directory, host_directory);
        let host_metadata = host_directory.symlink_metadata().ok().filter(Metadata::is_dir);
        match (upper_path.symlink_metadata(), host_metadata) {
            (Ok(upper_metadata), _) if upper_metadata.is_dir() => {}
            (Ok(upper_metadata), Some(host_metadata)) if is_whiteout(&upper_metadata) => {
                fs::remove_file(&upper_path)?;
                fs::create_dir(&upper_path)?;
                set_opaque(&upper_path)?;
                fs::set_permissions(&upper_path, host_metadata.permissions())?;
            }
            _ => return Ok(false),
        }
        self.make_writable(&upper_path)?;
        if is_opaque(&upper_path) {
            self.hide_host_entries(&upper_path, host_directory)?;
            clear_opaque(&upper_path)?;
        }
        self.expanded_directories.insert(host_directory.to_owned());
        Ok(true)
    }

    /// Hides each entry of `host_directory` by its own marker in `upper_path`.
    fn hide_host_entries(&mut self, upper_path: &Path, host_directory: &Path) -> io::Result<()> {
        let result = fs::read_dir(host_directory).if_found();
        let operation = format_args!("list {}", host_directory.display());
        let Some(host_entries) = result.log_error(operation).flatten() else { return Ok(()) };
        for host_entry in host_entries {
            let upper_child = upper_path.join(host_entry?.file_name());
            match upper_child.symlink_metadata() {
                Err(_) => create_whiteout(&upper_child)?,
                Ok(metadata) if metadata.is_dir() => {
                    self.make_writable(&upper_child)?;
                    set_opaque(&upper_child)?;
                }
                Ok(_) => {}
            }
        }
        Ok(())
    }

    fn make_writable(&mut self, directory: &Path) -> io::Result<()> {
        let metadata = directory.metadata()?;
        if metadata.mode() & OWNER_ACCESS_MODE != OWNER_ACCESS_MODE {
            self.original_permissions.insert(directory.to_owned(), metadata.permissions());
            let permissions = Permissions::from_mode(metadata.mode() | OWNER_ACCESS_MODE);
            fs::set_permissions(directory, permissions)?;
        }
        Ok(())
    }
}

impl Drop for UpperDirectoryEditor {
    fn drop(&mut self) {
        while let Some((directory, permissions)) = self.original_permissions.pop_last() {
            fs::set_permissions(&directory, permissions)
                .if_found()
                .log_error(format_args!("restore the mode of {}", directory.display()));
        }
    }
}

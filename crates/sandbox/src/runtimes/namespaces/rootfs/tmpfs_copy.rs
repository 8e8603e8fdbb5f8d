//! Copies in a tmpfs, which an overlay shows in place of the host's entries.
//!
//! The copies belong to the user, so overlayfs can copy them up. It refuses to copy up a *foreign*
//! file: one whose owner or group the user namespace does not map.

use std::fs::{self, DirEntry, File, Metadata, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use belljar_common::LogError;
use belljar_common::fs::{list_readable_entries, remove_file_best_effort};
use rustix::fs::Access;
use rustix::process::{getegid, geteuid};

use crate::runtimes::namespaces::directory::{
    is_directory_entry, remove_if_empty, skip_unreadable_entries, try_create_directory,
};

const MAX_FILE_BYTES: u64 = 16 << 20;
const MAX_TOTAL_BYTES: u64 = 128 << 20;
const MAX_FOREIGN_ENTRIES: usize = 2000;

pub struct TmpfsCopy {
    pub host_path: PathBuf,
    pub copy_path: PathBuf,
}

impl TmpfsCopy {
    /// Gives the copy the current entries of the host's directory, with empty subdirectories.
    ///
    /// Returns the host paths of the files that could not be copied, such as large ones. The copy
    /// has an empty placeholder for each.
    pub fn sync_entries(&self) -> io::Result<Vec<PathBuf>> {
        fs::create_dir_all(&self.copy_path)?;
        for entry in skip_unreadable_entries(fs::read_dir(&self.copy_path)?) {
            if self.host_path.join(entry.file_name()).symlink_metadata().is_err() {
                let path = entry.path();
                fs::remove_file(&path)
                    .or_else(|_| fs::remove_dir(&path))
                    .log_error("remove an outdated copy");
            }
        }

        let mut remaining_bytes = MAX_TOTAL_BYTES;
        let mut uncopied_files = Vec::new();
        for entry in skip_unreadable_entries(fs::read_dir(&self.host_path)?) {
            let copy = self.join_entry(&entry);
            // A directory can be a mount whose server is unreachable, so `stat` could hang.
            if is_directory_entry(&entry) {
                try_create_directory(&copy.copy_path);
            } else if let Ok(metadata) = entry.metadata()
                && !copy.sync_file(&metadata, &mut remaining_bytes)
                && metadata.is_file()
            {
                File::options().create(true).append(true).open(&copy.copy_path)?;
                uncopied_files.push(copy.host_path);
            }
        }
        Ok(uncopied_files)
    }

    /// Copies the foreign entries that would make a permitted write fail: the ancestors of
    /// `hinted_paths`, and the writable entries of `home_directory`.
    ///
    /// Returns whether anything was copied.
    pub fn copy_foreign_entries(
        &self,
        hinted_paths: &[PathBuf],
        home_directory: Option<&Path>,
    ) -> io::Result<bool> {
        let user = geteuid().as_raw();
        let group = getegid().as_raw();
        let is_foreign = |metadata: &Metadata| metadata.uid() != user || metadata.gid() != group;
        let list_foreign_paths = |directory: &Path| {
            list_readable_entries(directory)
                .take(MAX_FOREIGN_ENTRIES)
                .filter(|entry| entry.metadata().is_ok_and(|metadata| is_foreign(&metadata)))
                .map(|entry| entry.path())
        };

        let mut queue = self.list_hint_ancestors(hinted_paths);
        let ancestor_count = queue.len();
        if let Some(home_directory) = home_directory
            && home_directory.starts_with(&self.host_path)
        {
            queue.extend(list_foreign_paths(home_directory));
        }

        let mut remaining_bytes = MAX_TOTAL_BYTES;
        let mut has_copied = false;
        for index in 0..ancestor_count + MAX_FOREIGN_ENTRIES {
            let Some(host_path) = queue.get(index).cloned() else { break };
            let Some(metadata) = host_path.symlink_metadata().ok().filter(is_foreign) else {
                continue;
            };
            let is_hint_ancestor = index < ancestor_count;
            let is_writable = rustix::fs::access(&host_path, Access::WRITE_OK).is_ok();
            if metadata.is_dir() && (is_writable || is_hint_ancestor) {
                self.copy_directory_chain(&host_path)?;
                if !is_hint_ancestor {
                    queue.extend(list_foreign_paths(&host_path));
                }
                has_copied = true;
            } else if metadata.is_file() && is_writable {
                let host_parent = host_path.parent().unwrap_or(&self.host_path);
                let copy_parent = self.copy_directory_chain(host_parent)?;
                let copy_path = copy_parent.join(host_path.file_name().unwrap_or_default());
                let copy = Self { host_path, copy_path };
                has_copied |= copy.sync_file(&metadata, &mut remaining_bytes);
            }
        }
        Ok(has_copied)
    }

    /// Updates the copies of foreign entries, and removes those that the host no longer has.
    pub fn update_foreign_entries(&self) {
        for entry in list_readable_entries(&self.copy_path) {
            let copy = self.join_entry(&entry);
            let host_metadata = copy.host_path.symlink_metadata();
            if is_directory_entry(&entry) {
                copy.update_foreign_entries();
                if !host_metadata.is_ok_and(|metadata| metadata.is_dir()) {
                    remove_if_empty(&copy.copy_path).log_error("remove an outdated copy");
                }
                continue;
            }
            let mut remaining_bytes = MAX_FILE_BYTES;
            if !host_metadata.is_ok_and(|metadata| copy.sync_file(&metadata, &mut remaining_bytes))
            {
                remove_file_best_effort(&copy.copy_path);
            }
        }
    }

    fn join_entry(&self, entry: &DirEntry) -> Self {
        let name = entry.file_name();
        Self { host_path: self.host_path.join(&name), copy_path: self.copy_path.join(&name) }
    }

    /// Returns those of `hinted_paths` and their ancestors that are below the host's directory.
    fn list_hint_ancestors(&self, hinted_paths: &[PathBuf]) -> Vec<PathBuf> {
        let is_below = |path: &&Path| path.starts_with(&self.host_path) && *path != self.host_path;
        let mut ancestors = Vec::new();
        for hinted_path in hinted_paths {
            ancestors.extend(hinted_path.ancestors().take_while(is_below).map(Path::to_owned));
        }
        ancestors.sort();
        ancestors.dedup();
        ancestors
    }

    /// Creates the copies of `host_directory` and its ancestors, with the host's modes. Returns the
    /// path of the innermost copy.
    fn copy_directory_chain(&self, host_directory: &Path) -> io::Result<PathBuf> {
        let mut host_path = self.host_path.clone();
        let mut copy_path = self.copy_path.clone();
        fs::create_dir_all(&copy_path)?;
        for name in host_directory.strip_prefix(&self.host_path).map_err(io::Error::other)? {
            host_path.push(name);
            copy_path.push(name);
            if try_create_directory(&copy_path) {
                let mode = host_path.metadata().map_or(0o755, |metadata| metadata.mode());
                fs::set_permissions(&copy_path, Permissions::from_mode(mode | 0o700))?;
            }
        }
        Ok(copy_path)
    }

    /// Copies the host's file or symlink, unless the copy is up to date, and subtracts a file's size
    /// from `remaining_bytes`. Returns whether the copy is now up to date.
    fn sync_file(&self, host_metadata: &Metadata, remaining_bytes: &mut u64) -> bool {
        let operation = format_args!("copy {}", self.host_path.display());
        if host_metadata.is_symlink() {
            return self.sync_symlink().log_error(operation).is_some();
        }
        if !host_metadata.is_file() || host_metadata.len() > MAX_FILE_BYTES.min(*remaining_bytes) {
            return false;
        }
        *remaining_bytes -= host_metadata.len();
        let is_up_to_date = self.copy_path.symlink_metadata().is_ok_and(|copy_metadata| {
            copy_metadata.len() == host_metadata.len()
                && copy_metadata.modified().ok() == host_metadata.modified().ok()
                && copy_metadata.mode() == host_metadata.mode()
        });
        is_up_to_date || self.replace_file(host_metadata).log_error(operation).is_some()
    }

    fn sync_symlink(&self) -> io::Result<()> {
        let host_target = fs::read_link(&self.host_path)?;
        if fs::read_link(&self.copy_path).is_ok_and(|copy_target| copy_target == host_target) {
            return Ok(());
        }
        remove_file_best_effort(&self.copy_path);
        symlink(host_target, &self.copy_path)
    }

    fn replace_file(&self, host_metadata: &Metadata) -> io::Result<()> {
        remove_file_best_effort(&self.copy_path);
        fs::copy(&self.host_path, &self.copy_path)?;
        File::open(&self.copy_path)?.set_modified(host_metadata.modified()?)
    }
}

//! Synchronizes one login file.

use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use belljar_common::IfFound;
use belljar_sys::metadata::change_time;
use belljar_sys::paths::resolve_symlinks;

use super::records::{DELETED_DIGEST, Digests, SyncRecord};
use super::storage::{read_login_file, read_login_path, remove_temporary_file, write_private_file};
use super::validation::{parse_login, validate_replacement};
use crate::state::{compute_digest, compute_path_digest};

const MAX_ARCHIVED_VERSIONS: usize = 20;

/// One synchronization of a login file that the box has a version of.
pub struct FileSync<'a> {
    pub host_path: &'a Path,
    /// The box's version.
    pub overlay_file: File,
    pub record: SyncRecord,
    /// The directory that keeps replaced versions of all login files.
    pub archive_directory: &'a Path,
    /// `false` if a `--readonly` run may have written the box's version.
    pub may_write_host: bool,
}

impl FileSync<'_> {
    /// Copies the version that has changed over the other one, or the newer if both have changed.
    pub fn execute(mut self) -> io::Result<()> {
        let resolved_host_path = resolve_symlinks(self.host_path);
        // A temporary file can hold a token, so it is removed even if nothing is written now.
        for path in [&resolved_host_path, &self.record.path] {
            path.parent().into_iter().for_each(remove_temporary_file);
        }
        remove_temporary_file(&self.get_versions_directory());

        let overlay_contents = read_login_file(&self.overlay_file)?;
        let host_contents = read_login_path(self.host_path)?;
        let host_contents = host_contents.as_deref();
        let current = Digests::new(&overlay_contents, host_contents);
        let recorded = self.record.read();
        let has_box_changed = current.overlay != recorded.overlay;
        let are_equal = current.overlay == current.host;

        if let Some(host_contents) = host_contents
            && current.host != recorded.host
            && !are_equal
            && (!has_box_changed || self.is_host_version_newer()?)
        {
            if parse_login(host_contents).is_none() {
                // The host is still writing the file.
                return Ok(());
            }
            if has_box_changed {
                self.archive_version(&overlay_contents)?;
            }
            tracing::info!(path = ?self.host_path, "copying a login file from the host");
            self.overwrite_overlay_file(host_contents, overlay_contents.len())?;
            return self.record.write(&Digests::new(host_contents, Some(host_contents)));
        }
        if !has_box_changed || !self.may_write_host || are_equal {
            return self.record.write(&current);
        }

        // On failure the record is not updated, because the box may still be writing the file.
        validate_replacement(&overlay_contents, host_contents).map_err(io::Error::other)?;
        if let Some(host_contents) = host_contents {
            self.archive_version(host_contents)?;
        }
        tracing::info!(path = ?self.host_path, "copying a login file to the host");
        write_private_file(&resolved_host_path, &overlay_contents)?;
        self.record.write(&Digests::new(&overlay_contents, Some(&overlay_contents)))
    }

    /// A file that the box opened for writing but did not write has the host's modification time.
    fn is_host_version_newer(&self) -> io::Result<bool> {
        Ok(change_time(&self.host_path.metadata()?) >= self.overlay_file.metadata()?.modified()?)
    }

    /// Writes in place, because a mounted overlay does not notice a replaced file. The contents are
    /// padded with spaces to `old_length`, so that the file is valid JSON after one write.
    fn overwrite_overlay_file(&mut self, contents: &[u8], old_length: usize) -> io::Result<()> {
        let mut padded_contents = contents.to_vec();
        padded_contents.resize(contents.len().max(old_length), b' ');
        self.overlay_file.rewind()?;
        self.overlay_file.write_all(&padded_contents)?;
        self.overlay_file.set_len(contents.len() as u64)
    }

    /// Returns `ARCHIVE/PARENT-FILE-DIGEST`, without the leading dots of `PARENT` and `FILE`.
    fn get_versions_directory(&self) -> PathBuf {
        let mut name = compute_path_digest(self.host_path);
        for component in self.host_path.iter().rev().take(2) {
            name = format!("{}-{name}", component.to_string_lossy().trim_start_matches('.'));
        }
        self.archive_directory.join(name)
    }

    fn archive_version(&self, contents: &[u8]) -> io::Result<()> {
        let directory = self.get_versions_directory();
        let timestamp = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        write_private_file(&directory.join(format!("{}.json", timestamp.as_micros())), contents)?;

        let mut versions = Vec::new();
        for entry in fs::read_dir(directory)? {
            versions.push(entry?.path());
        }
        versions.sort();
        versions.iter().rev().skip(MAX_ARCHIVED_VERSIONS).try_for_each(fs::remove_file)
    }
}

/// Returns whether the host has a newer login than the one that the box deleted, and updates
/// `record`.
///
/// `whiteout_time` is used only if the deletion is not yet recorded. All whiteouts of an overlay are
/// hard links to one inode, whose time advances with every deletion and with each new mount.
pub fn check_renewed_after_deletion(
    host_path: &Path,
    record: &SyncRecord,
    whiteout_time: SystemTime,
) -> io::Result<bool> {
    let host_file = File::open(host_path).if_found()?;
    let host_contents = host_file.as_ref().map(read_login_file).transpose()?;
    let current = Digests {
        overlay: DELETED_DIGEST.into(),
        host: host_contents.as_deref().map_or_default(compute_digest),
    };
    let recorded = record.read();
    let is_renewed = match host_file {
        None => false,
        Some(_) if recorded.overlay == DELETED_DIGEST => recorded != current,
        Some(file) => change_time(&file.metadata()?) > whiteout_time,
    };
    if is_renewed {
        record.remove();
    } else {
        record.write(&current)?;
    }
    Ok(is_renewed)
}

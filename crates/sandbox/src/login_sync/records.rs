//! The record of each login file's last synchronization, which shows which side has changed since.
//!
//! A record is a file that holds the digest of the box's version, a space, and the digest of the
//! host's version. Its name is the digest of the login file's path.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::{fs, io};

use belljar_common::fs::{list_readable_entries, remove_file_best_effort};
use belljar_common::{IfFound, LogError};
use belljar_policy::BoxDirectory;

use super::storage::{read_login_path, write_private_file};
use crate::state::{compute_digest, compute_path_digest};

/// Replaces the digest of the box's version if the box has deleted the file.
pub const DELETED_DIGEST: &str = "deleted";

/// The digests of both versions of a login file. A missing version has an empty digest.
#[derive(Default, PartialEq)]
pub struct Digests {
    pub overlay: String,
    pub host: String,
}

impl Digests {
    pub fn new(overlay_contents: &[u8], host_contents: Option<&[u8]>) -> Self {
        let host = host_contents.map_or_default(compute_digest);
        Self { overlay: compute_digest(overlay_contents), host }
    }
}

/// The record of one login file.
pub struct SyncRecord {
    pub path: PathBuf,
}

impl SyncRecord {
    pub fn new(box_directory: &BoxDirectory, host_path: &Path) -> Self {
        Self { path: get_records_directory(box_directory).join(compute_path_digest(host_path)) }
    }

    /// Returns empty digests if there is no readable record.
    pub fn read(&self) -> Digests {
        let text = fs::read_to_string(&self.path).if_found().log_error("read a login's record");
        let text = text.flatten().unwrap_or_default();
        let (overlay, host) = text.split_once(' ').unwrap_or_default();
        Digests { overlay: overlay.into(), host: host.into() }
    }

    pub fn write(&self, digests: &Digests) -> io::Result<()> {
        if self.read() == *digests {
            return Ok(());
        }
        write_private_file(&self.path, format!("{} {}", digests.overlay, digests.host).as_bytes())
    }

    pub fn remove(&self) {
        remove_file_best_effort(&self.path);
    }
}

/// All records of one box.
pub struct SyncRecords<'a> {
    box_directory: &'a BoxDirectory,
    names: HashSet<OsString>,
}

impl<'a> SyncRecords<'a> {
    pub fn read(box_directory: &'a BoxDirectory) -> Self {
        let entries = list_readable_entries(&get_records_directory(box_directory));
        Self { box_directory, names: entries.map(|entry| entry.file_name()).collect() }
    }

    /// Returns whether `host_path` is a login file, and the box's version at `overlay_path` has not
    /// changed since it was last equal to the host's.
    pub fn is_synchronized(&self, host_path: &Path, overlay_path: &Path) -> bool {
        if self.names.is_empty()
            || !self.names.contains(OsStr::new(&compute_path_digest(host_path)))
            || overlay_path.is_symlink()
        {
            return false;
        }
        let Some(Some(contents)) = read_login_path(overlay_path).log_error("read a login file")
        else {
            return false;
        };
        let record = SyncRecord::new(self.box_directory, host_path);
        record.read() == Digests::new(&contents, Some(&contents))
    }
}

fn get_records_directory(box_directory: &BoxDirectory) -> PathBuf {
    box_directory.path.join("logins")
}

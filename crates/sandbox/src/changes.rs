//! Compares an overlay with the host.

use std::fs::{self, File, Metadata};
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};

use belljar_common::escape::escape_for_display;
use belljar_common::{Context, LogError, Result};
use belljar_sys::metadata::file_mode;
use belljar_sys::owner_access::bypass_owner_permissions;
use serde::{Deserialize, Serialize};

use crate::baselines::Baselines;
use crate::login_sync::SyncRecords;
use crate::overlay::{Overlay, OverlayEntry, WalkControl};

const COMPARE_BUFFER_BYTES: usize = 64 << 10;

/// One path at which a box differs from the host.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct OverlayChange {
    /// The absolute path on the host.
    #[serde(with = "belljar_common::serde_path")]
    pub path: PathBuf,
    /// Where the box's version is stored, or `None` if the box has deleted the path.
    #[serde(with = "belljar_common::serde_path")]
    pub overlay_path: Option<PathBuf>,
    /// Whether the path does not exist on the host.
    pub is_new: bool,
    /// Whether the box's version is a directory or, for a deletion, the host's.
    pub is_directory: bool,
    /// Whether applying the change would delete a path of the host, instead of overwriting it.
    pub is_deletion: bool,
    /// Whether the host has changed the path since the box first did.
    pub is_outdated: bool,
}

/// Returns the paths at which `overlay` differs from the host, sorted by path.
///
/// The process must have one thread, because this can call [`bypass_owner_permissions`].
pub fn list_overlay_changes(overlay: &dyn Overlay) -> Result<Vec<OverlayChange>> {
    let box_directory = overlay.box_directory();
    let baselines = Baselines::read(box_directory);
    let mut changes = Vec::new();
    let walk_result = overlay.walk_entries(&mut |entry| {
        if !entry.is_deleted && !is_readable_by_owner(&entry.overlay_metadata) {
            bypass_owner_permissions(&entry.overlay_path);
        }
        changes.extend(compare_with_host(entry, &baselines));
        WalkControl::Descend
    });
    walk_result
        .context(format_args!("read the box {}", escape_for_display(&box_directory.path)))?;

    // A box must not be able to change the state directory through `apply`.
    let state_path = &box_directory.state_path;
    changes.retain(|change| {
        let deletes_state = change.is_deletion && state_path.starts_with(&change.path);
        !deletes_state && !change.path.starts_with(state_path)
    });
    // Applying a login file that has reached the host could only restore an expired token.
    let sync_records = SyncRecords::read(box_directory);
    changes.retain(|change| match &change.overlay_path {
        Some(overlay_path) => !sync_records.is_synchronized(&change.path, overlay_path),
        None => true,
    });
    changes.sort_by(|left, right| left.path.cmp(&right.path));
    Ok(changes)
}

fn is_readable_by_owner(metadata: &Metadata) -> bool {
    let required_mode = if metadata.is_dir() { 0o500 } else { 0o400 };
    file_mode(metadata) & required_mode == required_mode
}

fn compare_with_host(entry: &OverlayEntry, baselines: &Baselines) -> Option<OverlayChange> {
    let OverlayEntry { overlay_metadata, host_metadata, is_deleted, .. } = entry;
    let is_host_directory = host_metadata.as_ref().is_some_and(Metadata::is_dir);
    let is_directory = if *is_deleted { is_host_directory } else { overlay_metadata.is_dir() };
    let is_change = match host_metadata {
        _ if *is_deleted => host_metadata.is_some(),
        // A socket or FIFO is useless without the process that created it.
        _ if !is_directory && !overlay_metadata.is_file() && !overlay_metadata.is_symlink() => {
            false
        }
        Some(host_metadata) => !is_identical_to_host(entry, host_metadata),
        None => true,
    };
    is_change.then(|| OverlayChange {
        path: entry.path.clone(),
        overlay_path: (!is_deleted).then(|| entry.overlay_path.clone()),
        is_new: host_metadata.is_none(),
        is_directory,
        is_deletion: *is_deleted || (is_host_directory && !is_directory),
        is_outdated: baselines.has_host_changed(entry),
    })
}

/// Opening a file for writing copies it into the overlay, even if nothing is written.
fn is_identical_to_host(entry: &OverlayEntry, host_metadata: &Metadata) -> bool {
    let OverlayEntry { path, overlay_path, overlay_metadata, .. } = entry;
    if overlay_metadata.file_type() != host_metadata.file_type() {
        false
    } else if overlay_metadata.is_symlink() {
        fs::read_link(overlay_path).ok() == fs::read_link(path).ok()
    } else if overlay_metadata.is_dir() {
        // A directory that belljar creates in an overlay always has the owner's permission bits.
        let host_mode = file_mode(host_metadata);
        [host_mode, host_mode | 0o700].contains(&file_mode(overlay_metadata))
    } else {
        overlay_metadata.permissions() == host_metadata.permissions()
            && overlay_metadata.len() == host_metadata.len()
            && have_same_contents(overlay_path, path)
                .log_error(format_args!("compare {path:?}"))
                .unwrap_or(false)
    }
}

fn have_same_contents(left_path: &Path, right_path: &Path) -> io::Result<bool> {
    let mut left_reader = BufReader::with_capacity(COMPARE_BUFFER_BYTES, File::open(left_path)?);
    let mut right_reader = BufReader::with_capacity(COMPARE_BUFFER_BYTES, File::open(right_path)?);
    loop {
        let left = left_reader.fill_buf()?;
        let right = right_reader.fill_buf()?;
        let length = left.len().min(right.len());
        if length == 0 || left[..length] != right[..length] {
            return Ok(left.is_empty() && right.is_empty());
        }
        left_reader.consume(length);
        right_reader.consume(length);
    }
}

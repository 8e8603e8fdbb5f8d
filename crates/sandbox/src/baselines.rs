//! What the host had at each path when the box first changed that path.
//!
//! The timestamps of an overlay entry approximate when that was, but later writes in the box can
//! advance them. So they are recorded during and after each run. For an entry without a record,
//! its current timestamps are used.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs::{self, Metadata};
use std::io;
use std::time::SystemTime;

use belljar_common::fs::{Durability, write_atomically};
use belljar_common::{IfFound, LogError};
use belljar_policy::BoxDirectory;
use belljar_sys::metadata::{change_time, file_mode};
use serde::{Deserialize, Serialize};

use crate::overlay::{Overlay, OverlayEntry, WalkControl, walk_metadata};

const BASELINES_FILE: &str = "origins";
const TEMPORARY_FILE: &str = "origins.new";

/// The baseline of each overlay path. This is stored with postcard, so fields keep their order.
#[derive(Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Baselines(HashMap<OsString, Baseline>);

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Baseline {
    first_changed: SystemTime,
    host_stat: Option<FileStat>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
struct FileStat {
    mode: u32,
    /// `None` for a directory.
    size_and_change_time: Option<(u64, SystemTime)>,
}

impl FileStat {
    fn new(metadata: &Metadata) -> Self {
        let size_and_change_time =
            (!metadata.is_dir()).then(|| (metadata.len(), change_time(metadata)));
        Self { mode: file_mode(metadata), size_and_change_time }
    }
}

impl Baselines {
    /// Reads the recorded baselines. A missing or unreadable file yields none.
    pub fn read(box_directory: &BoxDirectory) -> Self {
        let contents = fs::read(box_directory.path.join(BASELINES_FILE)).if_found();
        let Some(bytes) = contents.log_error("read the baselines").flatten() else {
            return Self::default();
        };
        postcard::from_bytes(&bytes).log_error("decode the baselines").unwrap_or_default()
    }

    /// Records the entries that are new in `overlay`, and removes the records of those that are
    /// gone. Changes nothing if `should_abort` returns `true` for any entry.
    pub fn update(overlay: &dyn Overlay, mut should_abort: impl FnMut() -> bool) {
        let recorded = Self::read(overlay.box_directory());
        let mut current = Self::default();
        let mut is_aborted = false;
        let walk_result = overlay.walk_entries(&mut |entry| {
            if should_abort() {
                is_aborted = true;
                return WalkControl::Stop;
            }
            current.0.insert(entry.overlay_path.clone().into(), recorded.get_baseline(entry));
            // Below a directory that the host lacks, no path has a baseline.
            match entry.host_metadata {
                Some(_) => WalkControl::Descend,
                None => WalkControl::SkipChildren,
            }
        });
        if walk_result.log_error("walk the overlay").is_some() && !is_aborted && current != recorded
        {
            current.write(overlay.box_directory()).log_error("write the baselines");
        }
    }

    fn write(&self, box_directory: &BoxDirectory) -> io::Result<()> {
        let bytes = postcard::to_vec(self).map_err(io::Error::other)?;
        let path = box_directory.path.join(BASELINES_FILE);
        let temporary_path = box_directory.path.join(TEMPORARY_FILE);
        write_atomically(&path, &temporary_path, &bytes, Durability::Unsynced)
    }

    /// Returns whether the host has changed the path of `entry` since the box first did.
    pub fn has_host_changed(&self, entry: &OverlayEntry) -> bool {
        let baseline = self.get_baseline(entry);
        if baseline.host_stat != entry.host_metadata.as_ref().map(FileStat::new) {
            return true;
        }
        let is_newer = |metadata: &Metadata| change_time(metadata) > baseline.first_changed;
        let removes_directory = entry.is_deleted || !entry.overlay_metadata.is_dir();
        match &entry.host_metadata {
            Some(metadata) if !metadata.is_dir() => is_newer(metadata),
            Some(_) if removes_directory => {
                walk_metadata(&entry.path).any(|child| is_newer(&child))
            }
            _ => false,
        }
    }

    fn get_baseline(&self, entry: &OverlayEntry) -> Baseline {
        self.0.get(entry.overlay_path.as_os_str()).copied().unwrap_or_else(|| Baseline {
            first_changed: entry.first_changed,
            host_stat: entry.host_metadata.as_ref().map(FileStat::new),
        })
    }
}

#[cfg(all(test, unix))]
mod tests {
    use std::time::{Duration, UNIX_EPOCH};

    use super::*;

    /// One entry as release 0.1.0 wrote it, for the overlay path `/rc`.
    const FORMAT_1_BASELINES: &str =
        "0100032f726388f7ffd906afb782b80101a48302010288f7ffd90680bd948e01";

    #[test]
    fn format_1_baselines_are_decoded() {
        let bytes = hex::decode(FORMAT_1_BASELINES).unwrap();
        let baselines: Baselines = postcard::from_bytes(&bytes).unwrap();
        let host_stat = baselines.0[&OsString::from("/rc")].host_stat.unwrap();
        let expected_time = UNIX_EPOCH + Duration::new(1_799_355_272, 298_131_072);
        assert_eq!(host_stat.mode, 0o100_644);
        assert_eq!(host_stat.size_and_change_time, Some((2, expected_time)));
        assert_eq!(postcard::to_vec(&baselines).unwrap(), bytes);
    }
}

//! The catalog lists the snapshots and the runs. Replacing its file commits a command.
//!
//! These types are part of the on-disk format, so their fields must not be reordered.

use borsh::{BorshDeserialize, BorshSerialize};

use super::layout::StoreLayout;
use crate::error::{Error, Result};
use crate::objects::Blob;
use crate::options::Retention;
use crate::run_info::{ChangeCounts, RunAction, RunId, RunInfo, RunStatus};
use crate::stored_path::StoredPath;
use crate::tree::ProjectState;
use crate::{codec, fs, store_files};

#[derive(Default, BorshSerialize, BorshDeserialize)]
pub struct Catalog {
    pub last_run_id: RunId,
    /// Oldest first.
    pub snapshots: Vec<SnapshotRecord>,
    /// Oldest first.
    pub runs: Vec<RunRecord>,
    pub gc_state: GcState,
}

#[derive(BorshSerialize, BorshDeserialize)]
pub struct SnapshotRecord {
    pub name: String,
    pub creation_time_ns: i64,
    pub file_count: u64,
    pub byte_count: u64,
    pub state: ProjectState,
}

#[derive(BorshSerialize, BorshDeserialize)]
pub struct RunRecord {
    pub id: RunId,
    pub start_time_ns: i64,
    pub action: RunAction,
    pub status: RunStatus,
    pub is_undone: bool,
    pub counts: ChangeCounts,
    /// The size that counts toward [`Retention::max_bytes`].
    pub byte_count: u64,
    pub shared_git_directory: Option<StoredPath>,
    /// A list of [`Edit`](crate::tree::Edit).
    pub edits: Blob,
}

impl RunRecord {
    pub fn to_info(&self) -> RunInfo {
        RunInfo {
            id: self.id,
            started: fs::from_unix_ns(self.start_time_ns),
            action: self.action.clone(),
            status: self.status,
            counts: self.counts,
            undone: self.is_undone,
        }
    }

    pub fn is_command(&self) -> bool {
        matches!(self.action, RunAction::Command(_))
    }

    /// Returns whether the run is a restore, an undo or an apply that did not complete.
    pub fn is_interrupted_restore(&self) -> bool {
        self.status == RunStatus::Interrupted && !self.is_command()
    }
}

/// The counters that determine when the next garbage collection is due.
#[derive(Default, BorshSerialize, BorshDeserialize)]
pub struct GcState {
    /// The number of packs after the last collection or merge.
    pub pack_count: u64,
    /// The total size of the packs after the last collection.
    pub pack_bytes: u64,
    /// The size of the runs and snapshots that have been removed since the last collection.
    pub removed_bytes: u64,
    /// Set when the deletion of a snapshot warrants a collection.
    pub is_requested: bool,
}

impl GcState {
    pub(super) fn add_removed_bytes(&mut self, byte_count: u64) {
        self.removed_bytes = self.removed_bytes.saturating_add(byte_count);
    }
}

impl Catalog {
    pub fn load(layout: &StoreLayout) -> Result<Self> {
        let path = layout.catalog_path();
        let Some(bytes) = store_files::read_if_exists(&path)? else {
            return Err(Error::corrupt(&path, "the file is missing"));
        };
        codec::decode_checksummed(&bytes).ok_or_else(|| Error::checksum_mismatch(&path))
    }

    pub fn save(&self, layout: &StoreLayout) -> Result<()> {
        layout.replace_file(&layout.catalog_path(), &codec::encode_checksummed(self))
    }

    pub fn find_snapshot_index(&self, name: &str) -> Option<usize> {
        self.snapshots.iter().position(|snapshot| snapshot.name == name)
    }

    pub fn get_snapshot(&self, name: &str) -> Result<&SnapshotRecord> {
        match self.find_snapshot_index(name) {
            Some(index) => Ok(&self.snapshots[index]),
            None => Err(Error::SnapshotNotFound(name.to_owned())),
        }
    }

    pub fn get_run(&self, id: RunId) -> Result<&RunRecord> {
        self.runs.iter().find(|run| run.id == id).ok_or(Error::RunNotFound(id))
    }

    /// Marks a run as undone. If that run is an undo, its target is no longer undone, and so on.
    pub fn mark_undone(&mut self, mut id: RunId) {
        let mut is_undone = true;
        for run in self.runs.iter_mut().rev() {
            if run.id != id {
                continue;
            }
            run.is_undone = is_undone;
            let RunAction::Undo(target_id) = run.action else { break };
            id = target_id;
            is_undone = !is_undone;
        }
    }

    /// Removes the oldest runs until the history is within `retention`.
    pub fn prune_runs(&mut self, retention: Retention) {
        let mut retained_count = 0;
        let mut total_bytes = 0_u64;
        for run in self.runs.iter().rev() {
            total_bytes = total_bytes.saturating_add(run.byte_count);
            let exceeds_size =
                total_bytes > retention.max_bytes && retained_count >= retention.size_exempt_runs;
            let exceeds_count = retained_count >= retention.max_runs;
            if retained_count > 0 && (exceeds_size || exceeds_count) {
                break;
            }
            retained_count += 1;
        }
        for run in self.runs.drain(..self.runs.len() - retained_count) {
            tracing::debug!(run_id = run.id, byte_count = run.byte_count, "pruning a run");
            self.gc_state.add_removed_bytes(run.byte_count);
        }
    }
}

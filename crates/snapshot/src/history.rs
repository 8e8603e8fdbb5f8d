//! Reads and writes the history: the commands, restores, undos and applies that changed the
//! project.

use std::path::Path;

use crate::changes::count_changes;
use crate::compressed_list::CompressedList;
use crate::error::Result;
use crate::objects::{Blob, BlobSink};
use crate::run_info::{RunAction, RunInfo, RunStatus};
use crate::session::StoreSession;
use crate::storage::{Catalog, RunRecord};
use crate::tree::Edit;

/// A run that is about to be added to the history.
pub struct NewRun<'a> {
    pub start_time_ns: i64,
    pub action: RunAction,
    pub status: RunStatus,
    pub shared_git_directory: Option<&'a Path>,
    pub edits: &'a CompressedList<Edit>,
}

impl StoreSession<'_> {
    pub fn read_edits(&self, run: &RunRecord) -> Result<CompressedList<Edit>> {
        self.objects.read_list(run.edits)?.collect()
    }

    pub fn write_edits(&self, edits: &CompressedList<Edit>) -> Result<Blob> {
        BlobSink::Repair(&self.objects).write_list(edits.len(), edits.pages().map(Ok))
    }

    /// Adds `run` to `catalog`, which the caller must commit.
    pub fn add_run(&self, catalog: &mut Catalog, run: NewRun) -> Result<RunInfo> {
        let mut byte_count = 0;
        for edit in run.edits.iter() {
            byte_count += edit.blobs().map(|blob| blob.size).sum::<u64>();
        }
        let record = RunRecord {
            id: catalog.last_run_id + 1,
            start_time_ns: run.start_time_ns,
            action: run.action,
            status: run.status,
            is_undone: false,
            counts: count_changes(run.edits, run.shared_git_directory),
            byte_count,
            shared_git_directory: run.shared_git_directory.map(Into::into),
            edits: self.write_edits(run.edits)?,
        };
        tracing::debug!(run_id = record.id, counts = ?record.counts, byte_count, "recording a run");
        let info = record.to_info();
        catalog.last_run_id = record.id;
        catalog.runs.push(record);
        Ok(info)
    }
}

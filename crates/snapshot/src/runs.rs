//! The public API for recording and listing runs.

use crate::change_set::ChangeSet;
use crate::checkpoint::RunSummary;
use crate::error::{Error, Result};
use crate::fs;
use crate::run_info::{RunId, RunInfo, RunStatus};
use crate::scan::{ScanMode, SkippedPath};
use crate::storage::{OpenRun, RunRecord, RunSlot};
use crate::store::Store;

const MAX_COMMAND_CHARS: usize = 1000;

/// A command in progress. If [`ActiveRun::finish`] is not called, the run counts as killed, and the
/// next call on the store closes it.
///
/// This value holds a file lock, from which other processes infer that the run is alive. A forked
/// child that may outlive this process must close that descriptor, and must not drop the value.
pub struct ActiveRun {
    store: Store,
    slot: RunSlot,
    record: OpenRun,
    skipped: Vec<SkippedPath>,
    /// Whether the checkpoint before the command wrote a pack.
    has_written_objects: bool,
}

impl Store {
    /// Takes the checkpoint before a command.
    pub fn begin_run(&self, command: &str) -> Result<ActiveRun> {
        let session = self.begin_session()?;
        let scan = session.scan_project(ScanMode::Checkpoint)?;
        let record = OpenRun {
            start_time_ns: fs::current_time_ns(),
            command: command.chars().take(MAX_COMMAND_CHARS).collect(),
            initial_state: scan.state,
        };
        // A run in an unchanged project must not wait for a sync. In a changed project, the scan
        // has already waited for one.
        let has_written_objects = session.objects.has_written();
        let slot = RunSlot::allocate(&self.config.layout, &record, has_written_objects)?;
        Ok(ActiveRun {
            store: self.clone(),
            slot,
            record,
            skipped: scan.skipped,
            has_written_objects,
        })
    }

    /// Records the runs that were killed, so that later changes are not attributed to them.
    ///
    /// Every other call on the store also does this.
    pub fn close_killed_runs(&self) -> Result<()> {
        if self.is_created() {
            self.begin_session()?;
        }
        Ok(())
    }

    /// Returns the runs that changed something, oldest first.
    pub fn list_runs(&self) -> Result<Vec<RunInfo>> {
        let Some(session) = self.begin_session_if_exists()? else { return Ok(Vec::new()) };
        Ok(session.load_catalog()?.runs.iter().map(RunRecord::to_info).collect())
    }

    /// Returns the changes of the run `id`.
    pub fn get_changes(&self, id: RunId) -> Result<ChangeSet> {
        let session = self.begin_session_if_exists()?.ok_or(Error::RunNotFound(id))?;
        let catalog = session.load_catalog()?;
        let run = catalog.get_run(id)?;
        let edits = session.read_edits(run)?;
        ChangeSet::new(self, &session, edits.into_items(), run.shared_git_directory.as_deref())
    }
}

impl ActiveRun {
    /// The paths that the checkpoint before the command skipped, and therefore cannot restore.
    pub fn skipped(&self) -> &[SkippedPath] {
        &self.skipped
    }

    /// Takes the checkpoint after the command, and records the run if anything changed.
    pub fn finish(self, exit_code: i32) -> Result<RunSummary> {
        let session = self.store.begin_session()?;
        let summary = session.close_run(&self.record, RunStatus::Exited(exit_code))?;
        self.slot.release()?;
        if self.has_written_objects || session.objects.has_written() || summary.run.is_some() {
            session.collect_garbage_if_due();
        }
        Ok(summary)
    }
}

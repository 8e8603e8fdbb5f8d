//! Executes a plan in an order that is safe to interrupt: verify, save, record, and then write.

use std::path::Path;

use super::inspect::{ObservedNode, PathInspector};
use super::plan::RestorePlan;
use super::report::{RestoreReport, SkippedEdit, SkippedEditReason};
use super::request::RestoreRequest;
use super::step::StepList;
use super::writer::{RestoreWriter, SkippedSteps};
use crate::changes::{ChangeList, count_changes};
use crate::compressed_list::CompressedList;
use crate::error::Result;
use crate::fs::{self, FileSyncer, PathCursor};
use crate::history::NewRun;
use crate::objects::BlobSink;
use crate::parallel;
use crate::progress::Phase;
use crate::run_info::{RunAction, RunStatus};
use crate::session::StoreSession;
use crate::storage::Catalog;
use crate::tree::{Edit, Node};

impl StoreSession<'_> {
    pub fn execute_plan(&self, plan: RestorePlan) -> Result<RestoreReport> {
        let RestorePlan { changes, request, mut skipped, .. } = plan;
        let shared_git_directory = request.shared_git_directory.as_deref();
        let mut catalog = self.load_catalog()?;
        check_source_exists(&catalog, &request.action)?;
        for contents in &request.unsaved_contents {
            BlobSink::Repair(&self.objects).write_bytes(contents)?;
        }
        self.objects.flush()?;
        self.verify_new_contents(&changes.edits)?;
        let steps = self.save_current_contents(changes.edits, &mut skipped)?;

        let mut run_id = None;
        let mut edits = CompressedList::default();
        if !steps.edits.is_empty() {
            let skipped_steps = self.record_and_write(&mut catalog, &request, &steps)?;
            edits = steps.edits;
            let record = catalog.runs.last_mut().expect("the run has just been recorded");
            record.status = RunStatus::Exited(0);
            run_id = Some(record.id);
            if !skipped_steps.is_empty() {
                edits = self.filter_applied_edits(edits, &skipped_steps, &mut skipped);
                record.counts = count_changes(&edits, shared_git_directory);
                record.edits = self.write_edits(&edits)?;
            }
        }
        if let RunAction::Undo(undone_id) = request.action {
            catalog.mark_undone(undone_id);
        }
        catalog.prune_runs(self.config.options.retention);
        self.commit_catalog(&catalog)?;
        tracing::info!(
            action = ?request.action,
            run_id,
            edit_count = edits.len(),
            skipped_count = skipped.len(),
            "executed a plan"
        );
        self.collect_garbage_if_due();
        skipped.sort_by(|left, right| left.path.cmp(&right.path));
        let changes = ChangeList::new(edits, shared_git_directory);
        Ok(RestoreReport { run: run_id, changes, skipped })
    }

    fn verify_new_contents(&self, edits: &CompressedList<Edit>) -> Result<()> {
        let progress = self.config.start_progress(Phase::Checking);
        for page in edits.pages() {
            let blobs: Vec<_> =
                page.iter().filter_map(|edit| edit.after.as_ref()?.content()).collect();
            self.objects.verify_blobs(&blobs, &progress)?;
        }
        Ok(())
    }

    /// Stores the contents that each edit will replace. Omits the edits whose path has changed
    /// since the plan was made.
    fn save_current_contents(
        &self,
        planned_edits: CompressedList<Edit>,
        skipped: &mut Vec<SkippedEdit>,
    ) -> Result<StepList> {
        let progress = self.config.start_progress(Phase::Saving);
        let inspector =
            PathInspector { sink: BlobSink::Repair(&self.objects), progress: &progress };
        let mut steps = StepList::default();
        for page in planned_edits.into_pages() {
            let observations = parallel::map_in_batches(&page, |cursor, edit| {
                // A creation needs no check, because the writer creates paths exclusively.
                if edit.before.is_none() {
                    return Ok(ObservedNode::default());
                }
                inspector.inspect_path(cursor, &self.config.to_absolute(&edit.path), |_| true)
            })?;
            for (edit, observed) in page.into_iter().zip(observations) {
                if observed.node == Some(Node::Unreadable) {
                    skipped.push(SkippedEdit::new(&edit.path, SkippedEditReason::Unreadable));
                } else if observed.matches(edit.before.as_ref()) {
                    steps.push(Edit { before: observed.node, ..edit }, observed.stat);
                } else if !observed.matches(edit.after.as_ref()) {
                    skipped.push(SkippedEdit::new(&edit.path, SkippedEditReason::EditedSince));
                }
            }
        }
        Ok(steps)
    }

    /// Commits `steps` to the history as an interrupted run, and then modifies the files.
    fn record_and_write(
        &self,
        catalog: &mut Catalog,
        request: &RestoreRequest,
        steps: &StepList,
    ) -> Result<SkippedSteps> {
        self.create_restore_marker()?;
        let run = NewRun {
            start_time_ns: fs::current_time_ns(),
            action: request.action.clone(),
            status: RunStatus::Interrupted,
            shared_git_directory: request.shared_git_directory.as_deref(),
            edits: &steps.edits,
        };
        self.add_run(catalog, run)?;
        self.commit_catalog(catalog)?;

        // The caller of an apply deletes the sources next. Other actions can be repeated from the
        // store, so their files are not synced.
        let syncer =
            (request.action == RunAction::Apply).then(|| FileSyncer::new(steps.edits.len()));
        let skipped_steps = RestoreWriter::new(self, syncer).write_steps(steps)?;
        // After a failure the marker remains, so that the next command removes temporary files.
        self.remove_restore_marker();
        Ok(skipped_steps)
    }

    /// Returns the edits that took effect, and adds the others to `skipped`.
    fn filter_applied_edits(
        &self,
        edits: CompressedList<Edit>,
        skipped_steps: &SkippedSteps,
        skipped: &mut Vec<SkippedEdit>,
    ) -> CompressedList<Edit> {
        let mut applied_edits = CompressedList::default();
        for (index, edit) in edits.into_items().enumerate() {
            match skipped_steps.get(&index) {
                Some(&reason) if edit.is_change() => {
                    skipped.push(SkippedEdit::new(&edit.path, reason));
                    // The old entry may have been removed before the creation of the new one
                    // failed.
                    if edit.before.is_some() && self.is_path_missing(&edit.path) {
                        applied_edits.push(Edit { after: None, ..edit });
                    }
                }
                _ => applied_edits.push(edit),
            }
        }
        applied_edits
    }

    fn is_path_missing(&self, edit_path: &Path) -> bool {
        let path = self.config.to_absolute(edit_path);
        PathCursor::default().stat_path(&path).is_err_and(|error| fs::is_missing(&error))
    }
}

/// Fails if the snapshot or run that a plan came from no longer exists, because its objects are
/// then not protected from garbage collection.
fn check_source_exists(catalog: &Catalog, action: &RunAction) -> Result<()> {
    match action {
        RunAction::Restore(name) => {
            catalog.get_snapshot(name)?;
        }
        RunAction::Undo(run_id) => {
            catalog.get_run(*run_id)?;
        }
        RunAction::Command(_) | RunAction::Apply => {}
    }
    Ok(())
}

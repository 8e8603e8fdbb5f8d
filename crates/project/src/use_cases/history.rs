//! Lists, reviews and undoes runs.

use belljar_common::Result;
use belljar_sandbox::list_overlay_changes;
use belljar_snapshot::{ChangeSet, Error as StoreError, RestorePlan, RunId, RunInfo, Store};

use super::context::ProjectContext;
use super::store::ProjectStore;
use crate::results::{ChangeReport, RunChanges, UndoOptions, UndoReport};

/// An undo that has not been executed. It holds no lock.
pub struct UndoPlan {
    /// The run to undo.
    pub run: RunInfo,
    /// What the undo will change and skip.
    pub edits: RestorePlan,
    store: ProjectStore,
}

impl UndoPlan {
    /// Executes the undo. A path that has changed since the planning is skipped.
    pub fn execute(self) -> Result<UndoReport> {
        tracing::info!(run = self.run.id, "undoing a run");
        Ok(UndoReport { edits: self.store.execute_plan(self.edits)?, undone_run: self.run })
    }
}

impl ProjectContext {
    /// Returns the runs that changed the project, oldest first.
    pub fn list_runs(&self) -> Result<Vec<RunInfo>> {
        self.open_store()?.call(Store::list_runs)
    }

    /// Returns what `run` changed in the project, and what the box holds. `run` defaults to the
    /// newest.
    pub fn get_changes(&self, run: Option<RunId>) -> Result<ChangeReport> {
        // A project that contains a home directory has no history, and `/` cannot have a store.
        let run = if self.has_store() || run.is_some() {
            self.open_store()?.call(|store| read_run_changes(store, run))?
        } else {
            None
        };
        Ok(ChangeReport { run, overlay: list_overlay_changes(&*self.open_overlay())? })
    }

    /// Returns what `run` changed, with access to the contents of the files.
    pub fn diff_run(&self, run: RunId) -> Result<ChangeSet> {
        self.open_store()?.call(|store| store.get_changes(run))
    }

    /// Determines what an undo would change, and changes nothing in the project.
    pub fn plan_undo(&self, options: UndoOptions) -> Result<UndoPlan> {
        let store = self.open_store()?;
        let edits = store.call(|store| store.plan_undo(options.run, options.include_git))?;
        let run_id = edits.undo_target().expect("the plan of an undo names its run");
        let run = store.call(|store| find_run(store.list_runs()?, run_id))?;
        Ok(UndoPlan { run, edits, store })
    }
}

fn read_run_changes(
    store: &Store,
    run_id: Option<RunId>,
) -> belljar_snapshot::Result<Option<RunChanges>> {
    let runs = store.list_runs()?;
    let Some(run_id) = run_id.or(runs.last().map(|run| run.id)) else { return Ok(None) };
    let run = find_run(runs, run_id)?;
    let changes = store.get_changes(run_id)?;
    Ok(Some(RunChanges { run, paths: changes.paths, git_settings: changes.git_settings }))
}

fn find_run(runs: Vec<RunInfo>, run_id: RunId) -> belljar_snapshot::Result<RunInfo> {
    runs.into_iter().find(|run| run.id == run_id).ok_or(StoreError::RunNotFound(run_id))
}

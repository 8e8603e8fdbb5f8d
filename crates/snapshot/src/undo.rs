//! The public API for undoing a run.

use std::collections::HashSet;
use std::path::PathBuf;

use crate::compressed_list::CompressedList;
use crate::error::{Error, Result};
use crate::git;
use crate::restore::{self, RestorePlan, RestoreRequest, SkippedEditReason};
use crate::run_info::{RunAction, RunId};
use crate::session::StoreSession;
use crate::storage::{Catalog, RunRecord};
use crate::store::Store;
use crate::tree::Edit;

impl Store {
    /// Computes the edits that undo a run, without modifying the project.
    ///
    /// `run_id` defaults to the newest run that is neither undone nor an undo. The changes of a
    /// command in a git directory are undone only with `include_git`, or if that directory is no
    /// longer a valid repository.
    pub fn plan_undo(&self, run_id: Option<RunId>, include_git: bool) -> Result<RestorePlan> {
        if !self.is_created() {
            return Err(run_id.map_or(Error::NothingToUndo, Error::RunNotFound));
        }
        let session = self.begin_session()?;
        let catalog = session.load_catalog()?;
        let run = match run_id {
            Some(id) => catalog.get_run(id)?,
            None => find_newest_undoable_run(&catalog)?,
        };
        let shared_git_directory = run.shared_git_directory.as_deref();
        let edits = session.read_edits(run)?;
        let git_edits: CompressedList<_> = edits
            .iter()
            .filter(|edit| git::find_git_directory(&edit.path, shared_git_directory).is_some())
            .collect();
        let mut requested_edits: CompressedList<_> =
            edits.into_items().map(Edit::into_inverse).collect();

        let mut request =
            RestoreRequest::new(&session, RunAction::Undo(run.id), shared_git_directory)?;
        if run.is_interrupted_restore() {
            for edit in requested_edits.iter() {
                request.interrupted_paths.insert(&*edit.path);
            }
        }
        let modified_git_directories =
            find_modified_git_directories(&session, &request, &git_edits)?;
        if !include_git {
            let mut included_directories =
                git::find_broken_repositories(&self.config, &requested_edits, shared_git_directory);
            if !run.is_command() {
                // A restore is undone completely, except in a repository that has been used since.
                for edit in git_edits.iter() {
                    if let Some(directory) = request.find_git_directory(&edit.path)
                        && !modified_git_directories.contains(directory)
                    {
                        included_directories.insert(directory.to_owned());
                    }
                }
            }
            request.filter_git_edits(&mut requested_edits, &included_directories);
        }
        // Later commits may refer to the git objects that the run added.
        requested_edits.retain(|edit| {
            let deletes_object_in_use = edit.after.is_none()
                && request.find_git_directory(&edit.path).is_some_and(|directory| {
                    modified_git_directories.contains(directory)
                        && git::is_object_path(&edit.path, directory)
                });
            !deletes_object_in_use
        });
        // The settings that a restore or an undo wrote are the user's own, and are not reverted.
        if matches!(run.action, RunAction::Command(_) | RunAction::Apply) {
            restore::revert_git_config(&session, &git_edits, &mut request, &mut requested_edits)?;
            restore::revert_git_hooks(&session, &git_edits, &mut request, &mut requested_edits)?;
        }
        session.create_plan(request, requested_edits.into_items())
    }
}

fn find_newest_undoable_run(catalog: &Catalog) -> Result<&RunRecord> {
    catalog
        .runs
        .iter()
        .rfind(|run| !run.is_undone && !matches!(run.action, RunAction::Undo(_)))
        .ok_or(Error::NothingToUndo)
}

/// Returns the git directories in which a path of `git_edits` has been modified since the run.
fn find_modified_git_directories(
    session: &StoreSession,
    request: &RestoreRequest,
    git_edits: &CompressedList<Edit>,
) -> Result<HashSet<PathBuf>> {
    let trial_plan =
        session.create_plan(request.clone(), git_edits.iter().map(Edit::into_inverse))?;
    let mut directories = HashSet::new();
    for skipped in &trial_plan.skipped {
        if skipped.reason == SkippedEditReason::EditedSince
            && let Some(directory) = request.find_git_directory(&skipped.path)
        {
            directories.insert(directory.to_owned());
        }
    }
    Ok(directories)
}

//! The parameters of a plan, including the state that an interrupted attempt left behind.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use crate::compressed_list::CompressedList;
use crate::error::Result;
use crate::fingerprint_set::FingerprintSet;
use crate::git::{self, GitSetting};
use crate::run_info::{RunAction, RunStatus};
use crate::session::StoreSession;
use crate::tree::Edit;

#[derive(Clone, Debug)]
pub struct RestoreRequest {
    pub action: RunAction,
    pub shared_git_directory: Option<PathBuf>,
    /// Paths that an interrupted attempt may have left absent, or as a directory without its final
    /// mode.
    pub interrupted_paths: FingerprintSet,
    /// Edits that restore the modes of the read-only directories that an interrupted attempt made
    /// writable.
    pub pending_mode_edits: Vec<Edit>,
    pub skipped_git_directories: BTreeSet<PathBuf>,
    pub reverted_git_settings: Vec<GitSetting>,
    /// File contents that requested edits refer to, and that the store does not have yet.
    pub unsaved_contents: Vec<Vec<u8>>,
}

impl RestoreRequest {
    /// Creates a request that resumes any interrupted attempts at `action` that end the history.
    pub fn new(
        session: &StoreSession,
        action: RunAction,
        shared_git_directory: Option<&Path>,
    ) -> Result<Self> {
        let mut request = Self {
            action,
            shared_git_directory: shared_git_directory.map(Path::to_owned),
            interrupted_paths: FingerprintSet::default(),
            pending_mode_edits: Vec::new(),
            skipped_git_directories: BTreeSet::new(),
            reverted_git_settings: Vec::new(),
            unsaved_contents: Vec::new(),
        };
        request.load_interrupted_attempts(session)?;
        Ok(request)
    }

    fn load_interrupted_attempts(&mut self, session: &StoreSession) -> Result<()> {
        for run in session.load_catalog()?.runs.iter().rev() {
            if run.status != RunStatus::Interrupted || run.action != self.action || run.is_undone {
                break;
            }
            tracing::info!(run_id = run.id, "resuming an interrupted restore");
            for edit in session.read_edits(run)?.into_items() {
                self.interrupted_paths.insert(&*edit.path);
                if !edit.is_change() {
                    self.pending_mode_edits.push(edit);
                }
            }
        }
        Ok(())
    }

    /// An undo skips the paths that were modified after the run. Other actions overwrite them.
    pub fn preserves_later_edits(&self) -> bool {
        matches!(self.action, RunAction::Undo(_))
    }

    pub fn find_git_directory<'a>(&self, path: &'a Path) -> Option<&'a Path> {
        git::find_git_directory(path, self.shared_git_directory.as_deref())
    }

    /// Removes the edits in git directories, except those in `included_directories`.
    ///
    /// The edits of an interrupted attempt are also retained, because a partially restored
    /// repository can appear to be valid.
    pub fn filter_git_edits(
        &mut self,
        requested_edits: &mut CompressedList<Edit>,
        included_directories: &HashSet<PathBuf>,
    ) {
        requested_edits.retain(|edit| {
            let Some(git_directory) = self.find_git_directory(&edit.path) else { return true };
            let is_retained = self.interrupted_paths.contains(&*edit.path)
                || edit.path.ancestors().any(|ancestor| included_directories.contains(ancestor));
            if !is_retained && !self.skipped_git_directories.contains(git_directory) {
                self.skipped_git_directories.insert(git_directory.to_owned());
            }
            is_retained
        });
    }
}

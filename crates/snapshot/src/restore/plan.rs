//! The public result of planning.

use std::path::PathBuf;

use super::report::SkippedEdit;
use super::request::RestoreRequest;
use crate::changes::ChangeList;
use crate::git::GitSetting;
use crate::run_info::{RunAction, RunId};

/// The changes that a restore or an undo will make. A plan holds no lock, so the user can review it
/// for any length of time.
#[derive(Debug)]
pub struct RestorePlan {
    /// The paths that will be written or deleted.
    pub changes: ChangeList,
    /// The paths that differ but will not be modified.
    pub skipped: Vec<SkippedEdit>,
    /// The git directories that differ but will not be modified, because `include_git` was not set.
    pub skipped_git_directories: Vec<PathBuf>,
    /// The git settings that will be removed or reverted.
    pub git_settings: Vec<GitSetting>,
    pub(super) request: RestoreRequest,
}

impl RestorePlan {
    /// The run that this plan undoes, or `None` if the plan restores a snapshot.
    pub fn undo_target(&self) -> Option<RunId> {
        match self.request.action {
            RunAction::Undo(run_id) => Some(run_id),
            _ => None,
        }
    }
}

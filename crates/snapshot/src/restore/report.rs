//! The public result of executing a plan.

use std::fmt;
use std::path::{Path, PathBuf};

use borsh::{BorshDeserialize, BorshSerialize};
use serde::{Deserialize, Serialize};

use crate::changes::ChangeList;
use crate::run_info::RunId;
use crate::tree::to_public_path;

/// The result of a restore, an undo or an apply.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RestoreReport {
    /// The run that records the operation, or `None` if nothing was changed. Undoing that run
    /// restores the previous state.
    pub run: Option<RunId>,
    /// The paths that were written or deleted.
    pub changes: ChangeList,
    /// The paths that were skipped, by the plan or during its execution.
    pub skipped: Vec<SkippedEdit>,
}

/// A requested edit that is not applied.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SkippedEdit {
    /// Relative to the project, or absolute outside the project.
    #[serde(with = "belljar_common::serde_path")]
    pub path: PathBuf,
    /// Why the edit is not applied.
    pub reason: SkippedEditReason,
}

impl SkippedEdit {
    pub(super) fn new(edit_path: &Path, reason: SkippedEditReason) -> Self {
        Self { path: to_public_path(edit_path), reason }
    }
}

/// Why an edit is not applied. It displays as a short phrase that can follow the path.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize, Serialize, Deserialize,
)]
pub enum SkippedEditReason {
    /// The path has changed since the run, or since the plan was made.
    EditedSince,
    /// The requested contents were never saved.
    NotSaved,
    /// The run added the file, which exceeds the size limit for checkpoints.
    Oversized,
    /// Snapshots exclude the path, because of its type or its location.
    Excluded,
    /// The user lacks read permission, so the current contents cannot be saved first.
    Unreadable,
    /// The directory has an entry that is not being removed.
    NotEmpty,
    /// An ancestor of the path is a file or a symlink.
    ParentNotDirectory,
    /// The operating system denied the modification.
    PermissionDenied,
}

impl fmt::Display for SkippedEditReason {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::EditedSince => "edited since",
            Self::NotSaved => "no copy was saved",
            Self::Oversized => "too large for a checkpoint",
            Self::Excluded => "excluded from snapshots",
            Self::Unreadable => "unreadable",
            Self::NotEmpty => "directory not empty",
            Self::ParentNotDirectory => "its parent is not a directory",
            Self::PermissionDenied => "permission denied",
        })
    }
}

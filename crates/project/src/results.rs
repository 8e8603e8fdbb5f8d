//! The options and results of the use cases. All can be sent between processes.

use std::path::PathBuf;

use belljar_common::{Error, ErrorKind, Result};
use belljar_sandbox::OverlayChange;
use belljar_snapshot::{ChangeList, GitSetting, RestoreReport, RunId, RunInfo, SkippedEdit};
use serde::{Deserialize, Serialize};

/// What one run changed in the project.
#[derive(Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RunChanges {
    /// The run.
    pub run: RunInfo,
    /// The paths that the run changed.
    pub paths: ChangeList,
    /// The settings and hooks that the run added, and that make git run a program.
    pub git_settings: Vec<GitSetting>,
}

/// What a run changed in the project, and what the box holds.
#[derive(Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ChangeReport {
    /// The run's changes, or `None` if no run has changed the project.
    pub run: Option<RunChanges>,
    /// The writes of all runs that were redirected into the box, sorted by path.
    pub overlay: Vec<OverlayChange>,
}

/// What an undo, a restore or an apply did on the host.
#[derive(Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct EditReport {
    /// The run that records these edits, so that they can be undone. `None` if there were none.
    pub run: Option<RunId>,
    /// The paths that were written or deleted.
    pub changes: ChangeList,
    /// The paths that were not changed although they differ, each with the reason.
    pub skipped: Vec<SkippedEdit>,
    /// The git directories that differ, and were not changed because `include_git` was not set.
    #[serde(with = "belljar_common::serde_path")]
    pub skipped_git_directories: Vec<PathBuf>,
    /// The settings and hooks that made git run a program, and were removed or reverted.
    pub reverted_git_settings: Vec<GitSetting>,
}

impl From<RestoreReport> for EditReport {
    fn from(report: RestoreReport) -> Self {
        Self {
            run: report.run,
            changes: report.changes,
            skipped: report.skipped,
            skipped_git_directories: Vec::new(),
            reverted_git_settings: Vec::new(),
        }
    }
}

/// Selects what to undo.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct UndoOptions {
    /// The run to undo. Defaults to the newest that is neither undone nor itself an undo.
    pub run: Option<RunId>,
    /// Also reverts what the run did in git directories, its commits included.
    pub include_git: bool,
}

/// The result of an undo.
#[derive(Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct UndoReport {
    /// The run that was undone, as it was before the undo.
    pub undone_run: RunInfo,
    /// What the undo did.
    pub edits: EditReport,
}

/// Selects what to restore from a snapshot, and where.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct RestoreOptions {
    /// The paths to restore, relative to the project. Empty means all.
    #[serde(with = "belljar_common::serde_path")]
    pub paths: Vec<PathBuf>,
    /// Also restores git directories, which discards later commits.
    pub include_git: bool,
    /// Restores into this directory, relative to the current one, instead of into the project.
    #[serde(with = "belljar_common::serde_path")]
    pub destination: Option<PathBuf>,
}

/// How the project differs from a snapshot.
#[derive(Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SnapshotDiff {
    /// The paths that differ.
    pub paths: ChangeList,
    /// A unified diff of the paths outside git directories.
    pub patch: Vec<u8>,
}

/// Selects which of the box's changes to apply to the host.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ApplyOptions {
    /// Applies the changes at and below these paths. Empty means all changes.
    /// A relative path starts at the project, and `~` is the home directory.
    #[serde(with = "belljar_common::serde_path")]
    pub paths: Vec<PathBuf>,
    /// Also deletes the paths that were deleted in the box.
    pub include_deletions: bool,
}

/// The result of an apply. [`Self::check`] tests whether it is complete.
#[derive(Debug, Serialize, Deserialize)]
#[non_exhaustive]
#[must_use]
pub struct ApplyReport {
    /// What was done on the host.
    pub edits: EditReport,
    /// The deletions that stay in the box, because `include_deletions` was not set.
    pub deletions: Vec<OverlayChange>,
    /// The changes that stay in the box, because the host has changed their paths since.
    pub conflicts: Vec<OverlayChange>,
}

impl ApplyReport {
    /// Fails if a selected change, other than one of [`Self::deletions`], was not applied.
    pub fn check(&self) -> Result<()> {
        if !self.conflicts.is_empty() {
            let message =
                "the host has changed some paths since the box did, so they were not applied";
            let hint = "compare them with `belljar changes --diff`; \
                `belljar reset PATH` drops the box's version";
            return Err(Error::new(ErrorKind::Conflict, message).with_hint(hint));
        }
        if !self.edits.skipped.is_empty() {
            let message = "some paths could not be applied, and stay in the box";
            return Err(Error::new(ErrorKind::Io, message));
        }
        Ok(())
    }
}

/// One project's box.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct BoxInfo {
    /// The box's name, which is the value of `BELLJAR_BOX` inside it.
    pub name: String,
    /// The project directory.
    #[serde(with = "belljar_common::serde_path")]
    pub project: PathBuf,
    /// Whether the box is in use.
    pub status: BoxStatus,
    /// The size of the files that the box holds, in bytes.
    pub disk_usage: u64,
}

/// Whether a box is in use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum BoxStatus {
    /// A command is running in the box.
    Running,
    /// No command is running in the box.
    Idle,
    /// No command is running in the box, and its project no longer exists.
    Orphaned,
}

//! The JSON form of results, as `--json` prints them and RPC returns them.

use std::path::Path;
use std::time::SystemTime;

use belljar_policy::HostEnvironment;
use belljar_sandbox::OverlayChange;
use belljar_snapshot::{
    ChangeCounts, ChangeKind, ChangeList, GitSetting, RunInfo, RunStatus, SkippedEdit, SnapshotInfo,
};
use schemars::JsonSchema;
use serde::Serialize;

use crate::report::{ChangedPath, format_action, to_timestamp};
use crate::results::{
    ApplyReport, BoxInfo, BoxStatus, ChangeReport, EditReport, SnapshotDiff, UndoReport,
};

/// A run that changed the project.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct RunRecord {
    /// The run's number.
    pub id: u64,
    /// The start time, in RFC 3339 format.
    pub started: String,
    /// The command line, or the restore, undo or apply that the run was.
    pub command: String,
    /// The exit code, or null if the run was killed.
    pub status: Option<i32>,
    /// Whether the run has been undone.
    pub undone: bool,
    /// The number of paths added outside git directories.
    pub added: u64,
    /// The number of paths changed outside git directories.
    pub changed: u64,
    /// The number of paths deleted outside git directories.
    pub deleted: u64,
    /// The number of paths added, changed or deleted in git directories.
    pub git: u64,
}

impl From<&RunInfo> for RunRecord {
    fn from(run: &RunInfo) -> Self {
        let ChangeCounts { added, changed, deleted, git } = run.counts;
        Self {
            id: run.id,
            started: format_rfc3339(run.started),
            command: format_action(&run.action),
            status: match run.status {
                RunStatus::Exited(exit_code) => Some(exit_code),
                RunStatus::Interrupted => None,
            },
            undone: run.undone,
            added,
            changed,
            deleted,
            git,
        }
    }
}

/// A named snapshot.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct SnapshotRecord {
    /// The snapshot's name.
    pub name: String,
    /// The creation time, in RFC 3339 format.
    pub created: String,
    /// The number of regular files.
    #[serde(rename = "files")]
    pub file_count: u64,
    /// The total size of the files.
    #[serde(rename = "bytes")]
    pub byte_count: u64,
}

impl From<&SnapshotInfo> for SnapshotRecord {
    fn from(snapshot: &SnapshotInfo) -> Self {
        Self {
            name: snapshot.name.clone(),
            created: format_rfc3339(snapshot.created),
            file_count: snapshot.file_count,
            byte_count: snapshot.byte_count,
        }
    }
}

/// What a run changed in the project, and what the box holds.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ChangesRecord {
    /// The run, or null if no run has changed the project.
    pub run: Option<RunRecord>,
    /// What the run changed in the project.
    pub project: Vec<ChangeRecord>,
    /// The settings and hooks that the run added, and that make git run a program.
    pub git_settings: Vec<GitSettingRecord>,
    /// The writes of all runs that were redirected into the box.
    #[serde(rename = "box")]
    pub overlay: Vec<ChangeRecord>,
}

impl ChangesRecord {
    /// Converts `report`. Paths inside the project of `host` become relative.
    pub fn new(host: &HostEnvironment, report: &ChangeReport) -> Self {
        let run = report.run.as_ref();
        Self {
            run: run.map(|changes| (&changes.run).into()),
            project: run.map_or_default(|changes| convert_change_list(host, &changes.paths)),
            git_settings: run.map_or_default(|changes| convert_all(&changes.git_settings)),
            overlay: convert_overlay_changes(host, &report.overlay),
        }
    }
}

/// One changed path.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ChangeRecord {
    /// The path, relative to the project if it is inside the project.
    pub path: String,
    /// The bytes of the path. Present only if the path is not UTF-8.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path_bytes: Option<Vec<u8>>,
    /// What happened to the path.
    #[serde(rename = "change")]
    pub kind: ChangeKindRecord,
    /// Whether the path is a directory.
    #[serde(rename = "folder")]
    pub is_directory: bool,
    /// Whether the path is in a git directory.
    #[serde(rename = "git")]
    pub is_in_git_directory: bool,
    /// Whether the host has changed the path since the box did.
    #[serde(rename = "hides_newer")]
    pub is_outdated: bool,
}

impl ChangeRecord {
    fn new(host: &HostEnvironment, change: &ChangedPath) -> Self {
        let path = change.path.trim_prefix(&host.project);
        let path = if path.is_empty() { Path::new(".") } else { path };
        Self {
            path: path.to_string_lossy().into(),
            path_bytes: path.to_str().is_none().then(|| path.as_os_str().as_encoded_bytes().into()),
            kind: match change.kind {
                ChangeKind::Added => ChangeKindRecord::Added,
                ChangeKind::Changed => ChangeKindRecord::Changed,
                ChangeKind::Deleted => ChangeKindRecord::Deleted,
            },
            is_directory: change.is_directory,
            is_in_git_directory: change.git_directory.is_some(),
            is_outdated: change.is_outdated,
        }
    }
}

/// What happened to a path.
#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ChangeKindRecord {
    /// The path did not exist before.
    Added,
    /// The contents, mode or file type differ.
    Changed,
    /// The path no longer exists.
    Deleted,
}

/// A setting or a hook that makes git run a program.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct GitSettingRecord {
    /// The config file, or the directory of the hook.
    pub file: String,
    /// The setting's name, or `hook`.
    pub key: String,
    /// The setting's value.
    pub value: String,
}

impl From<&GitSetting> for GitSettingRecord {
    fn from(setting: &GitSetting) -> Self {
        let file = setting.file.to_string_lossy().into();
        Self { file, key: setting.key.clone(), value: setting.value.clone() }
    }
}

/// What an undo, a restore or an apply did on the host.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct EditsRecord {
    /// The run that records these edits, so that they can be undone. Null if there were none.
    pub run: Option<u64>,
    /// The paths that were written or deleted.
    pub changes: Vec<ChangeRecord>,
    /// The paths that were not changed although they differ.
    pub skipped: Vec<SkippedEditRecord>,
    /// The git directories that differ, and were not changed because `git` was not requested.
    pub skipped_git_directories: Vec<String>,
    /// The settings and hooks that made git run a program, and were removed or reverted.
    pub reverted_git_settings: Vec<GitSettingRecord>,
}

impl EditsRecord {
    /// Converts `report`. Paths inside the project of `host` become relative.
    pub fn new(host: &HostEnvironment, report: &EditReport) -> Self {
        let git_directories = report.skipped_git_directories.iter();
        Self {
            run: report.run,
            changes: convert_change_list(host, &report.changes),
            skipped: convert_all(&report.skipped),
            skipped_git_directories: git_directories
                .map(|path| path.to_string_lossy().into())
                .collect(),
            reverted_git_settings: convert_all(&report.reverted_git_settings),
        }
    }
}

/// A path that was not changed although it differs.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct SkippedEditRecord {
    /// The path, relative to the project if it is inside the project.
    pub path: String,
    /// Why the path was not changed.
    pub reason: String,
}

impl From<&SkippedEdit> for SkippedEditRecord {
    fn from(edit: &SkippedEdit) -> Self {
        Self { path: edit.path.to_string_lossy().into(), reason: edit.reason.to_string() }
    }
}

/// The result of an undo.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct UndoRecord {
    /// The run that was undone, as it was before the undo.
    pub undone_run: RunRecord,
    /// What the undo did.
    pub edits: EditsRecord,
}

impl UndoRecord {
    /// Converts `report`. Paths inside the project of `host` become relative.
    pub fn new(host: &HostEnvironment, report: &UndoReport) -> Self {
        Self {
            undone_run: (&report.undone_run).into(),
            edits: EditsRecord::new(host, &report.edits),
        }
    }
}

/// The result of an apply.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ApplyRecord {
    /// What was done on the host.
    pub edits: EditsRecord,
    /// The deletions that stay in the box, because deletions were not requested.
    pub deletions: Vec<ChangeRecord>,
    /// The changes that stay in the box, because the host has changed their paths since.
    pub conflicts: Vec<ChangeRecord>,
}

impl ApplyRecord {
    /// Converts `report`. Paths inside the project of `host` become relative.
    pub fn new(host: &HostEnvironment, report: &ApplyReport) -> Self {
        Self {
            edits: EditsRecord::new(host, &report.edits),
            deletions: convert_overlay_changes(host, &report.deletions),
            conflicts: convert_overlay_changes(host, &report.conflicts),
        }
    }
}

/// How the project differs from a snapshot.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct DiffRecord {
    /// The paths that differ.
    pub changes: Vec<ChangeRecord>,
    /// A unified diff of the paths outside git directories. Invalid UTF-8 is replaced by U+FFFD.
    pub patch: String,
}

impl DiffRecord {
    /// Converts `diff`. Paths inside the project of `host` become relative.
    pub fn new(host: &HostEnvironment, diff: &SnapshotDiff) -> Self {
        let patch = String::from_utf8_lossy(&diff.patch).into();
        Self { changes: convert_change_list(host, &diff.paths), patch }
    }
}

/// One project's box.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct BoxRecord {
    /// The box's name.
    pub name: String,
    /// The project directory.
    pub project: String,
    /// Whether the box is in use.
    pub status: BoxStatus,
    /// The size of the files that the box holds.
    pub bytes: u64,
}

impl From<&BoxInfo> for BoxRecord {
    fn from(info: &BoxInfo) -> Self {
        Self {
            name: info.name.clone(),
            project: info.project.to_string_lossy().into(),
            status: info.status,
            bytes: info.disk_usage,
        }
    }
}

/// Converts each of `values` to its record.
pub fn convert_all<'a, T, R: From<&'a T>>(values: &'a [T]) -> Vec<R> {
    values.iter().map(R::from).collect()
}

fn convert_change_list(host: &HostEnvironment, changes: &ChangeList) -> Vec<ChangeRecord> {
    let paths = changes.iter().map(|change| ChangedPath::from_change(host, &change));
    paths.map(|path| ChangeRecord::new(host, &path)).collect()
}

fn convert_overlay_changes(host: &HostEnvironment, changes: &[OverlayChange]) -> Vec<ChangeRecord> {
    changes.iter().map(|change| ChangeRecord::new(host, &change.into())).collect()
}

fn format_rfc3339(time: SystemTime) -> String {
    to_timestamp(time).to_string()
}

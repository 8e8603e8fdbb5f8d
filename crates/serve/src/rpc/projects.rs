//! The `project` method: commands, history, snapshots and boxes.

use std::path::PathBuf;

use belljar_policy::HostEnvironment;
use belljar_project::records::{
    ApplyRecord, BoxRecord, ChangesRecord, DiffRecord, EditsRecord, RunRecord, SnapshotRecord,
    UndoRecord, convert_all,
};
use belljar_project::{ApplyOptions, Project, RestoreOptions, RunId, UndoOptions};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::commands::{CommandOutput, ProjectRun};
use super::error::{RpcError, RpcResult};
use super::method::{CallContext, Method};

/// Performs an action on a project, without asking for confirmation.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ProjectParams {
    /// The project directory, relative to the server's. Defaults to the server's.
    #[serde(rename = "project")]
    directory: Option<PathBuf>,
    action: ProjectAction,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
enum ProjectAction {
    /// Runs a command in the box, and waits for it to exit.
    Run(Box<ProjectRun>),
    /// Lists the runs that changed the project, oldest first.
    #[serde(rename = "runs")]
    ListRuns,
    /// Lists the changes of a run, by default the newest, and those that the box holds.
    #[serde(rename = "changes")]
    GetChanges { run: Option<RunId> },
    /// Reverts a run, by default the newest that is not undone.
    Undo {
        run: Option<RunId>,
        /// Also reverts git directories.
        #[serde(rename = "git")]
        include_git: bool,
    },
    /// Saves the project as a snapshot with this name.
    CreateSnapshot(String),
    /// Lists the snapshots, oldest first.
    #[serde(rename = "snapshots")]
    ListSnapshots,
    /// Restores a snapshot, after saving what that replaces.
    RestoreSnapshot {
        name: String,
        /// Empty means all paths.
        paths: Vec<PathBuf>,
        /// Also restores git directories.
        #[serde(rename = "git")]
        include_git: bool,
    },
    /// Compares the project with the snapshot with this name.
    DiffSnapshot(String),
    /// Deletes the snapshot with this name.
    DeleteSnapshot(String),
    /// Moves the box's changes to the host. Requires either `paths` or `all`.
    Apply {
        #[serde(default)]
        paths: Vec<PathBuf>,
        #[serde(default)]
        all: bool,
        /// Also deletes the paths that were deleted in the box.
        #[serde(default, rename = "deletions")]
        include_deletions: bool,
    },
    /// Discards the box's changes, which cannot be undone. Requires either `paths` or `all`.
    Reset {
        #[serde(default)]
        paths: Vec<PathBuf>,
        #[serde(default)]
        all: bool,
    },
    /// Lists the boxes of all projects.
    #[serde(rename = "boxes")]
    ListBoxes,
    /// Removes the boxes of the projects that no longer exist, and lists them.
    PruneBoxes,
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
pub enum ProjectResult {
    None,
    Output(CommandOutput),
    Runs(Vec<RunRecord>),
    Changes(ChangesRecord),
    Undo(UndoRecord),
    Snapshot(SnapshotRecord),
    Snapshots(Vec<SnapshotRecord>),
    Edits(EditsRecord),
    Diff(DiffRecord),
    Apply(ApplyRecord),
    Boxes(Vec<BoxRecord>),
}

impl Method for ProjectParams {
    const NAME: &str = "project";

    type Output = ProjectResult;

    fn execute(self, context: &CallContext) -> RpcResult<ProjectResult> {
        let project = Project::new(context.base_directory.join(self.directory.unwrap_or_default()));
        // An action calls this before it edits anything, so that an edit never loses its result.
        let get_host = || HostEnvironment::current(Some(project.directory()));
        Ok(match self.action {
            ProjectAction::Run(run) => {
                ProjectResult::Output(run.execute(&project, context.request_id)?)
            }
            ProjectAction::ListRuns => ProjectResult::Runs(convert_all(&project.list_runs()?)),
            ProjectAction::GetChanges { run } => {
                ProjectResult::Changes(ChangesRecord::new(&get_host()?, &project.get_changes(run)?))
            }
            ProjectAction::Undo { run, include_git } => {
                let options = UndoOptions { run, include_git };
                ProjectResult::Undo(UndoRecord::new(&get_host()?, &project.undo(options)?))
            }
            ProjectAction::CreateSnapshot(name) => {
                let created = project.create_snapshot(&name)?;
                ProjectResult::Snapshot(SnapshotRecord::from(&created.snapshot))
            }
            ProjectAction::ListSnapshots => {
                ProjectResult::Snapshots(convert_all(&project.list_snapshots()?))
            }
            ProjectAction::RestoreSnapshot { name, paths, include_git } => {
                let host = get_host()?;
                let options = RestoreOptions { paths, include_git, destination: None };
                let report = project.restore_snapshot(&name, options)?;
                ProjectResult::Edits(EditsRecord::new(&host, &report))
            }
            ProjectAction::DiffSnapshot(name) => {
                ProjectResult::Diff(DiffRecord::new(&get_host()?, &project.diff_snapshot(&name)?))
            }
            ProjectAction::DeleteSnapshot(name) => {
                project.delete_snapshot(&name)?;
                ProjectResult::None
            }
            ProjectAction::Apply { paths, all, include_deletions } => {
                validate_selection(&paths, all)?;
                let options = ApplyOptions { paths, include_deletions };
                ProjectResult::Apply(ApplyRecord::new(&get_host()?, &project.apply(options)?))
            }
            ProjectAction::Reset { paths, all } => {
                validate_selection(&paths, all)?;
                if all {
                    project.reset()?;
                } else {
                    project.reset_paths(paths)?;
                }
                ProjectResult::None
            }
            ProjectAction::ListBoxes => ProjectResult::Boxes(convert_all(&project.list_boxes()?)),
            ProjectAction::PruneBoxes => ProjectResult::Boxes(convert_all(&project.prune_boxes()?)),
        })
    }
}

/// Requires `all` to be explicit, so that a computed list that is empty never selects everything.
fn validate_selection(paths: &[PathBuf], all: bool) -> RpcResult<()> {
    match (paths, all) {
        ([], false) => Err(RpcError::invalid("`paths` is empty and `all` is not set")),
        ([_, ..], true) => Err(RpcError::invalid("`paths` and `all` are mutually exclusive")),
        _ => Ok(()),
    }
}

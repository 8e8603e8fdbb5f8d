//! The history, snapshots and box of a project.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use belljar_common::serde_path::PathField;
use belljar_common::{Context, Result};
use belljar_snapshot::{CreatedSnapshot, RunId, RunInfo, SnapshotInfo};
use serde::de::DeserializeOwned;

use super::command::Command;
use super::worker_process::{Worker, WorkerEnvironment, build_no_response_error};
use crate::protocol::{Envelope, Request};
use crate::results::{
    ApplyOptions, ApplyReport, BoxInfo, ChangeReport, EditReport, RestoreOptions, SnapshotDiff,
    UndoOptions, UndoReport,
};

/// A project directory, with its history, its snapshots and its box.
///
/// Each call starts a `belljar` process and blocks until that exits, so any thread can make one.
/// No call prompts for confirmation.
///
/// ```no_run
/// # use belljar_project as belljar;
/// use belljar::{Project, UndoOptions};
///
/// let project = Project::new("app");
/// let outcome = project.command("npm").arg("update").status()?;
/// if let Some(changes) = project.get_changes(None)?.run {
///     for change in changes.paths.iter() {
///         println!("{:?} {}", change.kind, change.path.display());
///     }
///     if outcome.status != 0 {
///         project.undo(UndoOptions { run: Some(changes.run.id), include_git: false })?;
///     }
/// }
/// # Ok::<(), belljar_common::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Project {
    directory: PathBuf,
    environment: WorkerEnvironment,
}

impl Project {
    /// Refers to the project at `directory`, without accessing it.
    pub fn new(directory: impl AsRef<Path>) -> Self {
        Self { directory: directory.as_ref().into(), environment: WorkerEnvironment::default() }
    }

    /// Sets an environment variable for every call, as [`Command::env`] does for one run.
    #[must_use]
    pub fn env(mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
        self.environment.set(name.as_ref(), value.as_ref());
        self
    }

    /// Removes the variables of this process, and those that were set so far.
    #[must_use]
    pub fn env_clear(mut self) -> Self {
        self.environment.clear();
        self
    }

    /// Returns the directory, as it was passed to [`Self::new`].
    pub fn directory(&self) -> &Path {
        &self.directory
    }

    /// Returns a command that runs `program` in this project's box.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        Command::new(program).project(&self.directory).with_environment(self.environment.clone())
    }

    /// Returns the runs that changed the project, oldest first.
    pub fn list_runs(&self) -> Result<Vec<RunInfo>> {
        self.call_worker(Request::ListRuns)
    }

    /// Returns what `run` changed in the project, and what the box holds. `run` defaults to the
    /// newest.
    pub fn get_changes(&self, run: Option<RunId>) -> Result<ChangeReport> {
        self.call_worker(Request::GetChanges(run))
    }

    /// Reverts what a run changed in the project. A path that has changed since is skipped.
    pub fn undo(&self, options: UndoOptions) -> Result<UndoReport> {
        self.call_worker(Request::Undo(options))
    }

    /// Saves the project as the snapshot `name`.
    pub fn create_snapshot(&self, name: &str) -> Result<CreatedSnapshot> {
        self.call_worker(Request::CreateSnapshot { name: name.into() })
    }

    /// Returns the project's snapshots, oldest first.
    pub fn list_snapshots(&self) -> Result<Vec<SnapshotInfo>> {
        self.call_worker(Request::ListSnapshots)
    }

    /// Restores the snapshot `name`, after saving what that replaces.
    pub fn restore_snapshot(&self, name: &str, options: RestoreOptions) -> Result<EditReport> {
        self.call_worker(Request::RestoreSnapshot { name: name.into(), options })
    }

    /// Returns what has changed since the snapshot `name`.
    pub fn diff_snapshot(&self, name: &str) -> Result<SnapshotDiff> {
        self.call_worker(Request::DiffSnapshot { name: name.into() })
    }

    /// Deletes the snapshot `name`.
    pub fn delete_snapshot(&self, name: &str) -> Result<()> {
        self.call_worker(Request::DeleteSnapshot { name: name.into() })
    }

    /// Moves changes from the box to the host, after saving what they replace.
    ///
    /// A conflict is not an error of this call: see [`ApplyReport::check`]. The error has the kind
    /// `Busy` while a command is running in the box.
    pub fn apply(&self, options: ApplyOptions) -> Result<ApplyReport> {
        self.call_worker(Request::Apply(options))
    }

    /// Discards everything that the box holds. This cannot be undone.
    pub fn reset(&self) -> Result<()> {
        self.call_worker(Request::Reset)
    }

    /// Discards the box's changes at and below `paths`, and returns those paths made absolute.
    /// This cannot be undone.
    pub fn reset_paths(
        &self,
        paths: impl IntoIterator<Item = impl AsRef<Path>>,
    ) -> Result<Vec<PathBuf>> {
        let paths = paths.into_iter().map(|path| path.as_ref().into()).collect();
        self.call_worker(Request::ResetPaths(paths)).map(PathField::decode)
    }

    /// Returns the boxes of all of the user's projects, sorted by project.
    pub fn list_boxes(&self) -> Result<Vec<BoxInfo>> {
        self.call_worker(Request::ListBoxes)
    }

    /// Removes and returns the boxes of all projects that no longer exist. Their snapshots stay.
    pub fn prune_boxes(&self) -> Result<Vec<BoxInfo>> {
        self.call_worker(Request::PruneBoxes)
    }

    fn call_worker<T: DeserializeOwned + Send + 'static>(&self, request: Request) -> Result<T> {
        let mut command = self.environment.build_worker_command()?;
        command.stdin(Stdio::null()).stdout(Stdio::null());
        let envelope = Envelope { project: self.directory.clone(), request };
        let mut worker = Worker::spawn(command, envelope)?;
        let status = worker.process.wait().context("wait for the belljar program")?;
        worker.take_response().unwrap_or_else(|| Err(build_no_response_error(status)))
    }
}

//! A project, its state and its runtime.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use belljar_common::escape::escape_for_display;
use belljar_common::{Error, ErrorKind, Result};
use belljar_policy::{HostEnvironment, find_shared_git_directory};
use belljar_sandbox::{Overlay, Runtime, StateDirectory, box_lock, select_runtime};
use belljar_snapshot::Store;

use super::store::{ProgressReporter, ProjectStore};

/// The use cases of one project, executed in this process, which must have one thread.
pub struct ProjectContext {
    pub(super) host: HostEnvironment,
    pub(super) state: StateDirectory,
    pub(super) runtime: &'static dyn Runtime,
    progress_reporter: Option<Arc<dyn ProgressReporter>>,
}

impl ProjectContext {
    /// Locates the state of `directory`, which defaults to the current one. Creates nothing.
    pub fn open(directory: Option<&Path>) -> Result<Self> {
        let host = HostEnvironment::current(directory)?;
        let state = StateDirectory::locate(&host)?;
        let runtime = select_runtime(None)?;
        tracing::debug!(project = ?host.project, state = ?state.path(), "opened the project");
        Ok(Self { host, state, runtime, progress_reporter: None })
    }

    /// Reports the progress of each operation on the snapshot store to `reporter`.
    pub fn set_progress_reporter(&mut self, reporter: Arc<dyn ProgressReporter>) {
        self.progress_reporter = Some(reporter);
    }

    /// Returns the project's path, and the user's directories and variables.
    pub fn host(&self) -> &HostEnvironment {
        &self.host
    }

    /// Returns the runtime that runs this project's commands.
    pub fn runtime(&self) -> &'static dyn Runtime {
        self.runtime
    }

    pub(super) fn open_overlay(&self) -> Box<dyn Overlay> {
        self.runtime.open_overlay(&self.state.box_directory(&self.host.project))
    }

    pub(super) fn has_store(&self) -> bool {
        Store::exists(&self.state.snapshot_directory(&self.host.project))
    }

    pub(super) fn open_store(&self) -> Result<ProjectStore> {
        self.state.prepare()?;
        self.open_prepared_store(find_shared_git_directory(&self.host.project))
    }

    /// For a run, which has already prepared the state directory and inspected the repository.
    pub(super) fn open_prepared_store(
        &self,
        shared_git_directory: Option<PathBuf>,
    ) -> Result<ProjectStore> {
        let reporter = self.progress_reporter.clone();
        ProjectStore::open(&self.state, &self.host.project, shared_git_directory, reporter)
    }
}

/// Locks `overlay` exclusively, unless its box does not exist.
pub(super) fn lock_if_exists(overlay: &dyn Overlay) -> Result<Option<File>> {
    if !box_lock::exists(overlay.box_directory()) {
        return Ok(None);
    }
    overlay.lock_exclusive().map(Some)
}

pub(super) fn build_no_change_error(path: &Path) -> Error {
    let message = format!("the box holds no change to {}", escape_for_display(path));
    Error::new(ErrorKind::NotFound, message).with_hint("`belljar changes` lists what it holds")
}

//! Creates, compares and restores named snapshots.

use belljar_common::{Error, ErrorKind, Result};
use belljar_snapshot::{ChangeSet, CreatedSnapshot, SnapshotInfo, Store};

use super::context::ProjectContext;
use crate::results::{EditReport, RestoreOptions};

impl ProjectContext {
    /// Saves the project as the snapshot `name`.
    pub fn create_snapshot(&self, name: &str) -> Result<CreatedSnapshot> {
        let store = self.open_store()?;
        if !self.host.project.is_dir() {
            return Err(Error::new(ErrorKind::NotFound, "the project directory does not exist")
                .with_hint("check the path after -C"));
        }
        store.call(|store| store.create_snapshot(name))
    }

    /// Returns the project's snapshots, oldest first.
    pub fn list_snapshots(&self) -> Result<Vec<SnapshotInfo>> {
        self.open_store()?.call(Store::list_snapshots)
    }

    /// Restores the snapshot `name`, after saving what that replaces.
    pub fn restore_snapshot(&self, name: &str, options: RestoreOptions) -> Result<EditReport> {
        let RestoreOptions { paths, include_git, destination } = options;
        let options = belljar_snapshot::RestoreOptions { paths, include_git, destination };
        let store = self.open_store()?;
        let plan = store.call(|store| store.plan_restore(name, &options))?;
        store.execute_plan(plan)
    }

    /// Returns what has changed since the snapshot `name`, with access to the files' contents.
    pub fn diff_snapshot(&self, name: &str) -> Result<ChangeSet> {
        self.open_store()?.call(|store| store.diff_snapshot(name))
    }

    /// Deletes the snapshot `name`.
    pub fn delete_snapshot(&self, name: &str) -> Result<()> {
        self.open_store()?.call(|store| store.delete_snapshot(name))
    }
}

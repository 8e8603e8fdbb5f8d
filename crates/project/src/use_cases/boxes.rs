//! Lists and removes the boxes of all projects.

use std::path::Path;

use belljar_common::Result;
use belljar_policy::BoxDirectory;
use belljar_sandbox::box_lock;

use super::context::ProjectContext;
use crate::results::{BoxInfo, BoxStatus};

impl ProjectContext {
    /// Returns the boxes of all of the user's projects, sorted by project.
    pub fn list_boxes(&self) -> Result<Vec<BoxInfo>> {
        self.state.prepare()?;
        Ok(self.state.list_boxes()?.iter().map(|directory| self.inspect_box(directory)).collect())
    }

    /// Removes the boxes that are [`BoxStatus::Orphaned`]. Their snapshots stay.
    ///
    /// `on_removed` is called with the project's path after each removal.
    pub fn prune_boxes(&self, mut on_removed: impl FnMut(&Path) -> Result<()>) -> Result<()> {
        self.state.prepare()?;
        for directory in self.state.list_boxes()? {
            if get_status(&directory) == BoxStatus::Orphaned {
                tracing::info!(project = ?directory.project, "removing an orphaned box");
                self.runtime.open_overlay(&directory).remove_box()?;
                on_removed(&directory.project)?;
            }
        }
        Ok(())
    }

    fn inspect_box(&self, directory: &BoxDirectory) -> BoxInfo {
        BoxInfo {
            name: directory.name.clone(),
            project: directory.project.clone(),
            status: get_status(directory),
            disk_usage: self.runtime.open_overlay(directory).disk_usage(),
        }
    }
}

fn get_status(directory: &BoxDirectory) -> BoxStatus {
    if box_lock::is_running(directory) {
        BoxStatus::Running
    } else if matches!(directory.project.try_exists(), Ok(false)) {
        BoxStatus::Orphaned
    } else {
        BoxStatus::Idle
    }
}

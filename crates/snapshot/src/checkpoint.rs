//! The checkpoint after a command, which closes its run.

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::git::{self, GitSetting};
use crate::history::NewRun;
use crate::run_info::{RunAction, RunInfo, RunStatus};
use crate::scan::{ScanMode, SkippedPath};
use crate::session::StoreSession;
use crate::storage::{OpenRun, RunSlot};

/// The result of the checkpoint after a command.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunSummary {
    /// The entry in the history, or `None` if the command changed nothing.
    pub run: Option<RunInfo>,
    /// The added or changed settings that make git run a program.
    pub git_settings: Vec<GitSetting>,
    /// The paths that this checkpoint skipped.
    pub skipped: Vec<SkippedPath>,
}

impl StoreSession<'_> {
    /// Scans the project, and adds `run` to the history if anything has changed since it began.
    pub fn close_run(&self, run: &OpenRun, status: RunStatus) -> Result<RunSummary> {
        let shared_git_directory = run.initial_state.shared_git_directory.as_deref();
        let (scan, edits) = self.scan_changes(&run.initial_state, ScanMode::Checkpoint)?;
        let git_settings = git::find_new_settings(&self.objects, &edits, shared_git_directory)?;
        let mut summary = RunSummary { run: None, git_settings, skipped: scan.skipped };
        if edits.is_empty() {
            return Ok(summary);
        }
        let mut catalog = self.load_catalog()?;
        let new_run = NewRun {
            start_time_ns: run.start_time_ns,
            action: RunAction::Command(run.command.clone()),
            status,
            shared_git_directory,
            edits: &edits,
        };
        summary.run = Some(self.add_run(&mut catalog, new_run)?);
        catalog.prune_runs(self.config.options.retention);
        self.commit_catalog(&catalog)?;
        Ok(summary)
    }

    pub fn close_killed_runs(&self) -> Result<()> {
        for (run, slot) in RunSlot::list_open_runs(&self.config.layout)? {
            let Some(slot) = slot else { continue };
            // The process may have died between recording the run and releasing the slot.
            if !self.is_recorded(&run)? {
                tracing::info!(start_time_ns = run.start_time_ns, "closing a killed run");
                if let Err(error) = self.close_run(&run, RunStatus::Interrupted) {
                    // Corruption would also fail every retry, and with it every later command.
                    if matches!(error, Error::Corrupt { .. }) {
                        slot.release()?;
                    }
                    return Err(error);
                }
            }
            slot.release()?;
        }
        Ok(())
    }

    fn is_recorded(&self, run: &OpenRun) -> Result<bool> {
        let action = RunAction::Command(run.command.clone());
        let records = self.load_catalog()?.runs;
        Ok(records
            .iter()
            .any(|record| record.start_time_ns == run.start_time_ns && record.action == action))
    }
}

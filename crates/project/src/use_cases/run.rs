//! Runs a command between two checkpoints.

use std::collections::HashSet;
use std::ffi::OsString;
use std::time::SystemTime;

use belljar_common::escape::format_command;
use belljar_common::{Error, LogError, Result};
use belljar_policy::{Plan, Policy, load_effective_policy};
use belljar_sandbox::Outcome;
use belljar_snapshot::{ActiveRun, GitSetting, RunInfo, SkippedPath, Store};

use super::context::ProjectContext;
use super::store::ProjectStore;

/// Something that a frontend should report while [`ProjectContext::execute_run`] is in progress.
#[derive(Clone, Copy, Debug)]
pub enum RunEvent<'a> {
    /// A checkpoint could not save these paths. No path is reported twice.
    PathsSkipped(&'a [SkippedPath]),
    /// The command is about to start.
    Starting,
    /// The checkpoint after the command failed. The next use of the store records the run.
    CheckpointFailed(&'a Error),
    /// The command added a setting or a hook that makes git run a program.
    GitSettingAdded(&'a GitSetting),
}

/// The result of a command that was started.
#[derive(Debug)]
pub struct RunReport {
    /// How the command exited.
    pub outcome: Outcome,
    /// The run's entry in the history, if it had checkpoints and changed the project.
    pub recorded_run: Option<RunInfo>,
    start_time: SystemTime,
}

impl ProjectContext {
    /// Resolves `policy` and the config files into the plan for `command`. Changes nothing on disk.
    pub fn plan_run(&self, policy: &Policy, command: Vec<OsString>) -> Result<Plan> {
        let policy = load_effective_policy(&self.host, policy, &command)?;
        let box_directory = self.state.box_directory(&self.host.project);
        self.runtime.create_plan(&self.host, box_directory, policy, command)
    }

    /// Runs the command of `plan`, and takes over this process's signals and standard streams.
    ///
    /// With `checkpoint`, a run that changes the project enters the history as `label`, which
    /// defaults to the command line.
    pub fn execute_run(
        &self,
        plan: &Plan,
        checkpoint: bool,
        label: Option<String>,
        on_event: &mut dyn FnMut(RunEvent<'_>),
    ) -> Result<RunReport> {
        plan.check_enforceable()?;
        self.state.prepare()?;
        // The arguments are not logged, because they can hold secrets.
        tracing::info!(runtime = %plan.runtime, program = ?plan.command.first(), "preparing a run");
        // The runtime continues to set up the box while the checkpoint is taken.
        let prepared_run = self.runtime.prepare_run(&self.host, plan)?;

        let checkpoint = if checkpoint && plan.is_checkpoint_enabled && plan.writes_project() {
            let label = label.unwrap_or_else(|| format_command(&plan.command));
            let checkpoint = self.take_checkpoint(plan, &label).map_err(|error| {
                error.with_hint("--no-checkpoint runs the command with no way to undo it")
            })?;
            on_event(RunEvent::PathsSkipped(checkpoint.run.skipped()));
            Some(checkpoint)
        } else {
            self.close_killed_runs(plan).log_error("record the killed runs");
            None
        };

        on_event(RunEvent::Starting);
        let start_time = SystemTime::now();
        let result = prepared_run.execute();
        let exit_code = match &result {
            Ok(outcome) => outcome.status,
            Err(error) => error.exit_code().into(),
        };
        tracing::info!(exit_code, "the run has ended");
        let recorded_run = checkpoint.and_then(|checkpoint| checkpoint.finish(exit_code, on_event));
        Ok(RunReport { outcome: result?, recorded_run, start_time })
    }

    /// Returns whether a write was redirected into the box since the run of `report` started.
    pub fn has_redirected_writes(&self, report: &RunReport) -> bool {
        self.open_overlay().has_written_since(report.start_time)
    }

    fn take_checkpoint(&self, plan: &Plan, label: &str) -> Result<Checkpoint> {
        let store = self.open_prepared_store(plan.shared_git_directory.clone())?;
        let run = store.call(|store| store.begin_run(label))?;
        Ok(Checkpoint { store, run })
    }

    /// Until a killed run is recorded, every change to the project is attributed to it.
    fn close_killed_runs(&self, plan: &Plan) -> Result<()> {
        if !self.has_store() {
            return Ok(());
        }
        self.open_prepared_store(plan.shared_git_directory.clone())?.call(Store::close_killed_runs)
    }
}

/// The state of the project before a command.
struct Checkpoint {
    store: ProjectStore,
    run: ActiveRun,
}

impl Checkpoint {
    /// Records the run if it changed the project. A failure is an event and not an error, so that
    /// the caller still receives the command's exit code.
    fn finish(self, exit_code: i32, on_event: &mut dyn FnMut(RunEvent<'_>)) -> Option<RunInfo> {
        let reported_paths: HashSet<_> =
            self.run.skipped().iter().map(|skipped| skipped.path.clone()).collect();
        let mut summary = match self.store.call(|_| self.run.finish(exit_code)) {
            Ok(summary) => summary,
            Err(error) => {
                on_event(RunEvent::CheckpointFailed(&error));
                return None;
            }
        };
        summary.skipped.retain(|skipped| !reported_paths.contains(&skipped.path));
        on_event(RunEvent::PathsSkipped(&summary.skipped));
        for setting in &summary.git_settings {
            on_event(RunEvent::GitSettingAdded(setting));
        }
        summary.run
    }
}

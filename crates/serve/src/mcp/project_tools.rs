//! The tools that run commands, and review and undo their changes.

use std::io::Write;
use std::time::Duration;

use belljar_policy::HostEnvironment;
use belljar_project::{Output, Project, RunAction, RunId, UndoOptions, report};
use schemars::JsonSchema;
use serde::Deserialize;

use super::shell_command::{build_shell_command, format_script_label};
use super::tool::{Tool, ToolContext, ToolOutput, ToolResult};
use super::truncate::{MAX_RESULT_BYTES, read_truncated};
use crate::command_runner::run_command;

const DEFAULT_TIMEOUT_SECONDS: u64 = 120;
/// The two streams get 45% of a result each. The rest is for the status and the limits.
const MAX_STREAM_BYTES: usize = MAX_RESULT_BYTES * 45 / 100;
const MAX_LISTED_HOSTS: usize = 10;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RunTool {
    /// A shell command.
    #[serde(rename = "command")]
    script: String,
    /// Terminate the command after this many seconds. Defaults to 120.
    timeout_seconds: Option<u64>,
}

impl Tool for RunTool {
    const NAME: &str = "run";
    const DESCRIPTION: &str = "Run a shell command in the sandbox, starting in the project \
        directory. Only writes to that directory reach the host; other writes stay in the box, \
        where later runs see them. Processes that the command starts end with it. Returns the exit \
        status and the output, without the middle of a long output.";

    fn execute(self, context: &ToolContext) -> ToolResult {
        let timeout_seconds = self.timeout_seconds.unwrap_or(DEFAULT_TIMEOUT_SECONDS);
        let requested_timeout = Duration::from_secs(timeout_seconds.clamp(1, u32::MAX.into()));
        let mut policy = context.options.policy.clone();
        // A tool call can shorten the server's timeout, but not extend it.
        policy.timeout = Some(requested_timeout.min(policy.timeout.unwrap_or(Duration::MAX)));

        let (shell, arguments) = build_shell_command(&self.script);
        let command = Project::new(&context.project_directory)
            .command(shell)
            .args(arguments)
            .policy(policy)
            .label(format!("{} {}", context.label_prefix, format_script_label(&self.script)))
            .checkpoint(context.options.checkpoint);
        let output =
            run_command(command, Vec::new(), |_, pipe| read_truncated(pipe, MAX_STREAM_BYTES))?;
        Ok(ToolOutput::Text(format_output(&output)))
    }
}

fn format_output(output: &Output) -> String {
    let mut lines = vec![format!("status {}", output.outcome.status)];
    for limit in &output.outcome.reached_limits {
        lines.push(format!("the command reached its limit of {limit}"));
    }
    for host in output.outcome.refused.iter().take(MAX_LISTED_HOSTS) {
        lines.push(format!("the policy blocked a connection to {host}"));
    }
    for (stream_name, bytes) in [("stdout", &output.stdout), ("stderr", &output.stderr)] {
        if !bytes.is_empty() {
            lines.push(format!("{stream_name}:\n{}", String::from_utf8_lossy(bytes).trim_end()));
        }
    }
    lines.join("\n")
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ChangesTool {
    /// The run's id. Defaults to your newest run that changed the project and is not undone.
    run: Option<RunId>,
}

impl Tool for ChangesTool {
    const NAME: &str = "changes";
    const DESCRIPTION: &str = "List the files that one of your runs changed in the project, and \
        all writes elsewhere that were kept in the box.";
    const IS_READ_ONLY: bool = true;

    fn execute(self, context: &ToolContext) -> ToolResult {
        let host = HostEnvironment::current(Some(&context.project_directory))?;
        let project = Project::new(&context.project_directory);
        let own_run = select_own_run(&project, &context.label_prefix, self.run)?;
        let changes = project.get_changes(own_run)?;

        let mut text = Vec::new();
        // Without `own_run`, `changes.run` is the newest run of any client, and must not be shown.
        if own_run.is_some()
            && let Some(run_changes) = &changes.run
        {
            report::write_run_changes(&mut text, &host, run_changes)?;
        } else {
            writeln!(text, "No run of this server has changed the project.")?;
        }
        report::write_overlay_changes(&mut text, &host, &changes.overlay)?;
        Ok(ToolOutput::Text(String::from_utf8_lossy(&text).into()))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct UndoTool {
    /// The run's id, from `changes`. Defaults to your newest run that is not undone.
    run: Option<RunId>,
}

impl Tool for UndoTool {
    const NAME: &str = "undo";
    const DESCRIPTION: &str = "Revert the changes of one of your runs to the project. Files that \
        were edited since then are skipped, and so are git commits.";

    fn execute(self, context: &ToolContext) -> ToolResult {
        let host = HostEnvironment::current(Some(&context.project_directory))?;
        let project = Project::new(&context.project_directory);
        let Some(run) = select_own_run(&project, &context.label_prefix, self.run)? else {
            return Err("this server has no run to undo".into());
        };
        let undo_report = project.undo(UndoOptions { run: Some(run), include_git: false })?;
        let mut text = Vec::new();
        report::write_undo(&mut text, &host, &undo_report)?;
        Ok(ToolOutput::Text(String::from_utf8_lossy(&text).into()))
    }
}

/// Returns `requested_run` if this server started it, and by default its newest that is not undone.
///
/// The runs of other clients had other policies, so undoing one could write where this server's
/// policy forbids it.
fn select_own_run(
    project: &Project,
    label_prefix: &str,
    requested_run: Option<RunId>,
) -> ToolResult<Option<RunId>> {
    let mut own_runs = project.list_runs()?;
    own_runs.retain(
        |run| matches!(&run.action, RunAction::Command(label) if label.starts_with(label_prefix)),
    );
    match requested_run {
        None => Ok(own_runs.iter().rfind(|run| !run.undone).map(|run| run.id)),
        Some(run_id) if own_runs.iter().any(|run| run.id == run_id) => Ok(Some(run_id)),
        Some(run_id) => Err(format!("run {run_id} was not started by this server").into()),
    }
}

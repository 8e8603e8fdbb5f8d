//! The `helper` method.

use belljar_desktop::Cancellation;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::error::{RpcError, RpcResult};
use super::method::{CallContext, Method};
use super::registry::DesktopEntry;

/// Performs an action on a job of a desktop's helper.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct HelperParams {
    #[serde(rename = "desktop")]
    desktop_id: usize,
    action: HelperAction,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
enum HelperAction {
    /// Starts the job with this name, and returns its id.
    Start(String),
    /// Waits for the next output line of the job with this id. Returns null after `end`.
    NextLine(usize),
    /// Terminates the job with this id.
    #[serde(rename = "end")]
    Terminate(usize),
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
pub enum HelperResult {
    None,
    JobId(usize),
    Line(String),
}

impl Method for HelperParams {
    const NAME: &str = "helper";

    type Output = HelperResult;

    fn execute(self, context: &CallContext) -> RpcResult<HelperResult> {
        let entry = context.desktops.get(self.desktop_id)?;
        match self.action {
            HelperAction::Start(job_name) => {
                let job = entry.desktop.guest_helper().start(&job_name)?;
                Ok(HelperResult::JobId(entry.register_helper_job(job)))
            }
            HelperAction::NextLine(job_id) => wait_for_line(&entry, job_id),
            HelperAction::Terminate(job_id) => {
                entry.remove_helper_job(job_id);
                Ok(HelperResult::None)
            }
        }
    }
}

fn wait_for_line(entry: &DesktopEntry, job_id: usize) -> RpcResult<HelperResult> {
    while !Cancellation::is_current_cancelled() {
        // The job is looked up on each iteration, because another call can remove it.
        let Some(job) = entry.get_helper_job(job_id) else { return Ok(HelperResult::None) };
        if let Some(line) = job.lock().next_line(Cancellation::POLL_INTERVAL)? {
            return Ok(HelperResult::Line(line));
        }
    }
    Err(RpcError::cancelled())
}

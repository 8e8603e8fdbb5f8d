//! A run's limits. The guest agent applies them to itself, and so to every process that it starts.

use std::time::Duration;
use std::{io, process, thread};

use belljar_agent::Connection;
use belljar_common::{Context, Result, exit_code};
use belljar_policy::Limits;
use belljar_sys::windows::job::limit_current_process_tree;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
struct LimitRequest {
    timeout: Option<Duration>,
    max_memory_bytes: Option<u64>,
    max_process_count: Option<u32>,
}

/// Returns when the guest agent has applied `limits` and started the timeout.
pub fn send_limits(agent: &mut Connection, limits: &Limits, has_terminal: bool) -> Result<()> {
    // The job also counts the guest agent, and a terminal's console host and job leader.
    let own_process_count = if has_terminal { 3 } else { 1 };
    let request = LimitRequest {
        timeout: limits.timeout.as_ref().map(|limit| limit.value),
        max_memory_bytes: limits.memory.as_ref().map(|limit| limit.value),
        max_process_count: limits.pids.as_ref().map(|limit| limit.value + own_process_count),
    };
    let operation = "send the limits to the guest agent";
    agent.send_message(&request).context(operation)?;
    agent.receive_message().context(operation)?
}

/// Handles the request of [`send_limits`] in the guest agent.
pub fn receive_limits(connection: &mut Connection) -> io::Result<()> {
    let request = connection.receive_message()?;
    let response = apply_limits(&request).context("enforce the limits with a job object");
    connection.send_message(&response)
}

fn apply_limits(request: &LimitRequest) -> io::Result<()> {
    if request.max_memory_bytes.is_some() || request.max_process_count.is_some() {
        limit_current_process_tree(request.max_memory_bytes, request.max_process_count)?;
    }
    if let Some(timeout) = request.timeout {
        thread::Builder::new().spawn(move || {
            thread::sleep(timeout);
            // Exiting closes the last handle of the command's job, which terminates the job.
            process::exit(exit_code::TIMED_OUT.into())
        })?;
    }
    Ok(())
}

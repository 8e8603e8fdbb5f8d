//! Runs commands: on a desktop (the `run` method), and in a project's box (the `run` action).

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use belljar_desktop::{Cancellation, RunOptions};
use belljar_policy::{Limit, PolicyOptions};
use belljar_project::{Output, Project};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::error::{RpcError, RpcResult};
use super::method::{CallContext, Method};
use super::notifications::{OutputNotification, send_notification};
use crate::command_runner::{OutputStream, READ_BUFFER_BYTES, run_command};

/// The result of a command that has exited.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CommandOutput {
    status: i64,
    stdout: String,
    stderr: String,
    timed_out: bool,
    /// The hosts to which the policy blocked a connection.
    #[serde(rename = "refused")]
    blocked_hosts: Vec<String>,
}

/// Runs a command on a desktop, and waits for it to exit.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RunParams {
    #[serde(rename = "desktop")]
    desktop_id: usize,
    run: DesktopRun,
}

/// A command to run on a desktop.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct DesktopRun {
    /// The program and its arguments.
    command: Vec<String>,
    env: Option<BTreeMap<String, String>>,
    cwd: Option<String>,
    /// Standard input, in base64.
    input: Option<String>,
    /// In milliseconds.
    timeout: Option<u64>,
}

impl Method for RunParams {
    const NAME: &str = "run";

    type Output = CommandOutput;

    fn execute(self, context: &CallContext) -> RpcResult<CommandOutput> {
        let entry = context.desktops.get(self.desktop_id)?;
        let output = entry.desktop.run(self.run.into_run_options()?)?;
        check_not_cancelled()?;
        Ok(CommandOutput {
            status: output.status.into(),
            stdout: BASE64_STANDARD.encode(&output.stdout),
            stderr: BASE64_STANDARD.encode(&output.stderr),
            timed_out: output.timed_out,
            blocked_hosts: Vec::new(),
        })
    }
}

impl DesktopRun {
    fn into_run_options(self) -> RpcResult<RunOptions> {
        let mut options = RunOptions::new(self.command).input(decode_input(self.input)?);
        for (name, value) in self.env.unwrap_or_default() {
            options = options.env(name, value);
        }
        if let Some(working_directory) = self.cwd {
            options = options.cwd(working_directory);
        }
        if let Some(milliseconds) = self.timeout {
            options = options.timeout(Duration::from_millis(milliseconds));
        }
        Ok(options)
    }
}

/// A command to run in a project's box.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ProjectRun {
    /// The program and its arguments.
    command: Vec<String>,
    policy: Option<PolicyOptions>,
    /// Whether the run can be undone. Defaults to true.
    checkpoint: Option<bool>,
    /// Standard input, in base64.
    input: Option<String>,
    /// Sends the output in `output` notifications as it arrives, instead of in the result.
    stream: Option<bool>,
}

impl ProjectRun {
    pub fn execute(self, project: &Project, request_id: &Value) -> RpcResult<CommandOutput> {
        let Some((program, arguments)) = self.command.split_first() else {
            return Err(RpcError::invalid("`command` is empty"));
        };
        let command = project
            .command(program)
            .args(arguments)
            .policy(self.policy.unwrap_or_default().into())
            .checkpoint(self.checkpoint.unwrap_or(true));
        let should_stream = self.stream == Some(true);
        let read_stream = |stream: OutputStream, pipe: &mut dyn Read| {
            let mut output = Vec::new();
            read_chunks(pipe, |chunk| {
                if should_stream {
                    let bytes = BASE64_STANDARD.encode(chunk);
                    send_notification(&OutputNotification { id: request_id, stream, bytes });
                } else {
                    output.extend_from_slice(chunk);
                }
            })?;
            Ok(output)
        };
        let Output { outcome, stdout, stderr } =
            run_command(command, decode_input(self.input)?, read_stream)?;
        check_not_cancelled()?;
        Ok(CommandOutput {
            status: outcome.status.into(),
            stdout: BASE64_STANDARD.encode(stdout),
            stderr: BASE64_STANDARD.encode(stderr),
            timed_out: outcome.reached_limits.iter().any(|limit| matches!(limit, Limit::Time(_))),
            blocked_hosts: outcome.refused.iter().map(ToString::to_string).collect(),
        })
    }
}

/// Passes each chunk of `pipe` to `on_chunk`, and fails above the output limit of a desktop's
/// command. A string in Node can hold that much, even in base64.
fn read_chunks(pipe: &mut dyn Read, mut on_chunk: impl FnMut(&[u8])) -> io::Result<()> {
    let mut buffer = vec![0; READ_BUFFER_BYTES];
    let mut total_bytes = 0;
    loop {
        let byte_count = pipe.read(&mut buffer)?;
        if byte_count == 0 {
            return Ok(());
        }
        total_bytes += byte_count;
        if total_bytes > RunOptions::MAX_OUTPUT_BYTES {
            let limit_mib = RunOptions::MAX_OUTPUT_BYTES >> 20;
            return Err(io::Error::other(format!(
                "the command was terminated after {limit_mib} MiB; redirect its output to a file"
            )));
        }
        on_chunk(&buffer[..byte_count]);
    }
}

fn decode_input(input: Option<String>) -> RpcResult<Vec<u8>> {
    let result = BASE64_STANDARD.decode(input.unwrap_or_default());
    result.map_err(|error| RpcError::invalid(format!("`input` is not valid base64: {error}")))
}

/// A cancelled command has been killed, so its exit status and output are not a result.
fn check_not_cancelled() -> RpcResult<()> {
    if Cancellation::is_current_cancelled() { Err(RpcError::cancelled()) } else { Ok(()) }
}

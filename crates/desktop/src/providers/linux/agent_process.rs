//! Starts the process of a guest agent, in a box or on the host.

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use belljar_agent::Connection;
use belljar_common::{Context, Error, ErrorKind, LogError, Result};
use belljar_policy::{HostEnvironment, Policy, Terminal};
use belljar_project::find_belljar_program;

use super::agent::create_connection;
use super::desktop_config::DesktopConfig;
use super::flags::AGENT_FLAG;
use super::registry::{EntryClaim, RegistryEntry};
use crate::options::{DesktopOptions, Runtime};
use crate::output_tail::OutputTail;

/// Starting includes a checkpoint, and the first checkpoint of a large project is slow.
pub const START_TIMEOUT: Duration = Duration::from_secs(600);
/// How long to wait for the processes of a desktop that failed to start.
const EXIT_TIMEOUT: Duration = Duration::from_secs(10);
const DEFAULT_RUN_LABEL: &str = "(desktop)";

/// Starts the guest agent of `entry`, and returns the owner's connection when the desktop is ready.
pub fn start_agent(
    options: &DesktopOptions,
    host: &HostEnvironment,
    config: &DesktopConfig,
    entry: &RegistryEntry,
    claim: EntryClaim,
) -> Result<Connection> {
    tracing::debug!(runtime = %options.runtime, project = ?host.project, "starting a desktop");
    let result = spawn_and_configure(options, host, config, entry, claim);
    if result.is_err() && !entry.wait_and_remove(EXIT_TIMEOUT) {
        tracing::warn!("the processes of a desktop that failed to start are still running");
    }
    result
}

fn spawn_and_configure(
    options: &DesktopOptions,
    host: &HostEnvironment,
    config: &DesktopConfig,
    entry: &RegistryEntry,
    claim: EntryClaim,
) -> Result<Connection> {
    let (mut agent, agent_end) = create_owner_socket().context("create a socket pair")?;
    let exit_result = match options.runtime {
        Runtime::Sandbox => spawn_in_box(options, host, claim, agent_end)?,
        Runtime::Local => spawn_on_host(host, claim, agent_end)?,
    };
    let response = agent.send_message(config).and_then(|()| agent.receive_message::<Result<()>>());
    match response.log_error("configure the guest agent") {
        Some(start_result) => start_result.map(|()| agent),
        None => Err(build_exit_error(&exit_result, entry).with_hint("run `belljar doctor`")),
    }
}

/// Returns the owner's connection, and the guest agent's end of that connection.
fn create_owner_socket() -> io::Result<(Connection, OwnedFd)> {
    let (owner_end, agent_end) = UnixStream::pair()?;
    owner_end.set_read_timeout(Some(START_TIMEOUT))?;
    Ok((create_connection(owner_end)?, agent_end.into()))
}

fn spawn_in_box(
    options: &DesktopOptions,
    host: &HostEnvironment,
    claim: EntryClaim,
    agent_end: OwnedFd,
) -> Result<Receiver<Result<()>>> {
    let policy =
        Policy { hosts_desktop: true, terminal: Terminal::default(), ..options.policy.clone() };
    // The run is detached, because the guest agent decides whether to exit with its owner.
    let mut run = belljar_project::Command::new(find_belljar_program()?)
        .arg(AGENT_FLAG)
        .project(&host.project)
        .policy(policy)
        .label(options.label.as_deref().unwrap_or(DEFAULT_RUN_LABEL))
        .checkpoint(options.checkpoint)
        .detached()
        .stdin(OwnedFd::from(claim.listener))
        .stdout(agent_end)
        .stderr(claim.locked_log)
        .spawn()?;
    wait_in_background(move || run.wait())
}

fn spawn_on_host(
    host: &HostEnvironment,
    claim: EntryClaim,
    agent_end: OwnedFd,
) -> Result<Receiver<Result<()>>> {
    let mut process = std::process::Command::new(find_belljar_program()?)
        .arg(AGENT_FLAG)
        .current_dir(&host.project)
        // Ctrl-C must not kill the guest agent before its owner has closed the applications.
        .process_group(0)
        .stdin(OwnedFd::from(claim.listener))
        .stdout(agent_end)
        .stderr(claim.locked_log)
        .spawn()
        .context("start the guest agent")?;
    wait_in_background(move || process.wait().context("wait for the guest agent"))
}

/// Calls `wait` on a new thread, so that the process is reaped. The channel receives the result.
fn wait_in_background<T: std::fmt::Debug>(
    wait: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<Receiver<Result<()>>> {
    let (sender, receiver) = mpsc::channel();
    let wait_and_send = move || {
        let result = wait().map(|outcome| tracing::debug!(?outcome, "the guest agent has exited"));
        // The receiver exists only while the desktop is starting.
        if let Err(mpsc::SendError(Err(error))) = sender.send(result) {
            tracing::warn!(%error, "the run of a desktop failed");
        }
    };
    std::thread::Builder::new().spawn(wait_and_send).context("start a thread")?;
    Ok(receiver)
}

/// Returns the reason why a guest agent did not respond to its configuration.
fn build_exit_error(exit_result: &Receiver<Result<()>>, entry: &RegistryEntry) -> Error {
    if let Ok(Err(run_error)) = exit_result.recv_timeout(EXIT_TIMEOUT) {
        return run_error;
    }
    let log_tail = OutputTail::default();
    log_tail.push(&entry.read_log());
    Error::new(ErrorKind::Internal, format!("the desktop exited while starting{log_tail}"))
}

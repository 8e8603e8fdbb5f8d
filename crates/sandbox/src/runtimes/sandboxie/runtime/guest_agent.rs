//! Starts belljar in the box as the guest agent, and verifies that it is isolated.
//!
//! Start.exe passes on the environment but no streams, and alters command lines. So the agent has
//! no arguments, reads its parameters from environment variables, and connects back over TCP.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::os::windows::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Child;
use std::time::Duration;

use belljar_agent::{AuthenticatingListener, Connection, Token};
use belljar_common::escape::escape_for_display;
use belljar_common::poll::poll_until;
use belljar_common::{Context, Error, ErrorKind, LogError, Result, exit_code};
use belljar_policy::Plan;
use belljar_sys::windows::console::disable_stdio_inheritance;
use serde::{Deserialize, Serialize};

use super::installation::{Installation, timeout_error};
use super::limits;
use super::timeouts::{POLL_INTERVAL, RESPONSE_TIMEOUT};

/// Holds the address that the agent connects to.
const ADDRESS_VARIABLE: &str = "BELLJAR_AGENT_ADDRESS";
/// Holds the path of the canary: a file that exists, and that the box's rules deny.
const CANARY_VARIABLE: &str = "BELLJAR_AGENT_CANARY";
/// The time that Start.exe has to exit after the connection is closed, before it is killed.
const EXIT_TIMEOUT: Duration = Duration::from_secs(5);
const START_OPERATION: &str = "start the guest agent in the box";

/// The agent's first message.
#[derive(Serialize, Deserialize)]
struct IsolationReport {
    process_id: u32,
    is_canary_denied: bool,
}

/// Runs the guest agent or a job leader and exits, if this process was started as one of them.
///
/// `arguments` includes the program name.
pub fn run_guest_agent_if_requested(arguments: &[OsString]) {
    disable_stdio_inheritance();
    belljar_agent::run_job_leader_if_requested(arguments);
    if let [_program] = arguments
        && let Ok(address) = std::env::var(ADDRESS_VARIABLE)
        && let Ok(address) = address.parse()
        && let Ok(token) = std::env::var(Token::ENVIRONMENT_VARIABLE)
        && let Some(token) = Token::from_hex(&token)
    {
        let result = Connection::connect(address, &token).and_then(serve_supervisor);
        let exit_code = match result.log_error("serve the supervisor") {
            Some(()) => 0,
            None => exit_code::FAILED,
        };
        std::process::exit(exit_code.into());
    }
}

fn serve_supervisor(mut connection: Connection) -> io::Result<()> {
    let canary = File::open(std::env::var_os(CANARY_VARIABLE).unwrap_or_default());
    let is_canary_denied = canary.is_err_and(|error| error.kind() != io::ErrorKind::NotFound);
    connection
        .send_message(&IsolationReport { process_id: std::process::id(), is_canary_denied })?;
    limits::receive_limits(&mut connection)?;
    belljar_agent::serve_connection(connection)
}

/// Returns the canonical path of this executable, which also runs as the guest agent.
pub fn find_agent_program() -> Result<PathBuf> {
    std::env::current_exe().and_then(dunce::canonicalize).context("find belljar's executable")
}

/// The Start.exe process that waits for a guest agent. Dropping this waits for both to exit.
pub struct AgentProcess {
    launcher: Child,
}

impl AgentProcess {
    /// Starts `agent_program` in the box `section_name`, and returns the connection to it after
    /// verifying that it is isolated.
    pub fn start(
        installation: &Installation,
        section_name: &str,
        agent_program: &Path,
        plan: &Plan,
    ) -> Result<(Self, Connection)> {
        let canary_path = plan.box_directory.path.join(format!("{}.canary", std::process::id()));
        fs::write(&canary_path, "")
            .context(format_args!("write {}", escape_for_display(&canary_path)))?;
        let result =
            Self::start_with_canary(installation, section_name, agent_program, plan, &canary_path);
        fs::remove_file(&canary_path).log_error("remove the canary file");
        result
    }

    fn start_with_canary(
        installation: &Installation,
        section_name: &str,
        agent_program: &Path,
        plan: &Plan,
        canary_path: &Path,
    ) -> Result<(Self, Connection)> {
        let token = Token::generate().context(START_OPERATION)?;
        let listener =
            AuthenticatingListener::bind_loopback(token.clone()).context("listen on 127.0.0.1")?;

        let mut command = installation.build_start_command(section_name);
        command.args(["/hide_window", "/wait"]).raw_arg(quote_program(agent_program));
        // The command can read the agent's memory, so the agent must not get withheld variables.
        for name in &plan.environment.withheld {
            command.env_remove(name);
        }
        command
            .env(ADDRESS_VARIABLE, listener.address().to_string())
            .env(CANARY_VARIABLE, canary_path)
            .env(Token::ENVIRONMENT_VARIABLE, token.to_hex());
        let mut process = Self { launcher: command.spawn().context(START_OPERATION)? };

        let mut connection = process.accept_connection(&listener)?;
        let report = connection.receive_message().context(START_OPERATION)?;
        verify_isolation(installation, section_name, &report)?;
        Ok((process, connection))
    }

    fn accept_connection(&mut self, listener: &AuthenticatingListener) -> Result<Connection> {
        let connection = poll_until(RESPONSE_TIMEOUT, Duration::ZERO, || {
            if let Some(connection) = listener.accept_timeout(POLL_INTERVAL) {
                return Ok(Some(connection));
            }
            let Some(status) = self.launcher.try_wait().context("wait for Start.exe")? else {
                return Ok(None);
            };
            let message = format!("Sandboxie did not start the guest agent ({status})");
            Err(Error::new(ErrorKind::Io, message)
                .with_hint("look for a message in Sandboxie's window, and run `belljar doctor`"))
        })?;
        connection.ok_or_else(|| {
            self.launcher.kill().log_error("kill Start.exe");
            timeout_error()
        })
    }
}

impl Drop for AgentProcess {
    fn drop(&mut self) {
        let result = poll_until(EXIT_TIMEOUT, POLL_INTERVAL, || self.launcher.try_wait());
        if result.log_error("wait for Start.exe").flatten().is_none() {
            self.launcher.kill().log_error("kill Start.exe");
        }
    }
}

/// Start.exe interprets some unquoted arguments as its own commands, and has no escape syntax.
fn quote_program(program: &Path) -> OsString {
    let mut quoted = OsString::from("\"");
    quoted.push(program);
    quoted.push("\"");
    quoted
}

/// Start.exe can run a program outside any box, and Sandboxie can run a box without isolation.
fn verify_isolation(
    installation: &Installation,
    section_name: &str,
    report: &IsolationReport,
) -> Result<()> {
    if !installation.list_process_ids(section_name)?.contains(&report.process_id) {
        let message = "Sandboxie started the guest agent outside the box, so nothing was run";
        return Err(Error::new(ErrorKind::Unenforceable, message)
            .with_hint("try again without holding Ctrl and Shift, and run `belljar doctor`"));
    }
    if !report.is_canary_denied {
        let message = "Sandboxie does not enforce the box's rules, so nothing was run";
        return Err(Error::new(ErrorKind::Unenforceable, message)
            .with_hint("update Sandboxie: it may not support this version of Windows"));
    }
    tracing::debug!(section_name, report.process_id, "the guest agent is isolated");
    Ok(())
}

//! Starts and runs the guest agent of a local desktop.
//!
//! The agent reads its token from the environment, and prints its port on standard output.

use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, Write};
use std::net::Ipv4Addr;
use std::os::windows::process::CommandExt;
use std::process::{ChildStdin, ChildStdout, Command, Stdio};
use std::thread;

use belljar_agent::{AuthenticatingListener, Token};
use belljar_common::escape::escape_for_display;
use belljar_common::{Context, Error, ErrorKind, LogError, Result};
use belljar_policy::HostEnvironment;
use belljar_project::find_belljar_program;

use crate::providers::windows::agent::GuestAgent;
use crate::providers::windows::agent_client::{AgentAddress, AgentTransport};
use crate::providers::windows::creation_flags::{CREATE_BREAKAWAY_FROM_JOB, CREATE_NO_WINDOW};

/// The flag that makes belljar.exe run as the guest agent of a local desktop.
pub const LOCAL_AGENT_FLAG: &str = "--local-desktop-agent";
/// Without this argument, the agent exits when its standard input is closed.
const KEEP_RUNNING_ARGUMENT: &str = "kept";

pub struct SpawnedAgent {
    pub address: AgentAddress,
    /// Closing this pipe stops an agent that was started without `keep_running`.
    pub stdin: Option<ChildStdin>,
}

pub fn spawn_agent(host: &HostEnvironment, keep_running: bool) -> Result<SpawnedAgent> {
    let token = Token::generate().context("generate a token")?.to_hex();
    let mut command = Command::new(find_belljar_program()?);
    command
        .arg(LOCAL_AGENT_FLAG)
        .args(keep_running.then_some(KEEP_RUNNING_ARGUMENT))
        .env(Token::ENVIRONMENT_VARIABLE, &token)
        .current_dir(&host.project)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null());
    // A terminal may terminate its job object when it closes, and may also forbid a breakaway.
    let breakaway_result =
        command.creation_flags(CREATE_NO_WINDOW | CREATE_BREAKAWAY_FROM_JOB).spawn();
    let mut child =
        match breakaway_result.log_error("start the guest agent outside this job object") {
            Some(child) => child,
            None => command
                .creation_flags(CREATE_NO_WINDOW)
                .spawn()
                .context(format_args!("start belljar in {}", escape_for_display(&host.project)))?,
        };
    let Some(port) = child.stdout.take().and_then(read_port) else {
        return Err(Error::new(
            ErrorKind::Internal,
            "the desktop's guest agent exited during startup",
        )
        .with_hint("check that belljar.exe has the same version as this library"));
    };
    tracing::debug!(pid = child.id(), port, keep_running, "started a local guest agent");
    let transport = AgentTransport::Tcp((Ipv4Addr::LOCALHOST, port).into());
    let address = AgentAddress { transport, token, share_directory: OsString::new() };
    Ok(SpawnedAgent { address, stdin: child.stdin })
}

fn read_port(stdout: ChildStdout) -> Option<u16> {
    let line = BufReader::new(stdout).lines().next()?.log_error("read the guest agent's port")?;
    line.parse().log_error("parse the guest agent's port")
}

/// Runs the agent that [`spawn_agent`] starts. Returns only if the agent fails to start.
pub fn run_agent(arguments: &[OsString]) -> io::Result<u8> {
    let token_text = std::env::var(Token::ENVIRONMENT_VARIABLE).unwrap_or_default();
    let Some(token) = Token::from_hex(&token_text) else {
        let message = format!("{} does not contain a valid token", Token::ENVIRONMENT_VARIABLE);
        return Err(io::Error::new(io::ErrorKind::InvalidInput, message));
    };
    let listener = AuthenticatingListener::bind_loopback(token)?;
    let agent = GuestAgent::new(OsString::new())?;
    writeln!(io::stdout(), "{}", listener.address().port())?;
    if arguments != [KEEP_RUNNING_ARGUMENT] {
        thread::Builder::new().spawn(|| {
            io::copy(&mut io::stdin(), &mut io::sink()).log_error("read standard input");
            std::process::exit(0)
        })?;
    }
    agent.serve_forever(&listener)
}

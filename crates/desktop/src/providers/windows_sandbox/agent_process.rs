//! Runs the guest agent inside Windows Sandbox.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, TcpListener};
use std::path::Path;

use belljar_agent::{AuthenticatingListener, FileTransport, Token};
use belljar_sys::windows::session;
use serde::{Deserialize, Serialize};

use crate::providers::windows::agent::GuestAgent;

/// The flag that makes belljar.exe run as the guest agent in Windows Sandbox.
///
/// It is followed by the path of `agent.json` and, if the guest has no network, by the directory of
/// the file transport.
pub const GUEST_AGENT_FLAG: &str = "--desktop-agent";
/// The name of the [`AgentConfig`] file in the read-only share.
pub const AGENT_CONFIG_FILE_NAME: &str = "agent.json";
/// The exit code of an agent that finds another agent in its guest.
pub const EXIT_ALREADY_RUNNING: u8 = 3;

#[derive(Serialize, Deserialize)]
pub struct AgentConfig {
    pub token: String,
    /// The guest's address as the host sees it, if the guest has a network.
    #[serde(rename = "address")]
    pub guest_ip: Option<Ipv4Addr>,
    pub port: u16,
}

/// Returns only if the agent fails to start, or if another agent is running.
pub fn run_agent(arguments: &[OsString]) -> io::Result<u8> {
    let [config_path, transport_arguments @ ..] = arguments else {
        return Err(io::Error::other(format!(
            "{GUEST_AGENT_FLAG} requires the path of {AGENT_CONFIG_FILE_NAME}"
        )));
    };
    let config: AgentConfig = serde_json::from_slice(&fs::read(config_path)?)?;
    let token = Token::from_hex(&config.token).ok_or_else(|| invalid_config_error("token"))?;
    session::hide_console();
    std::env::set_current_dir(std::env::current_exe()?.with_file_name(""))?;
    let lock_file = File::create("agent.lock")?;
    if let Err(error) = lock_file.try_lock() {
        tracing::info!(%error, "another guest agent is running");
        return Ok(EXIT_ALREADY_RUNNING);
    }
    let agent = GuestAgent::new(Path::new(config_path).with_file_name("").into())?;
    match transport_arguments.first() {
        Some(directory) => FileTransport(directory.into())
            .listen(&token, move |client| agent.handle_connection(client)),
        None => agent.serve_forever(&AuthenticatingListener::new(bind_listener(&config)?, token)?),
    }
}

fn bind_listener(config: &AgentConfig) -> io::Result<TcpListener> {
    let guest_ip = config.guest_ip.ok_or_else(|| invalid_config_error("address"))?;
    match TcpListener::bind((guest_ip, config.port)) {
        // The guest has not configured its address yet.
        Err(error) if error.kind() == ErrorKind::AddrNotAvailable => {
            TcpListener::bind((Ipv4Addr::UNSPECIFIED, config.port))
        }
        result => result,
    }
}

fn invalid_config_error(key: &str) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, format!("{AGENT_CONFIG_FILE_NAME} has no valid `{key}`"))
}

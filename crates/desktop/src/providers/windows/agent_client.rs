//! Sends requests to a running guest agent.

use std::ffi::OsString;
use std::net::SocketAddr;
use std::path::Path;
use std::time::Duration;
use std::{fs, io};

use belljar_agent::{Connection, FileTransport, Token};
use belljar_common::escape::escape_for_display;
use belljar_common::{Context, IfFound, LogError};
use serde::{Deserialize, Serialize};

use super::agent_protocol::{
    PlatformRequest, WindowsAgentInfo, WindowsAgentRequest, wait_for_disconnect,
};
use crate::error::{Error, Result, UnavailableReason, connection_lost_error};
use crate::providers::handshake::{AgentRequest, HandshakeError, receive_agent_info};

/// The connection timeout for an agent that is likely to have exited.
pub const PROBE_TIMEOUT: Duration = Duration::from_millis(500);
/// The connection timeout for an agent that may have exited, or may only be busy.
pub const BUSY_PROBE_TIMEOUT: Duration = Duration::from_secs(2);
/// The connection timeout for an agent that is expected to be running.
pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone, Serialize, Deserialize)]
pub enum AgentTransport {
    Tcp(SocketAddr),
    /// The host's path of the file transport's directory.
    Files(OsString),
}

/// How to connect to an agent. It is saved in the state directory, for later processes.
#[derive(Clone, Serialize, Deserialize)]
pub struct AgentAddress {
    pub transport: AgentTransport,
    pub token: String,
    /// The host's path of the guest's read-only share. It is empty for a local desktop.
    pub share_directory: OsString,
}

/// An agent that has completed the handshake.
pub struct AgentClient {
    pub address: AgentAddress,
    pub info: WindowsAgentInfo,
}

impl AgentAddress {
    /// Returns `None` if the file at `path` is missing or unreadable.
    pub fn load(path: &Path) -> Option<Self> {
        let bytes = fs::read(path).if_found().log_error(format_args!("read {path:?}"))??;
        postcard::from_bytes(&bytes).log_error(format_args!("decode {path:?}"))
    }

    pub fn save(&self, path: &Path) -> Result<()> {
        let bytes = postcard::to_vec(self).map_err(io::Error::other);
        bytes
            .and_then(|bytes| fs::write(path, bytes))
            .context(format_args!("write {}", escape_for_display(path)))
            .map_err(Error::start_failed)
    }

    /// Performs the handshake. Returns `None` if no agent responds, and fails if its version differs.
    pub fn probe(&self, timeout: Duration) -> Result<Option<AgentClient>> {
        let result = match self.send_request(&AgentRequest::GetInfo, timeout) {
            Ok(mut connection) => receive_agent_info(&mut connection),
            Err(error) => Err(HandshakeError::Io(error)),
        };
        match result {
            Ok(info) => Ok(Some(AgentClient { address: self.clone(), info })),
            Err(HandshakeError::Io(error)) => {
                tracing::debug!(%error, "the guest agent does not respond");
                Ok(None)
            }
            Err(error @ HandshakeError::VersionMismatch { .. }) => {
                Err(Error::unavailable(UnavailableReason::StartFailed, error.to_string()))
            }
        }
    }

    /// Asks the agent to exit, and waits until it has disconnected. Every version supports this.
    pub fn stop_agent(&self) {
        let result = self.send_request(&AgentRequest::Stop, CONNECT_TIMEOUT);
        if let Some(connection) = result.log_error("stop the guest agent") {
            wait_for_disconnect(connection);
        }
    }

    fn send_request(
        &self,
        request: &WindowsAgentRequest,
        timeout: Duration,
    ) -> io::Result<Connection> {
        let token = Token::from_hex(&self.token).ok_or(io::ErrorKind::InvalidData)?;
        let connection = match &self.transport {
            AgentTransport::Tcp(address) => Connection::connect_timeout(*address, &token, timeout)?,
            AgentTransport::Files(directory) => {
                FileTransport(directory.into()).connect(&token, timeout)?
            }
        };
        connection.send_message(request)?;
        Ok(connection)
    }
}

impl AgentClient {
    /// Opens a connection on which one job can be started.
    pub fn connect_for_job(&self) -> Result<Connection> {
        let result = self.address.send_request(&AgentRequest::StartJob, CONNECT_TIMEOUT);
        result.log_error("connect to the guest agent").ok_or_else(connection_lost_error)
    }

    /// Sends `request`, and waits for its acknowledgement. `timeout` applies to connecting.
    pub fn send_platform_request(
        &self,
        request: PlatformRequest,
        timeout: Duration,
    ) -> io::Result<()> {
        self.address.send_request(&AgentRequest::Platform(request), timeout)?.receive_message()
    }
}

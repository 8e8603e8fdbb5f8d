//! The messages that a client and a desktop's guest agent exchange before a job starts.
//!
//! A client sends one [`AgentRequest`] on each connection.

use std::ffi::OsString;
use std::io;

use belljar_agent::{Connection, ProgramSpec};
use belljar_common::escape::escape_for_display;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::protocol::AGENT_VERSION;

/// The first message on a connection to a guest agent.
///
/// Every version of belljar must be able to identify and stop the agent of any other version.
/// Variants are encoded by position, so new ones may only be appended.
#[derive(Serialize, Deserialize)]
pub enum AgentRequest<PlatformRequest = NoPlatformRequest> {
    /// The agent exits without a response.
    Stop,
    /// The agent responds with [`send_agent_info`].
    GetInfo,
    /// The rest of the connection carries one job.
    StartJob,
    /// A request that only one platform's agent supports.
    Platform(PlatformRequest),
}

/// The `PlatformRequest` of a guest agent that supports only the common requests.
#[derive(Serialize, Deserialize)]
pub enum NoPlatformRequest {}

/// The response to [`AgentRequest::GetInfo`].
#[derive(Clone, Serialize, Deserialize)]
pub struct AgentInfo<PlatformInfo> {
    /// The default environment of programs on the desktop.
    pub environment: Vec<(OsString, OsString)>,
    /// The default working directory of programs on the desktop.
    pub working_directory: OsString,
    pub platform: PlatformInfo,
}

impl<PlatformInfo> AgentInfo<PlatformInfo> {
    /// Returns `command` with the desktop's default environment and working directory.
    pub fn build_program_spec(&self, command: Vec<OsString>) -> ProgramSpec {
        ProgramSpec {
            command,
            environment: self.environment.clone(),
            working_directory: self.working_directory.clone(),
        }
    }
}

/// The reason why [`receive_agent_info`] failed.
#[derive(Debug, thiserror::Error)]
pub enum HandshakeError {
    /// The agent is running, but supports no request of this client except [`AgentRequest::Stop`].
    #[error(
        "the guest agent has version {}, but this belljar has version {AGENT_VERSION}",
        escape_for_display(agent_version)
    )]
    VersionMismatch { agent_version: String },
    /// The agent did not respond.
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// Responds to [`AgentRequest::GetInfo`].
///
/// The version is a separate message, because only the same version can decode `info`.
pub fn send_agent_info(client: &Connection, info: &AgentInfo<impl Serialize>) -> io::Result<()> {
    client.send_message(&AGENT_VERSION)?;
    client.send_message(info)
}

/// Receives the response to an [`AgentRequest::GetInfo`] that has been sent on `agent`.
pub fn receive_agent_info<PlatformInfo: DeserializeOwned>(
    agent: &mut Connection,
) -> Result<AgentInfo<PlatformInfo>, HandshakeError> {
    let agent_version: String = agent.receive_message()?;
    if agent_version != AGENT_VERSION {
        tracing::debug!(?agent_version, "the guest agent has another version");
        return Err(HandshakeError::VersionMismatch { agent_version });
    }
    Ok(agent.receive_message()?)
}

#[cfg(test)]
mod tests {
    use std::assert_matches;

    use super::*;

    /// Returns a connection that receives the messages that it sends.
    fn create_loopback_connection() -> Connection {
        let (reader, writer) = io::pipe().unwrap();
        Connection::from_private_channel(reader, writer, || {})
    }

    #[test]
    fn common_requests_have_a_stable_encoding() {
        let requests: [AgentRequest; 3] =
            [AgentRequest::Stop, AgentRequest::GetInfo, AgentRequest::StartJob];
        let encoded = requests.map(|request| postcard::to_vec(&request).unwrap());
        assert_eq!(encoded, [[0], [1], [2]]);
    }

    #[test]
    fn info_of_the_same_version_is_received() {
        let mut connection = create_loopback_connection();
        let info =
            AgentInfo { environment: Vec::new(), working_directory: "/app".into(), platform: 7_u8 };
        send_agent_info(&connection, &info).unwrap();

        let received = receive_agent_info::<u8>(&mut connection).unwrap();
        assert_eq!(received.working_directory, "/app");
        assert_eq!(received.platform, 7);
    }

    #[test]
    fn another_version_is_rejected_before_its_info_is_read() {
        let mut connection = create_loopback_connection();
        connection.send_message(&"0.0.1+1").unwrap();

        assert_matches!(
            receive_agent_info::<u8>(&mut connection).err(),
            Some(HandshakeError::VersionMismatch { agent_version }) if agent_version == "0.0.1+1"
        );
    }
}

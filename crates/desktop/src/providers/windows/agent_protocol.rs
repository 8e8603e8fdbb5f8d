//! The Windows extensions of the guest agent's handshake.

use std::ffi::OsString;

use belljar_agent::Connection;
use serde::{Deserialize, Serialize};

use crate::providers::handshake::{AgentInfo, AgentRequest};

pub type WindowsAgentRequest = AgentRequest<PlatformRequest>;
pub type WindowsAgentInfo = AgentInfo<PlatformInfo>;

/// The agent responds to each of these with `()`.
#[derive(Serialize, Deserialize)]
pub enum PlatformRequest {
    TerminateApplication {
        root_pid: u32,
    },
    /// The agent returns these variables to later clients in [`PlatformInfo::project_variables`].
    StoreProjectVariables(ProjectVariables),
}

/// The `--env` variables of one project. Other projects share the guest, and must not use them.
#[derive(Clone, Serialize, Deserialize)]
pub struct ProjectVariables {
    pub project: OsString,
    pub variables: Vec<(OsString, OsString)>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct PlatformInfo {
    pub agent_pid: u32,
    /// Whether the session accepted real input at the time of the request.
    pub accepts_input: bool,
    pub has_32_bit_program: bool,
    /// The path of the agent's belljar.exe.
    pub belljar_program: OsString,
    /// The guest's path of the read-only share. It is empty on a local desktop.
    pub share_directory: OsString,
    pub project_variables: Option<ProjectVariables>,
}

/// Blocks until the peer closes `connection`, on which no further message is expected.
pub fn wait_for_disconnect(mut connection: Connection) {
    if let Err(error) = connection.receive_message::<()>() {
        tracing::trace!(%error, "the peer has disconnected");
    }
}

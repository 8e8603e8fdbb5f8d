//! The `handshake` method. It is optional, and its two types must stay compatible in all versions.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::error::RpcResult;
use super::method::{CallContext, Method};

/// Incremented by each change that can break a client. A new method, action, optional parameter
/// or result field is not such a change.
pub const PROTOCOL_VERSION: u32 = 1;

/// Exchanges protocol versions. Unknown fields are ignored, so that any client gets a result.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HandshakeParams {
    /// The client's protocol version.
    protocol_version: u32,
}

/// The server's versions. A client with another protocol version should disconnect.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HandshakeResult {
    protocol_version: u32,
    /// The version of the belljar program, such as `0.1.0`.
    belljar_version: &'static str,
}

impl Method for HandshakeParams {
    const NAME: &str = "handshake";

    type Output = HandshakeResult;

    fn execute(self, _: &CallContext) -> RpcResult<HandshakeResult> {
        if self.protocol_version != PROTOCOL_VERSION {
            tracing::warn!(
                client_version = self.protocol_version,
                server_version = PROTOCOL_VERSION,
                "the client has another protocol version"
            );
        }
        Ok(HandshakeResult {
            protocol_version: PROTOCOL_VERSION,
            belljar_version: env!("CARGO_PKG_VERSION"),
        })
    }
}

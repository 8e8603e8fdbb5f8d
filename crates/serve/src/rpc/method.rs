//! The trait that each RPC method implements.

use std::path::Path;

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::error::RpcResult;
use super::registry::DesktopRegistry;

/// A method, implemented by the type of its parameters.
pub trait Method: DeserializeOwned + JsonSchema + Send + 'static {
    const NAME: &str;

    type Output: Serialize + JsonSchema;

    fn execute(self, context: &CallContext) -> RpcResult<Self::Output>;
}

/// The server's state, as one call sees it.
pub struct CallContext<'a> {
    pub request_id: &'a Value,
    /// The default project, and the base of relative project paths.
    pub base_directory: &'a Path,
    pub desktops: &'a DesktopRegistry,
}

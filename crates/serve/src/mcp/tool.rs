//! The trait that each tool implements, and the state that the tools share.

use std::error::Error;
use std::path::PathBuf;
use std::sync::Arc;

use belljar_common::Context;
use belljar_desktop::{Desktop, DesktopOptions};
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

const SERVER_ID_BYTES: usize = 4;

/// The agent gets only the message of an error.
pub type ToolResult<T = ToolOutput> = Result<T, Box<dyn Error + Send + Sync>>;

pub enum ToolOutput {
    Text(String),
    Png(Vec<u8>),
}

/// A tool, implemented by the type of its arguments.
pub trait Tool: DeserializeOwned + JsonSchema {
    const NAME: &str;
    const DESCRIPTION: &str;
    const IS_READ_ONLY: bool = false;

    fn execute(self, context: &ToolContext) -> ToolResult;
}

pub struct ToolContext {
    pub project_directory: PathBuf,
    /// Its policy and its checkpoint setting also apply to commands.
    pub options: DesktopOptions,
    /// The prefix that identifies this server's runs in the project's history.
    pub label_prefix: String,
    pub desktop: Mutex<Option<Arc<Desktop>>>,
}

impl ToolContext {
    pub fn new(
        project_directory: PathBuf,
        options: DesktopOptions,
    ) -> belljar_common::Result<Self> {
        let server_id = belljar_agent::generate_random_bytes::<SERVER_ID_BYTES>()
            .context("generate the MCP server's id")?;
        let label_prefix = format!("(mcp {})", hex::encode(server_id));
        Ok(Self { project_directory, options, label_prefix, desktop: Mutex::default() })
    }
}

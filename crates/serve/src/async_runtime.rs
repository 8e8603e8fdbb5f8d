//! The Tokio runtime of MCP and Studio.

use belljar_common::{Context, Result};
use tokio::runtime::{Builder, Runtime};

/// Builds a single-threaded runtime. Blocking calls run on its blocking thread pool.
pub fn build_async_runtime() -> Result<Runtime> {
    Builder::new_current_thread().enable_all().build().context("start the async runtime")
}

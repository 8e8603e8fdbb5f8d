//! The frontends for other programs: JSON-RPC, MCP and Studio.
//!
//! A frontend only translates. The use cases are in `belljar_project`, and locators and waiting
//! are in `belljar_desktop`.

mod async_runtime;
mod command_runner;
pub mod mcp;
pub mod rpc;
mod stdio_transport;
pub mod studio;

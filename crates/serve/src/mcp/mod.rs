//! `belljar mcp`: one project's box as Model Context Protocol tools for an agent.
//!
//! The doc comments of the tools' argument types become the descriptions that the agent reads.

mod desktop_tools;
mod project_tools;
mod server;
mod shell_command;
mod tool;
mod tool_table;
mod truncate;

pub use server::serve;

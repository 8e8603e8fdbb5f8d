//! `belljar rpc`: JSON-RPC 2.0 on the standard streams. docs/rpc.md lists the methods.
//!
//! Durations are in milliseconds, and bytes are in base64. The doc comments of the parameter and
//! result types become the descriptions in `sdk/protocol.schema.json`.

mod actions;
mod applications;
mod commands;
mod desktops;
mod error;
mod handshake;
mod helper_jobs;
mod method;
mod method_table;
mod notifications;
mod projects;
mod registry;
#[cfg(test)]
mod schema;
mod server;

pub use server::serve;

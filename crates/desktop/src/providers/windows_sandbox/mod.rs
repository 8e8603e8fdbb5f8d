//! The `sandbox` runtime on Windows: finds or starts a Windows Sandbox, and connects to its agent.
//!
//! The modules without a `cfg` call no Windows API, so their tests run on every platform.

mod config;
mod directory_sync;
mod edition;
mod guest_commands;
mod guest_programs;
mod output_parser;
mod signature;

#[cfg(windows)]
pub mod agent_process;
#[cfg(windows)]
mod connector;
#[cfg(windows)]
pub mod desktop;
#[cfg(windows)]
pub mod diagnostics;
#[cfg(windows)]
mod errors;
#[cfg(windows)]
mod file_staging;
#[cfg(windows)]
mod guest_policy;
#[cfg(windows)]
mod guest_setup;
#[cfg(windows)]
pub mod helper_jobs;
#[cfg(windows)]
mod installation;
#[cfg(windows)]
mod state_directory;
#[cfg(windows)]
mod wsb;

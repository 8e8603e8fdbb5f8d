//! The Windows runtime: a Sandboxie box, with the guest agent inside it.
//!
//! The modules that only generate settings or parse output are portable, so that they are tested
//! on every platform. docs/windows.md describes the design.

pub mod output_parser;
mod patterns;
#[cfg(windows)]
mod runtime;
pub mod settings;

#[cfg(windows)]
pub use self::runtime::{SandboxieRuntime, run_guest_agent_if_requested};

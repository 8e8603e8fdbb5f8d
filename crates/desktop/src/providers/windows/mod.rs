//! The code that `windows_local` and `windows_sandbox` share: one guest agent and one provider.
//!
//! ```text
//! engine (local) ───── loopback ──────────────▶ guest agent ──▶ driver process
//! engine (sandbox) ─── TCP, or shared files ──▶   ├───────────▶ applications and commands
//!    └── wsb.exe: start, share, exec, stop        └───────────▶ other helper jobs
//! ```

pub mod program_kind;

#[cfg(windows)]
pub mod agent;
#[cfg(windows)]
pub mod agent_client;
#[cfg(windows)]
pub mod agent_protocol;
#[cfg(windows)]
pub mod creation_flags;
#[cfg(windows)]
pub mod provider;
#[cfg(windows)]
pub mod state_files;
#[cfg(windows)]
pub mod transcript_writer;

//! The `local` runtime: a guest agent on the user's own desktop, with no sandbox.

pub mod agent_process;
pub mod desktop;
mod launch;

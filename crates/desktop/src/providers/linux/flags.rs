//! The hidden flags with which `belljar` runs as a process of a desktop.

/// Selects the guest agent of a desktop.
pub const AGENT_FLAG: &str = "--desktop-agent";
/// Selects the driver process.
pub const DRIVER_FLAG: &str = "--desktop-helper";
/// Selects the job that reports the control under the pointer.
pub const PICKER_FLAG: &str = "--desktop-picker";

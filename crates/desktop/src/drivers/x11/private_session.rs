//! The names that the driver shares with the private X session of a sandboxed desktop.

/// Contains the session's sockets and config files.
///
/// Each run has its own `/run`, which no process outside the run can access.
pub const SESSION_DIRECTORY: &str = "/run/belljar-desktop";

/// The `_NET_WM_NAME` of the session's window manager.
pub const BUILTIN_WINDOW_MANAGER_NAME: &str = "belljar";

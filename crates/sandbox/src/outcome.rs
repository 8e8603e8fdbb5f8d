//! The result of a run.

use std::path::PathBuf;

use belljar_policy::Limit;
use belljar_proxy::BlockedConnection;
use serde::{Deserialize, Serialize};

/// The result of a command that was started.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Outcome {
    /// The exit code, or 128 plus the signal that terminated the command, or 124 after a timeout.
    pub status: i32,
    /// Whether the user terminated the command with Ctrl-C, which a calling script must be told.
    pub interrupted: bool,
    /// The denied or read-only paths that were created during the run.
    #[serde(with = "belljar_common::serde_path")]
    pub created_protected_paths: Vec<PathBuf>,
    /// The connections that the proxy blocked.
    pub refused: Vec<BlockedConnection>,
    /// The limits that the command reached.
    pub reached_limits: Vec<Limit>,
    /// One message for each login file that could not be synchronized with the host's.
    pub login_sync_errors: Vec<String>,
}

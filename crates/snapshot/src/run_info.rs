//! The public description of a run. The catalog stores the Borsh types, so their fields and
//! variants must not be reordered.

use std::time::SystemTime;

use borsh::{BorshDeserialize, BorshSerialize};
use serde::{Deserialize, Serialize};

/// The id of a run. Ids start at 1, increase, and are never reused.
pub type RunId = u64;

/// The operation that a run performed.
#[derive(Clone, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize, Serialize, Deserialize)]
pub enum RunAction {
    /// A command line, truncated to 1,000 characters.
    Command(String),
    /// A restore of the snapshot with this name.
    Restore(String),
    /// An undo of this run.
    Undo(RunId),
    /// A call to [`Store::apply`](crate::Store::apply).
    Apply,
}

/// How a run ended.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize, Serialize, Deserialize,
)]
pub enum RunStatus {
    /// The run completed with this exit code, which is 0 for a restore, an undo or an apply.
    Exited(i32),
    /// The run was killed, or failed before completion.
    Interrupted,
}

/// The number of paths that a run changed, including directories.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    BorshSerialize,
    BorshDeserialize,
    Serialize,
    Deserialize,
)]
pub struct ChangeCounts {
    /// Paths added outside git directories.
    pub added: u64,
    /// Paths changed outside git directories.
    pub changed: u64,
    /// Paths deleted outside git directories.
    pub deleted: u64,
    /// Paths added, changed or deleted in git directories.
    pub git: u64,
}

/// One run in the history.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RunInfo {
    /// The id of the run.
    pub id: RunId,
    /// The start time.
    pub started: SystemTime,
    /// The operation that the run performed.
    pub action: RunAction,
    /// How the run ended.
    pub status: RunStatus,
    /// The number of changed paths.
    pub counts: ChangeCounts,
    /// Whether the run has been undone.
    pub undone: bool,
}

//! The result of a scan.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::tree::{Node, ProjectState};

#[derive(Default)]
pub struct ScanResult {
    pub state: ProjectState,
    /// Sorted by path.
    pub skipped: Vec<SkippedPath>,
    /// The number of regular files that were saved.
    pub file_count: u64,
    pub byte_count: u64,
}

/// A path that was not saved, although no rule excludes it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SkippedPath {
    /// The file or directory.
    #[serde(with = "belljar_common::serde_path")]
    pub path: PathBuf,
    /// Why the path was not saved.
    pub reason: SkipReason,
}

/// Why a path was not saved.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum SkipReason {
    /// The file has this many bytes, which exceeds the limit for checkpoints.
    Oversized(u64),
    /// The user lacks read permission.
    Unreadable,
    /// The directory is more than [`MAX_DEPTH`](crate::MAX_DEPTH) levels deep.
    TooDeep,
}

impl SkipReason {
    /// Returns `None` if `node` was saved, or is omitted without a report.
    pub(super) fn from_node(node: &Node) -> Option<Self> {
        match node {
            Node::Oversized { size, .. } => Some(Self::Oversized(*size)),
            Node::Unreadable => Some(Self::Unreadable),
            Node::TooDeep => Some(Self::TooDeep),
            _ => None,
        }
    }
}

//! Reads the current state of one path.

use std::path::Path;

use borsh::{BorshDeserialize, BorshSerialize};

use crate::error::Result;
use crate::fs::{FileStat, PathCursor};
use crate::objects::BlobSink;
use crate::progress::ProgressCounter;
use crate::scan::{classify_open_error, read_node};
use crate::tree::Node;

/// The current state of a path. The default is a path that does not exist.
#[derive(Clone, Default, BorshSerialize, BorshDeserialize)]
pub struct ObservedNode {
    /// Also `None` if the path is reachable only through a symlink.
    pub node: Option<Node>,
    pub stat: Option<FileStat>,
}

impl ObservedNode {
    /// A file also matches a [`Node::Oversized`] that has the same size and mtime.
    pub fn matches(&self, expected: Option<&Node>) -> bool {
        if self.node.as_ref() == expected {
            return true;
        }
        self.stat.is_some_and(|stat| stat.is_file() && expected == Some(&Node::oversized(stat)))
    }
}

pub struct PathInspector<'a> {
    pub sink: BlobSink<'a>,
    pub progress: &'a ProgressCounter<'a>,
}

impl PathInspector<'_> {
    /// A file whose size fails `should_read` is not read, and is reported as oversized.
    pub fn inspect_path(
        &self,
        cursor: &mut PathCursor,
        absolute_path: &Path,
        should_read: impl Fn(u64) -> bool,
    ) -> Result<ObservedNode> {
        let (directory, name, stat) = match cursor.stat_path(absolute_path) {
            Ok(entry) => entry,
            Err(error) => {
                let node = classify_open_error(error, absolute_path)?;
                return Ok(ObservedNode { node, stat: None });
            }
        };
        if stat.is_file() && !should_read(stat.size) {
            return Ok(ObservedNode { node: Some(Node::oversized(stat)), stat: Some(stat) });
        }
        let (node, stat) =
            read_node(directory, name, stat, absolute_path, self.sink, self.progress)?.unzip();
        Ok(ObservedNode { node, stat })
    }
}

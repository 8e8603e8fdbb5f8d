//! The stored state of a path, a directory and a project. These types are part of the on-disk
//! format, so their fields and variants must not be reordered.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use borsh::{BorshDeserialize, BorshSerialize};
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::fs::FileStat;
use crate::objects::{Blob, ObjectStore};
use crate::stored_path::{EntryName, StoredPath};

/// The state of one path, without its descendants.
#[derive(Clone, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize, Serialize, Deserialize)]
pub enum Node {
    File {
        mode: u32,
        content: Blob,
    },
    Directory {
        mode: u32,
    },
    Symlink {
        target: StoredPath,
        /// Only Windows distinguishes directory symlinks from file symlinks.
        is_directory_symlink: bool,
    },
    /// A file that was too large to read. The metadata suffices to detect a change.
    Oversized {
        size: u64,
        mtime_ns: i64,
    },
    /// A path that a rule excludes, such as `node_modules`.
    Excluded,
    /// A socket, a FIFO or a device.
    Special,
    Unreadable,
    TooDeep,
}

impl Node {
    pub fn oversized(stat: FileStat) -> Self {
        Self::Oversized { size: stat.size, mtime_ns: stat.mtime_ns }
    }

    pub fn content(&self) -> Option<Blob> {
        match self {
            Self::File { content, .. } => Some(*content),
            _ => None,
        }
    }

    pub fn directory_mode(&self) -> Option<u32> {
        match self {
            Self::Directory { mode } => Some(*mode),
            _ => None,
        }
    }

    /// Returns whether the store has enough information to recreate the node.
    pub fn is_restorable(&self) -> bool {
        matches!(self, Self::File { .. } | Self::Directory { .. } | Self::Symlink { .. })
    }

    /// Returns whether the node is omitted without a report, because no user expects it to be
    /// saved.
    pub fn is_ignored(&self) -> bool {
        matches!(self, Self::Excluded | Self::Special)
    }

    /// Returns whether the node may have descendants that the scan did not visit.
    pub fn has_unknown_descendants(&self) -> bool {
        matches!(self, Self::Excluded | Self::Unreadable | Self::TooDeep)
    }
}

pub fn is_directory(node: Option<&Node>) -> bool {
    matches!(node, Some(Node::Directory { .. }))
}

/// A node and, for a directory, its descendants.
#[derive(Clone, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct Tree {
    pub node: Node,
    /// A list of [`TreeEntry`], sorted by name.
    pub listing: Option<Blob>,
}

pub type TreeEntry = (EntryName, Tree);

impl Tree {
    /// Returns the entries of `tree`, sorted by name. Only a directory has entries.
    pub fn read_entries<'a>(
        tree: Option<&Self>,
        objects: &'a ObjectStore,
    ) -> Result<impl Iterator<Item = Result<TreeEntry>> + use<'a>> {
        let entries = match tree.and_then(|tree| tree.listing) {
            Some(listing) => Some(objects.read_list(listing)?),
            None => None,
        };
        Ok(entries.into_iter().flatten())
    }

    pub fn find_subtree(
        &self,
        objects: &ObjectStore,
        relative_path: &Path,
    ) -> Result<Option<Self>> {
        let mut tree = self.clone();
        for name in relative_path {
            let Some(child) = tree.find_child(objects, name)? else { return Ok(None) };
            tree = child;
        }
        Ok(Some(tree))
    }

    fn find_child(&self, objects: &ObjectStore, name: &OsStr) -> Result<Option<Self>> {
        for entry in Self::read_entries(Some(self), objects)? {
            let (entry_name, child) = entry?;
            if *entry_name == *name {
                return Ok(Some(child));
            }
        }
        Ok(None)
    }
}

impl From<Node> for Tree {
    fn from(node: Node) -> Self {
        Self { node, listing: None }
    }
}

/// The state that one scan recorded. A tree is `None` if its directory did not exist.
#[derive(Clone, Debug, Default, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct ProjectState {
    pub project_tree: Option<Tree>,
    pub shared_git_directory: Option<StoredPath>,
    pub shared_git_tree: Option<Tree>,
}

impl ProjectState {
    pub fn trees(&self) -> impl Iterator<Item = &Tree> {
        self.project_tree.iter().chain(&self.shared_git_tree)
    }
}

/// The transition of one path from one node to another. `None` means that the path does not exist.
#[derive(Clone, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize, Serialize, Deserialize)]
pub struct Edit {
    /// Relative to the project (empty for the project itself), or absolute outside the project.
    pub path: StoredPath,
    pub before: Option<Node>,
    pub after: Option<Node>,
}

impl Edit {
    pub fn into_inverse(self) -> Self {
        Self { path: self.path, before: self.after, after: self.before }
    }

    /// The contents of the file before and after the edit.
    pub fn blobs(&self) -> impl Iterator<Item = Blob> {
        self.before.iter().chain(&self.after).filter_map(Node::content)
    }

    /// Returns `false` for a read-only directory that a restore only makes writable temporarily.
    pub fn is_change(&self) -> bool {
        self.before != self.after
    }
}

/// Converts the path of an [`Edit`] to the form in public results, where the project is `.`.
pub fn to_public_path(path: &Path) -> PathBuf {
    if path.is_empty() { ".".into() } else { path.to_owned() }
}

//! The public form of edits.

use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::compressed_list::CompressedList;
use crate::git;
use crate::run_info::ChangeCounts;
use crate::tree::{Edit, Node, to_public_path};

/// How a path changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ChangeKind {
    /// The path did not exist before.
    Added,
    /// The contents, the mode or the file kind differ.
    Changed,
    /// The path no longer exists.
    Deleted,
}

impl ChangeKind {
    fn from_edit(edit: &Edit) -> Self {
        match (&edit.before, &edit.after) {
            (None, _) => Self::Added,
            (_, None) => Self::Deleted,
            _ => Self::Changed,
        }
    }
}

/// The type of the file at a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum FileKind {
    /// A regular file.
    File,
    /// A directory. Its changed entries are listed separately.
    Directory,
    /// A symlink.
    Symlink,
    /// A path that is never saved, such as a socket or an unreadable file.
    Other,
}

impl FileKind {
    fn from_edit(edit: &Edit) -> Self {
        match edit.after.as_ref().or(edit.before.as_ref()) {
            Some(Node::File { .. } | Node::Oversized { .. }) => Self::File,
            Some(Node::Directory { .. } | Node::TooDeep) => Self::Directory,
            Some(Node::Symlink { .. }) => Self::Symlink,
            _ => Self::Other,
        }
    }
}

/// One path that differs between two states.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Change {
    /// Relative to the project, or absolute outside the project.
    #[serde(with = "belljar_common::serde_path")]
    pub path: PathBuf,
    /// How the path changed.
    pub kind: ChangeKind,
    /// The type after the change or, for a deletion, before the change.
    pub file_kind: FileKind,
    /// The `.git` or shared git directory that equals or contains the path.
    #[serde(with = "belljar_common::serde_path")]
    pub git_directory: Option<PathBuf>,
    pub(crate) before: Option<Node>,
    pub(crate) after: Option<Node>,
}

impl Change {
    fn from_edit(edit: Edit, shared_git_directory: Option<&Path>) -> Self {
        let git_directory = git::find_git_directory(&edit.path, shared_git_directory);
        Self {
            path: to_public_path(&edit.path),
            kind: ChangeKind::from_edit(&edit),
            file_kind: FileKind::from_edit(&edit),
            git_directory: git_directory.map(Path::to_owned),
            before: edit.before,
            after: edit.after,
        }
    }

    /// The permission bits before and after the change, if both exist and they differ.
    pub fn mode_change(&self) -> Option<(u32, u32)> {
        let get_mode = |node: &Option<Node>| match node {
            Some(Node::File { mode, .. } | Node::Directory { mode }) => Some(*mode),
            _ => None,
        };
        let old_mode = get_mode(&self.before)?;
        let new_mode = get_mode(&self.after)?;
        (old_mode != new_mode).then_some((old_mode, new_mode))
    }
}

/// Changes, sorted by absolute path and compressed in memory.
#[derive(Clone, Serialize, Deserialize)]
pub struct ChangeList {
    pub(crate) edits: CompressedList<Edit>,
    #[serde(with = "belljar_common::serde_path")]
    shared_git_directory: Option<PathBuf>,
}

impl ChangeList {
    pub(crate) fn new(edits: CompressedList<Edit>, shared_git_directory: Option<&Path>) -> Self {
        Self { edits, shared_git_directory: shared_git_directory.map(Path::to_owned) }
    }

    /// Yields each directory before its entries.
    pub fn iter(&self) -> impl Iterator<Item = Change> {
        self.edits
            .iter()
            .filter(Edit::is_change)
            .map(|edit| Change::from_edit(edit, self.shared_git_directory.as_deref()))
    }

    /// Returns whether the list has no changes.
    pub fn is_empty(&self) -> bool {
        self.iter().next().is_none()
    }
}

impl fmt::Debug for ChangeList {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_list().entries(self.iter()).finish()
    }
}

pub fn count_changes(
    edits: &CompressedList<Edit>,
    shared_git_directory: Option<&Path>,
) -> ChangeCounts {
    let mut counts = ChangeCounts::default();
    for edit in edits.iter().filter(Edit::is_change) {
        if git::find_git_directory(&edit.path, shared_git_directory).is_some() {
            counts.git += 1;
            continue;
        }
        match ChangeKind::from_edit(&edit) {
            ChangeKind::Added => counts.added += 1,
            ChangeKind::Changed => counts.changed += 1,
            ChangeKind::Deleted => counts.deleted += 1,
        }
    }
    counts
}

//! The differences between two states, with access to the contents on both sides.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::changes::{Change, ChangeList};
use crate::error::Result;
use crate::git::{self, GitSetting};
use crate::objects::{Blob, ObjectStore};
use crate::session::StoreSession;
use crate::store::Store;
use crate::tree::{Edit, Node};

/// One side of a [`Change`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Contents {
    /// The path did not exist.
    Absent,
    /// A file with these bytes.
    File(Vec<u8>),
    /// A file of this size, which exceeds the caller's limit or was too large to save.
    TooLarge(u64),
    /// A symlink with this target.
    Symlink(#[serde(with = "belljar_common::serde_path")] PathBuf),
    /// A directory.
    Directory,
    /// A path that was not saved.
    NotSaved,
}

/// The differences between two states. This value holds no lock.
pub struct ChangeSet {
    /// Every path that differs.
    pub paths: ChangeList,
    /// The added or changed settings that make git run a program.
    pub git_settings: Vec<GitSetting>,
    store: Store,
    /// Used without the store lock.
    objects: ObjectStore,
}

impl ChangeSet {
    pub(crate) fn new(
        store: &Store,
        session: &StoreSession,
        edits: impl Iterator<Item = Edit>,
        shared_git_directory: Option<&Path>,
    ) -> Result<Self> {
        let sorted_edits = store.config.sort_edits(edits).map(|(_, edit)| edit).collect();
        let git_settings =
            git::find_new_settings(&session.objects, &sorted_edits, shared_git_directory)?;
        Ok(Self {
            paths: ChangeList::new(sorted_edits, shared_git_directory),
            git_settings,
            store: store.clone(),
            objects: ObjectStore::new(store.config.layout.packs_directory()),
        })
    }

    /// Returns the contents before `change`. A file larger than `max_bytes` is not read.
    pub fn read_before(&self, change: &Change, max_bytes: u64) -> Result<Contents> {
        self.read_contents(change.before.as_ref(), max_bytes)
    }

    /// Returns the contents after `change`. A file larger than `max_bytes` is not read.
    pub fn read_after(&self, change: &Change, max_bytes: u64) -> Result<Contents> {
        self.read_contents(change.after.as_ref(), max_bytes)
    }

    fn read_contents(&self, node: Option<&Node>, max_bytes: u64) -> Result<Contents> {
        Ok(match node {
            None => Contents::Absent,
            Some(Node::File { content, .. }) if content.size > max_bytes => {
                Contents::TooLarge(content.size)
            }
            Some(Node::File { content, .. }) => Contents::File(self.read_blob(*content)?),
            Some(Node::Oversized { size, .. }) => Contents::TooLarge(*size),
            Some(Node::Symlink { target, .. }) => Contents::Symlink(target.to_path_buf()),
            Some(Node::Directory { .. }) => Contents::Directory,
            Some(_) => Contents::NotSaved,
        })
    }

    fn read_blob(&self, blob: Blob) -> Result<Vec<u8>> {
        match self.objects.read_blob(blob) {
            Ok(bytes) => Ok(bytes),
            // A concurrent garbage collection may be moving the object to another pack.
            Err(error) => {
                tracing::trace!(%error, "retrying a read with the store lock");
                self.store.acquire_lock()?.objects.read_blob(blob)
            }
        }
    }
}

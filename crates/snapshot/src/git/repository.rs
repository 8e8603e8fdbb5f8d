//! Detects repositories that git no longer recognizes.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};

use belljar_git::DirectoryReader;

use super::paths::{find_git_directory, is_repository_root};
use crate::compressed_list::CompressedList;
use crate::config::StoreConfig;
use crate::fs::{self, DirectoryHandle, EntryType, PathCursor};
use crate::tree::{Edit, Node};

const MAX_GITDIR_POINTER_BYTES: u64 = 8 << 10;

/// Returns the repositories that `requested_edits` would write to, and that are currently invalid.
pub fn find_broken_repositories(
    config: &StoreConfig,
    requested_edits: &CompressedList<Edit>,
    shared_git_directory: Option<&Path>,
) -> HashSet<PathBuf> {
    let mut repositories = HashSet::new();
    for edit in requested_edits.iter() {
        if !edit.after.as_ref().is_some_and(Node::is_restorable) {
            continue;
        }
        let Some(git_directory) = find_git_directory(&edit.path, shared_git_directory) else {
            continue;
        };
        repositories.insert(git_directory.to_owned());
        if let Some(root) = find_nested_repository(config, &edit.path, shared_git_directory) {
            repositories.insert(root.to_owned());
        }
    }
    repositories.retain(|path| !is_valid_repository(&config.to_absolute(path)));
    if !repositories.is_empty() {
        tracing::debug!(?repositories, "found broken git repositories");
    }
    repositories
}

/// Returns the parent of `path` if that parent is the root of a repository, such as a submodule or
/// a worktree. A root is identified by its `HEAD`, which either exists or is `path` itself.
fn find_nested_repository<'a>(
    config: &StoreConfig,
    path: &'a Path,
    shared_git_directory: Option<&Path>,
) -> Option<&'a Path> {
    let is_head = path.ends_with("HEAD");
    if !is_head && !path.ends_with("objects") && !path.ends_with("refs") {
        return None;
    }
    let parent = path.parent().filter(|parent| is_repository_root(parent, shared_git_directory))?;
    if !is_head {
        let head_path = config.to_absolute(parent).join("HEAD");
        fs::log_unless_missing(PathCursor::default().stat_path(&head_path), "stat", &head_path)?;
    }
    Some(parent)
}

/// Returns whether `path` is a git directory, or a `.git` file or symlink whose target exists.
fn is_valid_repository(path: &Path) -> bool {
    fs::log_unless_missing(check_repository(path), "inspect", path).unwrap_or(false)
}

fn check_repository(path: &Path) -> io::Result<bool> {
    let mut cursor = PathCursor::default();
    let (parent, name, stat) = cursor.stat_path(path)?;
    Ok(match stat.entry_type {
        EntryType::Directory => belljar_git::is_git_directory(&parent.enter_directory(name)?),
        EntryType::File => {
            let contents = parent.read_prefix(name, MAX_GITDIR_POINTER_BYTES)?;
            belljar_git::parse_gitdir_pointer(&contents)
                .and_then(|target| fs::decode_os_string(target.to_vec()))
                .is_some_and(|target| path.with_file_name(target).is_dir())
        }
        EntryType::Symlink => path.exists(),
        EntryType::Special => false,
    })
}

impl DirectoryReader for DirectoryHandle {
    fn get_entry_type(&self, name: &str) -> io::Result<belljar_git::EntryType> {
        Ok(match self.stat_entry(name.as_ref())?.entry_type {
            EntryType::Directory => belljar_git::EntryType::Directory,
            EntryType::Symlink => belljar_git::EntryType::Symlink,
            EntryType::File | EntryType::Special => belljar_git::EntryType::Other,
        })
    }

    fn read_file_prefix(&self, name: &str, max_bytes: u64) -> io::Result<Vec<u8>> {
        self.read_prefix(name.as_ref(), max_bytes)
    }
}

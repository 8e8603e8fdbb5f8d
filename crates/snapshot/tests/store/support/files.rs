//! Reads and removes directory trees, independently of the code under test.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use super::platform::{get_mode, set_mode};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum EntryState {
    File { mode: u32, hash: blake3::Hash },
    Directory { mode: u32 },
    Symlink { target: OsString },
    Special,
}

/// The entries below a directory, keyed by relative path.
pub type FileTree = BTreeMap<PathBuf, EntryState>;

pub fn read_tree(root: &Path) -> FileTree {
    let mut tree = FileTree::new();
    let mut pending_directories = vec![root.to_owned()];
    while let Some(directory) = pending_directories.pop() {
        for entry in fs::read_dir(directory).unwrap() {
            let path = entry.unwrap().path();
            let metadata = path.symlink_metadata().unwrap();
            let state = if metadata.is_symlink() {
                EntryState::Symlink { target: path.read_link().unwrap().into() }
            } else if metadata.is_dir() {
                pending_directories.push(path.clone());
                EntryState::Directory { mode: get_mode(&path) }
            } else if metadata.is_file() {
                let hash = blake3::hash(&fs::read(&path).unwrap());
                EntryState::File { mode: get_mode(&path), hash }
            } else {
                EntryState::Special
            };
            tree.insert(path.strip_prefix(root).unwrap().to_owned(), state);
        }
    }
    tree
}

/// Makes `path` and its descendants writable. A missing path is ignored.
pub fn make_writable(path: &Path) {
    let Ok(metadata) = path.symlink_metadata() else { return };
    if metadata.is_dir() {
        set_mode(path, 0o755);
        for entry in fs::read_dir(path).unwrap() {
            make_writable(&entry.unwrap().path());
        }
    } else if metadata.is_file() && metadata.permissions().readonly() {
        set_mode(path, 0o644);
    }
}

pub fn remove_tree(path: &Path) {
    make_writable(path);
    if path.symlink_metadata().unwrap().is_dir() {
        fs::remove_dir_all(path).unwrap();
    } else {
        fs::remove_file(path).unwrap();
    }
}

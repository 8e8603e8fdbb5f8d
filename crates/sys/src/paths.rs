//! Symlink resolution for paths that need not exist.

use std::path::{Component, Path, PathBuf};

/// Resolves the symlinks in the longest existing prefix of the absolute `path`.
pub fn resolve_symlinks(path: &Path) -> PathBuf {
    dunce::canonicalize(path).unwrap_or_else(|_| resolve_parent_symlinks(path))
}

/// Resolves the symlinks in the absolute `path`, except a symlink that is the last component.
pub fn resolve_parent_symlinks(path: &Path) -> PathBuf {
    let mut components = path.components();
    match components.next_back() {
        Some(Component::Normal(name)) => resolve_symlinks(components.as_path()).join(name),
        Some(Component::ParentDir) => {
            let mut directory = resolve_symlinks(components.as_path());
            directory.pop();
            directory
        }
        _ => path.to_owned(),
    }
}

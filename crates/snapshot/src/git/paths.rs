//! Classifies paths in git directories by name alone.

use std::path::Path;

use belljar_git::DOT_GIT;

/// Returns the outermost `.git` or shared git directory that equals or contains `path`.
pub fn find_git_directory<'a>(
    path: &'a Path,
    shared_git_directory: Option<&Path>,
) -> Option<&'a Path> {
    path.ancestors()
        .filter(|&ancestor| Some(ancestor) == shared_git_directory || ancestor.ends_with(DOT_GIT))
        .last()
}

/// Returns whether `path` is in an object database in `git_directory`.
pub fn is_object_path(path: &Path, git_directory: &Path) -> bool {
    let Ok(relative_path) = path.strip_prefix(git_directory) else { return false };
    relative_path.iter().any(|name| name == "objects")
}

/// Returns whether `path` is where a repository has its `HEAD`, config and hooks: a git directory
/// itself, or the directory of a submodule or a linked worktree inside one.
///
/// A branch can have any name, so the directories of references are excluded.
pub fn is_repository_root(path: &Path, shared_git_directory: Option<&Path>) -> bool {
    let Some(git_directory) = find_git_directory(path, shared_git_directory) else { return false };
    let relative_path = path.trim_prefix(git_directory);
    if relative_path.is_empty() {
        return true;
    }
    let is_nested = relative_path.starts_with("modules") || relative_path.starts_with("worktrees");
    let inner_names = || relative_path.iter().skip(2);
    let is_in_refs = inner_names().any(|name| name == "refs") || inner_names().eq(["logs"]);
    is_nested && !is_in_refs
}

//! Detects the hooks that a run added to a repository.
//!
//! A sandboxed command cannot write the hooks of the project's own repository. It can write those
//! of a repository that is nested in the project, or that the command has created.

use std::path::Path;

use super::paths::is_repository_root;
use super::setting::GitSetting;
use crate::tree::{Edit, Node};

/// From githooks(5). The parent directory alone does not identify a hook, because a submodule can
/// be named `hooks`.
const HOOK_NAMES: &[&str] = &[
    "applypatch-msg",
    "commit-msg",
    "fsmonitor-watchman",
    "p4-changelist",
    "p4-post-changelist",
    "p4-pre-submit",
    "p4-prepare-changelist",
    "post-applypatch",
    "post-checkout",
    "post-commit",
    "post-index-change",
    "post-merge",
    "post-receive",
    "post-rewrite",
    "post-update",
    "pre-applypatch",
    "pre-auto-gc",
    "pre-commit",
    "pre-merge-commit",
    "pre-push",
    "pre-rebase",
    "pre-receive",
    "prepare-commit-msg",
    "proc-receive",
    "push-to-checkout",
    "reference-transaction",
    "sendemail-validate",
    "update",
];

/// Returns the hook that `edit` adds or changes, or the symlink with which `edit` replaces a hooks
/// directory.
pub fn detect_new_hook(edit: &Edit, shared_git_directory: Option<&Path>) -> Option<GitSetting> {
    let path: &Path = &edit.path;
    let parent = path.parent()?;
    let (key, value) = match edit.after.as_ref()? {
        Node::Symlink { target, .. } if is_hooks_directory(path, shared_git_directory) => {
            ("hooks", target.as_os_str())
        }
        Node::Directory { .. } => return None,
        _ if is_hooks_directory(parent, shared_git_directory) && has_hook_name(path) => {
            ("hook", path.file_name()?)
        }
        _ => return None,
    };
    Some(GitSetting {
        file: parent.to_owned(),
        key: key.to_owned(),
        value: value.to_string_lossy().into_owned(),
    })
}

fn is_hooks_directory(path: &Path, shared_git_directory: Option<&Path>) -> bool {
    path.ends_with("hooks")
        && path.parent().is_some_and(|parent| is_repository_root(parent, shared_git_directory))
}

/// Any extension except `.sample` matches: Windows runs `.exe` files, and some hooks call a sibling
/// with the extension `.legacy`.
fn has_hook_name(path: &Path) -> bool {
    let stem = path.file_stem().unwrap_or_default();
    HOOK_NAMES.iter().any(|name| stem.eq_ignore_ascii_case(name))
        && path.extension().is_none_or(|extension| extension != "sample")
}

//! The rules that make a commit or a push either reach the host's repository or fail.
//!
//! An earlier run could have written any file of the project that is read here. Such a file can
//! therefore only reduce access. Access is granted only if a file outside the project confirms it.

use std::path::{Path, PathBuf};

use belljar_common::escape::escape_for_display;
use belljar_common::fs::list_readable_entries;
use belljar_common::{IfFound, LogError};
use belljar_git::config::{ConfigEntry, find_values, parse_entries};
use belljar_git::{DOT_GIT, may_be_git_directory, parse_gitdir_pointer};
use bstr::ByteSlice;

use super::rule::{Access, Rule};
use crate::options::EffectivePolicy;

const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_SUBMODULE_DEPTH: usize = 16;

/// The part of a plan that concerns the project's repository.
#[derive(Default)]
pub(super) struct GitAccess {
    pub rules: Vec<Rule>,
    /// The writable git directory outside the project.
    pub shared_directory: Option<PathBuf>,
    /// Whether the project is a subdirectory of the work tree.
    pub is_above_project: bool,
    pub notice: Option<String>,
}

/// Returns the git directory outside `project` that its commits are written to, if `project` is a
/// linked worktree or a submodule.
pub fn find_shared_git_directory(project: &Path) -> Option<PathBuf> {
    plan_git_access(project, &EffectivePolicy::default(), &[]).shared_directory
}

/// `existing_rules` are the rules that the policy's own paths have produced.
pub(super) fn plan_git_access(
    project: &Path,
    policy: &EffectivePolicy,
    existing_rules: &[Rule],
) -> GitAccess {
    let Some(repository) = project.ancestors().find_map(Repository::open) else {
        return GitAccess::default();
    };
    let is_above_project = repository.work_tree != project;
    let mut git = GitAccess { is_above_project, ..GitAccess::default() };
    if policy.readonly.is_some() {
        return git;
    }
    let is_writable = |path: &Path| {
        let grants_writes =
            |rule: &Rule| rule.access == Access::ReadWrite && path.starts_with(&rule.path);
        path.starts_with(project) || existing_rules.iter().any(grants_writes)
    };

    let common_directory = &repository.common_directory;
    if !is_writable(common_directory) {
        let mut access = Access::ReadOnly;
        if is_above_project {
            git.notice = Some(format!(
                "git can read this repository but not change it; to commit, start in {}",
                escape_for_display(&repository.work_tree)
            ));
        } else if !repository.confirms_work_tree() {
            git.notice = Some(format!(
                "git can read but not change {0}, which does not name this directory as its work \
                 tree; to commit, add --share {0}",
                escape_for_display(common_directory)
            ));
        } else if policy.allow.is_empty() {
            git.shared_directory = Some(common_directory.clone());
            access = Access::ReadWrite;
        }
        git.rules.push(Rule::new(common_directory, access, "the project's git directory"));
    }
    protect_hooks(common_directory, MAX_SUBMODULE_DEPTH, &mut git.rules);

    // Without a rule, a push to a local remote would succeed but write only to the overlay.
    for remote in repository.list_local_remotes() {
        if !is_writable(&remote) && !remote.starts_with(common_directory) {
            git.rules.push(Rule::new(remote, Access::ReadOnly, "a git remote"));
        }
    }
    git
}

struct Repository {
    work_tree: PathBuf,
    /// `$GIT_DIR`
    git_directory: PathBuf,
    /// `$GIT_COMMON_DIR`, which has the objects and hooks. It differs only in a linked worktree.
    common_directory: PathBuf,
}

impl Repository {
    /// Opens the repository whose `.git` is directly in `work_tree`.
    fn open(work_tree: &Path) -> Option<Self> {
        let dot_git = work_tree.join(DOT_GIT);
        let work_tree = work_tree.to_owned();
        if dot_git.symlink_metadata().ok()?.is_dir() {
            let git_directory = dot_git.clone();
            return Some(Self { work_tree, git_directory, common_directory: dot_git });
        }
        let git_directory = match read_git_file(&dot_git) {
            Some(contents) => resolve_stored_path(&work_tree, parse_gitdir_pointer(&contents)?)?,
            None => dunce::canonicalize(&dot_git).ok()?,
        };
        let common_directory = read_git_file(&git_directory.join("commondir"))
            .and_then(|path| resolve_stored_path(&git_directory, &path))
            .unwrap_or_else(|| git_directory.clone());
        may_be_git_directory(&common_directory).then_some(Self {
            work_tree,
            git_directory,
            common_directory,
        })
    }

    /// Returns whether the git directory names this work tree as its own.
    fn confirms_work_tree(&self) -> bool {
        let is_work_tree = |stored_path: &[u8]| {
            resolve_stored_path(&self.git_directory, stored_path).as_ref() == Some(&self.work_tree)
        };
        if self.git_directory == self.common_directory {
            return find_values(&self.read_config(), "worktree").any(is_work_tree);
        }
        if self.git_directory.parent() != Some(&self.common_directory.join("worktrees")) {
            return false;
        }
        let Some(dot_git) = read_git_file(&self.git_directory.join("gitdir")) else {
            return false;
        };
        // The parent of `.git` is compared, because a run could have made `.git` a symlink.
        dot_git.trim_ascii().strip_suffix(b".git").is_some_and(is_work_tree)
    }

    /// Returns the git directories of the remotes that are on this machine.
    fn list_local_remotes(&self) -> Vec<PathBuf> {
        let config = self.read_config();
        let urls = find_values(&config, "url").chain(find_values(&config, "pushurl"));
        urls.filter_map(|url| resolve_local_remote(&self.work_tree, url)).collect()
    }

    fn read_config(&self) -> Vec<ConfigEntry> {
        let text = read_git_file(&self.common_directory.join("config")).unwrap_or_default();
        parse_entries(&text)
    }
}

fn protect_hooks(git_directory: &Path, remaining_depth: usize, rules: &mut Vec<Rule>) {
    rules.push(Rule::new(git_directory.join("hooks"), Access::ReadOnly, "git hooks"));
    protect_submodule_hooks(&git_directory.join("modules"), remaining_depth, rules);
}

/// A submodule's name can contain slashes, so its git directory can be at any depth.
fn protect_submodule_hooks(directory: &Path, remaining_depth: usize, rules: &mut Vec<Rule>) {
    let Some(remaining_depth) = remaining_depth.checked_sub(1) else { return };
    for entry in list_readable_entries(directory) {
        if !entry.file_type().is_ok_and(|file_type| file_type.is_dir()) {
            continue;
        }
        let path = entry.path();
        if may_be_git_directory(&path) {
            protect_hooks(&path, remaining_depth, rules);
        } else {
            protect_submodule_hooks(&path, remaining_depth, rules);
        }
    }
}

fn resolve_local_remote(work_tree: &Path, url: &[u8]) -> Option<PathBuf> {
    let path = url.trim_prefix(b"file://");
    if path.contains(&b':') && !path.to_path().ok()?.is_absolute() {
        return None;
    }
    let directory = resolve_stored_path(work_tree, path)?;
    [directory.join(DOT_GIT), directory].into_iter().find(|path| may_be_git_directory(path))
}

/// Canonicalizes a path that was read from one of git's files, relative to `base_directory`.
fn resolve_stored_path(base_directory: &Path, stored_path: &[u8]) -> Option<PathBuf> {
    dunce::canonicalize(base_directory.join(stored_path.trim_ascii().to_path().ok()?)).ok()
}

/// Reads up to [`MAX_FILE_BYTES`] of a regular file. Any other file type counts as missing.
fn read_git_file(path: &Path) -> Option<Vec<u8>> {
    let result = belljar_git::read_regular_file(path, MAX_FILE_BYTES);
    result.if_found().log_error(format_args!("read {path:?}"))?
}

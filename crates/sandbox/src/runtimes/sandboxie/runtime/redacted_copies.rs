//! The redacted copies that a box has in place of credential stores.
//!
//! For a hidden path Sandboxie shows only the overlay's version, so the public part of a store is
//! written there. A reference copy outside the overlay shows later whether the box has modified it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::{fs, io};

use belljar_common::escape::escape_for_display;
use belljar_common::{Context, IfFound, LogError, Result};
use belljar_policy::{Access, BoxDirectory, Plan, RedactionMode, Rule, ssh};
use belljar_sys::paths::resolve_symlinks;

use super::overlay_layout::{
    get_overlay_root, get_redacted_copies_root, has_symlink_ancestor, map_host_path, walk_layout,
};
use crate::overlay::{WalkControl, walk_metadata};
use crate::runtimes::sandboxie::patterns::{PathKey, is_restriction, list_effective_rules};

/// The file, beside the reference copies, that lists the directories that runs have hidden.
const HIDDEN_DIRECTORIES_FILE: &str = "folders";

/// Updates the redacted copies, and returns the rules of `plan` as Sandboxie has to enforce them.
///
/// Obsolete copies are removed only if `is_only_run`, because another run may depend on them.
pub fn update_redacted_copies(plan: &Plan, is_only_run: bool) -> Result<Vec<Rule>> {
    let box_directory = &plan.box_directory;
    let RedactionPlan { mut rules, redacted_files, hidden_directories, .. } =
        RedactionPlan::new(&plan.rules)?;

    // The paths at which an earlier run's redacted copy could shadow the host's version.
    let mut shadowed_paths = Vec::new();
    for path in list_redacted_files(box_directory) {
        if redacted_files.contains_key(&path) {
            continue;
        }
        let was_removed = is_only_run && replace_copy(box_directory, &path, None)?;
        if !was_removed {
            shadowed_paths.push(path);
        }
    }
    for (path, contents) in &redacted_files {
        replace_copy(box_directory, path, Some(contents))?;
    }
    for directory in record_hidden_directories(box_directory, hidden_directories)? {
        if has_overlay_files(box_directory, &directory) {
            shadowed_paths.push(directory);
        }
    }

    // Where a store is no longer hidden, a read-only rule makes Sandboxie bypass the overlay.
    for path in shadowed_paths {
        let path_key = PathKey::new(&path);
        if !rules.iter().any(|rule| determines_access(rule, &path_key)) {
            rules.push(Rule::new(path, Access::ReadOnly, "--expose"));
        }
    }
    Ok(rules)
}

/// Returns the host paths at which the overlay holds only redacted copies.
pub fn list_redacted_paths(box_directory: &BoxDirectory) -> Vec<PathBuf> {
    let mut paths = list_redacted_files(box_directory);
    paths.extend(read_hidden_directories(box_directory));
    paths
}

/// Returns whether `rule` already decides what the box sees at `path_key`.
fn determines_access(rule: &Rule, path_key: &PathKey) -> bool {
    let rule_key = PathKey::new(&rule.path);
    match rule.access {
        Access::Hidden(_) | Access::Denied => rule_key.contains(path_key),
        Access::ReadWrite => rule_key.contains(path_key) || path_key.contains(&rule_key),
        Access::Overlay | Access::Exposed | Access::ReadOnly => false,
    }
}

fn has_overlay_files(box_directory: &BoxDirectory, host_directory: &Path) -> bool {
    let overlay_path = map_host_path(&get_overlay_root(box_directory), host_directory);
    overlay_path.is_some_and(|path| walk_metadata(&path).any(|metadata| metadata.is_file()))
}

fn list_redacted_files(box_directory: &BoxDirectory) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    let result = walk_layout(&get_redacted_copies_root(box_directory), |entry| {
        if entry.metadata.is_file() {
            paths.push(entry.host_path.clone());
        }
        WalkControl::Descend
    });
    result.log_error("list the redacted copies");
    paths
}

fn read_hidden_directories(box_directory: &BoxDirectory) -> BTreeSet<PathBuf> {
    let list_path = get_redacted_copies_root(box_directory).join(HIDDEN_DIRECTORIES_FILE);
    let result = fs::read_to_string(list_path).if_found();
    let text = result.log_error("read the list of hidden directories").flatten();
    text.unwrap_or_default().lines().map(PathBuf::from).collect()
}

/// Adds `new_directories` to the list of hidden directories, and returns the whole list.
fn record_hidden_directories(
    box_directory: &BoxDirectory,
    new_directories: BTreeSet<PathBuf>,
) -> Result<BTreeSet<PathBuf>> {
    let mut directories = read_hidden_directories(box_directory);
    if new_directories.is_subset(&directories) {
        return Ok(directories);
    }
    directories.extend(new_directories);
    let text: String = directories.iter().map(|path| format!("{}\n", path.display())).collect();
    let root = get_redacted_copies_root(box_directory);
    let list_path = root.join(HIDDEN_DIRECTORIES_FILE);
    fs::create_dir_all(&root)
        .and_then(|()| fs::write(&list_path, text))
        .context(format_args!("write {}", escape_for_display(&list_path)))?;
    Ok(directories)
}

/// The rules and the redacted copies for the credential stores that exist now.
#[derive(Default)]
struct RedactionPlan {
    /// The paths to which the plan grants access.
    granted_keys: Vec<PathKey>,
    rules: Vec<Rule>,
    /// The contents of each redacted copy, by host path.
    redacted_files: BTreeMap<PathBuf, Vec<u8>>,
    /// The hidden directories that exist.
    hidden_directories: BTreeSet<PathBuf>,
}

impl RedactionPlan {
    fn new(rules: &[Rule]) -> Result<Self> {
        let effective_rules = list_effective_rules(rules);
        let mut plan = Self::default();
        for (path_key, rule) in &effective_rules {
            if !is_restriction(rule) {
                plan.granted_keys.push(path_key.clone());
            }
        }
        for (_, rule) in effective_rules {
            match rule.access {
                Access::Hidden(mode) => plan.hide_path(rule.clone(), mode)?,
                _ => plan.add_rule(rule.clone()),
            }
        }
        Ok(plan)
    }

    /// A restriction covers both a symlink and its target.
    fn add_rule(&mut self, rule: Rule) {
        if is_restriction(&rule) && rule.path.exists() {
            self.rules.push(Rule { path: resolve_symlinks(&rule.path), ..rule.clone() });
        }
        self.rules.push(rule);
    }

    fn hide_path(&mut self, rule: Rule, mode: RedactionMode) -> Result<()> {
        let Ok(metadata) = rule.path.metadata() else {
            self.add_rule(rule);
            return Ok(());
        };
        let path = resolve_symlinks(&rule.path);
        let path_key = PathKey::new(&path);
        if self.granted_keys.contains(&path_key) {
            return Ok(());
        }
        let contains_grant = self.granted_keys.iter().any(|granted| path_key.contains(granted));
        if metadata.is_dir() && contains_grant {
            return self.hide_each_entry(&path, &rule, mode);
        }

        if metadata.is_file() {
            // A file that is unreadable now may hold a secret later. The NUL byte gets it hidden.
            let read_file =
                || fs::read(&rule.path).log_error("read a credential file").unwrap_or(vec![0]);
            let Some(contents) = mode.redact_file(read_file) else { return Ok(()) };
            self.redacted_files.insert(path, contents);
        } else {
            self.redacted_files.extend(read_public_files(&path, mode));
            self.hidden_directories.insert(path);
        }
        self.add_rule(rule);
        Ok(())
    }

    /// Sandboxie cannot expose a part of a hidden directory, so the other entries are hidden
    /// individually.
    fn hide_each_entry(
        &mut self,
        directory: &Path,
        rule: &Rule,
        mode: RedactionMode,
    ) -> Result<()> {
        let operation = format!("hide the entries of {}", escape_for_display(directory));
        let public_files = read_public_files(directory, mode);
        for entry in fs::read_dir(directory).context(&operation)? {
            let path = entry.context(&operation)?.path();
            if !public_files.contains_key(&path) {
                let mode = RedactionMode::Empty;
                self.hide_path(Rule::new(path, Access::Hidden(mode), rule.source.clone()), mode)?;
            }
        }
        Ok(())
    }
}

/// Returns the paths and contents of the files in `directory` that hold no secret.
fn read_public_files(directory: &Path, mode: RedactionMode) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut public_files = BTreeMap::new();
    if mode != RedactionMode::Ssh {
        return public_files;
    }
    for mut path in ssh::list_public_files(directory) {
        // The path of an included file can have any spelling, and can lie outside `directory`.
        if path.parent() != Some(directory) {
            path = resolve_symlinks(&path);
        }
        if path.starts_with(directory)
            && let Some(contents) = ssh::read_public_file(&path)
        {
            public_files.insert(path, contents);
        }
    }
    public_files
}

/// Writes the redacted copy of `host_path`, or removes it if `contents` is `None`.
///
/// Returns `false`, and changes nothing, if the box has modified the copy.
fn replace_copy(
    box_directory: &BoxDirectory,
    host_path: &Path,
    contents: Option<&[u8]>,
) -> Result<bool> {
    let overlay_root = get_overlay_root(box_directory);
    let reference_root = get_redacted_copies_root(box_directory);
    let Some(overlay_path) = map_host_path(&overlay_root, host_path) else { return Ok(false) };
    let Some(reference_path) = map_host_path(&reference_root, host_path) else { return Ok(false) };

    let overlay_contents = read_copy(&overlay_path);
    let is_unmodified =
        overlay_contents.is_some() && overlay_contents == read_copy(&reference_path);
    let is_modified = overlay_path.symlink_metadata().is_ok() && !is_unmodified;
    if is_modified || has_symlink_ancestor(&overlay_root, &overlay_path) {
        tracing::debug!(path = ?host_path, "the box has modified a redacted copy");
        return Ok(false);
    }
    if contents.is_none() || overlay_contents.as_deref() != contents {
        let operation = format!("update the redacted copy of {}", escape_for_display(host_path));
        replace_file(&overlay_path, contents).context(&operation)?;
        replace_file(&reference_path, contents).context(&operation)?;
    }
    Ok(true)
}

fn read_copy(path: &Path) -> Option<Vec<u8>> {
    fs::read(path).if_found().log_error("read a redacted copy").flatten()
}

fn replace_file(path: &Path, contents: Option<&[u8]>) -> io::Result<()> {
    // Removing the file first prevents a write through a hard link.
    fs::remove_file(path).if_found()?;
    let Some(contents) = contents else { return Ok(()) };
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    fs::write(path, contents)
}

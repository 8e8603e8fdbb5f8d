//! Detects and reverts the config entries with which a run made git run a program.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use belljar_git::config::{self, ConfigEntry, ConfigKey};

use super::executable_keys::runs_program;
use super::paths::is_repository_root;
use super::setting::GitSetting;
use crate::compressed_list::CompressedList;
use crate::error::Result;
use crate::objects::ObjectStore;
use crate::tree::{Edit, Node};

/// The maximum number of bytes that are read from a config file.
pub const MAX_CONFIG_BYTES: u64 = 16 << 20;

/// The change that one run made to one config file.
pub struct ConfigEdit {
    pub path: PathBuf,
    old_text: Vec<u8>,
    old_entries: Vec<ConfigEntry>,
    /// The entries that run a program, and are not among `old_entries`.
    new_executable_entries: Vec<ConfigEntry>,
}

/// Returns an element for each edit of a repository's config file.
pub fn find_config_edits(
    objects: &ObjectStore,
    edits: &CompressedList<Edit>,
    shared_git_directory: Option<&Path>,
) -> Result<Vec<ConfigEdit>> {
    edits
        .iter()
        .filter(|edit| is_config_file(&edit.path, shared_git_directory))
        .map(|edit| ConfigEdit::load(objects, &edit))
        .collect()
}

fn is_config_file(path: &Path, shared_git_directory: Option<&Path>) -> bool {
    (path.ends_with("config") || path.ends_with("config.worktree"))
        && path.parent().is_some_and(|parent| is_repository_root(parent, shared_git_directory))
}

impl ConfigEdit {
    fn load(objects: &ObjectStore, edit: &Edit) -> Result<Self> {
        let old_text = read_config_text(objects, edit.before.as_ref())?;
        let new_text = read_config_text(objects, edit.after.as_ref())?;
        let old_entries = config::parse_entries(&old_text);
        let old_assignments = collect_assignments(&old_entries);
        let new_executable_entries = config::parse_entries(&new_text)
            .into_iter()
            .filter(|entry| {
                runs_program(entry) && !old_assignments.contains(&get_assignment(entry))
            })
            .collect();
        Ok(Self { path: edit.path.to_path_buf(), old_text, old_entries, new_executable_entries })
    }

    pub fn new_settings(&self) -> impl Iterator<Item = GitSetting> {
        self.new_executable_entries.iter().map(|entry| GitSetting::from_entry(&self.path, entry))
    }

    /// Removes the new executable entries from `current_text`, and restores the values that they
    /// replaced. Returns the resulting text and the removed settings.
    pub fn revert_entries(&self, current_text: &[u8]) -> (Vec<u8>, Vec<GitSetting>) {
        let current_entries = config::parse_entries(current_text);
        let current_assignments = collect_assignments(&current_entries);
        let mut replaced_lines: HashMap<&ConfigKey, Vec<&[u8]>> = HashMap::new();
        for entry in &self.old_entries {
            if !current_assignments.contains(&get_assignment(entry)) {
                let line = &self.old_text[entry.span.clone()];
                replaced_lines.entry(&entry.key).or_default().push(line);
            }
        }

        let new_assignments = collect_assignments(&self.new_executable_entries);
        let mut replacements = Vec::new();
        let mut removed_settings = Vec::new();
        for entry in &current_entries {
            if new_assignments.contains(&get_assignment(entry)) {
                let old_lines = replaced_lines.remove(&entry.key).unwrap_or_default();
                replacements.push((entry.span.clone(), old_lines.join(&b"\n\t"[..])));
                removed_settings.push(GitSetting::from_entry(&self.path, entry));
            }
        }
        (config::replace_spans(current_text, &replacements), removed_settings)
    }
}

/// Anything except a file of up to [`MAX_CONFIG_BYTES`] counts as empty.
fn read_config_text(objects: &ObjectStore, node: Option<&Node>) -> Result<Vec<u8>> {
    match node.and_then(Node::content) {
        Some(blob) if blob.size <= MAX_CONFIG_BYTES => objects.read_blob(blob),
        _ => Ok(Vec::new()),
    }
}

/// The key and the value of an entry, without its position.
type Assignment<'a> = (&'a ConfigKey, &'a [u8]);

fn get_assignment(entry: &ConfigEntry) -> Assignment<'_> {
    (&entry.key, &entry.value)
}

fn collect_assignments(entries: &[ConfigEntry]) -> HashSet<Assignment<'_>> {
    entries.iter().map(get_assignment).collect()
}

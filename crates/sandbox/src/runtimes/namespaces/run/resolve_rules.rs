//! Resolves the path of each rule against the host's current files.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::{self, Metadata};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use belljar_common::LogError;
use belljar_common::fs::list_readable_entries;
use belljar_policy::{Access, RedactionMode, Rule, ssh};
use bstr::ByteSlice;

use crate::runtimes::namespaces::rootfs::MountAliases;

/// A rule whose path exists, and has no symlink before its last component.
#[derive(Clone)]
pub struct ResolvedRule {
    pub path: PathBuf,
    pub access: Access,
    /// The path as it is spelled in the rule.
    pub rule_path: PathBuf,
    pub metadata: Metadata,
}

/// An existing file whose path has no symlink before its last component.
struct HostFile {
    path: PathBuf,
    metadata: Metadata,
}

impl HostFile {
    /// Returns `None` if `symlink` is dangling or its target is inaccessible.
    fn from_symlink_target(symlink: &Path) -> Option<Self> {
        let path = symlink.canonicalize().ok()?;
        Some(Self { path, metadata: symlink.metadata().ok()? })
    }
}

/// Returns the rules whose paths exist. A restriction on a symlink also applies to its target.
pub fn resolve_rules(rules: &[Rule]) -> Vec<ResolvedRule> {
    let mut resolved_rules = Vec::new();
    let mut resolver = PathResolver::default();
    for rule in rules {
        let trimmed_path = rule.path.components().as_path().as_os_str();
        let Some(file) = resolver.look_up_file(trimmed_path) else { continue };
        let symlink_target = if file.metadata.is_symlink() {
            HostFile::from_symlink_target(&file.path)
        } else {
            None
        };
        let mut add_rule = |HostFile { path, metadata }, access| {
            resolved_rules.push(ResolvedRule {
                path,
                access,
                rule_path: rule.path.clone(),
                metadata,
            });
        };

        match rule.access {
            Access::Overlay | Access::Exposed | Access::ReadWrite => {
                add_rule(HostFile { path: rule.path.clone(), ..file }, rule.access);
            }
            Access::ReadOnly | Access::Denied => {
                if let Some(symlink_target) = symlink_target {
                    add_rule(symlink_target, rule.access);
                }
                add_rule(file, rule.access);
            }
            Access::Hidden(mode) => {
                let store = symlink_target.unwrap_or(file);
                for secret in list_symlinked_secrets(&store, mode) {
                    add_rule(secret, Access::Hidden(RedactionMode::Empty));
                }
                if store.metadata.is_dir() || store.metadata.is_file() {
                    add_rule(store, rule.access);
                }
            }
        }
    }
    resolved_rules
}

/// Adds a rule for each other mount that shows a hidden or denied path. Returns whether there is any.
pub fn add_mount_aliases(rules: &mut Vec<ResolvedRule>, aliases: &MountAliases) -> bool {
    let original_count = rules.len();
    for index in 0..original_count {
        if !matches!(rules[index].access, Access::Hidden(_) | Access::Denied) {
            continue;
        }
        for path in aliases.find_aliases(&rules[index].path) {
            let Ok(metadata) = path.metadata() else { continue };
            tracing::trace!(?path, original = ?rules[index].path, "found a mount alias");
            let access = rules[index].access;
            let rule_path = rules[index].rule_path.clone();
            rules.push(ResolvedRule { path, access, rule_path, metadata });
        }
    }
    rules.len() > original_count
}

/// Resolves paths with one lookup per directory. Most credential stores do not exist, nor do their
/// parent directories.
#[derive(Default)]
struct PathResolver<'a> {
    /// The canonical path of each directory, or `None` if the directory does not exist.
    canonical_directories: HashMap<&'a OsStr, Option<PathBuf>>,
}

impl<'a> PathResolver<'a> {
    /// Follows every symlink in `path` except the last component.
    fn look_up_file(&mut self, path: &'a OsStr) -> Option<HostFile> {
        let (directory, file_name) = path.as_bytes().rsplit_once_str("/")?;
        let directory = self.canonicalize_directory(OsStr::from_bytes(directory))?;
        let path = directory.join(OsStr::from_bytes(file_name));
        let metadata = path.symlink_metadata().ok()?;
        Some(HostFile { path, metadata })
    }

    /// An empty `directory` is the root directory.
    fn canonicalize_directory(&mut self, directory: &'a OsStr) -> Option<&Path> {
        if directory.is_empty() {
            return Some(Path::new("/"));
        }
        if !self.canonical_directories.contains_key(directory) {
            let canonical_path = self.look_up_file(directory).and_then(|file| {
                let is_canonical = file.metadata.is_dir() && !directory.as_bytes().ends_with(b".");
                if is_canonical { Some(file.path) } else { file.path.canonicalize().ok() }
            });
            self.canonical_directories.insert(directory, canonical_path);
        }
        self.canonical_directories[directory].as_deref()
    }
}

/// Returns the secret files that symlinks directly in `store` point to. Dotfile managers create
/// such symlinks.
fn list_symlinked_secrets(store: &HostFile, mode: RedactionMode) -> Vec<HostFile> {
    let mut secrets = Vec::new();
    if !store.metadata.is_dir() {
        return secrets;
    }
    for entry in list_readable_entries(&store.path) {
        if !entry.file_type().is_ok_and(|file_type| file_type.is_symlink()) {
            continue;
        }
        let symlink = entry.path();
        if symlink.is_file() && is_secret_file(&symlink, mode) {
            secrets.extend(HostFile::from_symlink_target(&symlink));
        }
    }
    secrets
}

fn is_secret_file(path: &Path, mode: RedactionMode) -> bool {
    if mode != RedactionMode::Ssh {
        return path.extension().is_none_or(|extension| extension != "conf");
    }
    let contents = fs::read(path).log_error(format_args!("read {}", path.display()));
    contents.is_some_and(|contents| ssh::is_private_key(&contents))
}

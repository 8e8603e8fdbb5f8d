//! Prevents the renaming of directories that contain protected paths.
//!
//! Sandboxie's rules match by name, so renaming a directory would move its contents out of a rule.

use std::collections::BTreeSet;
use std::fs::File;
use std::os::windows::fs::OpenOptionsExt;
use std::path::Path;

use belljar_common::escape::escape_for_display;
use belljar_common::{Context, Result};
use belljar_policy::{Access, DenyPattern, Rule};

use crate::runtimes::sandboxie::patterns::{PathKey, is_restriction};

const FILE_SHARE_READ: u32 = 0x1;
const FILE_SHARE_WRITE: u32 = 0x2;
const FILE_FLAG_BACKUP_SEMANTICS: u32 = 0x0200_0000;

/// Opens each such directory that the box can write on the host, without `FILE_SHARE_DELETE`.
///
/// Until its handle is closed, no process can rename or remove the directory, but its contents can
/// still change.
pub fn lock_directories(rules: &[Rule], deny_patterns: &[DenyPattern]) -> Result<Vec<File>> {
    let mut options = File::options();
    options
        .read(true)
        .share_mode(FILE_SHARE_READ | FILE_SHARE_WRITE)
        .custom_flags(FILE_FLAG_BACKUP_SEMANTICS);
    let mut handles = Vec::new();
    for directory in list_directories_to_lock(rules, deny_patterns) {
        let operation = format_args!("lock the directory {}", escape_for_display(directory));
        handles.push(options.open(directory).context(operation)?);
    }
    Ok(handles)
}

fn list_directories_to_lock<'a>(
    rules: &'a [Rule],
    deny_patterns: &'a [DenyPattern],
) -> BTreeSet<&'a Path> {
    let writable_keys: Vec<_> = rules
        .iter()
        .filter(|rule| rule.access == Access::ReadWrite)
        .map(|rule| PathKey::new(&rule.path))
        .collect();
    let is_writable = |path: &Path| {
        let path_key = PathKey::new(path);
        writable_keys.iter().any(|writable_key| writable_key.contains(&path_key))
    };

    let mut directories = BTreeSet::new();
    for rule in rules {
        if is_restriction(rule) && is_writable(&rule.path) && rule.path.exists() {
            directories.extend(rule.path.ancestors().skip(1).take_while(|path| is_writable(path)));
        }
    }
    for deny_pattern in deny_patterns {
        if deny_pattern.root.is_dir() {
            directories.extend(deny_pattern.root.ancestors().take_while(|path| is_writable(path)));
        }
    }
    directories
}

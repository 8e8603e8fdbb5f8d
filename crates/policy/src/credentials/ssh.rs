//! Finds the files that ssh needs even when it has no private keys.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use belljar_common::fs::list_readable_entries;
use belljar_common::{IfFound, LogError};
use bstr::ByteSlice;

/// The same limit as ssh's own.
const MAX_INCLUDE_DEPTH: usize = 16;

/// Returns the files that ssh reads from `directory`, such as `~/.ssh`, and that are not secret.
pub fn list_public_files(directory: &Path) -> impl Iterator<Item = PathBuf> {
    let paths = list_readable_entries(directory).map(|entry| entry.path());
    let included_files = list_included_files(&directory.join("config"), directory);
    paths.filter(|path| has_public_name(path)).chain(included_files)
}

/// Reads one of [`list_public_files`]. Returns `None` if it is unreadable or holds a private key.
pub fn read_public_file(path: &Path) -> Option<Vec<u8>> {
    read_optional_file(path).filter(|contents| !is_private_key(contents))
}

/// Returns whether `contents` holds a private key.
pub fn is_private_key(contents: &[u8]) -> bool {
    contents.contains_str("PRIVATE KEY") || contents.starts_with(b"PuTTY-User-Key-File")
}

/// Returns the files that `config_file` includes, directly or indirectly.
///
/// Relative paths start at `directory`, and `~` is its parent, as for `~/.ssh`.
pub fn list_included_files(config_file: &Path, directory: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    collect_included_files(config_file, directory, MAX_INCLUDE_DEPTH, &mut files);
    files
}

fn has_public_name(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().as_encoded_bytes();
    matches!(name, b"config" | b"allowed_signers")
        || name.starts_with(b"known_hosts")
        || name.ends_with(b".pub")
}

fn read_optional_file(path: &Path) -> Option<Vec<u8>> {
    fs::read(path).if_found().log_error(format_args!("read {path:?}"))?
}

fn collect_included_files(
    config_file: &Path,
    directory: &Path,
    remaining_depth: usize,
    files: &mut Vec<PathBuf>,
) {
    let Some(remaining_depth) = remaining_depth.checked_sub(1) else { return };
    let Some(config) = read_optional_file(config_file) else { return };
    for pattern in parse_include_patterns(&config) {
        let (base_directory, pattern) = match pattern.strip_prefix("~/") {
            Some(pattern) => (directory.parent().unwrap_or(directory), pattern),
            None => (directory, pattern.as_str()),
        };
        let mut paths = vec![base_directory.to_owned()];
        for component in Path::new(pattern) {
            paths = expand_component(&paths, component);
        }
        for path in paths {
            if path.is_file() && !files.contains(&path) {
                files.push(path.clone());
                collect_included_files(&path, directory, remaining_depth, files);
            }
        }
    }
}

/// Returns the paths in `directories` that match one component of a pattern.
///
/// `glob::glob` is not used, because it requires the whole path to be UTF-8.
fn expand_component(directories: &[PathBuf], component: &OsStr) -> Vec<PathBuf> {
    if let Some(text) = component.to_str()
        && text.contains(['*', '?', '['])
        && let Ok(pattern) = glob::Pattern::new(text)
    {
        let entries = directories.iter().flat_map(|directory| list_readable_entries(directory));
        let matches = entries.filter(|entry| pattern.matches(&entry.file_name().to_string_lossy()));
        return matches.map(|entry| entry.path()).collect();
    }
    directories.iter().map(|directory| directory.join(component)).collect()
}

fn parse_include_patterns(config: &[u8]) -> Vec<String> {
    config.lines().filter_map(parse_include_line).flatten().collect()
}

fn parse_include_line(line: &[u8]) -> Option<Vec<String>> {
    const SEPARATORS: [char; 3] = [' ', '\t', '='];
    let (keyword, arguments) = line.trim_ascii().split_at_checked("include".len())?;
    if !keyword.eq_ignore_ascii_case(b"include") {
        return None;
    }
    let arguments = arguments.to_str().ok()?.strip_prefix(SEPARATORS)?;
    shlex::split(arguments.trim_start_matches(SEPARATORS))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parses_every_spelling_of_include() {
        let config = b"Include a b\r\n  INCLUDE=\"c d\"\n#Include e\nIncludes f\ninclude = g/*\n";
        assert_eq!(parse_include_patterns(config), ["a", "b", "c d", "g/*"]);
    }
}

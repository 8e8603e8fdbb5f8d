//! The globs of `--deny`.
//!
//! Matching uses `glob` and not `globset`, whose `?` and `[...]` match one byte instead of one
//! character and would therefore deny less.

use std::ffi::OsStr;
use std::fmt;
use std::path::{Component, Path, PathBuf};

use belljar_common::Result;
use belljar_common::escape::escape_for_display;
use glob::MatchOptions;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::host::HostEnvironment;
use crate::source::{SettingSource, Sourced};

const WILDCARDS: &[u8] = b"*?";
/// These start a glob construct, but also occur in many ordinary file names.
const BRACKETS: &[u8] = b"[{";
const MAX_ALTERNATIVES: usize = 256;

/// A glob below a directory. It has no `{a,b}` alternatives.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DenyPattern {
    /// The canonical directory that contains all matches.
    #[serde(with = "belljar_common::serde_path")]
    pub root: PathBuf,
    /// The flag or config line that requested the pattern.
    pub source: SettingSource,
    glob: CompiledGlob,
}

impl DenyPattern {
    /// Returns one pattern for each alternative of `denied`, or none if it can only be a path.
    pub(super) fn parse(host: &HostEnvironment, denied: &Sourced<PathBuf>) -> Result<Vec<Self>> {
        let (literal_prefix, glob_components) = split_literal_prefix(host, &denied.value);
        if glob_components.is_empty() {
            return Ok(Vec::new());
        }
        let mut segments = Vec::new();
        // As in .gitignore, a pattern without a directory applies at every depth.
        if literal_prefix.is_empty() && glob_components.len() == 1 {
            segments.push("**");
        }
        for component in glob_components {
            match component.as_os_str().to_str() {
                Some(segment) if segment != ".." => segments.push(segment),
                _ => {
                    let reason = "a pattern must be UTF-8, with no .. after a wildcard";
                    return Err(denied.build_invalid_value_error(reason));
                }
            }
        }

        let globs = match compile_alternatives(segments.join("/")) {
            Ok(globs) => globs,
            Err(_) if may_be_literal_path(host, &denied.value) => return Ok(Vec::new()),
            Err(reason) => {
                return Err(denied
                    .build_invalid_value_error(reason)
                    .with_hint("write it as in **/*.pem, or [[] for a [ in a name"));
            }
        };
        let root = host.resolve_target(&literal_prefix);
        let to_pattern = |glob| Self { root: root.clone(), source: denied.source(), glob };
        Ok(globs.into_iter().map(to_pattern).collect())
    }

    /// Returns the glob relative to [`Self::root`], with `/` as the separator.
    pub fn glob(&self) -> &str {
        self.glob.pattern.as_str()
    }

    /// Tests an absolute path that has no symlink before its last component.
    pub fn matches(&self, path: &Path) -> bool {
        if !path.as_os_str().as_encoded_bytes().ends_with(self.glob.literal_suffix.as_bytes()) {
            return false;
        }
        let Ok(relative_path) = path.strip_prefix(&self.root) else { return false };
        let options = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
        // Only a wildcard can refer to bytes that are not UTF-8, and it matches U+FFFD too.
        self.glob.pattern.matches_with(&relative_path.to_string_lossy(), options)
    }

    /// Returns whether a match, or [`Self::root`], can be at some depth below `directory`.
    pub fn can_match_below(&self, directory: &Path) -> bool {
        let Ok(relative_path) = directory.strip_prefix(&self.root) else {
            return self.root.starts_with(directory);
        };
        self.glob().contains("**") || relative_path.iter().count() < self.glob().split('/').count()
    }
}

impl fmt::Display for DenyPattern {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        escape_for_display(&self.root.join(self.glob())).fmt(formatter)
    }
}

/// Serialized as the text of the glob.
#[derive(Clone, Debug, PartialEq, Eq)]
struct CompiledGlob {
    pattern: glob::Pattern,
    /// The text that every match ends with, which rules out nearly all paths quickly.
    literal_suffix: String,
}

impl CompiledGlob {
    fn new(text: &str) -> Result<Self, &'static str> {
        let pattern = glob::Pattern::new(text).map_err(|error| error.msg)?;
        let literal_suffix = text.rsplit(['*', '?', ']', '/']).next().unwrap_or_default().into();
        Ok(Self { pattern, literal_suffix })
    }
}

impl Serialize for CompiledGlob {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.pattern.as_str())
    }
}

impl<'de> Deserialize<'de> for CompiledGlob {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::new(&String::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}

/// Returns whether `path` has no wildcard, or exists with its wildcards taken literally.
pub(super) fn may_be_literal_path(host: &HostEnvironment, path: &Path) -> bool {
    !contains_any(path.as_os_str(), WILDCARDS) || is_present(host, path)
}

/// Splits `path` before its first component that is a glob.
fn split_literal_prefix<'a>(
    host: &HostEnvironment,
    path: &'a Path,
) -> (PathBuf, Vec<Component<'a>>) {
    let mut prefix = PathBuf::new();
    let mut components = path.components().peekable();
    while let Some(component) = components.next_if(|component| match component {
        Component::Normal(name) if contains_any(name, WILDCARDS) => false,
        Component::Normal(name) if contains_any(name, BRACKETS) => {
            is_present(host, &prefix.join(name))
        }
        _ => true,
    }) {
        prefix.push(component);
    }
    (prefix, components.collect())
}

fn is_present(host: &HostEnvironment, path: &Path) -> bool {
    host.make_absolute(path).symlink_metadata().is_ok()
}

fn contains_any(name: &OsStr, characters: &[u8]) -> bool {
    name.as_encoded_bytes().iter().any(|byte| characters.contains(byte))
}

fn compile_alternatives(glob: String) -> Result<Vec<CompiledGlob>, &'static str> {
    expand_braces(glob)?.iter().map(|text| CompiledGlob::new(text)).collect()
}

/// Expands `*.{key,pem}` to `*.key` and `*.pem`.
fn expand_braces(glob: String) -> Result<Vec<String>, &'static str> {
    let mut pending = vec![glob];
    let mut expanded = Vec::new();
    while let Some(glob) = pending.pop() {
        // The last opening brace starts a group that has no nested group.
        let Some((prefix, remainder)) = glob.rsplit_once('{') else {
            expanded.push(glob);
            continue;
        };
        let (alternatives, suffix) = remainder.split_once('}').ok_or("a { is never closed")?;
        for alternative in alternatives.rsplit(',') {
            pending.push([prefix, alternative, suffix].concat());
        }
        if pending.len() + expanded.len() > MAX_ALTERNATIVES {
            return Err("it has more than 256 alternatives");
        }
    }
    Ok(expanded)
}

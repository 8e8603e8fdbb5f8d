//! The access that a command has to one path.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::credentials::RedactionMode;
use crate::source::SettingSource;

/// What a command can do with one path and everything below it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rule {
    /// An absolute path. It can be missing or a symlink only if it is denied, hidden or read-only.
    #[serde(with = "belljar_common::serde_path")]
    pub path: PathBuf,
    /// What the command can do there.
    pub access: Access,
    /// The flag, config line or default that requested the rule.
    pub source: SettingSource,
}

impl Rule {
    /// Creates a rule.
    pub fn new(path: impl Into<PathBuf>, access: Access, source: impl Into<SettingSource>) -> Self {
        Self { path: path.into(), access, source: source.into() }
    }
}

/// The kinds of [`Rule`]. Of two rules for one path, the later variant takes precedence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Access {
    /// Writes go to an overlay that only runs with this rule see.
    Overlay,
    /// Replaced by a redacted copy.
    Hidden(RedactionMode),
    /// The host's path, readable even if its parent is not.
    Exposed,
    /// The host's path, readable and writable.
    ReadWrite,
    /// Writes fail. This never makes a path readable.
    ReadOnly,
    /// Reading, writing, renaming and removing fail.
    Denied,
}

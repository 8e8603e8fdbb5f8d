//! The public description of a git setting that runs a program.

use std::path::{Path, PathBuf};

use belljar_git::config::ConfigEntry;
use serde::{Deserialize, Serialize};

/// A config entry or a hook that makes git run a program outside any sandbox.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct GitSetting {
    /// The config file, or the directory that contains the hook.
    #[serde(with = "belljar_common::serde_path")]
    pub file: PathBuf,
    /// The key as `git config --list` prints it, such as `core.hookspath`. For a hook the key is
    /// `hook`, and for a symlink that replaces the hooks directory it is `hooks`.
    pub key: String,
    /// The new value. The command chose this value, so it may contain control characters.
    pub value: String,
}

impl GitSetting {
    pub(super) fn from_entry(file: &Path, entry: &ConfigEntry) -> Self {
        Self {
            file: file.to_owned(),
            key: entry.key.to_string(),
            value: String::from_utf8_lossy(&entry.value).into_owned(),
        }
    }
}

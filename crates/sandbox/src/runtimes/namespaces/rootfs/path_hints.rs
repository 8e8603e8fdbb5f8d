//! The paths that a command is likely to write to.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use belljar_policy::HostEnvironment;
use belljar_sys::paths::resolve_symlinks;
use serde::{Deserialize, Serialize};

use crate::runtimes::namespaces::x11::X11_SOCKET_DIRECTORY;

const DEFAULT_HINTS: &[&str] =
    &[X11_SOCKET_DIRECTORY, "/var/tmp", "/usr/local/bin", "/usr/local/lib"];
/// These environment variables differ between runs, and name no path of interest.
const VOLATILE_VARIABLES: &[&str] = &["_", "PWD", "OLDPWD"];
/// Together these two limits keep the hints within one message to the mount server.
const MAX_HINT_COUNT: usize = 256;
const MAX_HINT_BYTES: usize = 511;

/// The home directory, the project, and the paths in environment variables.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct PathHints {
    home_directory: Option<OsString>,
    other_paths: Vec<OsString>,
}

impl PathHints {
    pub fn from_host(host: &HostEnvironment) -> Self {
        let mut other_paths = vec![host.project.clone().into_os_string()];
        for (name, value) in &host.variables {
            if !value.as_encoded_bytes().starts_with(b"/")
                || VOLATILE_VARIABLES.iter().any(|volatile_name| name == volatile_name)
            {
                continue;
            }
            for path in std::env::split_paths(value) {
                if path.is_absolute()
                    && path.as_os_str().len() <= MAX_HINT_BYTES
                    && !path.starts_with(&host.project)
                {
                    other_paths.push(path.into_os_string());
                }
            }
        }
        other_paths.truncate(MAX_HINT_COUNT);
        Self { home_directory: host.home_directories.first().map(Into::into), other_paths }
    }

    pub fn home_directory(&self) -> Option<&Path> {
        self.home_directory.as_deref().map(Path::new)
    }

    /// Returns the hints and [`DEFAULT_HINTS`], each canonical as far as it exists.
    pub fn resolve_paths(&self) -> Vec<PathBuf> {
        let hints = self.home_directory.iter().chain(&self.other_paths).map(Path::new);
        let mut paths: Vec<_> = hints.chain(DEFAULT_HINTS.iter().map(Path::new)).collect();
        paths.sort();
        paths.dedup();
        paths.into_iter().map(resolve_symlinks).collect()
    }
}

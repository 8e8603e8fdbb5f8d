//! The properties of the machine and the user that a plan depends on.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use belljar_common::{Context, Result};
use belljar_sys::paths::{resolve_parent_symlinks, resolve_symlinks};
use belljar_sys::user_directories::{self, Variables};

use crate::source::Sourced;

/// The project, home directories and environment variables that a run starts from.
#[derive(Clone, Debug)]
pub struct HostEnvironment {
    /// The canonical path of the project directory, which may no longer exist.
    pub project: PathBuf,
    /// The canonical paths of the user's home directories. `~` refers to the first.
    pub home_directories: Vec<PathBuf>,
    /// The environment variables of this process.
    pub variables: Vec<(OsString, OsString)>,
}

impl HostEnvironment {
    /// Describes this process. `project` defaults to the current directory.
    pub fn current(project: Option<&Path>) -> Result<Self> {
        let project = match project {
            Some(path) => std::path::absolute(path).map(|path| resolve_symlinks(&path)),
            None => std::env::current_dir().and_then(dunce::canonicalize),
        };
        let project = project.context("find the current directory").map_err(|error| {
            error.with_hint("change to a directory that exists, or name one with -C")
        })?;
        let variables = std::env::vars_os().collect();
        let mut host = Self { project, home_directories: Vec::new(), variables };
        for home in user_directories::list_home_directories(&host) {
            let home = resolve_symlinks(&home);
            if !host.home_directories.contains(&home) {
                host.home_directories.push(home);
            }
        }
        Ok(host)
    }

    /// Returns the value of the environment variable `name`, unless it is unset or empty.
    pub fn get_variable(&self, name: &str) -> Option<&OsStr> {
        find_variable(&self.variables, name.as_ref()).filter(|value| !value.is_empty())
    }

    /// Returns the value of the environment variable `name`, if it is an absolute path.
    pub fn get_path_variable(&self, name: &str) -> Option<&Path> {
        Variables::get_path(self, name)
    }

    /// Returns the directory that `~` refers to.
    pub fn home_directory(&self) -> Option<&Path> {
        self.home_directories.first().map(PathBuf::as_path)
    }

    /// Returns the user's directory for the config files of all programs.
    pub fn config_directory(&self) -> Option<PathBuf> {
        user_directories::find_config_directory(self, self.home_directory())
    }

    /// Returns the user's directory for the state of all programs.
    pub fn state_directory(&self) -> Option<PathBuf> {
        user_directories::find_state_directory(self, self.home_directory())
    }

    /// Returns the paths of the user's config file and the project's, whether or not they exist.
    pub fn config_files(&self) -> [Option<PathBuf>; 2] {
        let user_file =
            self.config_directory().map(|path| path.join("belljar").join("config.toml"));
        [user_file, Some(self.project.join(".belljar.toml"))]
    }

    /// Returns whether `directory` is a root, or is or contains a home directory.
    pub fn contains_home_directory(&self, directory: &Path) -> bool {
        directory.parent().is_none()
            || self.home_directories.iter().any(|home| home.starts_with(directory))
    }

    /// Returns whether a run could have written `program`, which then must not run on the host.
    pub fn is_writable_by_run(&self, program: &Path) -> bool {
        // A project that contains a home directory is never writable.
        !self.contains_home_directory(&self.project)
            && program.ancestors().any(|path| resolve_symlinks(path).starts_with(&self.project))
    }

    /// Expands `~` in `path` and joins it to the project, without accessing the file system.
    pub fn make_absolute(&self, path: &Path) -> PathBuf {
        let absolute_path = match (path.strip_prefix("~"), self.home_directory()) {
            (Ok(relative_path), Some(home)) => home.join(relative_path),
            _ => self.project.join(path),
        };
        absolute_path.components().collect()
    }

    /// Makes `path` absolute, and follows its symlinks except in the last component.
    pub fn resolve_path(&self, path: &Path) -> PathBuf {
        let path = resolve_parent_symlinks(&self.make_absolute(path));
        // On a case-insensitive file system this also corrects the case of the last component.
        if path.is_symlink() { path } else { resolve_symlinks(&path) }
    }

    /// Makes `path` absolute and follows all of its symlinks. The path need not exist.
    pub(crate) fn resolve_target(&self, path: &Path) -> PathBuf {
        resolve_symlinks(&self.make_absolute(path))
    }

    /// Returns the canonical form of `path`, which must exist.
    pub(crate) fn canonicalize(&self, path: &Sourced<PathBuf>) -> Result<PathBuf> {
        dunce::canonicalize(self.make_absolute(&path.value))
            .context(format_args!("use {path}"))
            .map_err(|error| error.with_hint("check the spelling, or create it first"))
    }
}

impl Variables for HostEnvironment {
    fn get(&self, name: &str) -> Option<&OsStr> {
        self.get_variable(name)
    }
}

/// Returns whether two names refer to one environment variable. Windows ignores letter case.
pub fn is_same_variable_name(left: &OsStr, right: &OsStr) -> bool {
    if cfg!(windows) { left.eq_ignore_ascii_case(right) } else { left == right }
}

pub(crate) fn find_variable<'a>(
    variables: &'a [(OsString, OsString)],
    name: &OsStr,
) -> Option<&'a OsStr> {
    let (_, value) = variables.iter().find(|(key, _)| is_same_variable_name(key, name))?;
    Some(value)
}

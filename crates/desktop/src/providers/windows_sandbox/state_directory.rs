//! The host's files for each sandbox, and the cache of staged applications.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use belljar_common::fs::list_readable_entries;
use belljar_common::{IfFound, LogError, Result};
use belljar_sandbox::StateDirectory;

use super::directory_sync::get_index_path;
use super::output_parser::normalize_sandbox_id;
use crate::providers::windows::state_files::{get_desktops_directory, lock_file};

/// The name prefix of a read-only share.
///
/// Each start of an agent creates a new share, because a share cannot be revoked and its files may
/// stay locked.
pub const SHARE_PREFIX: &str = "share-";
/// The subdirectory for copies of applications, in a share and in the guest's own directory.
pub const APPLICATIONS_DIRECTORY_NAME: &str = "apps";
/// A cached copy that no sandbox has used for this long is removed.
const MAX_CACHE_AGE: Duration = Duration::from_secs(30 * 24 * 60 * 60);

/// The private directory of one sandbox in the state directory.
pub struct SandboxStateDirectory {
    pub sandbox_id: String,
    pub path: PathBuf,
}

impl SandboxStateDirectory {
    pub fn new(state: &StateDirectory, sandbox_id: &str) -> Self {
        Self { sandbox_id: sandbox_id.into(), path: get_desktops_directory(state).join(sandbox_id) }
    }

    pub fn list_all(state: &StateDirectory) -> Vec<Self> {
        list_subdirectories(&get_desktops_directory(state))
            .iter()
            .filter_map(|path| normalize_sandbox_id(path.file_name()?.to_str()?))
            .map(|sandbox_id| Self::new(state, &sandbox_id))
            .collect()
    }

    /// The file that holds the agent's address.
    pub fn address_path(&self) -> PathBuf {
        self.path.join("address")
    }

    /// The file that holds the configuration. It exists only if belljar started the sandbox.
    pub fn config_path(&self) -> PathBuf {
        self.path.join("started.wsb")
    }

    pub fn is_started_by_belljar(&self) -> bool {
        self.config_path().exists()
    }

    /// Removes the directory of a stopped sandbox, after moving its applications to the cache.
    pub fn remove(&self, state: &StateDirectory) {
        tracing::debug!(path = ?self.path, "removing the state of a stopped sandbox");
        let cache_directory = get_cache_directory(state);
        fs::create_dir_all(&cache_directory).log_error("create the application cache");
        for share in list_subdirectories(&self.path).iter().filter(|path| is_share(path)) {
            for copy in list_subdirectories(&share.join(APPLICATIONS_DIRECTORY_NAME)) {
                let cached_copy = cache_directory.join(copy.file_name().unwrap_or_default());
                move_application_copy(&copy, &cached_copy)
                    .log_error(format_args!("cache {copy:?}"));
            }
        }
        fs::remove_dir_all(&self.path).if_found().log_error(format_args!("remove {:?}", self.path));
        for copy in list_subdirectories(&cache_directory) {
            remove_copy_if_expired(&copy).log_error(format_args!("expire {copy:?}"));
        }
    }
}

/// Acquires the lock that is held while any sandbox is started, set up or stopped.
pub fn lock_sandbox_lifecycle(state: &StateDirectory) -> Result<File> {
    lock_file(&get_desktops_directory(state).join("sandbox.lock"))
}

/// Returns the directory of the copies from which later launches start. No guest can access it.
pub fn get_cache_directory(state: &StateDirectory) -> PathBuf {
    get_desktops_directory(state).join("shelf")
}

/// Moves the copy of an application, with its index.
///
/// The index is copied first, because stale files are never removed from a copy without an index.
pub fn move_application_copy(source: &Path, destination: &Path) -> io::Result<()> {
    if destination.exists() {
        fs::remove_dir_all(destination)?;
    }
    fs::copy(get_index_path(source), get_index_path(destination))?;
    fs::rename(source, destination)?;
    fs::remove_file(get_index_path(source))
}

fn remove_copy_if_expired(copy: &Path) -> io::Result<()> {
    let index_path = get_index_path(copy);
    let last_used = index_path.metadata()?.modified()?;
    if last_used.elapsed().is_ok_and(|age| age > MAX_CACHE_AGE) {
        fs::remove_dir_all(copy)?;
        fs::remove_file(index_path)?;
    }
    Ok(())
}

fn is_share(path: &Path) -> bool {
    path.file_name()
        .is_some_and(|name| name.as_encoded_bytes().starts_with(SHARE_PREFIX.as_bytes()))
}

fn list_subdirectories(directory: &Path) -> Vec<PathBuf> {
    list_readable_entries(directory)
        .map(|entry| entry.path())
        .filter(|path| path.is_dir())
        .collect()
}

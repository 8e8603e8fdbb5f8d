//! The options and the fixed limits of a store.

use std::path::{Path, PathBuf};

use crate::progress::ProgressCallback;

/// The maximum directory depth below the project. A scan holds one descriptor for each level.
pub const MAX_DEPTH: usize = 200;

/// The options of a [`Store`](crate::Store).
#[derive(Clone)]
pub struct StoreOptions {
    /// The git directory outside the project that a linked worktree or a submodule uses.
    ///
    /// Runs and snapshots record this path, so the directory can be restored after the project
    /// has stopped pointing to it.
    pub shared_git_directory: Option<PathBuf>,
    /// Paths that are never saved or restored. The store directory is always excluded.
    pub excluded_paths: Vec<PathBuf>,
    /// Checkpoints skip larger files, except in git directories.
    pub max_checkpoint_file_bytes: u64,
    /// The limits on the run history.
    pub retention: Retention,
    /// Receives progress updates.
    pub on_progress: Option<ProgressCallback>,
    /// Called with a path that could not be read, while the store has no other thread running.
    /// Returns whether the process has just gained access, in which case the read is retried.
    pub gain_access: Option<fn(&Path) -> bool>,
}

impl Default for StoreOptions {
    fn default() -> Self {
        Self {
            shared_git_directory: None,
            excluded_paths: Vec::new(),
            max_checkpoint_file_bytes: 100 << 20,
            retention: Retention::default(),
            on_progress: None,
            gain_access: None,
        }
    }
}

/// Limits on the run history. The oldest runs are pruned first. Named snapshots are never pruned.
#[derive(Clone, Copy, Debug)]
pub struct Retention {
    /// The maximum number of runs. The newest run is always retained.
    pub max_runs: usize,
    /// The maximum uncompressed size of the old and new versions of the files that the runs
    /// changed.
    pub max_bytes: u64,
    /// The number of newest runs to which `max_bytes` does not apply, so that a large accidental
    /// change is not pruned as soon as the next command has run.
    pub size_exempt_runs: usize,
}

impl Default for Retention {
    fn default() -> Self {
        Self { max_runs: 200, max_bytes: 4 << 30, size_exempt_runs: 5 }
    }
}

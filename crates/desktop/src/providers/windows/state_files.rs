//! The files that Windows desktops keep in the state directory.

use std::fs::File;
use std::path::{Path, PathBuf};

use belljar_common::escape::escape_for_display;
use belljar_common::{Context, Result};
use belljar_sandbox::StateDirectory;

pub fn get_desktops_directory(state: &StateDirectory) -> PathBuf {
    state.path().join("desktops")
}

/// Waits for an exclusive lock on `path`. The lock is released when the returned file is dropped.
pub fn lock_file(path: &Path) -> Result<File> {
    let operation = format!("lock {}", escape_for_display(path));
    let file = File::options()
        .read(true)
        .write(true)
        .create(true)
        .truncate(false)
        .open(path)
        .context(&operation)?;
    file.lock().context(&operation)?;
    Ok(file)
}

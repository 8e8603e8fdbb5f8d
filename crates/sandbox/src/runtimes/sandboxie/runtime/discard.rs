//! Discards the contents of an overlay, in whole or in part.

use std::fs::{self, File};
use std::io;
use std::os::windows::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use belljar_common::escape::escape_for_display;
use belljar_common::poll::poll_until;
use belljar_common::{Context, Error, ErrorKind, IfFound, Result};
use belljar_policy::{BoxDirectory, HostEnvironment};

use super::installation::Installation;
use super::overlay_layout::{
    get_overlay_root, get_redacted_copies_root, has_symlink_ancestor, is_whiteout, map_host_path,
};
use super::sections::LockedSections;
use super::timeouts::POLL_INTERVAL;
use crate::baselines::Baselines;
use crate::box_lock;
use crate::overlay::{DiscardDepth, Overlay};

/// Sandboxie unloads a box's registry hive shortly after the box's last process has exited.
const HIVE_UNLOAD_TIMEOUT: Duration = Duration::from_secs(15);

/// Keeps every process out of the box until the returned file is closed. Fails during a run.
pub fn lock_exclusive(box_directory: &BoxDirectory) -> Result<File> {
    let lock = box_lock::lock_exclusive(box_directory)?;
    if let Some(installation) = find_installation(box_directory)? {
        LockedSections::lock(box_directory, &installation)?.terminate_processes()?;
    }
    Ok(lock)
}

/// Discards everything that runs have written to the box, and its settings. Fails during a run.
pub fn reset_box(overlay: &dyn Overlay) -> Result<()> {
    if !box_lock::exists(overlay.box_directory()) {
        return Ok(());
    }
    let _lock = box_lock::lock_exclusive(overlay.box_directory())?;
    clear_box(overlay)
}

/// Removes the box's directory and settings. Fails during a run.
pub fn remove_box(overlay: &dyn Overlay) -> Result<()> {
    let box_directory = overlay.box_directory();
    let lock = box_lock::lock_exclusive(box_directory)?;
    clear_box(overlay)?;
    // Some file systems cannot remove a directory while a file in it is open.
    drop(lock);
    let path = &box_directory.path;
    remove_tree(path).context(format_args!("remove the box {}", escape_for_display(path)))
}

/// Discards the box's version of each of `paths`, which are sorted. Requires [`lock_exclusive`].
pub fn discard_paths(overlay: &dyn Overlay, paths: &[PathBuf], depth: DiscardDepth) -> Result<()> {
    let overlay_root = get_overlay_root(overlay.box_directory());
    for path in paths.iter().rev() {
        let Some(overlay_path) = map_host_path(&overlay_root, path) else { continue };
        if has_symlink_ancestor(&overlay_root, &overlay_path) {
            continue;
        }
        check_ancestors_not_deleted(path, &overlay_path)?;
        remove_entry(&overlay_path, depth)
            .context(format_args!("discard the box's version of {}", escape_for_display(path)))?;
    }
    Baselines::update(overlay, || false);
    Ok(())
}

/// If Sandboxie has been uninstalled, there are no sections or processes to clean up.
fn find_installation(box_directory: &BoxDirectory) -> Result<Option<Installation>> {
    Installation::find(&HostEnvironment::current(Some(&box_directory.project))?)
}

/// Sandboxie's own deletion is not used: it reports no failure, and finishes in a process that
/// cannot be waited for.
fn clear_box(overlay: &dyn Overlay) -> Result<()> {
    let box_directory = overlay.box_directory();
    tracing::debug!(path = ?box_directory.path, "clearing the box");
    if let Some(installation) = find_installation(box_directory)? {
        LockedSections::lock(box_directory, &installation)?.remove_unused(0)?;
    }
    let operation = format!("clear the box {}", escape_for_display(&box_directory.path));
    let trash_path = box_directory.path.join("trash");
    remove_tree(&trash_path).context(&operation)?;
    remove_overlay(overlay, &trash_path).context(&operation).map_err(|error| {
        error.with_hint("close the programs that have its files open, and try again")
    })
}

/// The overlay is renamed first, so that an interrupted reset leaves no partial overlay in use.
fn remove_overlay(overlay: &dyn Overlay, trash_path: &Path) -> io::Result<()> {
    let box_directory = overlay.box_directory();
    retry_until_timeout(|| fs::rename(get_overlay_root(box_directory), trash_path))?;
    remove_tree(&get_redacted_copies_root(box_directory))?;
    Baselines::update(overlay, || false);
    retry_until_timeout(|| remove_tree(trash_path))
}

fn check_ancestors_not_deleted(host_path: &Path, overlay_path: &Path) -> Result<()> {
    let ancestor_pairs = host_path.ancestors().zip(overlay_path.ancestors()).skip(1);
    for (host_ancestor, overlay_ancestor) in ancestor_pairs {
        if overlay_ancestor.symlink_metadata().is_ok_and(|metadata| is_whiteout(&metadata)) {
            let message =
                format!("{} is in a directory that the box deleted", escape_for_display(host_path));
            let hint = format!("reset all of {}", escape_for_display(host_ancestor));
            return Err(Error::new(ErrorKind::Conflict, message).with_hint(hint));
        }
    }
    Ok(())
}

/// With [`DiscardDepth::Entry`], a directory that is not empty is kept.
fn remove_entry(overlay_path: &Path, depth: DiscardDepth) -> io::Result<()> {
    let is_directory = overlay_path
        .symlink_metadata()
        .is_ok_and(|metadata| metadata.is_dir() && !is_whiteout(&metadata));
    if !is_directory || !matches!(depth, DiscardDepth::Entry) {
        return remove_tree(overlay_path);
    }
    match fs::remove_dir(overlay_path) {
        Err(error) if error.kind() == io::ErrorKind::DirectoryNotEmpty => Ok(()),
        result => result,
    }
}

/// Removes a file or directory if it exists, without following symlinks.
fn remove_tree(path: &Path) -> io::Result<()> {
    let Some(metadata) = path.symlink_metadata().if_found()? else { return Ok(()) };
    if metadata.is_dir() || metadata.file_type().is_symlink_dir() {
        fs::remove_dir_all(path)
    } else {
        fs::remove_file(path)
    }
}

/// Retries `operation` until the registry hive is unloaded. A missing file counts as success.
fn retry_until_timeout(mut operation: impl FnMut() -> io::Result<()>) -> io::Result<()> {
    let start_time = Instant::now();
    let attempt = || match operation().if_found() {
        Ok(_) => Ok(Some(())),
        Err(_) if start_time.elapsed() < HIVE_UNLOAD_TIMEOUT => Ok(None),
        Err(error) => Err(error),
    };
    // `attempt` enforces the timeout, so that the last error is the one returned.
    poll_until(Duration::MAX, POLL_INTERVAL, attempt)?;
    Ok(())
}

//! Walks an upper directory, and pairs each entry with the host's file at the same path.

use std::fs::Metadata;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use belljar_common::fs::list_readable_entries;
use belljar_common::{IfFound, LogError};
use belljar_sys::metadata::change_time;

use super::markers::{is_opaque, is_whiteout};
use super::mount_points::is_mount_point;
use crate::overlay::{OverlayEntry, WalkControl};
use crate::runtimes::namespaces::x11::X11_SOCKET_DIRECTORY;

type Visitor<'a> = &'a mut dyn FnMut(&OverlayEntry) -> WalkControl;

struct PendingDirectory {
    host_path: PathBuf,
    upper_path: PathBuf,
    /// Whether `host_path` is a directory that is reached through no symlink.
    exists_on_host: bool,
    /// Whether this directory or an ancestor is opaque, and the host has the directory.
    hides_host_entries: bool,
}

/// Calls `visit` for each entry below `upper_directory`, with a directory before its contents.
///
/// A host file that an opaque directory hides is reported as deleted. Returns `Break` if `visit`
/// has stopped the walk.
pub fn walk_upper_directory(upper_directory: PathBuf, visit: Visitor<'_>) -> ControlFlow<()> {
    let mut pending_directories = vec![PendingDirectory {
        host_path: "/".into(),
        upper_path: upper_directory,
        exists_on_host: true,
        hides_host_entries: false,
    }];
    while let Some(directory) = pending_directories.pop() {
        visit_upper_entries(&directory, visit, &mut pending_directories)?;
        if directory.hides_host_entries {
            visit_hidden_entries(&directory, visit)?;
        }
    }
    ControlFlow::Continue(())
}

fn visit_upper_entries(
    directory: &PendingDirectory,
    visit: Visitor<'_>,
    pending_directories: &mut Vec<PendingDirectory>,
) -> ControlFlow<()> {
    for child in list_readable_entries(&directory.upper_path) {
        let result = child.metadata().if_found();
        let Some(overlay_metadata) = result.log_error("stat an overlay entry").flatten() else {
            continue;
        };
        let path = directory.host_path.join(child.file_name());
        let host_metadata =
            if directory.exists_on_host { path.symlink_metadata().ok() } else { None };
        let entry = OverlayEntry {
            path,
            overlay_path: child.path(),
            is_deleted: is_whiteout(&overlay_metadata),
            first_changed: get_first_change_time(&overlay_metadata),
            overlay_metadata,
            host_metadata,
        };

        let control =
            if is_unused_mount_point(&entry) { WalkControl::Descend } else { visit(&entry) };
        match control {
            WalkControl::Stop => return ControlFlow::Break(()),
            WalkControl::Descend if entry.overlay_metadata.is_dir() => {
                let exists_on_host = entry.host_metadata.is_some_and(|metadata| metadata.is_dir());
                let hides_host_entries = exists_on_host
                    && (directory.hides_host_entries || is_opaque(&entry.overlay_path));
                pending_directories.push(PendingDirectory {
                    host_path: entry.path,
                    upper_path: entry.overlay_path,
                    exists_on_host,
                    hides_host_entries,
                });
            }
            WalkControl::Descend | WalkControl::SkipChildren => {}
        }
    }
    ControlFlow::Continue(())
}

/// Reports the host's entries that an opaque directory lacks.
fn visit_hidden_entries(directory: &PendingDirectory, visit: Visitor<'_>) -> ControlFlow<()> {
    let result = directory.upper_path.metadata().if_found();
    let Some(directory_metadata) = result.log_error("stat an opaque directory").flatten() else {
        return ControlFlow::Continue(());
    };
    for host_entry in list_readable_entries(&directory.host_path) {
        let overlay_path = directory.upper_path.join(host_entry.file_name());
        if overlay_path.symlink_metadata().is_ok() {
            continue;
        }
        let entry = OverlayEntry {
            path: host_entry.path(),
            overlay_path,
            is_deleted: true,
            first_changed: get_first_change_time(&directory_metadata),
            overlay_metadata: directory_metadata.clone(),
            host_metadata: host_entry.metadata().ok(),
        };
        if matches!(visit(&entry), WalkControl::Stop) {
            return ControlFlow::Break(());
        }
    }
    ControlFlow::Continue(())
}

/// Returns whether belljar created the directory only to mount on it, and the host has none.
fn is_unused_mount_point(entry: &OverlayEntry) -> bool {
    entry.host_metadata.is_none()
        && entry.overlay_metadata.is_dir()
        && (is_mount_point(&entry.overlay_path) || entry.path == Path::new(X11_SOCKET_DIRECTORY))
}

/// All whiteouts of one mount are hard links to one inode, so their birth time has no meaning.
fn get_first_change_time(metadata: &Metadata) -> SystemTime {
    match metadata.created() {
        Ok(birth_time) if !is_whiteout(metadata) => birth_time,
        _ => change_time(metadata),
    }
}

//! The directories that the mount server creates in an upper directory in order to mount it.
//!
//! No command created such a directory. So when the host deletes its own, the directory is not
//! reported as a change, and is removed.

use std::path::Path;

use belljar_common::LogError;
use belljar_common::fs::list_readable_entries;
use rustix::fs::XattrFlags;

use crate::runtimes::namespaces::directory::{is_directory_entry, remove_if_empty};

/// overlayfs hides attributes with the prefix `user.overlay.` from the box.
const MOUNT_POINT_XATTR: &str = "user.overlay.belljar-scaffolding";

pub fn mark_mount_point(directory: &Path) {
    rustix::fs::setxattr(directory, MOUNT_POINT_XATTR, b"", XattrFlags::empty())
        .log_error("mark a directory as a mount point");
}

pub fn is_mount_point(directory: &Path) -> bool {
    rustix::fs::lgetxattr(directory, MOUNT_POINT_XATTR, &mut [0; 0]).is_ok()
}

/// Removes the empty mount points below `upper_directory` that `host_directory` no longer has.
pub fn prune_mount_points(upper_directory: &Path, host_directory: &Path) {
    for entry in list_readable_entries(upper_directory).filter(is_directory_entry) {
        let upper_path = entry.path();
        if !is_mount_point(&upper_path) {
            continue;
        }
        let host_path = host_directory.join(entry.file_name());
        prune_mount_points(&upper_path, &host_path);
        if host_path.symlink_metadata().is_err() {
            remove_if_empty(&upper_path).log_error("remove an unused mount point");
        }
    }
}

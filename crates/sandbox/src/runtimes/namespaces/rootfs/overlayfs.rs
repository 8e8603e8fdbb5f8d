//! Creates and finds the overlayfs mounts of a box.

use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;

use belljar_common::escape::escape_for_display;
use belljar_common::{Error, ErrorKind, LogError, Result};
use rustix::io::Errno;
use rustix::mount::{
    FsMountFlags, FsOpenFlags, MountAttrFlags, fsconfig_create, fsconfig_set_flag,
    fsconfig_set_string, fsmount, fsopen,
};

use super::mount_table::MountTable;
use crate::runtimes::namespaces::nofollow::{self, proc_fd_path};
use crate::runtimes::namespaces::overlay::markers::OPAQUE_XATTR;

pub const LOCAL_DISK_HINT: &str =
    "set BELLJAR_HOME to a directory on a local disk (ext4, XFS or Btrfs); in Docker, on a volume";
/// The source by which the mount table identifies the overlays of belljar.
const SOURCE_NAME: &str = "belljar";

/// The directories that make an overlay writable.
pub struct UpperLayer {
    pub upper_directory: OwnedFd,
    pub work_directory: OwnedFd,
}

/// Creates a detached overlay. The first of `lower_directories` is the topmost.
///
/// Directories are named by descriptor, so that no comma or colon in a path needs escaping.
pub fn create_overlay(
    lower_directories: &[&OwnedFd],
    upper_layer: Option<&UpperLayer>,
) -> rustix::io::Result<OwnedFd> {
    let context = fsopen("overlay", FsOpenFlags::FSOPEN_CLOEXEC)?;
    let lower_paths: Vec<_> =
        lower_directories.iter().map(|fd| proc_fd_path(fd).display().to_string()).collect();
    fsconfig_set_string(&context, "source", SOURCE_NAME)?;
    fsconfig_set_string(&context, "lowerdir", lower_paths.join(":"))?;
    if let Some(upper_layer) = upper_layer {
        fsconfig_set_string(&context, "upperdir", proc_fd_path(&upper_layer.upper_directory))?;
        fsconfig_set_string(&context, "workdir", proc_fd_path(&upper_layer.work_directory))?;
    }
    // With these options the upper directory holds whole files, under their visible names.
    fsconfig_set_flag(&context, "userxattr")?;
    fsconfig_set_string(&context, "index", "off")?;
    fsconfig_set_string(&context, "metacopy", "off")?;
    fsconfig_create(&context)?;
    let attributes = MountAttrFlags::MOUNT_ATTR_NOSUID | MountAttrFlags::MOUNT_ATTR_NODEV;
    fsmount(&context, FsMountFlags::FSMOUNT_CLOEXEC, attributes)
}

/// Opens the overlays of belljar at and below `directory`, in the current mount namespace.
pub fn open_overlays_within(directory: &Path) -> io::Result<Vec<OwnedFd>> {
    let mount_table = MountTable::read()?;
    let mut overlays = Vec::new();
    for mount in mount_table.mounts_within(directory) {
        if mount.source == SOURCE_NAME.as_bytes() {
            let operation = format_args!("open the overlay {}", mount.mount_point.display());
            overlays.extend(nofollow::open_path(&mount.mount_point).log_error(operation));
        }
    }
    Ok(overlays)
}

/// Without extended attributes an overlay can be mounted, but cannot replace a directory.
pub fn check_xattr_support(directory: &Path) -> Result<()> {
    if rustix::fs::getxattr(directory, OPAQUE_XATTR, &mut [0; 0]) != Err(Errno::OPNOTSUPP) {
        return Ok(());
    }
    let directory = escape_for_display(directory);
    let message = format!("the file system of {directory} has no extended attributes");
    Err(Error::new(ErrorKind::Unsupported, message).with_hint(LOCAL_DISK_HINT))
}

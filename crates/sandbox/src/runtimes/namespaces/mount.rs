//! Operations on mounts and mount namespaces.

use std::ffi::CStr;
use std::io;
use std::os::fd::{AsFd, OwnedFd};

use belljar_common::LogError;
use belljar_sys::linux::namespace::restrict_mounts;
use rustix::fs::{Mode, OFlags, StatVfsMountFlags};
use rustix::io::Errno;
use rustix::mount::{self, FsPickFlags, MountFlags, MoveMountFlags, OpenTreeFlags};
use rustix::path::Arg;
use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};

/// Mount attributes that allow writes, but no devices and no setuid programs.
pub const WRITABLE_ATTRIBUTES: u64 = libc::MOUNT_ATTR_NOSUID | libc::MOUNT_ATTR_NODEV;
/// Mount attributes that allow no writes, no devices and no setuid programs.
pub const READ_ONLY_ATTRIBUTES: u64 = WRITABLE_ATTRIBUTES | libc::MOUNT_ATTR_RDONLY;
/// Mount attributes that allow devices to be used, but not to be removed or given another mode.
pub const DEVICE_ATTRIBUTES: u64 = READ_ONLY_ATTRIBUTES & !libc::MOUNT_ATTR_NODEV;

/// Returns a detached copy of the mounts at and below `source`, with `attributes` added.
pub fn clone_tree(source: impl AsFd, attributes: u64) -> io::Result<OwnedFd> {
    let flags = OpenTreeFlags::OPEN_TREE_CLONE
        | OpenTreeFlags::OPEN_TREE_CLOEXEC
        | OpenTreeFlags::AT_EMPTY_PATH
        | OpenTreeFlags::AT_RECURSIVE;
    let tree = mount::open_tree(source, c"", flags)?;
    restrict_mounts(&tree, attributes)?;
    Ok(tree)
}

/// Mounts the detached `tree` on top of `target`.
pub fn attach_tree(tree: impl AsFd, target: impl AsFd) -> io::Result<()> {
    let flags = MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH | MoveMountFlags::MOVE_MOUNT_T_EMPTY_PATH;
    Ok(mount::move_mount(tree, c"", target, c"", flags)?)
}

/// Mounts `target` over itself, with `attributes` added.
pub fn restrict_in_place(target: &OwnedFd, attributes: u64) -> io::Result<()> {
    attach_tree(clone_tree(target, attributes)?, target)
}

/// Mounts a new tmpfs on `target`.
pub fn mount_tmpfs(target: impl Arg, options: &CStr) -> io::Result<()> {
    let flags = MountFlags::NOSUID | MountFlags::NODEV;
    Ok(mount::mount(c"tmpfs", target, c"tmpfs", flags, options)?)
}

/// Drops the cached lookups of `overlay`, so that the overlay shows the host's current files.
///
/// Returns the file system context. Closing that waits for every CPU, so a caller on the start-up
/// path defers the close.
pub fn drop_overlay_cache(overlay: impl AsFd) -> io::Result<OwnedFd> {
    let flags = FsPickFlags::FSPICK_EMPTY_PATH | FsPickFlags::FSPICK_CLOEXEC;
    let context = mount::fspick(overlay, c"", flags)?;
    match mount::fsconfig_reconfigure(&context) {
        // An overlay without an upper layer returns `EROFS`, but only after it has dropped its cache.
        Ok(()) | Err(Errno::ROFS) => Ok(context),
        Err(error) => Err(error.into()),
    }
}

/// Returns whether `file` is on a read-only mount.
pub fn is_on_read_only_mount(file: impl AsFd) -> bool {
    rustix::fs::fstatvfs(file).is_ok_and(|stat| stat.f_flag.contains(StatVfsMountFlags::RDONLY))
}

/// Opens the mount namespace of this process.
pub fn open_current_namespace() -> io::Result<OwnedFd> {
    Ok(rustix::fs::open(c"/proc/self/ns/mnt", OFlags::CLOEXEC, Mode::empty())?)
}

/// Returns the inode number of this process's mount namespace, or 0 if it cannot be read.
pub fn get_current_namespace_id() -> u64 {
    let stat = rustix::fs::stat(c"/proc/self/ns/mnt").log_error("identify the mount namespace");
    stat.map_or(0, |stat| stat.st_ino)
}

/// Moves this process to a mount namespace, and to the topmost mount on that namespace's root.
pub fn enter_namespace(namespace: impl AsFd) -> io::Result<()> {
    Ok(move_into_link_name_space(namespace.as_fd(), Some(LinkNameSpaceType::Mount))?)
}

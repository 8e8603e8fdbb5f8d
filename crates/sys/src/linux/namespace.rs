//! Namespace creation and mount attributes.

use std::io;
use std::os::fd::{AsFd, AsRawFd};

use rustix::thread::UnshareFlags;

use super::errno::check_errno;
use super::process::wait_until_single_threaded;

/// Moves this process into new namespaces of the types in `flags`.
pub fn unshare_namespaces(flags: UnshareFlags) -> io::Result<()> {
    if flags.contains(UnshareFlags::NEWUSER) {
        wait_until_single_threaded()?;
    }
    // SAFETY: open descriptors stay valid. Only `FILES` can invalidate them, and it is masked out.
    unsafe { rustix::thread::unshare_unsafe(flags - UnshareFlags::FILES) }?;
    Ok(())
}

/// Sets the `MOUNT_ATTR_*` flags in `attributes` on the mount `root` and on every mount below it,
/// and makes their propagation private.
pub fn restrict_mounts(root: impl AsFd, attributes: u64) -> io::Result<()> {
    let mount_attr = libc::mount_attr {
        attr_set: attributes,
        attr_clr: 0,
        propagation: libc::MS_PRIVATE as _,
        userns_fd: 0,
    };
    // SAFETY: the path is NUL-terminated, and the size argument is the size of `mount_attr`.
    check_errno(unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            root.as_fd().as_raw_fd(),
            c"".as_ptr(),
            libc::AT_EMPTY_PATH | libc::AT_RECURSIVE,
            &raw const mount_attr,
            size_of_val(&mount_attr),
        )
    })?;
    Ok(())
}

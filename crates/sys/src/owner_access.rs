//! Access to the user's own files regardless of their modes.

use std::path::Path;
#[cfg(target_os = "linux")]
use std::{fs, io};

#[cfg(target_os = "linux")]
use rustix::process::{getegid, geteuid};
#[cfg(target_os = "linux")]
use rustix::thread::UnshareFlags;

/// Gives this process full access to the user's own files, if the user owns the nearest accessible
/// ancestor of `path`. Returns whether this call gained the access.
///
/// The process must have one thread. It permanently enters a user namespace, in which a file cannot
/// be assigned to another group. This is therefore only for undoing a run such as `chmod -R 644 .`.
#[cfg(target_os = "linux")]
pub fn bypass_owner_permissions(path: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;
    use std::sync::atomic::{AtomicBool, Ordering};

    static WAS_ATTEMPTED: AtomicBool = AtomicBool::new(false);
    let nearest_ancestor = path.ancestors().find_map(|path| path.symlink_metadata().ok());
    nearest_ancestor.is_some_and(|metadata| metadata.uid() == geteuid().as_raw())
        && !geteuid().is_root()
        && !WAS_ATTEMPTED.swap(true, Ordering::Relaxed)
        && enter_user_namespace_as_self(UnshareFlags::empty()).is_ok()
}

/// Returns `false`: Windows has no modes with which a run could deny the owner access.
#[cfg(windows)]
pub fn bypass_owner_permissions(_path: &Path) -> bool {
    false
}

/// Moves this process into a new user namespace that maps only its own user and group, and into
/// new `other_namespaces`.
#[cfg(target_os = "linux")]
pub fn enter_user_namespace_as_self(other_namespaces: UnshareFlags) -> io::Result<()> {
    let uid = geteuid().as_raw();
    let gid = getegid().as_raw();
    crate::linux::namespace::unshare_namespaces(UnshareFlags::NEWUSER | other_namespaces)?;
    fs::write("/proc/self/setgroups", "deny")?;
    fs::write("/proc/self/uid_map", format!("{uid} {uid} 1\n"))?;
    fs::write("/proc/self/gid_map", format!("{gid} {gid} 1\n"))
}

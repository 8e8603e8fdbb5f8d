//! The `/proc`, `/dev` and X11 socket directory of one run.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use belljar_common::{Context, Error, Result};
use rustix::io::Errno;
use rustix::mount::MountFlags;

use crate::runtimes::namespaces::mount::{self, READ_ONLY_ATTRIBUTES};
use crate::runtimes::namespaces::nofollow;
use crate::runtimes::namespaces::rootfs::devices::{DeviceMounts, mount_pts_and_shm};
use crate::runtimes::namespaces::x11::X11_SOCKET_DIRECTORY;

/// The paths at which user 0 can change kernel settings without any capability.
const KERNEL_SETTINGS_PATHS: &[&str] = &[
    "/proc/sys",
    "/proc/sysrq-trigger",
    "/proc/irq",
    "/proc/bus",
    "/proc/fs",
    "/proc/acpi",
    "/proc/scsi",
    "/proc/asound",
    "/proc/driver",
    "/proc/dynamic_debug",
];

/// Mounts the `/proc` of the run's PID namespace.
pub fn mount_proc() -> Result<()> {
    let flags = MountFlags::NOSUID | MountFlags::NOEXEC | MountFlags::NODEV;
    rustix::mount::mount(c"proc", c"/proc", c"proc", flags, None).map_err(|error| {
        Error::io("mount /proc in the box", error).with_hint(
            "part of /proc is covered here; in Docker, add `--security-opt systempaths=unconfined`",
        )
    })?;
    // A mount inside `/proc` keeps nested sandboxes from mounting their own, so only root gets these.
    if rustix::process::geteuid().is_root() {
        for path in KERNEL_SETTINGS_PATHS {
            make_read_only(Path::new(path)).context(format_args!("make {path} read-only"))?;
        }
    }
    Ok(())
}

/// Replaces the read-only `/dev` by a writable one, in which rules can create mount points.
pub fn mount_dev() -> io::Result<()> {
    DeviceMounts::clone_from_namespace()?.mount_dev()?;
    mount_pts_and_shm()
}

/// Gives the run a directory for X11 sockets that neither the host nor another run can access.
pub fn mount_x11_socket_directory() -> Result<()> {
    let path = Path::new(X11_SOCKET_DIRECTORY);
    let result = nofollow::create_directories(Path::new("/"), path, |_, _| {
        fs::set_permissions(path, Permissions::from_mode(0o1777))
    });
    result.and_then(|_| mount::mount_tmpfs(path, c"mode=1777")).map_err(|error| {
        Error::io(format_args!("mount {X11_SOCKET_DIRECTORY} for the desktop"), error)
            .with_hint("check that /tmp is not denied, or run `belljar reset`")
    })
}

fn make_read_only(path: &Path) -> io::Result<()> {
    match nofollow::open_path(path) {
        Ok(target) => mount::restrict_in_place(&target, READ_ONLY_ATTRIBUTES),
        Err(Errno::NOENT) => Ok(()),
        Err(error) => Err(error.into()),
    }
}

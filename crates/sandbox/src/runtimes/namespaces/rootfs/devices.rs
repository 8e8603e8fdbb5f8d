//! The box's `/dev`.

use std::fs::{self, File};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::symlink;
use std::path::Path;

use rustix::mount::MountFlags;

use crate::runtimes::namespaces::mount::{self, DEVICE_ATTRIBUTES};
use crate::runtimes::namespaces::nofollow;

/// The mount point of the host's terminal, in a run that shares that terminal.
pub const CONSOLE_PATH: &str = "/dev/console";

const DEVICE_PATHS: &[&str] =
    &["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"];
/// The path and the target of each symlink.
const SYMLINKS: &[(&str, &str)] = &[
    ("/dev/fd", "/proc/self/fd"),
    ("/dev/stdin", "/proc/self/fd/0"),
    ("/dev/stdout", "/proc/self/fd/1"),
    ("/dev/stderr", "/proc/self/fd/2"),
    ("/dev/ptmx", "pts/ptmx"),
];

/// Detached mounts of the harmless devices, in the order of [`DEVICE_PATHS`].
pub struct DeviceMounts(Vec<OwnedFd>);

impl DeviceMounts {
    /// Clones the devices from the current mount namespace.
    pub fn clone_from_namespace() -> io::Result<Self> {
        let mut trees = Vec::with_capacity(DEVICE_PATHS.len());
        for path in DEVICE_PATHS {
            let device = nofollow::open_path(Path::new(path))?;
            trees.push(mount::clone_tree(device, DEVICE_ATTRIBUTES)?);
        }
        Ok(Self(trees))
    }

    /// Covers `/dev` with a tmpfs that has only these devices.
    pub fn mount_dev(self) -> io::Result<()> {
        mount::mount_tmpfs("/dev", c"mode=755")?;
        for (path, tree) in DEVICE_PATHS.iter().zip(self.0) {
            mount::attach_tree(tree, File::create(path)?)?;
        }
        for (path, target) in SYMLINKS {
            symlink(target, path)?;
        }
        File::create(CONSOLE_PATH)?;
        fs::create_dir("/dev/pts")?;
        fs::create_dir("/dev/shm")
    }
}

/// Mounts the parts of `/dev` that runs do not share.
pub fn mount_pts_and_shm() -> io::Result<()> {
    let flags = MountFlags::NOSUID | MountFlags::NOEXEC;
    rustix::mount::mount(c"devpts", c"/dev/pts", c"devpts", flags, c"ptmxmode=0666,mode=0620")?;
    mount::mount_tmpfs("/dev/shm", c"mode=1777")
}

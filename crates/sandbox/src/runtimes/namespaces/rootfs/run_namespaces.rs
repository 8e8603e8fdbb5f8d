//! The namespaces of one run that can be created before its plan is known.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use belljar_sys::linux::namespace::unshare_namespaces;
use rustix::fs::{Mode, OFlags};
use rustix::thread::{LinkNameSpaceType, UnshareFlags, move_into_link_name_space};

use super::devices;
use crate::runtimes::namespaces::{mount, url_forwarding};

/// A copy of the root file system with a private `/run`, ptys and shared memory, for one run only.
pub struct RunNamespaces {
    pub mount: OwnedFd,
    pub ipc: OwnedFd,
}

impl RunNamespaces {
    /// Copies the current mount namespace, and moves this process into the new namespaces.
    pub(super) fn create() -> io::Result<Self> {
        unshare_namespaces(UnshareFlags::NEWNS | UnshareFlags::NEWIPC)?;
        devices::mount_pts_and_shm()?;
        mount::mount_tmpfs("/run", c"mode=755")?;
        std::fs::create_dir("/run/lock")?;
        url_forwarding::install_opener()?;
        let ipc = rustix::fs::open(c"/proc/self/ns/ipc", OFlags::CLOEXEC, Mode::empty())?;
        Ok(Self { mount: mount::open_current_namespace()?, ipc })
    }

    pub fn enter(&self) -> io::Result<()> {
        let ipc_type = LinkNameSpaceType::InterProcessCommunication;
        move_into_link_name_space(self.ipc.as_fd(), Some(ipc_type))?;
        mount::enter_namespace(&self.mount)
    }

    pub fn fds(&self) -> [BorrowedFd<'_>; 2] {
        [self.mount.as_fd(), self.ipc.as_fd()]
    }
}

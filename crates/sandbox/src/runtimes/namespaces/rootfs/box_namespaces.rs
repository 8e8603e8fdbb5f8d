//! The namespaces that all runs of a box share.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use crate::runtimes::namespaces::mount;

/// The namespaces that hold a box's mounts.
pub struct BoxNamespaces {
    pub user: OwnedFd,
    /// The mount namespace with the host's mounts, from which runs clone the paths that they share
    /// with the host.
    pub host: OwnedFd,
    /// The mount namespace with the root file system, which each run's namespace is a copy of.
    pub rootfs: OwnedFd,
    /// Whether root mounts from outside `user`, which then only the command enters.
    pub is_root: bool,
}

impl BoxNamespaces {
    /// Runs `operation` in the `rootfs` namespace, and then moves this process to `host`.
    pub(super) fn run_in_rootfs<T>(&self, operation: impl FnOnce() -> T) -> io::Result<T> {
        mount::enter_namespace(&self.rootfs)?;
        let result = operation();
        mount::enter_namespace(&self.host)?;
        Ok(result)
    }

    /// Returns the user namespace that a process must enter to change these mounts, if any.
    pub fn user_namespace_for_mounting(&self) -> Option<BorrowedFd<'_>> {
        if self.is_root { None } else { Some(self.user.as_fd()) }
    }

    /// Returns the user namespace that the command must enter, if the init is outside it.
    pub fn user_namespace_for_command(&self) -> Option<BorrowedFd<'_>> {
        if self.is_root { Some(self.user.as_fd()) } else { None }
    }

    pub fn fds(&self) -> [BorrowedFd<'_>; 3] {
        [self.user.as_fd(), self.host.as_fd(), self.rootfs.as_fd()]
    }

    pub fn try_clone(&self) -> io::Result<Self> {
        Ok(Self {
            user: self.user.try_clone()?,
            host: self.host.try_clone()?,
            rootfs: self.rootfs.try_clone()?,
            is_root: self.is_root,
        })
    }
}

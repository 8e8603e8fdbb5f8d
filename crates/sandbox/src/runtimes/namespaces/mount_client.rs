//! Acquires a lease on a box's mounts from its mount server, and starts the server if necessary.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::time::Instant;

use belljar_common::escape::escape_for_display;
use belljar_common::{Context, Error, ErrorKind, LogError, Result};
use belljar_policy::BoxDirectory;
use belljar_sys::linux::process::{ForkOptions, fork_process};
use rustix::io::Errno;
use rustix::thread::UnshareFlags;

use super::box_paths::BoxPaths;
use super::channel::{Channel, ChannelListener};
use super::mount;
use super::mount_protocol::{
    MountRequest, MountRequirements, MountResponse, RESPONSE_TIMEOUT, build_timeout_error,
    connect_to_server, get_compatibility_key,
};
use super::mount_server::{run_new_server, run_replacement_server};
use super::poll::wait_until_readable;
use super::rootfs::{BoxNamespaces, MountAliases, PathHints, RunNamespaces};

/// A lease request that has been sent to the mount server.
pub struct PendingLease<'a> {
    box_directory: &'a BoxDirectory,
    requirements: MountRequirements,
    server: Channel,
}

/// Keeps the box's mounts alive for one run.
pub struct MountLease {
    pub namespaces: BoxNamespaces,
    pub aliases: MountAliases,
    /// The server's listening socket, which is the lock on the mounts.
    pub listener: ChannelListener,
    /// Becomes readable only when the server has exited.
    pub server: Channel,
}

impl<'a> PendingLease<'a> {
    /// Sends the request without waiting, so that the caller can work while the server does.
    pub fn request(
        box_directory: &'a BoxDirectory,
        path_hints: PathHints,
        needs_project_overlay: bool,
    ) -> Result<Self> {
        let requirements = MountRequirements {
            compatibility_key: get_compatibility_key(),
            mount_namespace_id: mount::get_current_namespace_id(),
            path_hints,
            needs_project_overlay,
        };
        let server = send_lease_request(box_directory, &requirements)?;
        Ok(Self { box_directory, requirements, server })
    }

    /// Waits for the lease and the run's namespaces.
    pub fn wait_for_lease(mut self) -> Result<(MountLease, RunNamespaces)> {
        let deadline = Instant::now() + RESPONSE_TIMEOUT;
        while wait_until_readable(&self.server, deadline.saturating_duration_since(Instant::now()))
        {
            match self.server.receive_message_with_fds() {
                Some((MountResponse::Incompatible { message, hint, .. }, _)) => {
                    return Err(Error { kind: ErrorKind::Busy, message, hint });
                }
                Some((MountResponse::Failed(error), _)) => return Err(error),
                Some((MountResponse::LeaseGranted { is_root, aliases }, fds)) => {
                    // The kernel discards the descriptors that exceed `RLIMIT_NOFILE`.
                    let Ok([user, host, rootfs, mount, ipc, listener]) =
                        <[OwnedFd; 6]>::try_from(fds)
                    else {
                        return Err(Error::io("receive the box's namespaces", Errno::MFILE));
                    };
                    let lease = MountLease {
                        namespaces: BoxNamespaces { user, host, rootfs, is_root },
                        aliases,
                        listener: listener.into(),
                        server: self.server,
                    };
                    return Ok((lease, RunNamespaces { mount, ipc }));
                }
                None if Instant::now() < deadline => {
                    tracing::debug!("the mount server has exited; repeating the request");
                    self.server = send_lease_request(self.box_directory, &self.requirements)?;
                }
                None => break,
            }
        }
        Err(build_timeout_error(self.box_directory))
    }
}

impl MountLease {
    /// Starts a new server for the leased mounts, after the previous server has been killed.
    pub fn replace_server(&mut self, box_directory: &BoxDirectory) -> io::Result<()> {
        let (parent_end, child_end) = Channel::pair()?;
        let namespaces = self.namespaces.try_clone()?;
        let listener = self.listener.try_clone()?;
        let aliases = self.aliases.clone();

        let fds = namespaces.fds().into_iter().chain([listener.as_fd(), child_end.as_fd()]);
        let inherited_fds: Vec<_> = fds.map(|fd| fd.as_raw_fd()).collect();
        let options = ForkOptions {
            user_namespace: self.namespaces.user_namespace_for_mounting(),
            new_namespaces: UnshareFlags::empty(),
            inherited_fds: &inherited_fds,
        };
        let pid = fork_process(options, move || {
            run_replacement_server(box_directory, namespaces, aliases, listener, child_end);
        })?;
        tracing::info!(%pid, "replaced the mount server, which had exited");
        self.server = parent_end;
        Ok(())
    }
}

fn send_lease_request(
    box_directory: &BoxDirectory,
    requirements: &MountRequirements,
) -> Result<Channel> {
    let operation = format_args!("open the box {}", escape_for_display(&box_directory.path));
    let server = match connect_to_server(box_directory).context(operation)? {
        Some(server) => server,
        None => start_server(box_directory, &requirements.path_hints).context(operation)?,
    };
    // If the server has just exited, the caller detects that when it reads the response.
    let request = MountRequest::AcquireLease(requirements.clone());
    server.send_message(&request).log_error("send the lease request");
    Ok(server)
}

/// Starts a server, unless a concurrent run does so first, and returns a channel to the server.
fn start_server(box_directory: &BoxDirectory, path_hints: &PathHints) -> io::Result<Channel> {
    let startup_lock = File::open(&box_directory.path)?;
    startup_lock.lock()?;
    if let Some(server) = connect_to_server(box_directory)? {
        return Ok(server);
    }
    let listener = ChannelListener::bind(&box_directory.mount_server_socket())?;
    drop(startup_lock);

    let (parent_end, child_end) = Channel::pair()?;
    let options = ForkOptions {
        user_namespace: None,
        new_namespaces: UnshareFlags::empty(),
        inherited_fds: &[listener.as_fd().as_raw_fd(), child_end.as_fd().as_raw_fd()],
    };
    let pid = fork_process(options, move || {
        run_new_server(box_directory, path_hints, listener, child_end);
    })?;
    tracing::debug!(%pid, path = ?box_directory.path, "started the mount server");
    Ok(parent_end)
}

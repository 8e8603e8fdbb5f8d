//! The messages between a supervisor and a box's mount server, and how to reach that server.
//!
//! The server's listening socket is also the lock on the mounts. Every process that uses the
//! mounts holds the socket open, so a connection is refused only when it is safe to mount again.

use std::io;
use std::time::{Duration, Instant};

use belljar_common::escape::escape_for_display;
use belljar_common::{Context, Error, ErrorKind, LogError, Result};
use belljar_policy::BoxDirectory;
use serde::{Deserialize, Serialize};

use super::box_paths::BoxPaths;
use super::channel::Channel;
use super::poll::wait_until_readable;
use super::rootfs::{MountAliases, PathHints};

pub const RESPONSE_TIMEOUT: Duration = Duration::from_secs(30);
/// Counts the changes to these messages.
const PROTOCOL_REVISION: u32 = 1;

#[derive(Serialize, Deserialize)]
pub enum MountRequest {
    /// Exit now if no run uses the mounts. This must be the first variant in every version.
    Shutdown,
    /// Count this connection as a run for as long as it is open.
    AcquireLease(MountRequirements),
}

/// What a run requires of the mounts.
#[derive(Clone, Serialize, Deserialize)]
pub struct MountRequirements {
    /// The supervisor's result of [`get_compatibility_key`].
    pub compatibility_key: String,
    /// The inode number of the supervisor's mount namespace.
    pub mount_namespace_id: u64,
    pub path_hints: PathHints,
    pub needs_project_overlay: bool,
}

#[derive(Serialize, Deserialize)]
pub enum MountResponse {
    /// The response to a client of another version. Every version must be able to decode it, so it
    /// stays the first variant and its fields never change.
    Incompatible {
        message: String,
        hint: Option<String>,
        exit_code: u8,
    },
    /// Sent with six descriptors: the box's three namespaces, the run's two, and the listener.
    LeaseGranted {
        is_root: bool,
        aliases: MountAliases,
    },
    Failed(Error),
}

/// Returns what a run and a server must have in common: the versions, and the one mapped group.
pub fn get_compatibility_key() -> String {
    let group = rustix::process::getegid().as_raw();
    format!("{}+{PROTOCOL_REVISION} {group}", env!("CARGO_PKG_VERSION"))
}

/// Connects to the box's mount server. Returns `None` if no process uses the box's mounts.
pub fn connect_to_server(box_directory: &BoxDirectory) -> io::Result<Option<Channel>> {
    use io::ErrorKind::{ConnectionRefused, NotFound};

    match Channel::connect(&box_directory.mount_server_socket()) {
        Ok(channel) => Ok(Some(channel)),
        Err(error) if matches!(error.kind(), NotFound | ConnectionRefused) => Ok(None),
        Err(error) => Err(error),
    }
}

/// Returns when no process has the box's overlays mounted for use. No run may be in the box.
pub fn shut_down_server(box_directory: &BoxDirectory) -> Result<()> {
    let deadline = Instant::now() + RESPONSE_TIMEOUT;
    while let Some(server) =
        connect_to_server(box_directory).context("connect to the box's mount server")?
    {
        tracing::debug!(path = ?box_directory.path, "asking the mount server to exit");
        server.send_message(&MountRequest::Shutdown).log_error("send the shutdown request");
        if !wait_until_readable(&server, RESPONSE_TIMEOUT) || Instant::now() > deadline {
            return Err(build_timeout_error(box_directory));
        }
    }
    Ok(())
}

/// Returns the error for a server that has not responded within [`RESPONSE_TIMEOUT`].
pub fn build_timeout_error(box_directory: &BoxDirectory) -> Error {
    let message = format!(
        "the mount server (belljar-keeper) of the box of {} did not respond within {} seconds",
        escape_for_display(&box_directory.project),
        RESPONSE_TIMEOUT.as_secs()
    );
    Error::new(ErrorKind::TimedOut, message).with_hint(
        "resume or terminate any stopped run in this box, and check for an unresponsive network \
         file system",
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn messages_between_versions_keep_their_encoding() {
        assert_eq!(postcard::to_vec(&MountRequest::Shutdown).unwrap(), [0]);
        let response = MountResponse::Incompatible {
            message: "m".into(),
            hint: Some("h".into()),
            exit_code: 125,
        };
        assert_eq!(postcard::to_vec(&response).unwrap(), b"\x00\x01m\x01\x01h\x7d");
    }
}

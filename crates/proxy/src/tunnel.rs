//! Bidirectional copying between a connection in the box and a connection outside it.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::Arc;

use belljar_common::LogError;

use crate::socket::{abort_connection, shut_down_stream, splice_until_eof};
use crate::workers::{ConnectionPermit, CountGuard};

const BUFFER_BYTES: usize = 16 << 10;

/// The state that the threads of the two directions share.
struct Tunnel {
    box_stream: TcpStream,
    remote_stream: TcpStream,
    _connection_guard: CountGuard,
}

/// The direction out of the box. Dropping it sends EOF to the remote peer.
struct Upload {
    tunnel: Arc<Tunnel>,
    _upload_guard: CountGuard,
}

/// Calls [`run_tunnel_with_prefix`] for a connection whose data is all copied unchanged.
#[cfg(target_os = "linux")]
pub fn run_tunnel(box_stream: TcpStream, remote_stream: TcpStream, permit: ConnectionPermit) {
    run_tunnel_with_prefix(box_stream, remote_stream, permit, |_, _| Ok(()));
}

/// Copies data in both directions, and returns when the direction into the box has ended.
///
/// `forward_prefix` handles the start of that direction. Its arguments are `remote_stream` and
/// `box_stream`.
pub fn run_tunnel_with_prefix(
    box_stream: TcpStream,
    remote_stream: TcpStream,
    permit: ConnectionPermit,
    forward_prefix: impl FnOnce(&TcpStream, &TcpStream) -> io::Result<()>,
) {
    // Each peer has already decided when to send, so Nagle's algorithm would only stall both.
    box_stream.set_nodelay(true).log_error("set TCP_NODELAY");
    remote_stream.set_nodelay(true).log_error("set TCP_NODELAY");
    let ConnectionPermit { pool, connection_guard, upload_guard } = permit;
    let tunnel =
        Arc::new(Tunnel { box_stream, remote_stream, _connection_guard: connection_guard });
    let upload = Upload { tunnel: Arc::clone(&tunnel), _upload_guard: upload_guard };
    pool.submit_task(move || upload.run());
    let Tunnel { box_stream, remote_stream, .. } = &*tunnel;
    let result = forward_prefix(remote_stream, box_stream)
        .and_then(|()| copy_until_eof(remote_stream, box_stream));
    match result {
        Ok(()) => shut_down_stream(box_stream, Shutdown::Write),
        // A truncated download must not appear complete.
        Err(error) => {
            tracing::debug!(%error, "aborting a tunnel");
            abort_connection(box_stream);
            abort_connection(remote_stream);
        }
    }
}

impl Upload {
    /// An error does not abort the tunnel: a peer that has stopped reading may still be responding.
    fn run(self) {
        copy_until_eof(&self.tunnel.box_stream, &self.tunnel.remote_stream)
            .log_error("forward data from the box");
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        shut_down_stream(&self.tunnel.remote_stream, Shutdown::Write);
    }
}

/// A read that fills the buffer indicates a bulk transfer, for which the copy switches to `splice`.
fn copy_until_eof(mut source: &TcpStream, mut destination: &TcpStream) -> io::Result<()> {
    let mut buffer = [0; BUFFER_BYTES];
    loop {
        let length = match source.read(&mut buffer) {
            Ok(0) => return Ok(()),
            Ok(length) => length,
            Err(error) if error.kind() == ErrorKind::Interrupted => continue,
            Err(error) => return Err(error),
        };
        destination.write_all(&buffer[..length])?;
        if length == BUFFER_BYTES
            && let Some(result) = splice_until_eof(source, destination)
        {
            return result;
        }
    }
}

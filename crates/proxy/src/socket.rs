//! Operations on TCP connections whose implementation depends on the platform.

use std::io::{self, ErrorKind};
use std::net::{Shutdown, TcpStream};

pub use self::platform::{abort_connection, splice_until_eof};

/// Shuts down `direction` of `stream`, which may already be disconnected.
pub fn shut_down_stream(stream: &TcpStream, direction: Shutdown) {
    if let Err(error) = stream.shutdown(direction)
        && error.kind() != ErrorKind::NotConnected
    {
        tracing::debug!(?direction, %error, "cannot shut down the socket");
    }
}

#[cfg(target_os = "linux")]
mod platform {
    use std::os::fd::OwnedFd;
    use std::time::Duration;

    use belljar_common::LogError;
    use rustix::io::retry_on_intr;
    use rustix::net::sockopt::set_socket_linger;
    use rustix::pipe::{PipeFlags, SpliceFlags, fcntl_setpipe_size, pipe_with, splice};

    use super::{Shutdown, TcpStream, io, shut_down_stream};

    const PIPE_CAPACITY_BYTES: usize = 256 << 10;

    /// Wakes any thread that is reading from `stream`, and makes closing it send a reset.
    pub fn abort_connection(stream: &TcpStream) {
        set_socket_linger(stream, Some(Duration::ZERO)).log_error("set SO_LINGER");
        shut_down_stream(stream, Shutdown::Read);
    }

    /// Copies the rest of `source` to `destination` inside the kernel.
    ///
    /// Returns `None`, without copying, if no pipe can be created.
    pub fn splice_until_eof(source: &TcpStream, destination: &TcpStream) -> Option<io::Result<()>> {
        let (pipe_reader, pipe_writer) =
            pipe_with(PipeFlags::CLOEXEC).log_error("create a pipe")?;
        fcntl_setpipe_size(&pipe_writer, PIPE_CAPACITY_BYTES).log_error("enlarge the pipe");
        Some(splice_through_pipe(source, &pipe_writer, &pipe_reader, destination))
    }

    fn splice_through_pipe(
        source: &TcpStream,
        pipe_writer: &OwnedFd,
        pipe_reader: &OwnedFd,
        destination: &TcpStream,
    ) -> io::Result<()> {
        let flags = SpliceFlags::empty();
        loop {
            let mut buffered_bytes = retry_on_intr(|| {
                splice(source, None, pipe_writer, None, PIPE_CAPACITY_BYTES, flags)
            })?;
            if buffered_bytes == 0 {
                return Ok(());
            }
            while buffered_bytes > 0 {
                buffered_bytes -= retry_on_intr(|| {
                    splice(pipe_reader, None, destination, None, buffered_bytes, flags)
                })?;
            }
        }
    }
}

#[cfg(windows)]
mod platform {
    use super::{Shutdown, TcpStream, io, shut_down_stream};

    /// Shuts down both directions of `stream`.
    pub fn abort_connection(stream: &TcpStream) {
        shut_down_stream(stream, Shutdown::Both);
    }

    /// Always returns `None`, because Windows has no equivalent of `splice`.
    pub fn splice_until_eof(_: &TcpStream, _: &TcpStream) -> Option<io::Result<()>> {
        None
    }
}

//! A bidirectional stream of frames between two authenticated peers.

use std::io::{self, BufReader, ErrorKind, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpStream};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::frame::{Frame, protocol_error, unexpected_frame_error};
use crate::noise::{self, EncryptedChannel, Role};
use crate::token::Token;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);

/// An authenticated connection. Dropping it closes the connection, which terminates the job.
pub struct Connection {
    pub(crate) sender: Arc<FrameSender>,
    reader: Box<dyn Read + Send>,
    receive_buffer: Vec<u8>,
}

impl Connection {
    /// Connects to a [`crate::AuthenticatingListener`]. Both peers prove that they have `token`.
    pub fn connect(address: SocketAddr, token: &Token) -> io::Result<Self> {
        Self::connect_timeout(address, token, CONNECT_TIMEOUT)
    }

    /// Like [`Self::connect`], with a `timeout` for establishing the TCP connection.
    pub fn connect_timeout(
        address: SocketAddr,
        token: &Token,
        timeout: Duration,
    ) -> io::Result<Self> {
        let stream = Arc::new(TcpStream::connect_timeout(&address, timeout)?);
        let channel = noise::perform_tcp_handshake(&stream, Role::Initiator, token)?;
        tracing::debug!(%address, "connected and authenticated");
        Ok(Self::from_tcp_channel(stream, channel))
    }

    /// Uses a channel that only the two peers can access, such as a socket pair, without
    /// authentication or encryption.
    ///
    /// `close` must make reads and writes fail on both sides, including those in progress.
    pub fn from_private_channel(
        reader: impl Read + Send + 'static,
        writer: impl Write + Send + 'static,
        close: impl Fn() + Send + Sync + 'static,
    ) -> Self {
        let writer = FrameWriter { stream: Box::new(writer), buffer: Vec::new() };
        let sender = FrameSender { writer: Mutex::new(writer), close_channel: Box::new(close) };
        Self {
            sender: Arc::new(sender),
            reader: Box::new(BufReader::new(reader)),
            receive_buffer: Vec::new(),
        }
    }

    pub(crate) fn from_tcp_channel(stream: Arc<TcpStream>, channel: EncryptedChannel) -> Self {
        Self::from_private_channel(channel.reader, channel.writer, move || {
            shut_down_stream(&stream);
        })
    }

    /// Sends an application-defined `message`. Allowed only before the job is started.
    pub fn send_message(&self, message: &impl Serialize) -> io::Result<()> {
        let payload = postcard::to_vec(message).map_err(io::Error::other)?;
        self.sender.send_frame(&Frame::Message(&payload))
    }

    /// Waits for a message that the peer has passed to [`Self::send_message`].
    pub fn receive_message<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        match self.receive_frame()? {
            Frame::Message(payload) => postcard::from_bytes(payload).map_err(protocol_error),
            _ => Err(unexpected_frame_error()),
        }
    }

    /// Makes one round trip to the agent. Allowed only before the job is started.
    pub fn ping(&mut self) -> io::Result<()> {
        self.sender.send_frame(&Frame::Ping)?;
        match self.receive_frame()? {
            Frame::Pong => Ok(()),
            _ => Err(unexpected_frame_error()),
        }
    }

    pub(crate) fn receive_frame(&mut self) -> io::Result<Frame<'_>> {
        Frame::read_from(&mut self.reader, &mut self.receive_buffer)
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.sender.close();
    }
}

/// The sending half of a connection, which several threads share.
pub(crate) struct FrameSender {
    writer: Mutex<FrameWriter>,
    close_channel: Box<dyn Fn() + Send + Sync>,
}

struct FrameWriter {
    stream: Box<dyn Write + Send>,
    buffer: Vec<u8>,
}

impl FrameSender {
    /// Blocks while the channel is full.
    pub fn send_frame(&self, frame: &Frame<'_>) -> io::Result<()> {
        let FrameWriter { stream, buffer } = &mut *self.writer.lock();
        frame.encode_into(buffer)?;
        stream.write_all(buffer)
    }

    /// Closes both directions of the connection.
    pub fn close(&self) {
        (self.close_channel)();
    }
}

/// Shuts down both directions of `stream`, which may already be disconnected.
pub(crate) fn shut_down_stream(stream: &TcpStream) {
    if let Err(error) = stream.shutdown(Shutdown::Both)
        && error.kind() != ErrorKind::NotConnected
    {
        tracing::debug!(%error, "cannot shut down the socket");
    }
}

//! A D-Bus connection that pipelines method calls and never blocks past a deadline.
//!
//! zbus encodes and decodes the messages. Its own connection type is not used, because that makes
//! one write for each message.

use std::collections::HashMap;
use std::io::{self, Read, Write};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixStream};
use std::time::Instant;

use belljar_common::LogError;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use serde::Serialize;
use serde::de::DeserializeOwned;
use zbus::address::transport::{Transport, UnixSocket};
use zbus::message::{PrimaryHeader, Type as MessageType};
use zbus::{Address, DynamicType, Message};

use crate::protocol::{DriverError, DriverResult};

const MAX_CALLS_IN_FLIGHT: usize = 256;
const READ_CHUNK_BYTES: usize = 64 << 10;
/// The length of the prefix from which the length of a message can be computed.
const FIXED_HEADER_BYTES: usize = 16;

/// A method call, or `None` for a call that is not sent and has no reply.
pub type MethodCall = Option<Message>;
/// The return message of a [`MethodCall`], or `None` if the call failed or was not sent.
pub type MethodReply = Option<Message>;

/// Builds a method call. Returns `None` if a name or `path` is malformed.
pub fn build_call(
    destination: &str,
    path: &str,
    interface: &str,
    member: &str,
    body: &(impl Serialize + DynamicType),
) -> MethodCall {
    Message::method_call(path, member)
        .destination(destination)
        .interface(interface)
        .build(body)
        .log_error("build a D-Bus method call")
}

/// Builds a call of a method of the bus daemon.
pub fn build_bus_call(member: &str, body: &(impl Serialize + DynamicType)) -> MethodCall {
    const BUS_NAME: &str = "org.freedesktop.DBus";
    build_call(BUS_NAME, "/org/freedesktop/DBus", BUS_NAME, member, body)
}

/// Returns the body of `reply`, or `None` if the call failed or the body has another type.
pub fn parse_body<T: DeserializeOwned + zbus::Type>(reply: &MethodReply) -> Option<T> {
    reply.as_ref()?.body().deserialize().ok()
}

/// A connection to a bus daemon or to a peer.
///
/// A method fails with [`DriverError::NotFound`] if the connection is refused or closed, and with
/// [`DriverError::NoResponse`] if its deadline passes.
pub struct BusConnection {
    stream: UnixStream,
    write_buffer: Vec<u8>,
    read_buffer: Vec<u8>,
    /// The length of the prefix of `read_buffer` that has been decoded.
    decoded_length: usize,
}

impl BusConnection {
    /// Connects to a bus daemon.
    pub fn connect(address: &str, deadline: Instant) -> DriverResult<Self> {
        let mut connection = Self::connect_to_peer(address, deadline)?;
        connection.call(build_bus_call("Hello", &()), deadline)?;
        Ok(connection)
    }

    /// Connects directly to a program, without a bus daemon.
    pub fn connect_to_peer(address: &str, deadline: Instant) -> DriverResult<Self> {
        match Self::authenticate(address, "EXTERNAL", deadline) {
            Err(DriverError::NotFound) => Self::authenticate(address, "ANONYMOUS", deadline),
            result => result,
        }
    }

    fn authenticate(address: &str, mechanism: &str, deadline: Instant) -> DriverResult<Self> {
        let stream = address.split(';').find_map(connect_socket).ok_or(DriverError::NotFound)?;
        stream.set_nonblocking(true).map_err(DriverError::failed)?;
        // The request claims no uid, because in a user namespace the uid of this process differs
        // from the one that the kernel reports to the server.
        let write_buffer = format!("\0AUTH {mechanism}\r\n").into_bytes();
        let mut connection =
            Self { stream, write_buffer, read_buffer: Vec::new(), decoded_length: 0 };
        loop {
            while !connection.read_buffer.ends_with(b"\n") {
                connection.transfer_bytes(Some(deadline))?;
            }
            let response = std::mem::take(&mut connection.read_buffer);
            if response.starts_with(b"DATA") {
                connection.write_buffer.extend(b"DATA\r\n");
            } else if response.starts_with(b"OK ") {
                connection.write_buffer.extend(b"BEGIN\r\n");
                return Ok(connection);
            } else {
                tracing::debug!(mechanism, "the D-Bus server rejected the authentication");
                return Err(DriverError::NotFound);
            }
        }
    }

    /// Sends `call`, and waits for its reply.
    pub fn call(&mut self, call: MethodCall, deadline: Instant) -> DriverResult<MethodReply> {
        Ok(self.call_all([call], deadline)?.pop().flatten())
    }

    /// Sends `calls`, and returns their replies in the same order.
    ///
    /// Late replies to earlier calls are discarded.
    pub fn call_all(
        &mut self,
        calls: impl IntoIterator<Item = MethodCall>,
        deadline: Instant,
    ) -> DriverResult<Vec<MethodReply>> {
        let mut calls = calls.into_iter().fuse();
        let mut replies = Vec::new();
        let mut reply_index_by_serial = HashMap::new();
        loop {
            while reply_index_by_serial.len() < MAX_CALLS_IN_FLIGHT
                && let Some(call) = calls.next()
            {
                if let Some(call) = call {
                    reply_index_by_serial.insert(call.primary_header().serial_num(), replies.len());
                    self.queue_message(&call);
                }
                replies.push(None);
            }
            if reply_index_by_serial.is_empty() {
                return Ok(replies);
            }
            self.transfer_bytes(Some(deadline))?;
            while let Some(message) = self.decode_message()? {
                let serial = message.header().reply_serial();
                if let Some(index) = serial.and_then(|serial| reply_index_by_serial.remove(&serial))
                    && message.message_type() == MessageType::MethodReturn
                {
                    replies[index] = Some(message);
                }
            }
        }
    }

    /// Waits for the next message of any type.
    pub fn receive_message(&mut self) -> DriverResult<Message> {
        loop {
            if let Some(message) = self.decode_message()? {
                return Ok(message);
            }
            self.transfer_bytes(None)?;
        }
    }

    /// Buffers `message`. The next method that waits for a message writes the buffer.
    pub fn queue_message(&mut self, message: &Message) {
        self.write_buffer.extend(message.data().bytes());
    }

    /// Returns the next complete message in `read_buffer`. Malformed messages are skipped.
    fn decode_message(&mut self) -> DriverResult<Option<Message>> {
        loop {
            let remaining = &self.read_buffer[self.decoded_length..];
            let Some(header) = remaining.get(..FIXED_HEADER_BYTES) else { return Ok(None) };
            let (_, length) = PrimaryHeader::parse_with_len(header)
                .log_error("parse a D-Bus message header")
                .ok_or(DriverError::NotFound)?;
            let Some(bytes) = remaining.get(..length) else { return Ok(None) };
            self.decoded_length += length;
            let message = Message::from_parts(bytes.to_vec(), &mut Vec::new());
            if let Some(message) = message.log_error("parse a D-Bus message") {
                return Ok(Some(message));
            }
        }
    }

    /// Writes without blocking, waits until the socket is ready, and reads without blocking.
    fn transfer_bytes(&mut self, deadline: Option<Instant>) -> DriverResult<()> {
        self.write_buffered_bytes()?;
        self.read_buffer.drain(..self.decoded_length);
        self.decoded_length = 0;
        if self.read_buffer.is_empty() {
            self.read_buffer.shrink_to(4 * READ_CHUNK_BYTES);
        }
        self.wait_until_ready(deadline)?;

        let mut chunk = [0; READ_CHUNK_BYTES];
        match self.stream.read(&mut chunk) {
            Ok(0) => return Err(DriverError::NotFound),
            Ok(length) => self.read_buffer.extend(&chunk[..length]),
            Err(error) => check_transient(&error)?,
        }
        Ok(())
    }

    fn write_buffered_bytes(&mut self) -> DriverResult<()> {
        if self.write_buffer.is_empty() {
            return Ok(());
        }
        match self.stream.write(&self.write_buffer) {
            Ok(length) => {
                self.write_buffer.drain(..length);
                Ok(())
            }
            Err(error) => check_transient(&error),
        }
    }

    fn wait_until_ready(&self, deadline: Option<Instant>) -> DriverResult<()> {
        let mut timeout = None;
        if let Some(deadline) = deadline {
            let remaining =
                deadline.checked_duration_since(Instant::now()).ok_or(DriverError::NoResponse)?;
            timeout = Timespec::try_from(remaining).ok();
        }
        let mut events = PollFlags::IN;
        events.set(PollFlags::OUT, !self.write_buffer.is_empty());
        poll(&mut [PollFd::new(&self.stream, events)], timeout.as_ref())
            .log_error("poll a D-Bus socket");
        Ok(())
    }
}

/// Succeeds if the operation that failed with `error` can be retried.
fn check_transient(error: &io::Error) -> DriverResult<()> {
    if matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted) {
        return Ok(());
    }
    tracing::debug!(%error, "a D-Bus connection failed");
    Err(DriverError::NotFound)
}

/// Connects to a single D-Bus address. Only Unix sockets are supported.
fn connect_socket(address: &str) -> Option<UnixStream> {
    let address = address.parse::<Address>().log_error("parse a D-Bus address")?;
    let Transport::Unix(transport) = address.transport() else { return None };
    let socket_address = match transport.path() {
        UnixSocket::File(path) => SocketAddr::from_pathname(path),
        UnixSocket::Abstract(name) => SocketAddr::from_abstract_name(name.as_encoded_bytes()),
        _ => return None,
    };
    socket_address
        .and_then(|socket_address| UnixStream::connect_addr(&socket_address))
        .log_error("connect to a D-Bus socket")
}

//! Typed messages, with file descriptors, between the processes of belljar.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::Path;

use belljar_common::{IfFound, LogError};
use rustix::fs::{Mode, OFlags};
use rustix::io::{Errno, retry_on_intr};
use rustix::net::{
    self, AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, SocketAddrUnix, SocketFlags, SocketType,
};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::nofollow::proc_fd_path;

const MAX_FDS_PER_MESSAGE: usize = 6;
const CONTROL_BUFFER_BYTES: usize = rustix::cmsg_space!(ScmRights(MAX_FDS_PER_MESSAGE));
const LISTEN_BACKLOG: i32 = 4096;

/// One end of a `SOCK_SEQPACKET` connection. The exit of the peer reads as the end of the channel.
///
/// A message must fit in the socket's send buffer, so none carries a command line or a plan. A
/// forked process inherits those.
pub struct Channel(OwnedFd);

impl Channel {
    pub fn pair() -> io::Result<(Self, Self)> {
        let (first, second) = net::socketpair(
            AddressFamily::UNIX,
            SocketType::SEQPACKET,
            SocketFlags::CLOEXEC,
            None,
        )?;
        Ok((Self(first), Self(second)))
    }

    pub fn connect(path: &Path) -> io::Result<Self> {
        let socket = create_socket(SocketFlags::empty())?;
        with_socket_address(path, |address| net::connect(&socket, address))?;
        Ok(Self(socket))
    }

    pub fn send_message(&self, message: &impl Serialize) -> io::Result<()> {
        self.send_message_with_fds(message, &[])
    }

    pub fn send_message_with_fds(
        &self,
        message: &impl Serialize,
        fds: &[BorrowedFd<'_>],
    ) -> io::Result<()> {
        let bytes = postcard::to_vec(message).map_err(io::Error::other)?;
        let mut control_buffer = [MaybeUninit::uninit(); CONTROL_BUFFER_BYTES];
        let mut control = SendAncillaryBuffer::new(&mut control_buffer);
        if !fds.is_empty() && !control.push(SendAncillaryMessage::ScmRights(fds)) {
            return Err(Errno::TOOMANYREFS.into());
        }
        net::sendmsg(&self.0, &[IoSlice::new(&bytes)], &mut control, SendFlags::NOSIGNAL)?;
        Ok(())
    }

    /// Waits for the next message. Returns `None` if the peer has closed the channel, or if the
    /// message is malformed.
    pub fn receive_message<T: DeserializeOwned>(&self) -> Option<T> {
        self.receive_message_with_fds().map(|(message, _)| message)
    }

    /// Like [`Self::receive_message`], and also returns the descriptors sent with the message.
    pub fn receive_message_with_fds<T: DeserializeOwned>(&self) -> Option<(T, Vec<OwnedFd>)> {
        let (bytes, fds) = self.receive_packet().log_error("receive a message")?;
        if bytes.is_empty() {
            return None;
        }
        let message = postcard::from_bytes(&bytes).log_error("decode a message")?;
        Some((message, fds))
    }

    /// If the peer closed the channel with messages unread, the kernel reports that as an error
    /// once, ahead of the peer's remaining messages. Each system call is therefore retried once.
    fn receive_packet(&self) -> rustix::io::Result<(Vec<u8>, Vec<OwnedFd>)> {
        let peek = || net::recv(&self.0, &mut [0; 0], RecvFlags::PEEK | RecvFlags::TRUNC);
        let (_, packet_length) = retry_on_intr(peek).or_else(|_| peek())?;

        let mut bytes = vec![0; packet_length];
        let mut control_buffer = [MaybeUninit::uninit(); CONTROL_BUFFER_BYTES];
        let mut control = RecvAncillaryBuffer::new(&mut control_buffer);
        let mut receive = || {
            let buffers = &mut [IoSliceMut::new(&mut bytes)];
            net::recvmsg(&self.0, buffers, &mut control, RecvFlags::CMSG_CLOEXEC)
        };
        receive().or_else(|_| receive())?;

        let mut fds = Vec::new();
        for control_message in control.drain() {
            if let RecvAncillaryMessage::ScmRights(received_fds) = control_message {
                fds.extend(received_fds);
            }
        }
        Ok((bytes, fds))
    }
}

impl AsFd for Channel {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// A non-blocking socket that accepts [`Channel`]s.
pub struct ChannelListener(OwnedFd);

impl ChannelListener {
    /// Listens at `path`, and replaces any file there.
    pub fn bind(path: &Path) -> io::Result<Self> {
        let socket = create_socket(SocketFlags::NONBLOCK)?;
        std::fs::remove_file(path).if_found()?;
        with_socket_address(path, |address| net::bind(&socket, address))?;
        net::listen(&socket, LISTEN_BACKLOG)?;
        Ok(Self(socket))
    }

    /// Accepts a connection, if one is pending.
    pub fn try_accept(&self) -> Option<Channel> {
        match net::accept_with(&self.0, SocketFlags::CLOEXEC) {
            Err(Errno::AGAIN) => None,
            result => result.log_error("accept a connection").map(Channel),
        }
    }

    pub fn try_clone(&self) -> io::Result<Self> {
        self.0.try_clone().map(Self)
    }
}

impl From<OwnedFd> for ChannelListener {
    fn from(socket: OwnedFd) -> Self {
        Self(socket)
    }
}

impl AsFd for ChannelListener {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

fn create_socket(flags: SocketFlags) -> io::Result<OwnedFd> {
    let flags = flags | SocketFlags::CLOEXEC;
    Ok(net::socket_with(AddressFamily::UNIX, SocketType::SEQPACKET, flags, None)?)
}

/// Calls `operation` with the address of the Unix socket at `path`.
///
/// An address holds only 108 bytes, so a longer path is addressed through a descriptor of its
/// parent directory.
pub fn with_socket_address(
    path: &Path,
    operation: impl Fn(&SocketAddrUnix) -> rustix::io::Result<()>,
) -> io::Result<()> {
    if let Ok(address) = SocketAddrUnix::new(path) {
        return Ok(operation(&address)?);
    }
    let parent = path.parent().ok_or(Errno::INVAL)?;
    let file_name = path.file_name().ok_or(Errno::INVAL)?;
    let parent_fd = rustix::fs::open(parent, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?;
    let address = SocketAddrUnix::new(proc_fd_path(&parent_fd).join(file_name))?;
    Ok(operation(&address)?)
}

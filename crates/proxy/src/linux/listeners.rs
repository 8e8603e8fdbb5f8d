//! Listening sockets, and the table of those in the box that each forward to one target.

use std::collections::HashMap;
use std::io::{self, ErrorKind};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::time::{Duration, Instant};

use belljar_sys::linux::network::make_transparent;
use rustix::net::{self, AddressFamily, SocketFlags, SocketType, sockopt};

use crate::target::Target;

const LISTEN_BACKLOG: i32 = 4096;
const ACCEPT_RETRY_DELAY: Duration = Duration::from_millis(10);
/// While a listener is open, no server in the box can bind its port on the unspecified address.
const IDLE_TIMEOUT: Duration = Duration::from_secs(5);

/// Binds a non-blocking listener. Unless `address` is a loopback address, the socket is
/// transparent, so `address` need not be local.
pub fn bind_listener(address: SocketAddr) -> io::Result<TcpListener> {
    let family = if address.is_ipv4() { AddressFamily::INET } else { AddressFamily::INET6 };
    let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
    let socket = net::socket_with(family, SocketType::STREAM, flags, None)?;
    sockopt::set_socket_reuseaddr(&socket, true)?;
    if !address.ip().is_loopback() {
        make_transparent(&socket)?;
    }
    net::bind(&socket, &address)?;
    net::listen(&socket, LISTEN_BACKLOG)?;
    Ok(socket.into())
}

/// Returns `None` if no connection is pending, or if `accept` fails.
pub fn accept_connection(listener: &TcpListener) -> Option<TcpStream> {
    match listener.accept() {
        Ok((stream, _)) => Some(stream),
        Err(error) if error.kind() == ErrorKind::WouldBlock => None,
        Err(error) => {
            tracing::warn!(%error, "cannot accept a connection");
            // If descriptors are exhausted, the listener stays readable and the caller would spin.
            std::thread::sleep(ACCEPT_RETRY_DELAY);
            None
        }
    }
}

/// A listener in the box whose connections are forwarded to `target`.
pub struct ForwardingListener {
    pub socket: TcpListener,
    pub target: Target,
    pub last_used: Instant,
}

/// The forwarding listeners by their address in the box.
#[derive(Default)]
pub struct ListenerTable(pub HashMap<SocketAddr, ForwardingListener>);

impl ListenerTable {
    pub fn open_listener(&mut self, address: SocketAddr, target: Target) -> io::Result<()> {
        let socket = bind_listener(address)?;
        tracing::debug!(%address, %target, "opened a forwarding listener");
        self.0.insert(address, ForwardingListener { socket, target, last_used: Instant::now() });
        Ok(())
    }

    /// Makes `routes` the listeners on the box's loopback. A port that is in use there is skipped.
    pub fn set_loopback_routes(&mut self, routes: HashMap<SocketAddr, Target>) {
        self.0.retain(|address, _| !address.ip().is_loopback() || routes.contains_key(address));
        for (address, target) in routes {
            if !self.0.contains_key(&address)
                && let Err(error) = self.open_listener(address, target)
            {
                tracing::trace!(%address, %error, "cannot forward a loopback port");
            }
        }
    }

    /// Closes the idle listeners that are not on the loopback. The next SYN reopens one.
    pub fn close_idle_listeners(&mut self) {
        self.0.retain(|address, listener| {
            address.ip().is_loopback() || listener.last_used.elapsed() < IDLE_TIMEOUT
        });
    }
}

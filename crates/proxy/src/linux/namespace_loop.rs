//! The event loop in the box's network namespace. It serves DNS, and accepts the box's connections.

use std::collections::HashSet;
use std::fs;
use std::io::{self, PipeReader};
use std::net::{IpAddr, Ipv4Addr, SocketAddr, TcpListener, TcpStream, UdpSocket};
use std::os::fd::AsFd;
use std::sync::Arc;
use std::time::{Duration, Instant};

use belljar_common::{IfFound, LogError};
use belljar_sys::linux::network::{AnyAddressSocket, route_everything_to_loopback};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::dns::{BOX_ADDRESS, VirtualResolver};
use super::host_ports::HostPorts;
use super::listeners::{ListenerTable, accept_connection, bind_listener};
use super::syn::{SynPacket, SynSocket};
use crate::gateway::Gateway;
use crate::http;
use crate::socket::abort_connection;
use crate::target::Target;
use crate::tunnel::run_tunnel;
use crate::workers::WorkerPool;

/// The port is above the kernel's range of ephemeral ports.
pub const HTTP_PROXY_ADDRESS: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 61080);
/// The longest delay before the box can reach a server that the host has just started.
const REFRESH_INTERVAL: Duration = Duration::from_millis(250);
const DNS_PORT: u16 = 53;

pub struct NamespaceEventLoop {
    gateway: Arc<Gateway>,
    outbound_pool: Arc<WorkerPool>,
    host_ports: HostPorts,
    http_listener: TcpListener,
    /// Receives the queries for any name server that the host's `resolv.conf` lists.
    dns_socket: AnyAddressSocket,
    resolver: VirtualResolver,
    syn_socket: SynSocket,
    listeners: ListenerTable,
}

/// The descriptors that one `poll` has reported as ready.
struct ReadyEvents {
    should_stop: bool,
    has_dns_query: bool,
    has_syn: bool,
    has_http_client: bool,
    /// One flag for each forwarding listener, in the table's iteration order.
    listener_flags: Vec<bool>,
}

impl NamespaceEventLoop {
    /// Must be called in the box's network namespace.
    pub fn new(
        gateway: Arc<Gateway>,
        outbound_pool: Arc<WorkerPool>,
        host_ports: HostPorts,
    ) -> io::Result<Self> {
        route_everything_to_loopback(BOX_ADDRESS)?;
        let dns_socket =
            AnyAddressSocket::new(UdpSocket::bind((Ipv4Addr::UNSPECIFIED, DNS_PORT))?)?;
        let resolver = VirtualResolver::new(
            &read_config_file("/etc/resolv.conf"),
            &read_config_file("/etc/hosts"),
        );
        let http_listener = bind_listener(HTTP_PROXY_ADDRESS)?;
        let syn_socket = SynSocket::open()?;
        let mut listeners = ListenerTable::default();
        listeners.set_loopback_routes(host_ports.compute_routes(&gateway.allow_list));
        Ok(Self {
            gateway,
            outbound_pool,
            host_ports,
            http_listener,
            dns_socket,
            resolver,
            syn_socket,
            listeners,
        })
    }

    /// Returns after `stop_pipe` is closed and the connections made until then have been accepted.
    pub fn run(mut self, stop_pipe: &PipeReader) {
        let mut last_refresh = Instant::now();
        loop {
            let events = self.wait_for_events(stop_pipe);
            self.accept_forwarded_connections(&events.listener_flags);
            if events.has_http_client {
                while let Some(client) = accept_connection(&self.http_listener) {
                    http::dispatch_client(client, &self.gateway, &self.outbound_pool);
                }
            }
            if events.has_dns_query {
                self.dns_socket
                    .reply_to_datagram(|query| self.resolver.answer_query(query, &self.gateway))
                    .log_error("answer a DNS query");
            }
            if events.has_syn {
                self.handle_syn_packets();
            }
            if events.should_stop {
                return;
            }
            if last_refresh.elapsed() >= REFRESH_INTERVAL {
                last_refresh = Instant::now();
                self.listeners.close_idle_listeners();
                let routes = self.host_ports.compute_routes(&self.gateway.allow_list);
                self.listeners.set_loopback_routes(routes);
            }
        }
    }

    fn wait_for_events(&self, stop_pipe: &PipeReader) -> ReadyEvents {
        let fixed_fds = [
            stop_pipe.as_fd(),
            self.dns_socket.as_fd(),
            self.syn_socket.as_fd(),
            self.http_listener.as_fd(),
        ];
        let listener_fds = self.listeners.0.values().map(|listener| listener.socket.as_fd());
        let mut poll_fds: Vec<_> = fixed_fds
            .into_iter()
            .chain(listener_fds)
            .map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN))
            .collect();
        let needs_refresh = self.host_ports.is_dynamic() || !self.listeners.0.is_empty();
        let timeout = if needs_refresh { Timespec::try_from(REFRESH_INTERVAL).ok() } else { None };
        poll(&mut poll_fds, timeout.as_ref()).log_error("poll the box's sockets");
        let is_ready = |poll_fd: &PollFd<'_>| !poll_fd.revents().is_empty();
        ReadyEvents {
            should_stop: is_ready(&poll_fds[0]),
            has_dns_query: is_ready(&poll_fds[1]),
            has_syn: is_ready(&poll_fds[2]),
            has_http_client: is_ready(&poll_fds[3]),
            listener_flags: poll_fds[fixed_fds.len()..].iter().map(is_ready).collect(),
        }
    }

    fn accept_forwarded_connections(&mut self, listener_flags: &[bool]) {
        for (listener, &is_ready) in self.listeners.0.values_mut().zip(listener_flags) {
            if !is_ready {
                continue;
            }
            listener.last_used = Instant::now();
            while let Some(client) = accept_connection(&listener.socket) {
                let target = listener.target.clone();
                forward_connection(client, target, &self.gateway, &self.outbound_pool);
            }
        }
    }

    /// Opens a listener for each queued SYN whose destination is allowed, and resets the others.
    fn handle_syn_packets(&mut self) {
        // Any SYN that is still queued may have arrived before its listener was opened.
        let mut opened_addresses = HashSet::new();
        let mut missed_packets = Vec::new();
        while let Some(syn) = self.syn_socket.receive_syn() {
            let address = SocketAddr::from(syn.destination());
            if opened_addresses.contains(&address) {
                missed_packets.push(syn);
            } else if let Some(listener) = self.listeners.0.get_mut(&address) {
                listener.last_used = Instant::now();
            } else if address.ip() != BOX_ADDRESS {
                if self.try_open_listener(&syn) {
                    opened_addresses.insert(address);
                    missed_packets.push(syn);
                } else {
                    self.syn_socket.send_reset(&syn);
                }
            }
        }
        for syn in missed_packets {
            self.syn_socket.resend_syn(syn);
        }
    }

    /// Returns `false` if the destination of `syn` is blocked, or cannot be listened on.
    fn try_open_listener(&mut self, syn: &SynPacket) -> bool {
        let address = syn.destination();
        let target = self.resolver.find_target(address, &self.gateway.allow_list);
        if self.gateway.authorize_target(&target).is_err() {
            return false;
        }
        let result = self.listeners.open_listener(address.into(), target);
        result.log_error(format_args!("listen on {address}")).is_some()
    }
}

/// Returns an empty string if the file at `path` cannot be read.
fn read_config_file(path: &str) -> String {
    let contents = fs::read(path).if_found().log_error(format_args!("read {path}")).flatten();
    String::from_utf8_lossy(&contents.unwrap_or_default()).into_owned()
}

fn forward_connection(
    client: TcpStream,
    target: Target,
    gateway: &Arc<Gateway>,
    pool: &Arc<WorkerPool>,
) {
    let gateway = Arc::clone(gateway);
    let handler = move |client: TcpStream, permit| match gateway.connect_directly(&target) {
        Ok(server) => run_tunnel(client, server, permit),
        // The gateway has logged the reason.
        Err(_) => abort_connection(&client),
    };
    if let Err(client) = pool.submit_connection(client, handler) {
        abort_connection(&client);
    }
}

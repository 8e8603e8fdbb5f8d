//! The proxy of a box that has its own network namespace, with no route out of it.
//!
//! One thread enters that namespace, and accepts connections there for every destination address.
//! The other threads stay in the host's namespace. A socket belongs to the namespace in which it
//! was created, so data can be copied between the two.

mod dns;
#[cfg(any(fuzzing, test))]
pub mod fuzz;
mod host_ports;
mod listeners;
mod namespace_loop;
mod syn;

use std::io::{self, ErrorKind, PipeWriter};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::os::fd::{AsFd, OwnedFd};
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;

use belljar_common::LogError;
use belljar_sys::linux::network::use_built_in_name_services;
use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};

use self::host_ports::{HostPorts, PublishedPorts};
use self::listeners::{accept_connection, bind_listener};
use self::namespace_loop::{HTTP_PROXY_ADDRESS, NamespaceEventLoop};
use crate::gateway::{BlockedConnection, Gateway, connect_to_any};
use crate::rules::AllowList;
use crate::socket::abort_connection;
use crate::target::LOOPBACK_ADDRESSES;
use crate::tunnel::run_tunnel;
use crate::upstream::UpstreamConfig;
use crate::workers::{WorkerPool, spawn_thread};

/// The threads that serve the network namespace of one box.
pub struct NamespaceProxy {
    gateway: Arc<Gateway>,
    /// Connects from the host's namespace, for clients in the box.
    outbound_pool: Arc<WorkerPool>,
    /// Connects from the box's namespace, for clients of published ports.
    inbound_pool: Arc<WorkerPool>,
    published_ports: PublishedPorts,
    /// Closing this pipe stops `namespace_thread`.
    stop_pipe: PipeWriter,
    namespace_thread: JoinHandle<()>,
}

impl NamespaceProxy {
    /// The address of the HTTP proxy inside the box.
    pub const ADDRESS: SocketAddr = HTTP_PROXY_ADDRESS;

    /// Starts serving `namespace`, whose loopback interface must be up.
    ///
    /// Without an `allow_list`, the box has no outbound access, and the proxy only publishes ports.
    pub fn start(namespace: OwnedFd, allow_list: Option<AllowList>) -> io::Result<Self> {
        use_built_in_name_services();
        let has_outbound_access = allow_list.is_some();
        let upstream_config = UpstreamConfig::from_environment();
        let gateway = Arc::new(Gateway::new(allow_list.unwrap_or_default(), upstream_config));
        let outbound_pool = WorkerPool::start()?;
        let host_ports = HostPorts::open(&gateway.allow_list)?;
        let published_ports = Arc::clone(&host_ports.published_ports);
        let (stop_reader, stop_pipe) = io::pipe()?;
        let (result_sender, result_receiver) = mpsc::channel();

        let loop_gateway = Arc::clone(&gateway);
        let loop_pool = Arc::clone(&outbound_pool);
        let enter_namespace = move || -> io::Result<_> {
            move_into_link_name_space(namespace.as_fd(), Some(LinkNameSpaceType::Network))?;
            let event_loop = if has_outbound_access {
                Some(NamespaceEventLoop::new(loop_gateway, loop_pool, host_ports)?)
            } else {
                None
            };
            Ok((WorkerPool::start()?, event_loop))
        };
        let namespace_thread = spawn_thread(move || {
            let (result, event_loop) = match enter_namespace() {
                Ok((inbound_pool, event_loop)) => (Ok(inbound_pool), event_loop),
                Err(error) => (Err(error), None),
            };
            result_sender.send(result).log_error("report the proxy's start");
            if let Some(event_loop) = event_loop {
                event_loop.run(&stop_reader);
            }
        })?;
        let inbound_pool = result_receiver.recv().map_err(io::Error::other)??;
        let rule_count = gateway.allow_list.0.len();
        tracing::info!(has_outbound_access, rule_count, "started the proxy");
        Ok(Self {
            gateway,
            outbound_pool,
            inbound_pool,
            published_ports,
            stop_pipe,
            namespace_thread,
        })
    }

    /// Forwards `port` of the host's loopback to that port in the box, until this process exits.
    pub fn publish(&self, port: u16) -> io::Result<()> {
        self.published_ports.lock().insert(port);
        let [ipv4_result, ipv6_result] =
            LOOPBACK_ADDRESSES.map(|address| bind_listener(SocketAddr::new(address, port)));
        let ipv6_listener = match ipv6_result {
            Ok(listener) => Some(listener),
            // Connections to `localhost` would reach the program that has the IPv6 port.
            Err(error) if error.kind() == ErrorKind::AddrInUse => return Err(error),
            // The host may have no IPv6.
            Err(error) => {
                tracing::debug!(port, %error, "cannot publish the port on IPv6");
                None
            }
        };
        for listener in [ipv4_result?].into_iter().chain(ipv6_listener) {
            listener.set_nonblocking(false)?;
            let pool = Arc::clone(&self.inbound_pool);
            spawn_thread(move || accept_inbound(&listener, port, &pool))?;
        }
        tracing::info!(port, "published a port");
        Ok(())
    }

    /// Waits until the box's remaining data has been forwarded, and returns what was blocked.
    pub fn finish(self) -> Vec<BlockedConnection> {
        drop(self.stop_pipe);
        if self.namespace_thread.join().is_err() {
            tracing::warn!("the namespace thread panicked");
        }
        self.outbound_pool.drain_uploads();
        self.inbound_pool.drain_uploads();
        self.gateway.list_blocked_connections()
    }
}

/// Forwards each connection of the host's `listener` to `port` in the namespace of `pool`.
fn accept_inbound(listener: &TcpListener, port: u16, pool: &Arc<WorkerPool>) {
    let handler = move |client: TcpStream, permit| {
        tracing::debug!(port, "forwarding an inbound connection");
        match connect_to_any(&LOOPBACK_ADDRESSES, port).log_error("connect to the published port") {
            Some(box_stream) => run_tunnel(box_stream, client, permit),
            None => abort_connection(&client),
        }
    };
    loop {
        if let Some(client) = accept_connection(listener)
            && let Err(client) = pool.submit_connection(client, handler)
        {
            abort_connection(&client);
        }
    }
}

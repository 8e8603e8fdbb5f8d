//! The proxy of a box that shares the host's loopback, as on Windows: one HTTP proxy listener.

use std::io;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::sync::Arc;

use belljar_common::LogError;

use crate::gateway::{BlockedConnection, Gateway};
use crate::http;
use crate::rules::AllowList;
use crate::upstream::UpstreamConfig;
use crate::workers::{WorkerPool, spawn_thread};

/// An HTTP proxy on the loopback interface. Its threads run until this process exits.
pub struct LoopbackProxy {
    address: SocketAddr,
    gateway: Arc<Gateway>,
    pool: Arc<WorkerPool>,
}

impl LoopbackProxy {
    /// Starts listening on an ephemeral port.
    pub fn start(allow_list: AllowList) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let address = listener.local_addr()?;
        let gateway = Arc::new(Gateway::new(allow_list, UpstreamConfig::from_environment()));
        let pool = WorkerPool::start()?;
        let proxy = Self { address, gateway: Arc::clone(&gateway), pool: Arc::clone(&pool) };
        spawn_thread(move || {
            for result in listener.incoming() {
                if let Some(client) = result.log_error("accept a connection") {
                    http::dispatch_client(client, &gateway, &pool);
                }
            }
        })?;
        tracing::info!(%address, "started the proxy");
        Ok(proxy)
    }

    /// The local address of the listener.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Waits until the box's remaining data has been forwarded, and returns what was blocked.
    pub fn finish(self) -> Vec<BlockedConnection> {
        self.pool.drain_uploads();
        self.gateway.list_blocked_connections()
    }
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Write};
    use std::net::TcpStream;

    use super::*;
    use crate::rules::HostRule;
    use crate::test_support::bind_loopback;

    /// Returns the start of the proxy's status line, up to the end of the status code.
    fn request_tunnel(proxy: &LoopbackProxy, target: SocketAddr) -> [u8; 12] {
        let mut client = TcpStream::connect(proxy.address()).unwrap();
        write!(client, "CONNECT {target} HTTP/1.1\r\n\r\n").unwrap();
        let mut status = [0; 12];
        client.read_exact(&mut status).unwrap();
        status
    }

    #[test]
    fn only_the_allowed_port_is_reachable() {
        let servers = [bind_loopback(), bind_loopback()];
        let [allowed, blocked] = servers.each_ref().map(|server| server.local_addr().unwrap());
        let rules = HostRule::parse(&allowed.to_string()).unwrap();
        let proxy = LoopbackProxy::start(AllowList(rules)).unwrap();
        assert_eq!(&request_tunnel(&proxy, allowed), b"HTTP/1.1 200");
        assert_eq!(&request_tunnel(&proxy, blocked), b"HTTP/1.1 403");
        let blocked_connections: Vec<_> = proxy.finish().iter().map(ToString::to_string).collect();
        assert_eq!(blocked_connections, [blocked.to_string()]);
    }
}

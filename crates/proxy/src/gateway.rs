//! Authorizing and opening outbound connections.

use std::collections::BTreeSet;
use std::net::{IpAddr, SocketAddr, TcpStream};
use std::time::Duration;
use std::{fmt, io};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::dns_cache::DnsCache;
use crate::rules::{AllowList, HostRule, find_preset};
use crate::target::{Host, Target, is_local_address};
use crate::upstream::{UpstreamConfig, UpstreamProxy};

const MAX_RECORDED_BLOCKS: usize = 1000;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// The timeout for every address except the last, so that an address that drops packets does not
/// delay the next attempt for long.
const FALLBACK_TIMEOUT: Duration = Duration::from_secs(3);

/// A destination that the box was not allowed to connect to.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct BlockedConnection {
    host: Host,
    /// `None` if only a DNS query was blocked.
    port: Option<u16>,
    /// Set if the name is allowed, but resolves to this local address, which is not.
    local_address: Option<IpAddr>,
}

impl BlockedConnection {
    /// The value of `--net-allow` that would allow the connection.
    pub fn suggested_allow_rule(&self) -> String {
        let host = self.local_address.map_or(self.host.clone(), Host::Address);
        let is_remote_name = matches!(host, Host::Name(_)) && !host.is_loopback();
        let port = match self.port {
            Some(80 | 443) if is_remote_name => None,
            port => port,
        };
        if port.is_none()
            && let Some(preset_name) = find_preset(&host)
        {
            return preset_name.into();
        }
        HostRule::for_host(host, port).to_string()
    }
}

impl fmt::Display for BlockedConnection {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.host.fmt(formatter)?;
        if let Some(port) = self.port {
            write!(formatter, ":{port}")?;
        }
        if let Some(address) = self.local_address {
            write!(formatter, ", at the local address {address}")?;
        }
        Ok(())
    }
}

pub enum ConnectError {
    Blocked(BlockedConnection),
    Unreachable(io::Error),
}

/// Applies the allowlist to outbound connections, and records those that it blocks.
pub struct Gateway {
    pub allow_list: AllowList,
    pub upstream_config: UpstreamConfig,
    dns_cache: DnsCache,
    blocked_connections: Mutex<BTreeSet<BlockedConnection>>,
}

impl Gateway {
    pub fn new(allow_list: AllowList, upstream_config: UpstreamConfig) -> Self {
        Self {
            allow_list,
            upstream_config,
            dns_cache: DnsCache::default(),
            blocked_connections: Mutex::default(),
        }
    }

    /// Checks `target` against the allowlist without resolving it. A DNS query would itself send
    /// the name out of the box.
    pub fn authorize_target(&self, target: &Target) -> Result<(), ConnectError> {
        if self.allow_list.allows_host(&target.host, target.port) {
            return Ok(());
        }
        Err(self.block_connection(target, None))
    }

    /// Connects to one of the addresses that were checked, so DNS rebinding has no effect.
    pub fn connect_directly(&self, target: &Target) -> Result<TcpStream, ConnectError> {
        let addresses = self.resolve_allowed_addresses(target)?;
        tracing::info!(host = %target.host, port = target.port, ?addresses, "allowed");
        connect_to_any(&addresses, target.port).map_err(|error| {
            tracing::warn!(host = %target.host, port = target.port, %error, "cannot connect");
            ConnectError::Unreachable(error)
        })
    }

    /// Checks `target`, and connects to the `upstream` proxy that will receive the request.
    ///
    /// A resolution failure is ignored, because the upstream proxy may be able to resolve `target`.
    pub fn connect_to_upstream(
        &self,
        target: &Target,
        upstream: &UpstreamProxy,
    ) -> Result<TcpStream, ConnectError> {
        if let Err(error @ ConnectError::Blocked(_)) = self.resolve_allowed_addresses(target) {
            return Err(error);
        }
        let endpoint = &upstream.endpoint;
        tracing::info!(host = %target.host, port = target.port, upstream = %endpoint, "allowed");
        let result = self
            .dns_cache
            .resolve_host(&endpoint.host)
            .and_then(|addresses| connect_to_any(&addresses, endpoint.port));
        result.map_err(|error| {
            tracing::warn!(upstream = %endpoint, %error, "cannot connect to the upstream proxy");
            let message = format!("cannot connect to the upstream proxy {endpoint}: {error}");
            ConnectError::Unreachable(io::Error::other(message))
        })
    }

    /// Resolves `target`, and omits each local address that the allowlist does not name.
    fn resolve_allowed_addresses(&self, target: &Target) -> Result<Vec<IpAddr>, ConnectError> {
        self.authorize_target(target)?;
        let addresses = self.dns_cache.resolve_host(&target.host).map_err(|error| {
            tracing::info!(host = %target.host, port = target.port, %error, "cannot resolve");
            ConnectError::Unreachable(error)
        })?;
        let (allowed_addresses, blocked_addresses): (Vec<_>, Vec<_>) =
            addresses.into_iter().partition(|&address| {
                !is_local_address(address)
                    || self.allow_list.allows_host(&Host::Address(address), target.port)
            });
        if allowed_addresses.is_empty()
            && let Some(&local_address) = blocked_addresses.first()
        {
            return Err(self.block_connection(target, Some(local_address)));
        }
        Ok(allowed_addresses)
    }

    fn block_connection(&self, target: &Target, local_address: Option<IpAddr>) -> ConnectError {
        tracing::info!(host = %target.host, port = target.port, ?local_address, "blocked");
        let blocked =
            BlockedConnection { host: target.host.clone(), port: Some(target.port), local_address };
        self.record_block(blocked.clone());
        ConnectError::Blocked(blocked)
    }

    /// Records that the box tried to resolve `host`, which is not allowed.
    #[cfg(target_os = "linux")]
    pub fn record_blocked_query(&self, host: Host) {
        tracing::info!(%host, "blocked a DNS query");
        self.record_block(BlockedConnection { host, port: None, local_address: None });
    }

    fn record_block(&self, blocked: BlockedConnection) {
        let mut blocked_connections = self.blocked_connections.lock();
        if blocked_connections.len() < MAX_RECORDED_BLOCKS {
            blocked_connections.insert(blocked);
        }
    }

    /// Returns the recorded blocks in sorted order. A blocked DNS query is omitted if a connection
    /// to the same host was also blocked.
    pub fn list_blocked_connections(&self) -> Vec<BlockedConnection> {
        // A query sorts before the connections to its host, and `dedup_by` keeps the first element.
        let mut blocks: Vec<_> = self.blocked_connections.lock().iter().rev().cloned().collect();
        blocks.dedup_by(|block, previous| block.port.is_none() && block.host == previous.host);
        blocks.reverse();
        blocks
    }
}

/// Tries `addresses` in order, and returns the first connection or else the first error.
pub fn connect_to_any(addresses: &[IpAddr], port: u16) -> io::Result<TcpStream> {
    let mut first_error = None;
    for (index, &address) in addresses.iter().enumerate() {
        let is_last = index + 1 == addresses.len();
        let timeout = if is_last { CONNECT_TIMEOUT } else { FALLBACK_TIMEOUT };
        match TcpStream::connect_timeout(&SocketAddr::new(address, port), timeout) {
            Ok(stream) => return Ok(stream),
            Err(error) => {
                tracing::debug!(%address, port, %error, "a connection attempt failed");
                first_error.get_or_insert(error);
            }
        }
    }
    Err(first_error.unwrap_or_else(|| io::Error::other("the host has no address")))
}

//! Name resolution on the host, cached so that a burst of connections makes one query.

use std::collections::HashMap;
use std::io;
use std::net::{IpAddr, ToSocketAddrs};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::target::{Host, LOOPBACK_ADDRESSES};

/// A fixed lifetime, because the C library does not report the TTL of a record.
const ENTRY_LIFETIME: Duration = Duration::from_secs(10);
const MAX_ENTRIES: usize = 1000;

/// Empty while the query is in flight. Other threads that need the name wait for the same query.
type CacheEntry = Arc<OnceLock<Resolution>>;

struct Resolution {
    result: Result<Vec<IpAddr>, String>,
    completion_time: Instant,
}

impl Resolution {
    fn query_resolver(name: &str) -> Self {
        let result = match (name, 0).to_socket_addrs() {
            Ok(addresses) => Ok(addresses.map(|address| address.ip().to_canonical()).collect()),
            Err(error) => Err(error.to_string()),
        };
        tracing::debug!(name, ?result, "queried the host's resolver");
        Self { result, completion_time: Instant::now() }
    }

    fn is_stale(&self) -> bool {
        self.result.is_err() || self.completion_time.elapsed() > ENTRY_LIFETIME
    }
}

#[derive(Default)]
pub struct DnsCache {
    entries: Mutex<HashMap<String, CacheEntry>>,
}

impl DnsCache {
    pub fn resolve_host(&self, host: &Host) -> io::Result<Vec<IpAddr>> {
        let name = match host {
            Host::Address(address) => return Ok(vec![*address]),
            Host::Name(_) if host.is_loopback() => return Ok(LOOPBACK_ADDRESSES.into()),
            Host::Name(name) => name,
        };
        let entry = self.get_entry(name);
        let resolution = entry.get_or_init(|| Resolution::query_resolver(name));
        resolution.result.clone().map_err(io::Error::other)
    }

    /// Returns the entry for `name`. A stale entry is replaced with an empty one.
    fn get_entry(&self, name: &str) -> CacheEntry {
        let mut entries = self.entries.lock();
        if entries.len() >= MAX_ENTRIES {
            entries.clear();
        }
        let entry = entries.entry(name.into()).or_default();
        if entry.get().is_some_and(Resolution::is_stale) {
            *entry = CacheEntry::default();
        }
        Arc::clone(entry)
    }
}

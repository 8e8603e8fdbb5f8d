//! The ports of the host's loopback that are forwarded from the box's loopback.

use std::collections::{BTreeSet, HashMap};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek};
use std::net::SocketAddr;
use std::sync::Arc;

use belljar_common::{IfFound, LogError};
use parking_lot::Mutex;

use crate::rules::AllowList;
use crate::target::Target;

/// The state `TCP_LISTEN`, as `/proc/net/tcp` prints it.
const LISTEN_STATE: &str = "0A";

/// The host ports that forward into the box. Forwarding them back to the host would create a loop.
pub type PublishedPorts = Arc<Mutex<BTreeSet<u16>>>;

pub struct HostPorts {
    /// The host's TCP socket tables, if a rule allows all loopback ports. An open table keeps
    /// describing the namespace in which it was opened.
    socket_tables: Vec<File>,
    pub published_ports: PublishedPorts,
}

impl HostPorts {
    /// Must be called in the host's network namespace.
    pub fn open(allow_list: &AllowList) -> io::Result<Self> {
        let mut socket_tables = Vec::new();
        if allow_list.0.iter().any(|rule| rule.loopback_port() == Some(None)) {
            socket_tables.push(File::open("/proc/thread-self/net/tcp")?);
            // A kernel without IPv6 does not have this table.
            let result = File::open("/proc/thread-self/net/tcp6").if_found();
            socket_tables.extend(result.log_error("open the IPv6 socket table").flatten());
        }
        Ok(Self { socket_tables, published_ports: PublishedPorts::default() })
    }

    /// Returns whether the routes depend on which ports the host listens on.
    pub fn is_dynamic(&self) -> bool {
        !self.socket_tables.is_empty()
    }

    /// Returns the addresses to listen on in the box, each with its target on the host.
    ///
    /// A rule without a port covers only the ports that the host listens on, so a server in the box
    /// can bind the same ports as it could on the host.
    pub fn compute_routes(&self, allow_list: &AllowList) -> HashMap<SocketAddr, Target> {
        let mut listening_ports: BTreeSet<_> =
            self.socket_tables.iter().flat_map(read_listening_ports).collect();
        listening_ports.retain(|port| !self.published_ports.lock().contains(port));
        let mut routes = HashMap::new();
        for rule in &allow_list.0 {
            let ports = match rule.loopback_port() {
                Some(Some(port)) => &BTreeSet::from([port]),
                Some(None) => &listening_ports,
                None => continue,
            };
            for address in rule.loopback_addresses() {
                for &port in ports {
                    let target = Target { host: rule.host.clone(), port };
                    routes.insert(SocketAddr::new(address, port), target);
                }
            }
        }
        routes
    }
}

/// Stops at the first socket that is not listening, because the kernel lists listeners first.
fn read_listening_ports(mut socket_table: &File) -> impl Iterator<Item = u16> {
    socket_table.rewind().log_error("rewind the socket table");
    let rows = BufReader::new(socket_table).lines().skip(1);
    rows.map_while(|row| parse_listening_port(&row.log_error("read the socket table")?))
}

/// The first fields of `row` are the index, the local address, the remote address and the state.
fn parse_listening_port(row: &str) -> Option<u16> {
    let mut fields = row.split_whitespace();
    let local_address = fields.nth(1)?;
    let state = fields.nth(1)?;
    if state != LISTEN_STATE {
        return None;
    }
    let (_, port) = local_address.rsplit_once(':')?;
    u16::from_str_radix(port, 16).ok()
}

//! The box's DNS server. It assigns a virtual address to each allowed name, and forwards no query.

use std::collections::HashMap;
use std::net::{Ipv4Addr, SocketAddrV4};

use belljar_common::LogError;
use simple_dns::rdata::RData;
use simple_dns::{CLASS, Packet, PacketFlag, QTYPE, RCODE, ResourceRecord, TYPE};

use crate::gateway::Gateway;
use crate::rules::AllowList;
use crate::target::{Host, Target};

/// The box's own address, which the virtual addresses follow. No real host is in 198.18.0.0/15
/// (RFC 2544).
pub const BOX_ADDRESS: Ipv4Addr = Ipv4Addr::new(198, 18, 0, 1);
const MAX_NAME_COUNT: u32 = 100_000;
const RECORD_TTL_SECONDS: u32 = 3600;

#[derive(Default)]
pub struct VirtualResolver {
    addresses_by_name: HashMap<String, Ipv4Addr>,
    names_by_address: HashMap<Ipv4Addr, String>,
    /// The entries of `/etc/hosts`. Programs send no query for these names.
    static_hosts: HashMap<Ipv4Addr, Vec<Host>>,
    /// The search domains, each with a leading dot. A client's resolver appends them to a name,
    /// before or after it tries the name itself.
    search_suffixes: Vec<String>,
}

impl VirtualResolver {
    /// The arguments are the contents of `/etc/resolv.conf` and `/etc/hosts`.
    pub fn new(resolv_conf: &str, hosts_file: &str) -> Self {
        Self {
            static_hosts: parse_hosts_file(hosts_file),
            search_suffixes: parse_search_suffixes(resolv_conf),
            ..Self::default()
        }
    }

    /// Maps the `destination` of a connection to the host that the box intended.
    ///
    /// If `/etc/hosts` has several names for the address, an allowed one is preferred.
    pub fn find_target(&self, destination: SocketAddrV4, allow_list: &AllowList) -> Target {
        let address = *destination.ip();
        let port = destination.port();
        let default_host = match self.names_by_address.get(&address) {
            Some(name) => Host::Name(name.clone()),
            None => Host::Address(address.into()),
        };
        let aliases = self.static_hosts.get(&address).into_iter().flatten();
        let mut candidates = [&default_host].into_iter().chain(aliases);
        let allowed_host = candidates.find(|host| allow_list.allows_host(host, port));
        Target { host: allowed_host.unwrap_or(&default_host).clone(), port }
    }

    /// Returns the response to `packet`, or `None` if `packet` is not a valid query.
    pub fn answer_query(&mut self, packet: &[u8], gateway: &Gateway) -> Option<Vec<u8>> {
        let query = Packet::parse(packet).log_error("parse a DNS query")?;
        if query.has_flags(PacketFlag::RESPONSE) {
            return None;
        }
        let question = query.questions.first()?;
        let is_address_query = question.qtype == QTYPE::TYPE(TYPE::A);
        let host = Host::parse(&question.qname.to_string()).ok();
        let address = host.as_ref().and_then(|host| self.assign_address(host, &gateway.allow_list));

        let mut response = Packet::new_reply(query.id());
        response.set_flags(PacketFlag::RECURSION_DESIRED | PacketFlag::RECURSION_AVAILABLE);
        response.questions.push(question.clone());
        match address {
            Some(address) if is_address_query => {
                let name = question.qname.clone();
                let data = RData::A(address.into());
                response.answers.push(ResourceRecord::new(
                    name,
                    CLASS::IN,
                    RECORD_TTL_SECONDS,
                    data,
                ));
            }
            Some(_) => {}
            None => {
                *response.rcode_mut() = RCODE::NameError;
                if is_address_query
                    && let Some(host) = host
                    && !host.is_loopback()
                    && !self.is_search_expansion(&host)
                {
                    gateway.record_blocked_query(host);
                }
            }
        }
        response.build_bytes_vec().log_error("encode a DNS response")
    }

    /// Returns the address of `host`, and assigns one on first use.
    ///
    /// Returns `None` if `host` is not an allowed name, or if `MAX_NAME_COUNT` is reached.
    fn assign_address(&mut self, host: &Host, allow_list: &AllowList) -> Option<Ipv4Addr> {
        let Host::Name(name) = host else { return None };
        if host.is_loopback() {
            return Some(Ipv4Addr::LOCALHOST);
        }
        if let Some(address) = self.addresses_by_name.get(name) {
            return Some(*address);
        }
        if !allow_list.0.iter().any(|rule| rule.matches_host(host)) {
            return None;
        }
        let name_count = u32::try_from(self.names_by_address.len()).unwrap_or(u32::MAX);
        if name_count >= MAX_NAME_COUNT {
            tracing::warn!(name, limit = MAX_NAME_COUNT, "no virtual address is available");
            return None;
        }
        let address = Ipv4Addr::from(BOX_ADDRESS.to_bits() + 1 + name_count);
        tracing::debug!(name, %address, "assigned a virtual address");
        self.addresses_by_name.insert(name.clone(), address);
        self.names_by_address.insert(address, name.clone());
        Some(address)
    }

    /// Returns whether `host` is a dotted name to which a resolver has appended a search domain.
    fn is_search_expansion(&self, host: &Host) -> bool {
        let name = host.to_string();
        self.search_suffixes
            .iter()
            .filter_map(|suffix| name.strip_suffix(suffix))
            .any(|original_name| original_name.contains('.'))
    }
}

fn parse_hosts_file(contents: &str) -> HashMap<Ipv4Addr, Vec<Host>> {
    let mut hosts_by_address = HashMap::<_, Vec<_>>::new();
    for line in contents.lines() {
        let entry = line.split('#').next().unwrap_or_default();
        let mut fields = entry.split_whitespace();
        let Some(Ok(address)) = fields.next().map(str::parse::<Ipv4Addr>) else { continue };
        // Ad-blocking lists have many thousands of entries with these addresses.
        if address.is_unspecified() || address.is_loopback() {
            continue;
        }
        let valid_hosts = fields.filter_map(|name| Host::parse(name).ok());
        hosts_by_address.entry(address).or_default().extend(valid_hosts);
    }
    hosts_by_address
}

fn parse_search_suffixes(resolv_conf: &str) -> Vec<String> {
    let mut suffixes = Vec::new();
    for line in resolv_conf.lines() {
        let mut fields = line.split_whitespace();
        if matches!(fields.next(), Some("search" | "domain")) {
            for domain in fields {
                suffixes.push(format!(".{}", domain.trim_matches('.').to_lowercase()));
            }
        }
    }
    suffixes
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use simple_dns::{Name, Question};

    use super::*;
    use crate::rules::HostRule;
    use crate::test_support::build_proptest_config;
    use crate::upstream::UpstreamConfig;

    /// A resolver that has two search domains, and that allows `*.a.test`.
    struct Fixture {
        gateway: Gateway,
        resolver: VirtualResolver,
    }

    impl Fixture {
        fn new() -> Self {
            let allow_list = AllowList(HostRule::parse("*.a.test").unwrap());
            Self {
                gateway: Gateway::new(allow_list, UpstreamConfig::default()),
                resolver: VirtualResolver::new("search lan. other\n", ""),
            }
        }

        fn resolve_name(&mut self, name: &str) -> Option<Ipv4Addr> {
            let response = self.resolver.answer_query(&build_query(name), &self.gateway).unwrap();
            match &Packet::parse(&response).unwrap().answers.first()?.rdata {
                RData::A(record) => Some(Ipv4Addr::from(record.address)),
                other => panic!("expected an A record, got {other:?}"),
            }
        }
    }

    fn build_query(name: &str) -> Vec<u8> {
        let mut query = Packet::new_query(7);
        let name = Name::new(name).unwrap();
        query.questions.push(Question::new(name, TYPE::A.into(), CLASS::IN.into(), false));
        query.build_bytes_vec().unwrap()
    }

    #[test]
    fn each_allowed_name_has_a_stable_address() {
        let mut fixture = Fixture::new();
        let first_address = fixture.resolve_name("x.a.test").unwrap();
        assert_ne!(fixture.resolve_name("y.a.test").unwrap(), first_address);
        assert_eq!(fixture.resolve_name("X.a.test").unwrap(), first_address);
    }

    #[test]
    fn virtual_address_maps_back_to_its_name() {
        let mut fixture = Fixture::new();
        fixture.resolve_name("x.a.test").unwrap();
        let destination = SocketAddrV4::new(fixture.resolve_name("y.a.test").unwrap(), 1);
        let target = fixture.resolver.find_target(destination, &fixture.gateway.allow_list);
        assert_eq!(target.to_string(), "y.a.test:1");
    }

    #[test]
    fn blocked_name_is_recorded_without_its_search_expansion() {
        let mut fixture = Fixture::new();
        assert!(fixture.resolve_name("x.a.test").is_some());
        assert_eq!(fixture.resolve_name("b.test"), None);
        assert_eq!(fixture.resolve_name("b.test.lan"), None);
        let blocks = fixture.gateway.list_blocked_connections();
        let rules: Vec<_> = blocks.iter().map(|block| block.suggested_allow_rule()).collect();
        assert_eq!(rules, ["b.test"]);
    }

    proptest! {
        #![proptest_config(build_proptest_config())]

        #[test]
        fn corrupted_query_gets_a_valid_response_or_none(index in 2..26_usize, byte: u8) {
            let mut fixture = Fixture::new();
            let mut query = build_query("x.a.test");
            query[index] = byte;
            if let Some(response) = fixture.resolver.answer_query(&query, &fixture.gateway) {
                prop_assert_eq!(Packet::parse(&response).unwrap().id(), 7);
            }
        }
    }
}

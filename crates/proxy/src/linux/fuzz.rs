//! The invariants of the parsers for arbitrary input from a box. `scripts/fuzz` searches for
//! violations.
//!
//! No check opens a socket or resolves a name.

use std::assert_matches;
use std::net::SocketAddrV4;

use httparse::{EMPTY_HEADER, Header};
use simple_dns::rdata::RData;
use simple_dns::{CLASS, Name, Packet, PacketFlag, Question, TYPE};

use super::dns::VirtualResolver;
use super::syn::SynPacket;
use crate::gateway::Gateway;
use crate::http::headers::{ProxyRequest, ResponseHead};
use crate::rules::{AllowList, HostRule};
use crate::target::{Host, split_port};
use crate::upstream::UpstreamConfig;

/// More than the proxy accepts, to leave space for the headers that it adds.
const HEADER_CAPACITY: usize = 300;

/// The first byte of `input` selects the parser, which receives the other bytes.
pub fn check_input(input: &[u8]) {
    let Some((&selector, bytes)) = input.split_first() else { return };
    let checks = [check_request, check_response, check_dns_query, check_syn_packet, check_rules];
    checks[usize::from(selector) % checks.len()](bytes);
}

/// Returns valid input for each parser.
pub fn generate_seeds() -> Vec<Vec<u8>> {
    let mut query = Packet::new_query(7);
    let name = Name::new("x.a.test").unwrap();
    query.questions.push(Question::new(name, TYPE::A.into(), CLASS::IN.into(), false));
    let seeds: [(u8, &[u8]); _] = [
        (0, b"CONNECT [fd00::1]:443 HTTP/1.1\r\nHost: a.test\r\n\r\nhello"),
        (0, b"GET http://u:p@a.test:81/b?c HTTP/1.0\r\nUpgrade: x\r\nProxy-Authorization: y\r\n\r\n"),
        (1, b"HTTP/1.1 100 Continue\r\n\r\n"),
        (1, b"HTTP/1.1 200 OK\r\nConnection: keep-alive\r\nContent-Length: 2\r\n\r\nhi"),
        (2, &query.build_bytes_vec().unwrap()),
        (3, &SynPacket::parse(&[0x45; 60]).unwrap().into_bytes()),
        (4, b"*.a.test:80 x.a.test X.a.test.:80"),
        (4, b"localhost [::ffff:127.0.0.1]:1 127.0.0.1:1"),
        (4, b"github npm api.github.com"),
    ];
    seeds.iter().map(|(selector, bytes)| [&[*selector], *bytes].concat()).collect()
}

fn get_header_values<'a>(headers: &[Header<'a>], name: &str) -> Vec<&'a [u8]> {
    let matching_headers = headers.iter().filter(|header| header.name.eq_ignore_ascii_case(name));
    matching_headers.map(|header| header.value).collect()
}

/// The server receives one request, and its only `Host` header names the checked target.
fn check_request(bytes: &[u8]) {
    let Ok(Some(request)) = ProxyRequest::parse(bytes) else { return };
    // An upstream proxy parses the same target, unless the added headers exceed its limit.
    match ProxyRequest::parse(&request.encode_for_upstream("")) {
        Ok(forwarded) => assert_eq!(forwarded.unwrap().target, request.target),
        Err(error) => assert!(error.contains("too many"), "{error}"),
    }
    let ProxyRequest { target, is_tunnel, initial_bytes } = request;
    assert_eq!(Host::parse(&target.host.to_string()).as_ref(), Ok(&target.host));
    if is_tunnel {
        assert!(bytes.ends_with(&initial_bytes));
        return;
    }
    let mut headers = [EMPTY_HEADER; HEADER_CAPACITY];
    let mut head = httparse::Request::new(&mut headers);
    let head_length = head.parse(&initial_bytes).unwrap().unwrap();
    assert!(head.path.unwrap().starts_with('/'));
    assert!(bytes.ends_with(&initial_bytes[head_length..]));
    let [authority] = get_header_values(head.headers, "host")[..] else {
        panic!("expected exactly one Host header");
    };
    let (host, port) = split_port(str::from_utf8(authority).unwrap()).unwrap();
    assert_eq!(Host::parse(host), Ok(target.host));
    assert_eq!(port.unwrap_or(80), target.port);
    assert!(get_header_values(head.headers, "proxy-authorization").is_empty());
    let connection_values = get_header_values(head.headers, "connection");
    assert_matches!(connection_values[..], [value] if value.ends_with(b"close"));
}

/// A final response keeps its body, and closes the connection.
fn check_response(bytes: &[u8]) {
    match ResponseHead::parse(bytes) {
        ResponseHead::Final(rewritten) => {
            let mut headers = [EMPTY_HEADER; HEADER_CAPACITY];
            let mut head = httparse::Response::new(&mut headers);
            let head_length = head.parse(&rewritten).unwrap().unwrap();
            assert!(bytes.ends_with(&rewritten[head_length..]));
            assert_eq!(get_header_values(head.headers, "connection"), [b"close"]);
        }
        ResponseHead::Interim(head_length) => assert!((1..=bytes.len()).contains(&head_length)),
        ResponseHead::Incomplete | ResponseHead::Opaque => {}
    }
}

/// Only an allowed name gets an address, and that address maps back to the name.
fn check_dns_query(bytes: &[u8]) {
    let allow_list = AllowList(HostRule::parse("*.a.test").unwrap());
    let gateway = Gateway::new(allow_list, UpstreamConfig::default());
    let mut resolver = VirtualResolver::new("search lan\n", "");
    let Some(response) = resolver.answer_query(bytes, &gateway) else { return };
    let response = Packet::parse(&response).unwrap();
    assert!(response.has_flags(PacketFlag::RESPONSE));
    assert!(bytes.starts_with(&response.id().to_be_bytes()));
    for answer in &response.answers {
        let RData::A(record) = &answer.rdata else { panic!("expected an A record") };
        let destination = SocketAddrV4::new(record.address.into(), 1);
        let target = resolver.find_target(destination, &gateway.allow_list);
        let queried_host = Host::parse(&answer.name.to_string()).unwrap();
        if !queried_host.is_loopback() {
            assert_eq!(queried_host, target.host);
            assert!(gateway.authorize_target(&target).is_ok());
        }
    }
    for blocked in gateway.list_blocked_connections() {
        let suggestion = AllowList(HostRule::parse(&blocked.suggested_allow_rule()).unwrap());
        assert!(suggestion.allows_authority(&blocked.to_string(), 443));
    }
}

/// A reset swaps the endpoints, and every injected packet has a valid checksum.
fn check_syn_packet(bytes: &[u8]) {
    let Some(syn) = SynPacket::parse(bytes) else { return };
    let reset = syn.build_reset();
    let reversed_reset = SynPacket::parse(&reset).unwrap().build_reset();
    assert_eq!(SynPacket::parse(&reversed_reset).unwrap().destination(), syn.destination());
    for packet in [reset, syn.into_bytes()] {
        // The words of a valid segment and of its pseudo-header sum to a multiple of 0xffff.
        let weighted_bytes = packet[12..].iter().zip([256, 1].iter().cycle());
        let sum: usize = weighted_bytes.map(|(&byte, weight)| usize::from(byte) * weight).sum();
        let protocol_number = 6;
        let segment_length = packet.len() - 20;
        assert_eq!((sum + protocol_number + segment_length) % 0xffff, 0);
    }
}

/// `bytes` are two rules and an authority. A rule round-trips through its text, and an
/// intersection allows exactly what both rules allow.
fn check_rules(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let [first, second, authority] = text.splitn(3, ' ').collect::<Vec<_>>()[..] else { return };
    let Ok(first_rules) = HostRule::parse(first) else { return };
    let Ok(second_rules) = HostRule::parse(second) else { return };
    let mut intersection = Vec::new();
    for rule in &first_rules {
        assert_eq!(HostRule::parse(&rule.to_string()), Ok(vec![rule.clone()]));
        intersection.extend(second_rules.iter().filter_map(|other| rule.intersect(other)));
    }
    let is_allowed = |rules: Vec<HostRule>| AllowList(rules).allows_authority(authority, 443);
    assert_eq!(is_allowed(intersection), is_allowed(first_rules) && is_allowed(second_rules));
}

#[test]
fn seeds_satisfy_the_invariants() {
    for seed in generate_seeds() {
        check_input(&seed);
    }
}

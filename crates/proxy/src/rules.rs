//! The rules that define where a box may connect.

use std::fmt;
use std::net::IpAddr;

use crate::host_presets::HOST_PRESETS;
use crate::target::{Host, LOCALHOST, LOOPBACK_ADDRESSES, split_port};

const UNEXPECTED_PATH: &str = "the rule has more than a host and a port";
const MISPLACED_WILDCARD: &str =
    "a wildcard can only match the subdomains of a name, as in *.example.com";
const WILDCARD_ADDRESS: &str = "an IP address has no subdomains";

/// Matches one host or all subdomains of a name, on one port or on all ports.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HostRule {
    pub(crate) host: Host,
    /// Whether the rule matches the subdomains of `host` instead of `host` itself.
    is_wildcard: bool,
    pub(crate) port: Option<u16>,
}

impl HostRule {
    /// Parses `[*.]HOST[:PORT]`, or expands the name of a preset. The error describes the problem.
    pub fn parse(text: &str) -> Result<Vec<Self>, &'static str> {
        match HOST_PRESETS.iter().find(|(name, _)| name.eq_ignore_ascii_case(text)) {
            Some((_, patterns)) => patterns.iter().copied().map(Self::parse_pattern).collect(),
            None => Ok(vec![Self::parse_pattern(text)?]),
        }
    }

    /// The names of all presets.
    pub fn preset_names() -> impl Iterator<Item = &'static str> {
        HOST_PRESETS.iter().map(|(name, _)| *name)
    }

    pub(crate) fn for_host(host: Host, port: Option<u16>) -> Self {
        Self { host, is_wildcard: false, port }
    }

    /// Parses `[*.]HOST[:PORT]`.
    pub(crate) fn parse_pattern(text: &str) -> Result<Self, &'static str> {
        if text.contains('/') {
            return Err(UNEXPECTED_PATH);
        }
        let (host_pattern, port) = split_port(text)?;
        let is_wildcard = host_pattern.starts_with("*.");
        let host_text = host_pattern.strip_prefix("*.").unwrap_or(host_pattern);
        if host_text.contains('*') {
            return Err(MISPLACED_WILDCARD);
        }
        let host = Host::parse(host_text)?;
        if is_wildcard && matches!(host, Host::Address(_)) {
            return Err(WILDCARD_ADDRESS);
        }
        Ok(Self { host, is_wildcard, port })
    }

    /// `None` unless the rule names the host's loopback. The inner `None` means all ports.
    pub fn loopback_port(&self) -> Option<Option<u16>> {
        (self.host.is_loopback() && !self.is_wildcard).then_some(self.port)
    }

    /// The addresses that the rule matches, if it names the loopback.
    pub fn loopback_addresses(&self) -> Vec<IpAddr> {
        match self.host {
            Host::Address(address) => vec![address],
            Host::Name(_) => LOOPBACK_ADDRESSES.into(),
        }
    }

    /// Returns the rule that allows exactly what both rules allow, or `None` if they are disjoint.
    pub fn intersect(&self, other: &Self) -> Option<Self> {
        let port = match (self.port, other.port) {
            (Some(port), Some(other_port)) if port != other_port => return None,
            _ => self.port.or(other.port),
        };
        let narrower_rule = if self.contains_hosts_of(other) {
            other
        } else if other.contains_hosts_of(self) {
            self
        } else {
            return None;
        };
        Some(Self { port, ..narrower_rule.clone() })
    }

    /// Returns whether this rule matches every host that `other` matches, ignoring ports.
    fn contains_hosts_of(&self, other: &Self) -> bool {
        if other.is_wildcard {
            self.is_wildcard && (self.host == other.host || self.matches_host(&other.host))
        } else {
            self.matches_host(&other.host)
        }
    }

    pub(crate) fn matches_host(&self, host: &Host) -> bool {
        match (&self.host, host) {
            (Host::Name(domain), Host::Name(name)) if self.is_wildcard => {
                name.strip_suffix(domain).is_some_and(|subdomain| subdomain.ends_with('.'))
            }
            (Host::Name(name), _) if name == LOCALHOST && !self.is_wildcard => host.is_loopback(),
            (rule_host, _) => rule_host == host,
        }
    }
}

impl fmt::Display for HostRule {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let prefix = if self.is_wildcard { "*." } else { "" };
        let pattern = format!("{prefix}{}", self.host);
        match self.port {
            Some(port) => write!(formatter, "{pattern}:{port}"),
            // Without the dot, the host name would be parsed as a preset.
            None if Self::preset_names().any(|name| name == pattern) => {
                write!(formatter, "{pattern}.")
            }
            None => formatter.write_str(&pattern),
        }
    }
}

/// All destinations that a box may connect to.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AllowList(pub Vec<HostRule>);

impl AllowList {
    /// Returns whether the `HOST[:PORT]` of a URL is allowed.
    pub fn allows_authority(&self, authority: &str, default_port: u16) -> bool {
        let Ok((host, port)) = split_port(authority) else { return false };
        let Ok(host) = Host::parse(host) else { return false };
        self.allows_host(&host, port.unwrap_or(default_port))
    }

    pub(crate) fn allows_host(&self, host: &Host, port: u16) -> bool {
        self.0.iter().any(|rule| {
            rule.matches_host(host) && rule.port.is_none_or(|rule_port| rule_port == port)
        })
    }
}

/// Returns the name of the first preset that matches `host`.
pub fn find_preset(host: &Host) -> Option<&'static str> {
    HostRule::preset_names().find(|name| {
        HostRule::parse(name).is_ok_and(|rules| rules.iter().any(|rule| rule.matches_host(host)))
    })
}

#[cfg(test)]
mod tests {
    use std::net::{Ipv4Addr, Ipv6Addr};

    use proptest::prelude::*;

    use super::*;
    use crate::target::{INVALID_HOST, INVALID_PORT, NON_ASCII_NAME};
    use crate::test_support::build_proptest_config;

    /// Patterns over so few hosts and ports that two of them often overlap.
    const OVERLAPPING_PATTERNS: &str = r"((\*\.)?([ab]\.){0,2}t|localhost|127\.0\.0\.[12])(:[12])?";

    fn is_allowed(rule: &str, authority: &str) -> bool {
        AllowList(HostRule::parse(rule).unwrap()).allows_authority(authority, 443)
    }

    fn arbitrary_rule() -> impl Strategy<Value = HostRule> {
        let name = prop_oneof!["([a-z0-9_-]{1,4}\\.){0,2}[a-z][a-z0-9]{0,3}", "npm|go|localhost"];
        let address = prop_oneof![
            any::<u32>().prop_map(|bits| IpAddr::V4(Ipv4Addr::from_bits(bits))),
            any::<u128>().prop_map(|bits| Ipv6Addr::from_bits(bits).to_canonical()),
        ];
        let host = prop_oneof![
            (name.prop_map(Host::Name), any::<bool>()),
            (address.prop_map(Host::Address), Just(false)),
        ];
        (host, prop::option::of(1..=u16::MAX)).prop_map(|((host, is_wildcard), port)| HostRule {
            host,
            is_wildcard,
            port,
        })
    }

    #[test]
    fn rule_does_not_match_a_similar_host() {
        for (rule, allowed, blocked) in [
            ("Example.test", "EXAMPLE.test.:8080", "a.example.test"),
            ("example.test:80", "example.test:80", "example.test"),
            ("*.example.test", "a.b.example.test", "example.test"),
            ("*.example.test", "a.example.test", "anexample.test"),
            ("localhost:80", "[::1]:80", "127.0.0.1:81"),
            ("localhost", "127.0.0.9", "0.0.0.0"),
            ("10.0.0.1", "[::ffff:10.0.0.1]", "10.0.0.10"),
            ("fd00::1", "[fd00:0::1]:22", "[fd00::2]"),
            ("npm", "registry.npmjs.org", "npm"),
        ] {
            assert!(is_allowed(rule, allowed), "{rule} blocks {allowed}");
            assert!(!is_allowed(rule, blocked), "{rule} allows {blocked}");
        }
    }

    #[test]
    fn invalid_rule_is_rejected_with_its_reason() {
        for (text, expected_error) in [
            ("", INVALID_HOST),
            ("*", MISPLACED_WILDCARD),
            ("a.*.b", MISPLACED_WILDCARD),
            ("*.10.0.0.1", WILDCARD_ADDRESS),
            ("a:0", INVALID_PORT),
            ("a:+1", INVALID_PORT),
            ("a:", INVALID_PORT),
            ("a/b", UNEXPECTED_PATH),
            ("a b", INVALID_HOST),
            ("é", NON_ASCII_NAME),
            ("127.1", INVALID_HOST),
        ] {
            assert_eq!(HostRule::parse(text), Err(expected_error), "{text}");
        }
    }

    #[test]
    fn every_preset_is_valid() {
        for name in HostRule::preset_names() {
            assert!(HostRule::parse(name).is_ok(), "{name}");
        }
    }

    #[test]
    fn host_named_like_a_preset_is_displayed_with_a_dot() {
        assert_eq!(HostRule::parse("Go.").unwrap()[0].to_string(), "go.");
        assert_eq!(HostRule::parse("gone.").unwrap()[0].to_string(), "gone");
    }

    proptest! {
        #![proptest_config(build_proptest_config())]

        #[test]
        fn displayed_rule_round_trips(rule in arbitrary_rule()) {
            prop_assert_eq!(HostRule::parse(&rule.to_string()), Ok(vec![rule]));
        }

        #[test]
        fn arbitrary_text_round_trips_or_has_a_syntax_error(text in r"[a1*.:\[\]-]{0,9}") {
            match HostRule::parse_pattern(&text) {
                Ok(rule) => prop_assert_eq!(HostRule::parse(&rule.to_string()), Ok(vec![rule])),
                Err(INVALID_PORT) => prop_assert!(text.contains(':')),
                Err(MISPLACED_WILDCARD) => prop_assert!(text.contains('*')),
                Err(WILDCARD_ADDRESS) => prop_assert!(text.starts_with("*.")),
                Err(error) => prop_assert_eq!(error, INVALID_HOST),
            }
        }

        #[test]
        fn intersection_allows_exactly_what_both_rules_allow(
            first in OVERLAPPING_PATTERNS,
            second in OVERLAPPING_PATTERNS,
        ) {
            let first_rule = HostRule::parse_pattern(&first).unwrap();
            let second_rule = HostRule::parse_pattern(&second).unwrap();
            let intersection = AllowList(first_rule.intersect(&second_rule).into_iter().collect());
            for host in ["t", "a.t", "b.a.t", "a.a.a.t", "localhost", "127.0.0.1", "127.0.0.2"] {
                for target in [format!("{host}:1"), format!("{host}:2")] {
                    let expected = is_allowed(&first, &target) && is_allowed(&second, &target);
                    let actual = intersection.allows_authority(&target, 0);
                    prop_assert_eq!(actual, expected, "{}", target);
                }
            }
        }
    }
}

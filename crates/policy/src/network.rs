//! What a command can connect to, and what can connect to the command.

use belljar_common::{Error, ErrorKind, Result};
use belljar_proxy::{AllowList, HostRule};
use serde::{Deserialize, Serialize};

use crate::source::{SettingSource, Sourced};

/// The network access that a [`Policy`](crate::Policy) requests.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Network {
    /// Everything that the host can reach, its loopback included.
    #[default]
    Open,
    /// Only the box's own loopback.
    Blocked,
    /// Only these hosts, each as `--net-allow` takes it: `HOST[:PORT]`, `*.HOST[:PORT]` or a set.
    Only(Vec<String>),
}

/// The network access of a run, after the config files have been applied.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum NetworkAccess {
    /// Everything that the host can reach.
    #[default]
    Open,
    /// Nothing outside the box.
    Blocked(SettingSource),
    /// These hosts, through the proxy.
    Only(#[serde(with = "host_rules_as_text")] Vec<Sourced<HostRule>>),
}

impl NetworkAccess {
    /// Returns whether the command shares the host's network.
    pub fn is_open(&self) -> bool {
        matches!(self, Self::Open)
    }

    /// Returns the hosts that the proxy allows, or `None` if the run has no proxy for them.
    pub fn allow_list(&self) -> Option<AllowList> {
        let Self::Only(hosts) = self else { return None };
        Some(AllowList(hosts.iter().map(|host| host.value.clone()).collect()))
    }

    /// Returns whether a listed host is the loopback on `port`, or on all ports for `None`.
    pub(crate) fn lists_loopback(&self, port: Option<u16>) -> bool {
        let Self::Only(hosts) = self else { return false };
        hosts.iter().any(|host| host.value.loopback_port() == Some(port))
    }

    /// Adds `rules` to the list of hosts. An open or blocked network becomes a list.
    pub(crate) fn allow_hosts(&mut self, rules: Sourced<Vec<HostRule>>) {
        let hosts = rules.value.iter().map(|rule| rules.with_value(rule.clone()));
        match self {
            Self::Only(allowed_hosts) => allowed_hosts.extend(hosts),
            _ => *self = Self::Only(hosts.collect()),
        }
    }

    /// Returns the access that both `self` and `other` permit.
    pub(crate) fn intersect(self, other: Self) -> Self {
        match (self, other) {
            (Self::Open, access) | (access, Self::Open) => access,
            (blocked @ Self::Blocked(_), _) | (_, blocked @ Self::Blocked(_)) => blocked,
            (Self::Only(hosts), Self::Only(other_hosts)) => {
                let mut common_hosts = Vec::new();
                for host in &hosts {
                    for other_host in &other_hosts {
                        if let Some(rule) = host.value.intersect(&other_host.value) {
                            let source = format!("{}, and {}", host.source(), other_host.source());
                            common_hosts.push(Sourced::new(source, rule));
                        }
                    }
                }
                Self::Only(common_hosts)
            }
        }
    }
}

/// The network of one run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct NetworkPlan {
    /// What the command can connect to.
    pub access: NetworkAccess,
    /// The ports of the box that are forwarded from the host's loopback. Empty if `access` is open.
    pub published_ports: Vec<Sourced<u16>>,
    /// Whether the project's config restricts the network, so that no flag can widen the access.
    pub is_narrowed: bool,
}

impl NetworkPlan {
    pub(crate) fn new(
        access: NetworkAccess,
        mut published_ports: Vec<Sourced<u16>>,
        is_narrowed: bool,
    ) -> Result<Self> {
        if access.is_open() {
            published_ports.clear();
        }
        published_ports.sort_by_key(|port| port.value);
        published_ports.dedup_by_key(|port| port.value);
        for Sourced { value: port, .. } in &published_ports {
            if access.lists_loopback(Some(*port)) {
                let message = format!("port {port} is both published and allowed as the host's");
                return Err(Error::new(ErrorKind::InvalidInput, message).with_hint(
                    "use --publish for a server in the box, or --net-allow for one on the host",
                ));
            }
        }
        Ok(Self { access, published_ports, is_narrowed })
    }
}

/// Serializes host rules in the syntax of `--net-allow`.
mod host_rules_as_text {
    use belljar_proxy::HostRule;
    use serde::{Deserialize, Deserializer, Serializer};

    use crate::source::Sourced;

    pub fn serialize<S: Serializer>(
        rules: &[Sourced<HostRule>],
        serializer: S,
    ) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(rules.iter().map(|rule| rule.with_value(rule.value.to_string())))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(
        deserializer: D,
    ) -> Result<Vec<Sourced<HostRule>>, D::Error> {
        let mut rules = Vec::new();
        for text in Vec::<Sourced<String>>::deserialize(deserializer)? {
            let parsed_rules = HostRule::parse(&text.value).map_err(serde::de::Error::custom)?;
            rules.extend(parsed_rules.into_iter().map(|rule| text.with_value(rule)));
        }
        Ok(rules)
    }
}

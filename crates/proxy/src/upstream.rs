//! The upstream proxies that the host's environment variables configure.

use base64::prelude::{BASE64_STANDARD, Engine};
use ipnet::IpNet;
use percent_encoding::percent_decode_str;

use crate::rules::{AllowList, HostRule};
use crate::target::{Host, Target, split_port};

/// An HTTP proxy.
pub struct UpstreamProxy {
    pub endpoint: Target,
    /// A complete `Proxy-Authorization` line, or an empty string.
    pub authorization_header: String,
}

impl UpstreamProxy {
    /// Returns `None` if `url` is invalid or has a scheme other than `http`.
    ///
    /// A conforming URL parser would reject a password that has an unescaped `/`, `?` or `#`.
    fn parse(url: &str) -> Option<Self> {
        let (scheme, remainder) = url.split_once("://").unwrap_or(("http", url));
        if !scheme.eq_ignore_ascii_case("http") {
            return None;
        }
        let (authorization_header, location) = match remainder.rsplit_once('@') {
            Some((user_info, location)) => (build_authorization_header(user_info), location),
            None => (String::new(), remainder),
        };
        let authority = location.split('/').next()?;
        let (host, port) = split_port(authority).ok()?;
        let endpoint = Target { host: Host::parse(host).ok()?, port: port.unwrap_or(80) };
        Some(Self { endpoint, authorization_header })
    }
}

/// `user_info` is the percent-encoded `USER[:PASSWORD]` of a URL.
fn build_authorization_header(user_info: &str) -> String {
    let mut credentials: Vec<_> = percent_decode_str(user_info).collect();
    if !user_info.contains(':') {
        credentials.push(b':');
    }
    format!("Proxy-Authorization: Basic {}\r\n", BASE64_STANDARD.encode(credentials))
}

/// The upstream proxies, and the destinations that bypass them.
#[derive(Default)]
pub struct UpstreamConfig {
    tunnel_proxy: Option<UpstreamProxy>,
    http_proxy: Option<UpstreamProxy>,
    bypassed_hosts: AllowList,
    bypassed_networks: Vec<IpNet>,
}

impl UpstreamConfig {
    pub fn from_environment() -> Self {
        Self::from_variables(|name| std::env::var(name).ok())
    }

    /// Reads `https_proxy`, `http_proxy`, `all_proxy` and `no_proxy` through `get_variable`.
    pub fn from_variables(get_variable: impl Fn(&str) -> Option<String>) -> Self {
        let get_setting = |name: &str| {
            [name, &name.to_ascii_uppercase()]
                .into_iter()
                .filter_map(&get_variable)
                .find(|value| !value.is_empty())
        };
        let parse_proxy = |name| {
            let url = get_setting(name).or_else(|| get_setting("all_proxy"))?;
            let proxy = UpstreamProxy::parse(url.trim());
            if proxy.is_none() {
                tracing::warn!(setting = name, "ignoring a proxy that is not a valid http:// URL");
            }
            proxy
        };
        let no_proxy = get_setting("no_proxy").unwrap_or_default();
        let mut config = Self::default();
        for entry in no_proxy.split([',', ' ']) {
            if entry == "*" {
                return Self::default();
            }
            config.add_bypass(entry);
        }
        config.tunnel_proxy = parse_proxy("https_proxy");
        config.http_proxy = parse_proxy("http_proxy");
        config
    }

    /// Adds an `entry` of `no_proxy`, unless it is neither a host nor a network.
    fn add_bypass(&mut self, entry: &str) {
        if let Ok(network) = entry.parse() {
            self.bypassed_networks.push(network);
        }
        // A name also matches its subdomains, with or without a leading dot.
        let name = entry.trim_start_matches(['*', '.']);
        for pattern in [name, &format!("*.{name}")] {
            if let Ok(rule) = HostRule::parse_pattern(pattern) {
                self.bypassed_hosts.0.push(rule);
            }
        }
    }

    /// Returns the proxy for a request to `target`, or `None` for a direct connection.
    pub fn select_proxy(&self, target: &Target, is_tunnel: bool) -> Option<&UpstreamProxy> {
        if self.is_bypassed(target) {
            None
        } else if is_tunnel {
            self.tunnel_proxy.as_ref()
        } else {
            self.http_proxy.as_ref()
        }
    }

    fn is_bypassed(&self, target: &Target) -> bool {
        if target.host.is_loopback() || self.bypassed_hosts.allows_host(&target.host, target.port) {
            return true;
        }
        let Host::Address(address) = &target.host else { return false };
        self.bypassed_networks.iter().any(|network| network.contains(address))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn select_endpoint(host: &str, is_tunnel: bool) -> Option<String> {
        let config = UpstreamConfig::from_variables(|name| match name {
            "https_proxy" => Some(String::new()),
            "HTTPS_PROXY" => Some("proxy.test:3128/".into()),
            "all_proxy" => Some("socks5://proxy.test:1080".into()),
            "no_proxy" => Some(".a.test, b.test:8443,10.0.0.0/8".into()),
            _ => None,
        });
        let target = Target { host: Host::parse(host).unwrap(), port: 443 };
        config.select_proxy(&target, is_tunnel).map(|proxy| proxy.endpoint.to_string())
    }

    const PROXIED_HOSTS: [&str; 3] = ["aa.test", "b.test", "11.0.0.1"];

    #[test]
    fn upper_case_variable_replaces_an_empty_one() {
        for host in PROXIED_HOSTS {
            assert_eq!(select_endpoint(host, true).as_deref(), Some("proxy.test:3128"), "{host}");
        }
    }

    #[test]
    fn socks_proxy_is_ignored() {
        for host in PROXIED_HOSTS {
            assert_eq!(select_endpoint(host, false), None, "{host}");
        }
    }

    #[test]
    fn no_proxy_entries_bypass_the_proxy() {
        for host in ["a.test", "x.a.test", "10.1.2.3", "localhost"] {
            assert_eq!(select_endpoint(host, true), None, "{host}");
        }
    }
}

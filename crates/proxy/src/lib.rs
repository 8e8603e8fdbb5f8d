//! The egress proxy of a box whose network access is an allowlist of hosts.
//!
//! An [`AllowList`] defines where the box may connect. The proxy runs on the host, resolves each
//! name once, checks the addresses, and then copies bytes. It never intercepts TLS.

mod dns_cache;
mod gateway;
mod host_presets;
mod http;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(any(windows, test))]
mod loopback;
mod rules;
mod socket;
mod target;
#[cfg(test)]
mod test_support;
mod tunnel;
mod upstream;
mod workers;

use std::net::SocketAddr;

pub use gateway::BlockedConnection;
#[cfg(target_os = "linux")]
pub use linux::NamespaceProxy as Proxy;
#[cfg(fuzzing)]
pub use linux::fuzz;
#[cfg(windows)]
pub use loopback::LoopbackProxy as Proxy;
pub use rules::{AllowList, HostRule};

/// Returns the environment variables, in lower and upper case, that make programs use the proxy at
/// `address` for every host except the loopback.
pub fn build_proxy_variables(address: SocketAddr) -> Vec<(String, String)> {
    let proxy_url = format!("http://{address}");
    let settings = [
        ("http_proxy", proxy_url.as_str()),
        ("https_proxy", &proxy_url),
        ("all_proxy", &proxy_url),
        ("no_proxy", "localhost,127.0.0.1,::1"),
    ];
    let mut variables = Vec::new();
    for (name, value) in settings {
        variables.push((name.to_owned(), value.to_owned()));
        variables.push((name.to_ascii_uppercase(), value.to_owned()));
    }
    variables
}

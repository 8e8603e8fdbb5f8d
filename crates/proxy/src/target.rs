//! The destination of a connection.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use serde::{Deserialize, Serialize};

const MAX_NAME_BYTES: usize = 253;
const MAX_LABEL_BYTES: usize = 63;
pub const LOCALHOST: &str = "localhost";
pub const LOOPBACK_ADDRESSES: [IpAddr; 2] =
    [IpAddr::V4(Ipv4Addr::LOCALHOST), IpAddr::V6(Ipv6Addr::LOCALHOST)];

pub const NON_ASCII_NAME: &str = "a non-ASCII host name must be given in Punycode (xn--)";
pub const INVALID_HOST: &str = "the value is neither a host name nor an IP address";
pub const INVALID_PORT: &str = "the port must be a number from 1 to 65535";

/// A host in canonical form, so that equal hosts compare equal.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Host {
    /// In lower case, without a trailing dot.
    Name(String),
    Address(IpAddr),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    pub host: Host,
    pub port: u16,
}

impl Host {
    /// Parses a host name, or an IP address that may be in brackets.
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        let address_text = text.strip_circumfix('[', ']').unwrap_or(text);
        if let Ok(address) = address_text.parse::<IpAddr>() {
            return Ok(Self::Address(address.to_canonical()));
        }
        let name = text.trim_suffix('.');
        if !name.is_ascii() {
            return Err(NON_ASCII_NAME);
        }
        // A resolver would interpret a name such as `127.1` as an address.
        let is_numeric = name.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
        if name.len() > MAX_NAME_BYTES || is_numeric || !name.split('.').all(is_valid_label) {
            return Err(INVALID_HOST);
        }
        Ok(Self::Name(name.to_ascii_lowercase()))
    }

    pub fn is_loopback(&self) -> bool {
        match self {
            Self::Name(name) => name == LOCALHOST,
            Self::Address(address) => address.is_loopback(),
        }
    }
}

fn is_valid_label(label: &str) -> bool {
    (1..=MAX_LABEL_BYTES).contains(&label.len())
        && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_'))
}

impl fmt::Display for Host {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Name(name) => formatter.write_str(name),
            Self::Address(IpAddr::V4(address)) => address.fmt(formatter),
            Self::Address(IpAddr::V6(address)) => write!(formatter, "[{address}]"),
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}", self.host, self.port)
    }
}

/// Splits `HOST[:PORT]`. An IPv6 address has a port only if the address is in brackets.
pub fn split_port(text: &str) -> Result<(&str, Option<u16>), &'static str> {
    let Some((host, port_text)) = text.rsplit_once(':') else { return Ok((text, None)) };
    if host.contains(':') && !host.ends_with(']') {
        return Ok((text, None));
    }
    match port_text.parse() {
        Ok(port @ 1..) if !port_text.starts_with('+') => Ok((host, Some(port))),
        _ => Err(INVALID_PORT),
    }
}

/// Returns whether `address` belongs to this machine or a private network, and not the internet.
pub fn is_local_address(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => is_local_ipv4(address),
        IpAddr::V6(address) => match address.segments() {
            // NAT64 translates this prefix to the IPv4 address in the last 32 bits (RFC 6052).
            [0x64, 0xff9b, 0, 0, 0, 0, high, low] => {
                is_local_ipv4(Ipv4Addr::from((u32::from(high) << 16) | u32::from(low)))
            }
            // Only 2000::/3 is routed on the internet.
            [first_segment, ..] => first_segment & 0xe000 != 0x2000,
        },
    }
}

fn is_local_ipv4(address: Ipv4Addr) -> bool {
    // A connection to 0.0.0.0 reaches this machine. VPNs and clouds use 100.64.0.0/10 privately.
    let is_reserved = matches!(address.octets(), [0 | 224.., ..] | [100, 64..=127, ..]);
    is_reserved || address.is_loopback() || address.is_link_local() || address.is_private()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn private_and_reserved_addresses_are_local() {
        let addresses = "127.0.0.2 0.0.0.0 10.1.2.3 172.31.0.1 192.168.0.1 169.254.0.9 100.64.0.1 \
            224.0.0.1 255.255.255.255 :: ::1 fe80::1 fd00::1 ff02::1 ::ffff:10.0.0.1 64:ff9b::a00:1";
        for address in addresses.split(' ') {
            assert!(is_local_address(address.parse().unwrap()), "{address}");
        }
    }

    #[test]
    fn public_addresses_are_not_local() {
        let addresses = "203.0.113.5 172.32.0.1 100.128.0.1 2001:db8::1 64:ff9b::cb00:7105";
        for address in addresses.split(' ') {
            assert!(!is_local_address(address.parse().unwrap()), "{address}");
        }
    }
}

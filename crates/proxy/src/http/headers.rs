//! Parsing the heads of HTTP requests and responses, and rewriting them for the next hop.

use httparse::{EMPTY_HEADER, Header, Status};

use crate::target::{Host, Target, split_port};

const MAX_HEADER_COUNT: usize = 256;
const HTTP_SCHEME: &str = "http://";
const HTTP_PORT: u16 = 80;
/// The headers that apply to one connection, and `Host`, which is derived from the URL instead.
const REMOVED_HEADERS: &[&str] =
    &["connection", "keep-alive", "proxy-connection", "proxy-authorization", "host"];

const RELATIVE_URL: &str = "expected the CONNECT method or an absolute http:// URL";
const MISSING_PORT: &str = "the target of CONNECT needs a port";

/// A request that a client has sent to this proxy.
#[derive(Debug, PartialEq)]
pub struct ProxyRequest {
    pub target: Target,
    /// Whether the method is `CONNECT`.
    pub is_tunnel: bool,
    /// The first bytes for the server: the rewritten head, unless this is a tunnel, and then
    /// whatever followed the head.
    pub initial_bytes: Vec<u8>,
}

impl ProxyRequest {
    /// Returns `None` if the head in `bytes` is incomplete. The error describes an invalid head.
    pub fn parse(bytes: &[u8]) -> Result<Option<Self>, String> {
        let mut headers = [EMPTY_HEADER; MAX_HEADER_COUNT];
        let mut head = httparse::Request::new(&mut headers);
        let status = head.parse(bytes).map_err(|error| error.to_string())?;
        let Status::Complete(head_length) = status else { return Ok(None) };
        let url = head.path.unwrap_or_default();
        let is_tunnel = head.method == Some("CONNECT");
        let mut authority = url;
        let mut initial_bytes = Vec::new();
        if !is_tunnel {
            let (url_authority, path) = split_http_url(url).ok_or(RELATIVE_URL)?;
            authority = url_authority;
            initial_bytes = rewrite_request_head(&head, authority, path);
        }
        initial_bytes.extend(&bytes[head_length..]);
        let (host, port) = split_port(authority)?;
        let host = Host::parse(host)?;
        let port = match port {
            Some(port) => port,
            None if is_tunnel => return Err(MISSING_PORT.into()),
            None => HTTP_PORT,
        };
        Ok(Some(Self { target: Target { host, port }, is_tunnel, initial_bytes }))
    }

    /// Returns the first bytes for an upstream proxy.
    ///
    /// For a tunnel that is only the `CONNECT` request. `initial_bytes` follow after it succeeds.
    pub fn encode_for_upstream(&self, authorization_header: &str) -> Vec<u8> {
        let target = &self.target;
        if self.is_tunnel {
            let start = format!("CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n");
            return format!("{start}{authorization_header}\r\n").into();
        }
        let (request_line, remainder) = split_after(&self.initial_bytes, b'\n');
        let (method, path_and_version) = split_after(request_line, b' ');
        let authority =
            if target.port == HTTP_PORT { target.host.to_string() } else { target.to_string() };
        [
            method,
            HTTP_SCHEME.as_bytes(),
            authority.as_bytes(),
            path_and_version,
            authorization_header.as_bytes(),
            remainder,
        ]
        .concat()
    }
}

/// Splits an absolute `http://` URL into its `HOST[:PORT]`, and its path with the query.
fn split_http_url(url: &str) -> Option<(&str, &str)> {
    let (scheme, remainder) = url.split_at_checked(HTTP_SCHEME.len())?;
    if !scheme.eq_ignore_ascii_case(HTTP_SCHEME) {
        return None;
    }
    let path_start = remainder.find(['/', '?']).unwrap_or(remainder.len());
    let (authority, path) = remainder.split_at(path_start);
    let host_and_port = authority.rsplit('@').next().unwrap_or_default();
    Some((host_and_port, path))
}

/// Splits `bytes` after the first `delimiter`. Without one, the first part is empty.
fn split_after(bytes: &[u8], delimiter: u8) -> (&[u8], &[u8]) {
    let length = bytes.iter().position(|&byte| byte == delimiter).map_or(0, |index| index + 1);
    bytes.split_at(length)
}

/// Converts `head` to origin form.
fn rewrite_request_head(head: &httparse::Request<'_, '_>, authority: &str, path: &str) -> Vec<u8> {
    let method = head.method.unwrap_or_default();
    let root = if path.starts_with('/') { "" } else { "/" };
    let minor_version = head.version.unwrap_or(1);
    let start = format!("{method} {root}{path} HTTP/1.{minor_version}\r\nHost: {authority}\r\n");
    let is_upgrade = head.headers.iter().any(|header| header.name.eq_ignore_ascii_case("upgrade"));
    let connection = if is_upgrade { "upgrade, close" } else { "close" };
    build_head(start, head.headers, connection)
}

/// The classification of the first bytes of a server's response.
pub enum ResponseHead {
    Incomplete,
    /// An informational (1xx) head of this length, which another head will follow.
    Interim(usize),
    /// The rewritten bytes. They have `Connection: close`, because the client's next request may be
    /// for another host.
    Final(Vec<u8>),
    /// A protocol switch, or data that is not HTTP.
    Opaque,
}

impl ResponseHead {
    pub fn parse(bytes: &[u8]) -> Self {
        let mut headers = [EMPTY_HEADER; MAX_HEADER_COUNT];
        let mut head = httparse::Response::new(&mut headers);
        let head_length = match head.parse(bytes) {
            Ok(Status::Complete(head_length)) => head_length,
            Ok(Status::Partial) => return Self::Incomplete,
            Err(_) => return Self::Opaque,
        };
        match head.code {
            Some(100 | 102..200) => Self::Interim(head_length),
            Some(code @ 200..) => {
                let minor_version = head.version.unwrap_or(1);
                let reason = head.reason.unwrap_or_default();
                let status_line = format!("HTTP/1.{minor_version} {code} {reason}\r\n");
                let mut rewritten = build_head(status_line, head.headers, "close");
                rewritten.extend(&bytes[head_length..]);
                Self::Final(rewritten)
            }
            _ => Self::Opaque,
        }
    }
}

/// Returns the length of the head of a successful response to `CONNECT`, or `None` if the head is
/// incomplete. The error is the status of an unsuccessful response, or a parse error.
pub fn parse_connect_response(bytes: &[u8]) -> Result<Option<usize>, String> {
    let mut headers = [EMPTY_HEADER; MAX_HEADER_COUNT];
    let mut head = httparse::Response::new(&mut headers);
    let status = head.parse(bytes).map_err(|error| error.to_string())?;
    let Status::Complete(head_length) = status else { return Ok(None) };
    match head.code.unwrap_or_default() {
        200..300 => Ok(Some(head_length)),
        code => Err(format!("{code} {}", head.reason.unwrap_or_default())),
    }
}

/// Returns `start`, the `headers` that are forwarded, and a `Connection` header.
fn build_head(start: String, headers: &[Header<'_>], connection: &str) -> Vec<u8> {
    let mut head = start.into_bytes();
    for Header { name, value } in headers {
        if !REMOVED_HEADERS.iter().any(|removed| removed.eq_ignore_ascii_case(name)) {
            head.extend([name.as_bytes(), b": ", value, b"\r\n"].concat());
        }
    }
    head.extend(format!("Connection: {connection}\r\n\r\n").as_bytes());
    head
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::target::{INVALID_HOST, INVALID_PORT, NON_ASCII_NAME};
    use crate::test_support::build_proptest_config;

    /// Hosts in canonical form.
    const VALID_HOSTS: &str = r"([a-z0-9]{1,3}\.){0,2}[a-z]{1,4}|10\.0\.0\.[1-9]|\[fd00::[1-9]\]";

    fn parse_request(method: &str, url: &str) -> Result<ProxyRequest, String> {
        let head = format!("{method} {url} HTTP/1.1\r\n\r\n");
        Ok(ProxyRequest::parse(head.as_bytes())?.expect("the head is complete"))
    }

    #[test]
    fn plain_request_is_rewritten_to_origin_form() {
        let bytes = "POST HTTP://u:p@A.test:81?q HTTP/1.1\r\nHost: other.test\r\n\
            Proxy-Authorization: fake\r\nconnection: keep-alive\r\nAccept: */*\r\n\r\nbody";
        let request = ProxyRequest::parse(bytes.as_bytes()).unwrap().unwrap();
        assert_eq!(request.target.to_string(), "a.test:81");
        assert_eq!(
            String::from_utf8(request.initial_bytes).unwrap(),
            "POST /?q HTTP/1.1\r\nHost: A.test:81\r\nAccept: */*\r\nConnection: close\r\n\r\nbody"
        );
    }

    proptest! {
        #![proptest_config(build_proptest_config())]

        #[test]
        fn tunnel_request_round_trips(host in VALID_HOSTS, port in 1..=u16::MAX) {
            let authority = format!("{host}:{port}");
            let request = parse_request("CONNECT", &authority).unwrap();
            prop_assert!(request.is_tunnel);
            prop_assert_eq!(request.target.to_string(), authority);
            let forwarded = ProxyRequest::parse(&request.encode_for_upstream(""));
            prop_assert_eq!(forwarded, Ok(Some(request)));
        }

        #[test]
        fn plain_request_round_trips(
            user_info in "([a-z:]{1,3}@)?",
            host in VALID_HOSTS,
            port in prop::option::of(81..=u16::MAX),
            path in "/[a-z/?@:]{0,6}",
        ) {
            let port_suffix = port.map_or(String::new(), |port| format!(":{port}"));
            let url = format!("http://{user_info}{host}{port_suffix}{path}");
            let request = parse_request("GET", &url).unwrap();
            prop_assert!(!request.is_tunnel);
            prop_assert_eq!(request.target.host.to_string(), &*host);
            prop_assert_eq!(request.target.port, port.unwrap_or(80));
            let expected_head = format!(
                "GET {path} HTTP/1.1\r\nHost: {host}{port_suffix}\r\nConnection: close\r\n\r\n"
            );
            prop_assert_eq!(&request.initial_bytes, expected_head.as_bytes());
            let forwarded = ProxyRequest::parse(&request.encode_for_upstream(""));
            prop_assert_eq!(forwarded, Ok(Some(request)));
        }

        #[test]
        fn tunnel_without_a_port_is_rejected(host in VALID_HOSTS) {
            prop_assert_eq!(parse_request("CONNECT", &host), Err(MISSING_PORT.into()));
        }

        #[test]
        fn invalid_port_is_rejected(
            host in VALID_HOSTS,
            port in r"0|\+1|[a-z]{0,2}|[7-9][0-9]{4}",
        ) {
            let expected = Err(INVALID_PORT.into());
            prop_assert_eq!(&parse_request("CONNECT", &format!("{host}:{port}")), &expected);
            prop_assert_eq!(&parse_request("GET", &format!("http://{host}:{port}/")), &expected);
        }

        #[test]
        fn url_without_the_http_scheme_is_rejected(prefix in "|/|https://", host in VALID_HOSTS) {
            let url = format!("{prefix}{host}/");
            prop_assert_eq!(parse_request("GET", &url), Err(RELATIVE_URL.into()));
        }

        #[test]
        fn arbitrary_url_is_parsed_or_has_a_specific_error(
            method in "CONNECT|GET",
            url in r"(http://)?[a1é.:@/?\[\] ]{0,9}",
        ) {
            let is_tunnel = method == "CONNECT";
            match parse_request(&method, &url).as_ref().map_err(String::as_str) {
                Ok(request) => prop_assert_eq!(request.is_tunnel, is_tunnel),
                Err(RELATIVE_URL) => prop_assert!(!is_tunnel && !url.starts_with(HTTP_SCHEME)),
                Err(MISSING_PORT) => prop_assert!(is_tunnel),
                Err(INVALID_PORT) => prop_assert!(url.contains(':')),
                Err(NON_ASCII_NAME) => prop_assert!(url.contains('é')),
                // httparse rejects a request line that does not have exactly three fields.
                Err("invalid token" | "invalid HTTP version") => {
                    prop_assert!(url.is_empty() || url.contains(' '));
                }
                Err(error) => prop_assert_eq!(error, INVALID_HOST),
            }
        }
    }
}

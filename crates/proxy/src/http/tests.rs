//! Requests that are forwarded to an upstream proxy. The upstream proxy is a mock.

use std::thread;

use super::*;
use crate::rules::{AllowList, HostRule};
use crate::socket::shut_down_stream;
use crate::test_support::bind_loopback;
use crate::upstream::UpstreamConfig;

/// The header for the credentials `me:p@ss`.
const AUTHORIZATION: &str = "Proxy-Authorization: Basic bWU6cEBzcw==\r\n";
const TUNNEL_REQUEST: &str = "CONNECT 203.0.113.5:443 HTTP/1.1\r\n\r\nhello";
const UPSTREAM_TUNNEL_START: &str = "CONNECT 203.0.113.5:443 HTTP/1.1\r\nHost: 203.0.113.5:443\r\n";
const NO_CONTENT: &str = "HTTP/1.1 204 No Content\r\n\r\n";

struct Exchange {
    client_received: String,
    upstream_received: String,
}

/// Sends `request` through a proxy that allows only 203.0.113.5, and whose upstream proxy responds
/// with `upstream_response`.
fn run_exchange(request: &str, upstream_response: &'static str) -> Exchange {
    let upstream_listener = bind_loopback();
    let upstream_address = upstream_listener.local_addr().unwrap();
    let upstream_thread = thread::spawn(move || {
        let (mut stream, _) = upstream_listener.accept().unwrap();
        stream.write_all(upstream_response.as_bytes()).unwrap();
        io::read_to_string(stream).unwrap_or_default()
    });

    let upstream_url = format!("http://me:p%40ss@{upstream_address}");
    let config =
        UpstreamConfig::from_variables(|name| (name == "all_proxy").then(|| upstream_url.clone()));
    let gateway = Gateway::new(AllowList(HostRule::parse("203.0.113.5").unwrap()), config);
    let proxy_listener = bind_loopback();
    let mut client = TcpStream::connect(proxy_listener.local_addr().unwrap()).unwrap();
    let (accepted, _) = proxy_listener.accept().unwrap();
    dispatch_client(accepted, &Arc::new(gateway), &WorkerPool::start().unwrap());

    client.write_all(request.as_bytes()).unwrap();
    client.shutdown(Shutdown::Write).unwrap();
    let client_received = io::read_to_string(client).unwrap();
    // If the proxy has not connected to the mock, this connection unblocks the mock's thread.
    let wake_up_stream = TcpStream::connect(upstream_address);
    if let Ok(stream) = &wake_up_stream {
        shut_down_stream(stream, Shutdown::Write);
    }
    Exchange { client_received, upstream_received: upstream_thread.join().unwrap() }
}

#[test]
fn tunnel_data_is_sent_after_the_upstream_accepts() {
    let exchange = run_exchange(TUNNEL_REQUEST, "HTTP/1.0 200 OK\r\n\r\nwelcome");
    assert_eq!(exchange.client_received, "HTTP/1.1 200 Connection established\r\n\r\nwelcome");
    assert_eq!(
        exchange.upstream_received,
        format!("{UPSTREAM_TUNNEL_START}{AUTHORIZATION}\r\nhello")
    );
}

#[test]
fn tunnel_data_is_not_sent_if_the_upstream_rejects() {
    let exchange = run_exchange(TUNNEL_REQUEST, "HTTP/1.1 407 Unknown user\r\n\r\n");
    let response = exchange.client_received;
    assert!(response.starts_with("HTTP/1.1 502"), "{response}");
    assert!(response.contains("407 Unknown user"), "{response}");
    assert_eq!(exchange.upstream_received, format!("{UPSTREAM_TUNNEL_START}{AUTHORIZATION}\r\n"));
}

#[test]
fn allowed_request_is_forwarded_to_the_upstream() {
    let exchange = run_exchange("GET http://203.0.113.5/a HTTP/1.1\r\n\r\n", NO_CONTENT);
    assert_eq!(exchange.client_received, "HTTP/1.1 204 No Content\r\nConnection: close\r\n\r\n");
    let headers = format!("{AUTHORIZATION}Host: 203.0.113.5\r\nConnection: close\r\n\r\n");
    assert_eq!(
        exchange.upstream_received,
        format!("GET http://203.0.113.5/a HTTP/1.1\r\n{headers}")
    );
}

#[test]
fn blocked_request_does_not_reach_the_upstream() {
    let exchange = run_exchange("GET http://203.0.113.6/a HTTP/1.1\r\n\r\n", NO_CONTENT);
    assert!(exchange.client_received.starts_with("HTTP/1.1 403"), "{}", exchange.client_received);
    assert_eq!(exchange.upstream_received, "");
}

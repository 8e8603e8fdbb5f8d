//! The HTTP proxy, for programs that follow the proxy environment variables.

pub(crate) mod headers;
#[cfg(test)]
mod tests;

use std::fmt::Display;
use std::io::{self, ErrorKind, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::Arc;
use std::time::Duration;

use belljar_common::LogError;

use self::headers::{ProxyRequest, ResponseHead, parse_connect_response};
use crate::gateway::{ConnectError, Gateway};
use crate::target::Target;
use crate::tunnel::run_tunnel_with_prefix;
use crate::upstream::UpstreamProxy;
use crate::workers::{ConnectionPermit, MAX_CONNECTIONS, WorkerPool};

const MAX_HEAD_BYTES: usize = 64 << 10;
/// The timeout of each read of a client's request head, or of an upstream response to `CONNECT`.
const HEAD_READ_TIMEOUT: Duration = Duration::from_secs(30);
const TUNNEL_ESTABLISHED: &[u8] = b"HTTP/1.1 200 Connection established\r\n\r\n";

/// Serves `client` on a worker of `pool`, or responds with 503 at the connection limit.
pub fn dispatch_client(client: TcpStream, gateway: &Arc<Gateway>, pool: &Arc<WorkerPool>) {
    let gateway = Arc::clone(gateway);
    let handler = move |client, permit| {
        serve_client(client, &gateway, permit).log_error("serve a proxy client");
    };
    if let Err(client) = pool.submit_connection(client, handler) {
        let message = format!("the box has reached the limit of {MAX_CONNECTIONS} connections");
        let response = ErrorResponse { status: "503 Service Unavailable", message };
        response.send_to(&client).log_error("send an error response");
    }
}

fn serve_client(client: TcpStream, gateway: &Gateway, permit: ConnectionPermit) -> io::Result<()> {
    client.set_read_timeout(Some(HEAD_READ_TIMEOUT))?;
    let request = match read_request(&client) {
        Ok(request) => request,
        Err(response) => return reject_client(client, &response, permit),
    };
    let (server, early_bytes) = match forward_request(&request, gateway) {
        Ok(connection) => connection,
        Err(error) => {
            let response = ErrorResponse::from_connect_error(&request.target, error);
            return reject_client(client, &response, permit);
        }
    };
    client.set_read_timeout(None)?;
    run_tunnel_with_prefix(client, server, permit, |server, mut client| {
        if request.is_tunnel {
            client.write_all(&[TUNNEL_ESTABLISHED, &early_bytes].concat())
        } else {
            forward_response_head(server, client)
        }
    });
    Ok(())
}

fn reject_client(
    mut client: TcpStream,
    response: &ErrorResponse,
    permit: ConnectionPermit,
) -> io::Result<()> {
    tracing::debug!(status = response.status, reason = response.message, "rejected a request");
    // The connection still counts toward the limit, but the end of the run need not wait for it.
    drop(permit.upload_guard);
    response.send_to(&client)?;
    // Closing a socket that has unread data resets the connection, which can discard the response.
    io::copy(&mut client, &mut io::sink())?;
    Ok(())
}

/// Connects to the server or to an upstream proxy, and sends `request`.
///
/// Returns the connection, and any tunnel data that has already been received on it.
fn forward_request(
    request: &ProxyRequest,
    gateway: &Gateway,
) -> Result<(TcpStream, Vec<u8>), ConnectError> {
    let target = &request.target;
    let Some(upstream) = gateway.upstream_config.select_proxy(target, request.is_tunnel) else {
        let mut server = gateway.connect_directly(target)?;
        server.write_all(&request.initial_bytes).map_err(ConnectError::Unreachable)?;
        return Ok((server, Vec::new()));
    };
    let stream = gateway.connect_to_upstream(target, upstream)?;
    match send_to_upstream(&stream, request, upstream) {
        Ok(early_bytes) => Ok((stream, early_bytes)),
        Err(error) => {
            let endpoint = &upstream.endpoint;
            tracing::warn!(%target, upstream = %endpoint, %error, "the upstream request failed");
            Err(ConnectError::Unreachable(error))
        }
    }
}

/// Returns the tunnel data that arrived together with the response to `CONNECT`.
fn send_to_upstream(
    mut stream: &TcpStream,
    request: &ProxyRequest,
    upstream: &UpstreamProxy,
) -> io::Result<Vec<u8>> {
    stream.write_all(&request.encode_for_upstream(&upstream.authorization_header))?;
    if !request.is_tunnel {
        return Ok(Vec::new());
    }
    // A proxy that rejects the tunnel would parse the box's data as another request, so that data
    // is sent only after a successful response.
    let early_bytes = read_connect_response(stream)?;
    stream.write_all(&request.initial_bytes)?;
    Ok(early_bytes)
}

/// Reads a successful response to `CONNECT`, and returns the bytes that followed its head.
fn read_connect_response(stream: &TcpStream) -> io::Result<Vec<u8>> {
    stream.set_read_timeout(Some(HEAD_READ_TIMEOUT))?;
    let mut bytes = Vec::new();
    loop {
        read_head_chunk(stream, &mut bytes)?;
        let head_length = parse_connect_response(&bytes).map_err(|status| {
            io::Error::other(format!("the upstream proxy responded with {status}"))
        })?;
        if let Some(head_length) = head_length {
            stream.set_read_timeout(None)?;
            return Ok(bytes.split_off(head_length));
        }
    }
}

fn read_request(client: &TcpStream) -> Result<ProxyRequest, ErrorResponse> {
    let mut bytes = Vec::new();
    loop {
        read_head_chunk(client, &mut bytes).map_err(ErrorResponse::from_read_error)?;
        if let Some(request) = ProxyRequest::parse(&bytes).map_err(ErrorResponse::bad_request)? {
            return Ok(request);
        }
    }
}

/// Appends one read to `head`. Fails with `FileTooLarge` if `head` has reached `MAX_HEAD_BYTES`.
fn read_head_chunk(mut stream: &TcpStream, head: &mut Vec<u8>) -> io::Result<()> {
    if head.len() >= MAX_HEAD_BYTES {
        return Err(ErrorKind::FileTooLarge.into());
    }
    let mut buffer = [0; 4096];
    let length = stream.read(&mut buffer)?;
    if length == 0 {
        return Err(ErrorKind::UnexpectedEof.into());
    }
    head.extend(&buffer[..length]);
    Ok(())
}

/// Forwards the response up to its final head. Bytes that cannot be parsed are forwarded unchanged.
fn forward_response_head(server: &TcpStream, mut client: &TcpStream) -> io::Result<()> {
    let mut bytes = Vec::new();
    loop {
        match ResponseHead::parse(&bytes) {
            ResponseHead::Incomplete => {
                if read_head_chunk(server, &mut bytes).log_error("read a response head").is_none() {
                    return client.write_all(&bytes);
                }
            }
            ResponseHead::Interim(length) => client.write_all(bytes.drain(..length).as_slice())?,
            ResponseHead::Final(rewritten) => return client.write_all(&rewritten),
            ResponseHead::Opaque => return client.write_all(&bytes),
        }
    }
}

/// A response that this proxy generates.
struct ErrorResponse {
    /// The status code and the reason phrase.
    status: &'static str,
    message: String,
}

impl ErrorResponse {
    fn bad_request(reason: impl Display) -> Self {
        Self { status: "400 Bad Request", message: format!("invalid proxy request: {reason}") }
    }

    fn from_read_error(error: io::Error) -> Self {
        match error.kind() {
            ErrorKind::FileTooLarge => Self {
                status: "431 Request Header Fields Too Large",
                message: format!("the headers are longer than {MAX_HEAD_BYTES} bytes"),
            },
            ErrorKind::WouldBlock | ErrorKind::TimedOut => Self {
                status: "408 Request Timeout",
                message: "timed out waiting for the end of the request headers".into(),
            },
            _ => Self::bad_request("the connection ends before its headers are complete"),
        }
    }

    fn from_connect_error(target: &Target, error: ConnectError) -> Self {
        match error {
            ConnectError::Blocked(blocked) => {
                let rule = blocked.suggested_allow_rule();
                let message = format!("refused {blocked} (--net-allow {rule} would allow it)");
                Self { status: "403 Forbidden", message }
            }
            ConnectError::Unreachable(error) => Self {
                status: "502 Bad Gateway",
                message: format!("cannot connect to {target}: {error}"),
            },
        }
    }

    fn send_to(&self, mut client: &TcpStream) -> io::Result<()> {
        let body = format!("belljar: {}\n", self.message);
        let response = format!(
            "HTTP/1.1 {}\r\nContent-Type: text/plain\r\nContent-Length: {}\r\n\
            Connection: close\r\n\r\n{body}",
            self.status,
            body.len()
        );
        client.write_all(response.as_bytes())?;
        client.shutdown(Shutdown::Write)
    }
}

//! Newline-delimited JSON-RPC messages on standard input and standard output.

use std::io::{self, BufRead, Read, Write};

use belljar_common::LogError;
use serde::Serialize;
use serde_json::Value;

const MAX_MESSAGE_BYTES: usize = 16 << 20;
const JSON_RPC_VERSION: &str = "2.0";

/// The `code` of a JSON-RPC error.
#[derive(Clone, Copy, Debug)]
pub enum ErrorCode {
    ParseError = -32700,
    InvalidRequest = -32600,
    MethodNotFound = -32601,
    InvalidParams = -32602,
    Cancelled = -32800,
    CallFailed = -32000,
}

#[derive(Serialize)]
struct Notification<'a, P> {
    jsonrpc: &'static str,
    method: &'a str,
    params: P,
}

#[derive(Serialize)]
struct SuccessResponse<'a, R> {
    jsonrpc: &'static str,
    id: &'a Value,
    result: R,
}

#[derive(Serialize)]
struct ErrorResponse<'a, D> {
    jsonrpc: &'static str,
    id: &'a Value,
    error: ErrorObject<'a, D>,
}

#[derive(Serialize)]
struct ErrorObject<'a, D> {
    code: i32,
    message: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    data: Option<D>,
}

/// Returns the next message, or `None` when standard input is closed or cannot be read.
///
/// A line that is too long or is not JSON gets an error response, and is skipped.
pub fn receive_message() -> Option<Value> {
    read_message(&mut io::stdin().lock()).log_error("read standard input")?
}

fn read_message(input: &mut impl BufRead) -> io::Result<Option<Value>> {
    loop {
        let mut line = Vec::new();
        input.take(MAX_MESSAGE_BYTES as u64 + 1).read_until(b'\n', &mut line)?;
        if line.is_empty() {
            return Ok(None);
        }
        if line.len() > MAX_MESSAGE_BYTES {
            let message = format!("the message exceeds {} MiB", MAX_MESSAGE_BYTES >> 20);
            send_error(&Value::Null, ErrorCode::InvalidRequest, &message);
            if !line.ends_with(b"\n") {
                input.skip_until(b'\n')?;
            }
            continue;
        }
        if line.trim_ascii().is_empty() {
            continue;
        }
        match serde_json::from_slice(&line) {
            Ok(message) => return Ok(Some(message)),
            Err(error) => {
                let message = format!("the message is not valid JSON: {error}");
                send_error(&Value::Null, ErrorCode::ParseError, &message);
            }
        }
    }
}

/// Writes `message` as one line.
///
/// A write error is only logged, because the server detects a disconnected client when standard
/// input is closed.
pub fn send_message(message: &impl Serialize) {
    write_message(message).log_error("write a message to standard output");
}

fn write_message(message: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    let mut output = io::stdout().lock();
    output.write_all(&line)?;
    output.flush()
}

pub fn send_notification(method: &str, params: &impl Serialize) {
    send_message(&Notification { jsonrpc: JSON_RPC_VERSION, method, params });
}

/// Serializes `result` without an intermediate [`Value`], because a result can be large.
pub fn send_result(id: &Value, result: &impl Serialize) {
    send_message(&SuccessResponse { jsonrpc: JSON_RPC_VERSION, id, result });
}

pub fn send_error(id: &Value, code: ErrorCode, message: &str) {
    send_error_with_data(id, code, message, None::<()>);
}

pub fn send_error_with_data(
    id: &Value,
    code: ErrorCode,
    message: &str,
    data: Option<impl Serialize>,
) {
    // The message is not logged, because it can quote the request's parameters.
    tracing::debug!(%id, ?code, "sending an error response");
    let error = ErrorObject { code: code as i32, message, data };
    send_message(&ErrorResponse { jsonrpc: JSON_RPC_VERSION, id, error });
}

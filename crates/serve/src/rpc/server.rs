//! Reads requests, executes each on a thread of its own, and sends the responses.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::Instant;

use belljar_common::LogError;
use belljar_desktop::Cancellation;
use parking_lot::Mutex;
use serde_json::Value;

use super::method::CallContext;
use super::method_table::{METHODS, PreparedCall};
use super::notifications::{CancelNotification, Notification};
use super::registry::DesktopRegistry;
use crate::stdio_transport::{
    ErrorCode, receive_message, send_error, send_error_with_data, send_result,
};

const MAX_CONCURRENT_CALLS: usize = 256;

/// Serves requests until standard input is closed. Then cancels the calls in progress, waits for
/// them, and disposes of the desktops.
///
/// `base_directory` is the default project, and the base of relative project paths.
pub fn serve(base_directory: PathBuf) {
    let server = RpcServer {
        base_directory,
        desktops: DesktopRegistry::default(),
        active_calls: Mutex::default(),
    };
    std::thread::scope(|scope| {
        while let Some(message) = receive_message() {
            let id = message["id"].clone();
            if let Err(rejection) = server.handle_message(message, scope) {
                send_error(&id, rejection.code, &rejection.message);
            }
        }
        let active_calls = server.active_calls.lock();
        tracing::debug!(active_call_count = active_calls.len(), "standard input is closed");
        for cancellation in active_calls.values() {
            cancellation.cancel();
        }
    });
}

struct RpcServer {
    base_directory: PathBuf,
    desktops: DesktopRegistry,
    /// The calls in progress, by request id.
    active_calls: Mutex<HashMap<Value, Cancellation>>,
}

/// The reason why a request was not executed.
struct Rejection {
    code: ErrorCode,
    message: String,
}

impl Rejection {
    fn new(code: ErrorCode, message: impl Into<String>) -> Self {
        Self { code, message: message.into() }
    }
}

impl RpcServer {
    /// Handles a notification, or starts the thread that executes a request.
    fn handle_message<'scope>(
        &'scope self,
        mut message: Value,
        scope: &'scope std::thread::Scope<'scope, '_>,
    ) -> Result<(), Rejection> {
        if message["jsonrpc"] != "2.0" || !message["method"].is_string() {
            let reason = r#"a request must be an object with "jsonrpc": "2.0" and a "method""#;
            return Err(Rejection::new(ErrorCode::InvalidRequest, reason));
        }
        let id = message["id"].take();
        let params = message["params"].take();
        let method_name = message["method"].as_str().unwrap_or_default();
        if id.is_null() {
            self.handle_notification(method_name, params);
            return Ok(());
        }

        let Some(method) = METHODS.iter().find(|method| method.name == method_name) else {
            let names: Vec<_> = METHODS.iter().map(|method| method.name).collect();
            let reason =
                format!("unknown method `{method_name}`, expected one of: {}", names.join(", "));
            return Err(Rejection::new(ErrorCode::MethodNotFound, reason));
        };
        let call = (method.prepare_call)(params)
            .map_err(|error| Rejection::new(ErrorCode::InvalidParams, error.to_string()))?;
        let cancellation = self.register_call(&id)?;

        let span = tracing::debug_span!("rpc_call", %id, method = method.name);
        let thread_id = id.clone();
        let execute = move || span.in_scope(|| self.execute_call(&thread_id, call, &cancellation));
        if let Err(error) = std::thread::Builder::new().spawn_scoped(scope, execute) {
            self.active_calls.lock().remove(&id);
            let reason = format!("cannot start a thread for the call: {error}");
            return Err(Rejection::new(ErrorCode::CallFailed, reason));
        }
        Ok(())
    }

    /// JSON-RPC has no response to a notification, so an invalid one is only logged.
    fn handle_notification(&self, method_name: &str, params: Value) {
        if method_name != CancelNotification::METHOD {
            tracing::debug!(?method_name, "ignoring an unknown notification");
            return;
        }
        let notification = serde_json::from_value(params).log_error("parse a cancel notification");
        if let Some(CancelNotification { id }) = notification
            && let Some(cancellation) = self.active_calls.lock().get(&id)
        {
            tracing::debug!(%id, "cancelling a call");
            cancellation.cancel();
        }
    }

    fn register_call(&self, id: &Value) -> Result<Cancellation, Rejection> {
        let mut active_calls = self.active_calls.lock();
        if active_calls.len() >= MAX_CONCURRENT_CALLS {
            let reason = format!("at most {MAX_CONCURRENT_CALLS} calls can be in progress at once");
            return Err(Rejection::new(ErrorCode::CallFailed, reason));
        }
        if active_calls.contains_key(id) {
            let reason = format!("a call with the id {id} is already in progress");
            return Err(Rejection::new(ErrorCode::InvalidRequest, reason));
        }
        let cancellation = Cancellation::default();
        active_calls.insert(id.clone(), cancellation.clone());
        Ok(cancellation)
    }

    fn execute_call(&self, id: &Value, call: PreparedCall, cancellation: &Cancellation) {
        let context = CallContext {
            request_id: id,
            base_directory: &self.base_directory,
            desktops: &self.desktops,
        };
        let start_time = Instant::now();
        let result = cancellation.scope(|| call(&context));
        tracing::debug!(elapsed = ?start_time.elapsed(), is_ok = result.is_ok(), "call finished");
        // The client may reuse the id as soon as it has the response.
        self.active_calls.lock().remove(id);
        match result {
            Ok(result) => send_result(id, &result),
            Err(_) if cancellation.is_cancelled() => {
                send_error(id, ErrorCode::Cancelled, "the call was cancelled");
            }
            Err(error) => {
                send_error_with_data(id, ErrorCode::CallFailed, &error.message, Some(&error));
            }
        }
    }
}

//! The notifications in both directions.

use belljar_desktop::DriverEvent;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::command_runner::OutputStream;
use crate::stdio_transport;

/// A notification, implemented by the type of its parameters.
pub trait Notification: JsonSchema {
    const METHOD: &str;
}

pub fn send_notification<N: Notification + Serialize>(notification: &N) {
    stdio_transport::send_notification(N::METHOD, notification);
}

/// Cancels a call. Input that is being sent, a clean-up and an edit of the project still finish.
#[derive(Deserialize, JsonSchema)]
pub struct CancelNotification {
    /// The id of the request.
    #[schemars(with = "RequestId")]
    pub id: Value,
}

impl Notification for CancelNotification {
    const METHOD: &str = "cancel";
}

/// A chunk of the output of a command that was started with `stream`.
#[derive(Serialize, JsonSchema)]
pub struct OutputNotification<'a> {
    /// The id of the request that started the command.
    #[schemars(with = "RequestId")]
    pub id: &'a Value,
    pub stream: OutputStream,
    /// In base64.
    pub bytes: String,
}

impl Notification for OutputNotification<'_> {
    const METHOD: &'static str = "output";
}

/// An event of the helper of a desktop that was created with `traffic`.
#[derive(Serialize, JsonSchema)]
pub struct TrafficNotification {
    #[serde(rename = "desktop")]
    pub desktop_id: usize,
    #[serde(rename = "traffic")]
    pub event: DriverEventRecord,
}

impl Notification for TrafficNotification {
    const METHOD: &str = "traffic";
}

/// An event of the connection to a desktop's helper.
#[derive(Serialize, JsonSchema)]
#[serde(tag = "event")]
#[schemars(rename = "HostTraffic")]
pub enum DriverEventRecord {
    /// The helper has started, with this process id on the desktop.
    #[serde(rename = "started")]
    Started { pid: u32 },
    /// A request was sent to the helper.
    #[serde(rename = "asked")]
    RequestSent {
        #[serde(rename = "question")]
        request_name: &'static str,
    },
    /// The helper has responded, after this time and with this many bytes.
    #[serde(rename = "answered")]
    ResponseReceived { milliseconds: f64, bytes: usize },
    /// The helper has exited unexpectedly.
    #[serde(rename = "stopped")]
    Stopped {
        /// The end of the helper's standard error.
        #[serde(rename = "errors")]
        stderr: String,
    },
}

impl From<&DriverEvent> for DriverEventRecord {
    fn from(event: &DriverEvent) -> Self {
        match event {
            DriverEvent::Started(pid) => Self::Started { pid: *pid },
            DriverEvent::RequestSent(request_name) => Self::RequestSent { request_name },
            DriverEvent::ResponseReceived { elapsed, bytes } => Self::ResponseReceived {
                milliseconds: elapsed.as_secs_f64() * 1000.0,
                bytes: *bytes,
            },
            DriverEvent::Stopped(stderr) => Self::Stopped { stderr: stderr.clone() },
        }
    }
}

/// The id of a JSON-RPC request.
#[derive(JsonSchema)]
#[serde(untagged)]
#[expect(dead_code, reason = "only the schema is used; the server echoes an id without parsing it")]
enum RequestId {
    Number(f64),
    String(String),
}

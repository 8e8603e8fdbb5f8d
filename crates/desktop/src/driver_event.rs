//! Events that describe the communication with a desktop's driver process.

use std::sync::Arc;
use std::time::Duration;

/// A callback for [`DriverEvent`]s. It can be called on any thread.
pub type DriverEventHandler = Arc<dyn Fn(&DriverEvent) + Send + Sync>;

/// One event in the communication with a desktop's driver process.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum DriverEvent {
    /// A driver process has started, with this process id on the desktop.
    Started(u32),
    /// A request of this type was sent.
    RequestSent(&'static str),
    /// A response was received.
    ResponseReceived {
        /// The time since the request was sent.
        elapsed: Duration,
        /// The size of the response.
        bytes: usize,
    },
    /// The driver process has exited unexpectedly. The string is the end of its standard error.
    Stopped(String),
}

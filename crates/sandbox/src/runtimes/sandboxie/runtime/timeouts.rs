//! The timing that several modules of the runtime share.

use std::time::Duration;

/// The time that Sandboxie or a terminal emulator has for one operation.
pub const RESPONSE_TIMEOUT: Duration = Duration::from_secs(30);
/// The interval for polling conditions for which Windows has no notification.
pub const POLL_INTERVAL: Duration = Duration::from_millis(20);

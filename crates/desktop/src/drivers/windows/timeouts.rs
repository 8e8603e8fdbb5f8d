//! The short, bounded waits of the driver. All longer waiting is done by the engine.

use std::convert::Infallible;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use belljar_common::poll::poll_until;

use crate::protocol::DriverResult;

/// How long a window may take to apply a request, before the engine checks the result itself.
const WINDOW_RESPONSE_TIMEOUT: Duration = Duration::from_millis(200);
const POLL_INTERVAL: Duration = Duration::from_millis(5);
const ACTION_RESULT_TIMEOUT: Duration = Duration::from_millis(500);

pub fn time_until(deadline: Instant) -> Duration {
    deadline.saturating_duration_since(Instant::now())
}

/// Returns whether `condition` became true within [`WINDOW_RESPONSE_TIMEOUT`] and before `deadline`.
pub fn wait_briefly_until(deadline: Instant, mut condition: impl FnMut() -> bool) -> bool {
    let timeout = WINDOW_RESPONSE_TIMEOUT.min(time_until(deadline));
    let Ok(result) =
        poll_until::<_, Infallible>(timeout, POLL_INTERVAL, || Ok(condition().then_some(())));
    result.is_some()
}

/// Runs `action` on a new thread, and reports success unless it returns within a short timeout.
///
/// An action that opens a modal dialog returns only when that dialog closes.
pub fn run_possibly_modal_action(
    deadline: Instant,
    action: impl FnOnce() -> DriverResult<bool> + Send + 'static,
) -> DriverResult<bool> {
    let (sender, receiver) = mpsc::channel();
    std::thread::Builder::new().spawn(move || sender.send(action()))?;
    receiver.recv_timeout(ACTION_RESULT_TIMEOUT.min(time_until(deadline))).unwrap_or(Ok(true))
}

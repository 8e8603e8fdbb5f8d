//! Assertions on text, and on conditions that become true asynchronously.

use std::convert::Infallible;
use std::time::Duration;

use belljar_common::poll::poll_until;

const WAIT_TIMEOUT: Duration = Duration::from_secs(30);
const POLL_INTERVAL: Duration = Duration::from_millis(10);

#[track_caller]
pub fn assert_contains(text: &str, expected: &str) {
    assert!(text.contains(expected), "{expected:?} is not in:\n{text}");
}

/// Polls `condition` until it is true. `description` completes "timed out waiting until ...".
#[track_caller]
pub fn wait_until(description: &str, condition: impl FnMut() -> bool) {
    assert!(poll_condition(condition), "timed out waiting until {description}");
}

/// Returns whether `condition` became true within [`WAIT_TIMEOUT`].
pub fn poll_condition(mut condition: impl FnMut() -> bool) -> bool {
    let attempt = || Ok::<_, Infallible>(condition().then_some(()));
    let Ok(result) = poll_until(WAIT_TIMEOUT, POLL_INTERVAL, attempt);
    result.is_some()
}

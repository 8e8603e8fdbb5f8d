//! Polling for conditions that have no notification.

use std::time::{Duration, Instant};

/// Calls `attempt` every `interval` until it returns a value or an error.
///
/// Returns `Ok(None)` if `timeout` elapses first. `attempt` is called at least once.
pub fn poll_until<T, E>(
    timeout: Duration,
    interval: Duration,
    mut attempt: impl FnMut() -> Result<Option<T>, E>,
) -> Result<Option<T>, E> {
    let start_time = Instant::now();
    loop {
        match attempt()? {
            None if start_time.elapsed() < timeout => std::thread::sleep(interval),
            result => return Ok(result),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retries_until_the_first_value() {
        let mut responses = [Ok(None), Ok(None), Ok(Some(7)), Err("too late")].into_iter();
        let result = poll_until(Duration::MAX, Duration::ZERO, || responses.next().unwrap());
        assert_eq!(result, Ok(Some(7)));
    }

    #[test]
    fn stops_at_the_first_error() {
        let mut responses = [Ok(None), Err("failed"), Ok(Some(7))].into_iter();
        let result = poll_until(Duration::MAX, Duration::ZERO, || responses.next().unwrap());
        assert_eq!(result, Err("failed"));
    }

    #[test]
    fn zero_timeout_makes_one_attempt() {
        let mut attempt_count = 0;
        let result = poll_until(Duration::ZERO, Duration::ZERO, || {
            attempt_count += 1;
            Ok::<Option<()>, ()>(None)
        });
        assert_eq!(result, Ok(None));
        assert_eq!(attempt_count, 1);
    }
}

//! Retries an operation until a deadline, and logs why each attempt failed.

use std::time::{Duration, Instant};

use crate::cancellation::Cancellation;
use crate::error::{Error, Result, TimeoutDetails};

/// The delays after the first attempts. Later attempts are followed by `MAX_RETRY_DELAY`.
const INITIAL_RETRY_DELAYS: [Duration; 5] = [
    Duration::ZERO,
    Duration::from_millis(5),
    Duration::from_millis(10),
    Duration::from_millis(20),
    Duration::from_millis(50),
];
const MAX_RETRY_DELAY: Duration = Duration::from_millis(100);
const MAX_CALL_LOG_ENTRIES: usize = 5;
/// Longer timeouts are equivalent in practice, and would overflow `Instant`.
const MAX_TIMEOUT: Duration = Duration::from_secs(365 * 24 * 3600);

/// The result of one attempt.
pub type RetryResult<T> = Result<T, RetryError>;

/// Why one attempt failed.
#[derive(Debug)]
pub enum RetryError {
    /// A precondition is not met yet. The string is the entry for the call log.
    NotReady(String),
    /// The deadline expired during a request. This is not informative if the attempt started
    /// shortly before the deadline.
    NoResponse(String),
    /// A retry cannot succeed.
    Fatal(Error),
}

impl From<Error> for RetryError {
    fn from(error: Error) -> Self {
        Self::Fatal(error)
    }
}

/// Fails the current attempt, and adds `reason` to the call log.
pub fn retry_with_reason<T>(reason: impl Into<String>) -> RetryResult<T> {
    Err(RetryError::NotReady(reason.into()))
}

#[derive(Clone, Copy, Debug)]
pub struct Deadline {
    expires_at: Instant,
    timeout: Duration,
}

impl Deadline {
    pub fn after(timeout: Duration) -> Self {
        Self { expires_at: Instant::now() + timeout.min(MAX_TIMEOUT), timeout }
    }

    /// Returns the time until the deadline, which is zero if the current call is cancelled.
    pub fn remaining(self) -> Duration {
        if Cancellation::is_current_cancelled() {
            return Duration::ZERO;
        }
        self.expires_at.saturating_duration_since(Instant::now())
    }

    pub fn is_expired(self) -> bool {
        self.remaining().is_zero()
    }

    /// Adds time for an operation with a known duration, such as a gesture.
    pub fn extended_by(self, duration: Duration) -> Self {
        Self {
            expires_at: self.expires_at + duration.min(MAX_TIMEOUT),
            timeout: self.timeout.saturating_add(duration),
        }
    }

    /// Calls `attempt` until it succeeds, fails fatally, or the deadline expires. It is called at
    /// least once. The result of `describe_operation` completes the message "waited 5s ...".
    pub fn retry<T>(
        self,
        describe_operation: impl FnOnce() -> String,
        mut attempt: impl FnMut() -> RetryResult<T>,
    ) -> Result<T> {
        let mut call_log: Vec<String> = Vec::new();
        let mut delays = INITIAL_RETRY_DELAYS.into_iter();
        loop {
            let is_near_deadline = self.remaining() <= self.timeout / 4;
            match attempt() {
                Ok(value) => return Ok(value),
                Err(RetryError::Fatal(error)) => return Err(error),
                Err(RetryError::NoResponse(_)) if is_near_deadline && !call_log.is_empty() => {}
                Err(RetryError::NotReady(reason) | RetryError::NoResponse(reason)) => {
                    append_to_call_log(&mut call_log, reason);
                }
            }
            std::thread::sleep(delays.next().unwrap_or(MAX_RETRY_DELAY).min(self.remaining()));
            if self.is_expired() {
                return Err(self.timeout_error(describe_operation(), call_log));
            }
        }
    }

    /// Converts the result of an attempt that must not be repeated, such as sending input.
    pub fn without_retry<T>(
        self,
        describe_operation: impl FnOnce() -> String,
        result: RetryResult<T>,
    ) -> Result<T> {
        result.map_err(|error| match error {
            RetryError::Fatal(error) => error,
            RetryError::NotReady(reason) => {
                Error::backend(format!("failed {}: {reason}", describe_operation()))
            }
            RetryError::NoResponse(reason) => {
                self.timeout_error(describe_operation(), vec![reason])
            }
        })
    }

    fn timeout_error(self, operation: String, call_log: Vec<String>) -> Error {
        Error::Timeout(TimeoutDetails { operation, timeout: self.timeout, call_log })
    }
}

/// Keeps the latest occurrence of each of the last `MAX_CALL_LOG_ENTRIES` distinct reasons.
fn append_to_call_log(call_log: &mut Vec<String>, reason: String) {
    call_log.retain(|entry| *entry != reason);
    call_log.push(reason);
    if call_log.len() > MAX_CALL_LOG_ENTRIES {
        call_log.remove(0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn timeout_lists_each_reason_once() {
        let mut reasons = ["absent", "hidden", "hidden"].into_iter();
        let result = Deadline::after(Duration::from_millis(300)).retry::<()>(
            || "for the button".into(),
            || retry_with_reason(reasons.next().unwrap_or("disabled")),
        );
        let expected = "waited 300ms for the button\n  - absent\n  - hidden\n  - disabled";
        assert_eq!(result.unwrap_err().to_string(), expected);
    }

    #[test]
    fn call_log_keeps_the_most_recent_reasons() {
        let mut call_log = Vec::new();
        for reason in ["a", "b", "c", "d", "e", "f", "c"] {
            append_to_call_log(&mut call_log, reason.into());
        }
        assert_eq!(call_log, ["b", "d", "e", "f", "c"]);
    }

    #[test]
    fn zero_timeout_allows_one_attempt() {
        let deadline = Deadline::after(Duration::ZERO).extended_by(Duration::ZERO);
        assert_eq!(deadline.retry(String::new, || Ok(7)), Ok(7));
    }

    #[test]
    fn maximum_timeout_does_not_overflow() {
        let deadline = Deadline::after(Duration::MAX).extended_by(Duration::MAX);
        assert_eq!(deadline.retry(String::new, || Ok(7)), Ok(7));
    }
}

//! Cancels desktop calls from another thread.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

thread_local! {
    static CURRENT_CANCELLATION: RefCell<Option<Cancellation>> = const { RefCell::new(None) };
}

/// A token that makes calls time out immediately. Input that is being sent is still completed.
#[derive(Clone, Debug, Default)]
pub struct Cancellation(Arc<AtomicBool>);

impl Cancellation {
    /// The interval at which a blocking wait checks for cancellation.
    pub const POLL_INTERVAL: Duration = Duration::from_millis(50);

    /// Runs `operation` on this thread, so that this token can cancel the calls that it makes.
    pub fn scope<T>(&self, operation: impl FnOnce() -> T) -> T {
        let outer_cancellation = CURRENT_CANCELLATION.replace(Some(self.clone()));
        let result = operation();
        CURRENT_CANCELLATION.set(outer_cancellation);
        result
    }

    /// Cancels the calls in progress, and all later calls, in this token's scopes.
    pub fn cancel(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    /// Returns whether [`Self::cancel`] has been called.
    pub fn is_cancelled(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    /// Returns whether the current thread is in the scope of a cancelled token.
    pub fn is_current_cancelled() -> bool {
        CURRENT_CANCELLATION.with_borrow(|current| current.as_ref().is_some_and(Self::is_cancelled))
    }
}

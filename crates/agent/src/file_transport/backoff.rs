//! The interval at which a reader polls its file.

use std::thread;
use std::time::{Duration, Instant};

/// For this long after data has arrived, a reader yields instead of sleeping. On Windows the
/// shortest sleep takes about as long as a whole request.
const SPIN_DURATION: Duration = Duration::from_millis(3);
/// A longer yield means that other threads compete for the core. A sleeping thread is then
/// rescheduled sooner than a yielding one.
const SLOW_YIELD_THRESHOLD: Duration = Duration::from_millis(2);
/// For this long after a slow yield, a reader always sleeps.
const SLOW_YIELD_COOLDOWN: Duration = Duration::from_millis(100);
pub const MIN_POLL_INTERVAL: Duration = Duration::from_micros(200);
const MAX_POLL_INTERVAL: Duration = Duration::from_millis(20);

/// A poll interval that grows with the time since data last arrived.
pub struct PollBackoff {
    last_data_time: Instant,
    cooldown_end_time: Instant,
}

impl PollBackoff {
    pub fn new() -> Self {
        let now = Instant::now();
        Self { last_data_time: now, cooldown_end_time: now }
    }

    /// Call this for data but not for heartbeats, so that an idle connection is polled slowly.
    pub fn reset(&mut self) {
        self.last_data_time = Instant::now();
    }

    /// Waits until the next poll, and returns the requested sleep time, which is zero for a yield.
    pub fn wait(&mut self) -> Duration {
        let now = Instant::now();
        let idle_time = now - self.last_data_time;
        if idle_time < SPIN_DURATION && now >= self.cooldown_end_time {
            thread::yield_now();
            if now.elapsed() > SLOW_YIELD_THRESHOLD {
                self.cooldown_end_time = now + SLOW_YIELD_COOLDOWN;
            }
            return Duration::ZERO;
        }
        let interval = (idle_time / 8).clamp(MIN_POLL_INTERVAL, MAX_POLL_INTERVAL);
        thread::sleep(interval);
        interval
    }
}

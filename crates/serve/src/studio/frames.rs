//! The live view: screenshots of the changed areas, broadcast to every open page.

use std::time::{Duration, Instant};

use axum::body::Bytes;
use belljar_common::LogError;
use belljar_desktop::{Desktop, Screenshot};
use parking_lot::{Condvar, Mutex};
use tokio::sync::broadcast;

const ACTIVE_CAPTURE_INTERVAL: Duration = Duration::from_millis(25);
const IDLE_CAPTURE_INTERVAL: Duration = Duration::from_millis(100);
/// The screen is idle after this long without a change or a frame request.
const IDLE_THRESHOLD: Duration = Duration::from_secs(1);
const MAX_QUEUED_FRAMES: usize = 8;

pub struct FrameBroadcaster {
    sender: broadcast::Sender<Bytes>,
    /// Set when a subscriber is new or has missed frames.
    needs_full_frame: Mutex<bool>,
    frame_requested: Condvar,
}

impl FrameBroadcaster {
    pub fn new() -> Self {
        Self {
            sender: broadcast::Sender::new(MAX_QUEUED_FRAMES),
            needs_full_frame: Mutex::new(false),
            frame_requested: Condvar::new(),
        }
    }

    /// Subscribes to frames, and requests one of the whole screen. See [`encode_frame`].
    pub fn subscribe(&self) -> broadcast::Receiver<Bytes> {
        let receiver = self.sender.subscribe();
        *self.needs_full_frame.lock() = true;
        self.request_frame();
        receiver
    }

    /// Wakes an idle capture loop, because input has probably changed the screen.
    pub fn request_frame(&self) {
        self.frame_requested.notify_one();
    }

    /// Captures and broadcasts frames whenever there is a subscriber.
    pub fn run_capture_loop(&self, desktop: &Desktop) -> ! {
        let mut previous_screenshot = None;
        let mut last_activity_time = Instant::now();
        loop {
            let is_full_frame = self.wait_for_subscriber();
            let start_time = Instant::now();
            // This also resets the changed area, so it is needed before a full frame too.
            let changes = desktop.screenshot_of_changes().log_error("capture the changed area");
            let screenshot = if is_full_frame {
                desktop.screenshot().log_error("capture the screen")
            } else {
                changes.flatten().filter(|changes| previous_screenshot.as_ref() != Some(changes))
            };
            if let Some(screenshot) = screenshot {
                let frame = encode_frame(&screenshot, is_full_frame);
                self.sender.send(frame).log_error("broadcast a frame");
                previous_screenshot = Some(screenshot);
                last_activity_time = start_time;
            }
            if last_activity_time.elapsed() < IDLE_THRESHOLD {
                std::thread::sleep(ACTIVE_CAPTURE_INTERVAL.saturating_sub(start_time.elapsed()));
            } else if self.wait_for_frame_request(IDLE_CAPTURE_INTERVAL) {
                last_activity_time = Instant::now();
            }
        }
    }

    /// Blocks until there is a subscriber. Returns whether a full frame is needed.
    fn wait_for_subscriber(&self) -> bool {
        let mut needs_full_frame = self.needs_full_frame.lock();
        while self.sender.receiver_count() == 0 {
            self.frame_requested.wait(&mut needs_full_frame);
        }
        std::mem::take(&mut *needs_full_frame)
    }

    /// Returns whether a frame was requested within `timeout`.
    fn wait_for_frame_request(&self, timeout: Duration) -> bool {
        !self.frame_requested.wait_for(&mut self.needs_full_frame.lock(), timeout).timed_out()
    }
}

/// Encodes x and y as little-endian `i32`s, then `is_full_frame` as one byte, then the PNG.
fn encode_frame(screenshot: &Screenshot, is_full_frame: bool) -> Bytes {
    let mut frame = Vec::new();
    frame.extend(screenshot.area.x.to_le_bytes());
    frame.extend(screenshot.area.y.to_le_bytes());
    frame.push(is_full_frame.into());
    frame.extend_from_slice(&screenshot.png);
    frame.into()
}

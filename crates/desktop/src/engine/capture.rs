//! Captures part of a window without the unrelated windows that overlap it.

use std::time::Duration;

use super::driver_client::DriverClient;
use crate::deadline::{Deadline, RetryResult, retry_with_reason};
use crate::protocol::{Rect, Screenshot, WindowCommand, WindowInfo, WindowKind, WindowList};

/// No event reports when a program has repainted a newly exposed area.
const REPAINT_DELAY: Duration = Duration::from_millis(150);

/// Captures `area` of `window`, including the window's own dialogs and menus. If the window is
/// minimized or covered, this raises it and fails the attempt.
pub fn capture_window_area(
    driver: &DriverClient,
    window: &WindowInfo,
    area: Rect,
    window_list: &WindowList,
    deadline: Deadline,
) -> RetryResult<Screenshot> {
    let reason =
        match window_list.windows.iter().find(|other| is_obscuring_window(other, window, area)) {
            Some(other) => format!("the window is covered by {}", other.short_description()),
            None if window.is_minimized => format!("{} is minimized", window.short_description()),
            None => return driver.capture_screenshot(Some(area), deadline),
        };
    driver.apply_window_command(window.id, WindowCommand::Focus, deadline)?;
    std::thread::sleep(REPAINT_DELAY);
    retry_with_reason(reason)
}

/// Returns whether `other` is an unrelated top-level window in front of `area` of `window`.
fn is_obscuring_window(other: &WindowInfo, window: &WindowInfo, area: Rect) -> bool {
    let is_in_front = other.layer > window.layer && other.bounds.intersection(area).is_some();
    let is_own_dialog = other.pid() == window.pid() && other.kind != WindowKind::Normal;
    let is_related = is_own_dialog || other.owner == Some(window.id);
    is_in_front && other.is_top_level() && !other.is_minimized && !is_related
}

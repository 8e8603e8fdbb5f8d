//! Conversions between the types of `belljar_sys` and those of the driver protocol.

use std::io::{self, ErrorKind};

use belljar_sys::windows::session;
use belljar_sys::windows::window::{Bounds, WindowHandle};

use crate::protocol::{DriverError, Rect, WindowId};

/// `belljar_sys` reports a destroyed window as `NotFound`, and a hung program as `TimedOut`.
impl From<io::Error> for DriverError {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            ErrorKind::NotFound => Self::NotFound,
            ErrorKind::TimedOut => Self::NoResponse,
            _ => Self::failed(error),
        }
    }
}

pub fn to_rect([x, y, width, height]: Bounds) -> Rect {
    Rect { x, y, width, height }
}

/// Returns `None` if `bounds` has no area.
pub fn to_nonempty_rect(bounds: Bounds) -> Option<Rect> {
    let rect = to_rect(bounds);
    (rect.width > 0 && rect.height > 0).then_some(rect)
}

/// Returns the smallest rectangle that contains every monitor.
pub fn get_screen_rect() -> Rect {
    to_rect(session::get_virtual_screen_bounds())
}

pub fn to_window_id(window: WindowHandle) -> WindowId {
    WindowId(window.0.into())
}

/// Fails with `NotFound` if the window no longer exists.
pub fn to_window_handle(id: WindowId) -> io::Result<WindowHandle> {
    match u32::try_from(id.0).map(WindowHandle) {
        Ok(window) if window.thread_and_process_ids().is_some() => Ok(window),
        _ => Err(ErrorKind::NotFound.into()),
    }
}

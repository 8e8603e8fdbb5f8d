//! Captures screenshots.

use std::io;

use belljar_common::LogError;
use belljar_sys::windows::{capture, session};

use super::conversions::{to_rect, to_window_handle};
use crate::protocol::{Rect, Screenshot, WindowInfo};

const BYTES_PER_PIXEL: usize = 4;

/// The BGRX pixels of a part of the screen.
struct Bitmap {
    bounds: Rect,
    pixels: Vec<u8>,
}

/// Captures `area` from the frontmost of `windows` that contains it, or else from the screen.
pub fn capture_area(area: Rect, windows: &[WindowInfo]) -> io::Result<Screenshot> {
    let frontmost_window = windows
        .iter()
        .filter(|window| window.is_top_level() && contains_rect(window.bounds, area))
        .max_by_key(|window| window.layer);
    let bitmap = match frontmost_window.and_then(|window| render_window(window, area)) {
        Some(bitmap) => bitmap,
        None => copy_screen(area)?,
    };
    let left = (area.x - bitmap.bounds.x).unsigned_abs() as usize;
    let top = (area.y - bitmap.bounds.y).unsigned_abs() as usize;
    let row_bytes = area.width.unsigned_abs() as usize * BYTES_PER_PIXEL;
    let bitmap_width = bitmap.bounds.width.unsigned_abs() as usize;
    Screenshot::from_bgrx(area, |first_row, output| {
        for (row, output_row) in (top + first_row..).zip(output.chunks_mut(row_bytes)) {
            let offset = (row * bitmap_width + left) * BYTES_PER_PIXEL;
            output_row.copy_from_slice(&bitmap.pixels[offset..][..row_bytes]);
        }
        Ok(())
    })
}

fn copy_screen(area: Rect) -> io::Result<Bitmap> {
    // The screen of a session that accepts no input is black or stale.
    if !session::is_input_desktop() {
        return Err(io::Error::other("the session's screen is not being rendered"));
    }
    Ok(Bitmap {
        bounds: area,
        pixels: capture::capture_screen([area.x, area.y, area.width, area.height])?,
    })
}

/// Asks a window that contains `area` to render itself.
fn render_window(info: &WindowInfo, area: Rect) -> Option<Bitmap> {
    let window = to_window_handle(info.id).log_error("find the window to capture")?;
    let bounds = to_rect(window.outer_bounds()?);
    if !contains_rect(bounds, area) {
        return None;
    }
    let pixels = capture::capture_window(window, bounds.width, bounds.height)
        .log_error("capture a window")?;
    // A window that cannot render itself still reports success, and leaves a uniform color.
    let (colors, _) = pixels.as_chunks::<BYTES_PER_PIXEL>();
    let is_uniform = colors.iter().all(|color| color[..3] == colors[0][..3]);
    (!is_uniform).then_some(Bitmap { bounds, pixels })
}

fn contains_rect(outer: Rect, inner: Rect) -> bool {
    outer.intersection(inner) == Some(inner)
}

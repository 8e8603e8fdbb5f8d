//! Screenshots, as top-down rows of BGRX pixels.

use std::io::{self, ErrorKind};
use std::ptr;

use windows_sys::Win32::Graphics::Gdi::*;
use windows_sys::Win32::Storage::Xps::PrintWindow;
use windows_sys::Win32::UI::WindowsAndMessaging::PW_RENDERFULLCONTENT;

use super::ffi::{check_bool, check_non_null, size_of_u32};
use super::window::{Bounds, WindowHandle};

const BYTES_PER_PIXEL: usize = 4;

/// Captures a region of the screen.
pub fn capture_screen([x, y, width, height]: Bounds) -> io::Result<Vec<u8>> {
    // SAFETY: both device contexts outlive the call, which clips to the bitmap.
    render_to_bitmap(width, height, |memory_dc, screen_dc| unsafe {
        BitBlt(memory_dc, 0, 0, width, height, screen_dc, x, y, SRCCOPY | CAPTUREBLT)
    })
}

/// Captures `window` even if it is occluded. `width` and `height` are those of its outer bounds.
pub fn capture_window(window: WindowHandle, width: i32, height: i32) -> io::Result<Vec<u8>> {
    // SAFETY: the device context outlives the call, which clips to the bitmap.
    render_to_bitmap(width, height, |memory_dc, _| unsafe {
        PrintWindow(window.as_raw(), memory_dc, PW_RENDERFULLCONTENT)
    })
}

/// Returns the pixels that `render` draws. Its arguments are the device contexts of a new bitmap
/// and of the screen, and its result is a `BOOL`.
fn render_to_bitmap(
    width: i32,
    height: i32,
    render: impl FnOnce(HDC, HDC) -> i32,
) -> io::Result<Vec<u8>> {
    let byte_count = compute_bitmap_size(width, height).ok_or(ErrorKind::InvalidInput)?;
    let header = BITMAPINFOHEADER {
        biSize: size_of_u32::<BITMAPINFOHEADER>(),
        biWidth: width,
        biHeight: -height,
        biPlanes: 1,
        biBitCount: 32,
        ..Default::default()
    };
    let bitmap_info = BITMAPINFO { bmiHeader: header, ..Default::default() };
    let mut pixels = ptr::null_mut();
    // SAFETY: a bitmap of this format has exactly `byte_count` bytes, which are read only between
    // its successful creation and its deletion. Each GDI object is released once, and GDI ignores a
    // null handle.
    unsafe {
        let screen_dc = GetDC(ptr::null_mut());
        let memory_dc = CreateCompatibleDC(screen_dc);
        let bitmap = CreateDIBSection(
            screen_dc,
            &raw const bitmap_info,
            DIB_RGB_COLORS,
            &raw mut pixels,
            ptr::null_mut(),
            0,
        );
        let image = check_non_null(bitmap).and_then(|bitmap| {
            SelectObject(memory_dc, bitmap);
            check_bool(render(memory_dc, screen_dc))?;
            GdiFlush();
            Ok(std::slice::from_raw_parts(pixels.cast::<u8>(), byte_count).to_vec())
        });
        DeleteDC(memory_dc);
        DeleteObject(bitmap);
        ReleaseDC(ptr::null_mut(), screen_dc);
        image
    }
}

/// Returns the size in bytes, or `None` if a dimension is negative or the size overflows.
fn compute_bitmap_size(width: i32, height: i32) -> Option<usize> {
    let width = usize::try_from(width).ok()?;
    let height = usize::try_from(height).ok()?;
    width.checked_mul(height)?.checked_mul(BYTES_PER_PIXEL)
}

//! Conversions between Rust's types and the conventions of the Windows API.

use std::ffi::OsStr;
use std::io;
use std::os::windows::ffi::OsStrExt;
use std::os::windows::io::{FromRawHandle, OwnedHandle};

use windows_sys::Win32::Foundation::{HANDLE, INVALID_HANDLE_VALUE};

/// Returns the error of `GetLastError` if `return_value` is `FALSE`.
pub fn check_bool(return_value: i32) -> io::Result<()> {
    if return_value == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// Returns `pointer`, or the error of `GetLastError` if `pointer` is null.
pub fn check_non_null<T>(pointer: *mut T) -> io::Result<*mut T> {
    if pointer.is_null() { Err(io::Error::last_os_error()) } else { Ok(pointer) }
}

/// Converts a COM error to an error whose message has the `HRESULT` and the system's description.
pub fn com_error_to_io(error: windows::core::Error) -> io::Error {
    io::Error::other(format!("{:#010X} {}", error.code().0, error.message().trim()))
}

/// Takes ownership of the `handle` that a call has just returned, or returns that call's error.
///
/// # Safety
///
/// A valid `handle` must have no other owner.
pub unsafe fn take_handle(handle: HANDLE) -> io::Result<OwnedHandle> {
    if handle.is_null() || handle == INVALID_HANDLE_VALUE {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: `handle` is open, and the caller guarantees that it has no other owner.
    Ok(unsafe { OwnedHandle::from_raw_handle(handle) })
}

/// Encodes `text` as NUL-terminated UTF-16. Fails if `text` contains a NUL.
pub fn to_wide_string(text: impl AsRef<OsStr>) -> io::Result<Vec<u16>> {
    let mut code_units: Vec<u16> = text.as_ref().encode_wide().collect();
    if code_units.contains(&0) {
        let message = "the string contains a NUL character";
        return Err(io::Error::new(io::ErrorKind::InvalidInput, message));
    }
    code_units.push(0);
    Ok(code_units)
}

/// Returns the part of `buffer` before the first NUL.
pub fn truncate_at_nul(buffer: &[u16]) -> &[u16] {
    buffer.split(|&code_unit| code_unit == 0).next().unwrap_or_default()
}

/// Decodes `buffer` up to the first NUL. Lossy, so only for text that is compared or displayed.
pub fn decode_wide_lossy(buffer: &[u16]) -> String {
    String::from_utf16_lossy(truncate_at_nul(buffer))
}

/// Returns the size of `T` in bytes, as the type that the Windows API uses for sizes.
pub fn size_of_u32<T>() -> u32 {
    u32::try_from(size_of::<T>()).unwrap_or(u32::MAX)
}

/// Converts `pointer` to an `LPARAM`, and exposes its provenance.
pub fn pointer_to_lparam<T>(pointer: *mut T) -> isize {
    pointer.expose_provenance().cast_signed()
}

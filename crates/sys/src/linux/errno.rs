//! The error convention of the C library.

use std::io;

/// Returns `return_value`, or the error in `errno` if `return_value` is -1.
pub fn check_errno<T: PartialEq + From<i8>>(return_value: T) -> io::Result<T> {
    if return_value == T::from(-1) { Err(io::Error::last_os_error()) } else { Ok(return_value) }
}

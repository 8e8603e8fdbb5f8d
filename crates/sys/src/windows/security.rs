//! Access control lists.

use std::ffi::c_void;
use std::os::windows::io::AsRawHandle;
use std::path::Path;
use std::{io, ptr};

use windows_sys::Win32::Foundation::LocalFree;
use windows_sys::Win32::Security::Authorization::{
    ConvertSidToStringSidW, ConvertStringSecurityDescriptorToSecurityDescriptorW, SDDL_REVISION_1,
};
use windows_sys::Win32::Security::{
    DACL_SECURITY_INFORMATION, GetTokenInformation, PROTECTED_DACL_SECURITY_INFORMATION,
    SetFileSecurityW, TOKEN_QUERY, TOKEN_USER, TokenUser,
};
use windows_sys::Win32::System::Threading::{GetCurrentProcess, OpenProcessToken};

use super::ffi::{check_bool, size_of_u32, take_handle, to_wide_string};

/// Restricts `directory`, and entries created in it later, to the current user and `SYSTEM`.
pub fn make_private(directory: &Path) -> io::Result<()> {
    let user_sid = get_current_user_sid()?;
    let sddl = to_wide_string(format!("D:P(A;OICI;FA;;;{user_sid})(A;OICI;FA;;;SY)"))?;
    let directory = to_wide_string(directory)?;
    let mut descriptor = LocalAllocation(ptr::null_mut());
    // SAFETY: `sddl` is NUL-terminated, and `descriptor` takes ownership of the allocation.
    check_bool(unsafe {
        ConvertStringSecurityDescriptorToSecurityDescriptorW(
            sddl.as_ptr(),
            SDDL_REVISION_1,
            &raw mut descriptor.0,
            ptr::null_mut(),
        )
    })?;
    let information = DACL_SECURITY_INFORMATION | PROTECTED_DACL_SECURITY_INFORMATION;
    // Unlike `SetNamedSecurityInfoW`, this call does not walk the tree below the directory.
    // SAFETY: `directory` is NUL-terminated, and `descriptor` is valid until it is dropped.
    check_bool(unsafe { SetFileSecurityW(directory.as_ptr(), information, descriptor.0) })
}

/// Returns the security identifier of the current user, in string form.
fn get_current_user_sid() -> io::Result<String> {
    /// The SID, of at most 68 bytes, follows the structure that points to it.
    #[derive(Default)]
    #[repr(C)]
    struct TokenUserBuffer {
        header: TOKEN_USER,
        sid: [u32; 17],
    }

    let mut raw_token = ptr::null_mut();
    // SAFETY: only `raw_token` is written, and the new handle has no other owner.
    let token = unsafe {
        check_bool(OpenProcessToken(GetCurrentProcess(), TOKEN_QUERY, &raw mut raw_token))?;
        take_handle(raw_token)?
    };
    let mut buffer = TokenUserBuffer::default();
    let mut length = 0;
    let mut sid_string = LocalAllocation(ptr::null_mut());
    // SAFETY: the pointer and size are those of `buffer`, and `Sid` points into `buffer`, which is
    // not moved. `sid_string` takes ownership of the allocation.
    unsafe {
        check_bool(GetTokenInformation(
            token.as_raw_handle(),
            TokenUser,
            (&raw mut buffer).cast(),
            size_of_u32::<TokenUserBuffer>(),
            &raw mut length,
        ))?;
        check_bool(ConvertSidToStringSidW(buffer.header.User.Sid, (&raw mut sid_string.0).cast()))?;
    }
    let code_units: Vec<u16> = (0..)
        // SAFETY: the string is NUL-terminated, and the iteration stops at the NUL.
        .map(|index| unsafe { *sid_string.0.cast::<u16>().add(index) })
        .take_while(|&code_unit| code_unit != 0)
        .collect();
    Ok(String::from_utf16_lossy(&code_units))
}

/// Owns memory that Windows has allocated with `LocalAlloc`.
struct LocalAllocation(*mut c_void);

impl Drop for LocalAllocation {
    fn drop(&mut self) {
        // SAFETY: the pointer is null, or comes from `LocalAlloc` and is freed exactly once.
        unsafe { LocalFree(self.0) };
    }
}

//! A table of process ids in named shared memory. One process writes the table, and other processes
//! in the same session read it.

use std::os::windows::io::AsRawHandle;
use std::sync::atomic::AtomicU32;
use std::{io, mem, ptr};

use windows_sys::Win32::Foundation::INVALID_HANDLE_VALUE;
use windows_sys::Win32::System::Memory::{
    CreateFileMappingW, FILE_MAP_WRITE, MapViewOfFile, PAGE_READWRITE,
};

use super::ffi::{check_non_null, size_of_u32, take_handle, to_wide_string};

/// A free slot contains 0.
pub type SharedPidTable = [AtomicU32; 4096];

/// Maps the table of the process `owner_pid`, and creates the table if it does not exist.
///
/// Each call adds a mapping that lasts until this process exits, so callers should keep the result.
pub fn map_pid_table(owner_pid: u32) -> io::Result<&'static SharedPidTable> {
    let name = to_wide_string(format!(r"Local\belljar-roster-{owner_pid}"))?;
    // SAFETY: `name` is NUL-terminated, and the new handle has no other owner.
    let section = unsafe {
        take_handle(CreateFileMappingW(
            INVALID_HANDLE_VALUE,
            ptr::null(),
            PAGE_READWRITE,
            0,
            size_of_u32::<SharedPidTable>(),
            name.as_ptr(),
        ))
    }?;
    // SAFETY: `section` is open, and Windows chooses the address of the view.
    let view = unsafe {
        MapViewOfFile(section.as_raw_handle(), FILE_MAP_WRITE, 0, 0, size_of::<SharedPidTable>())
    };
    let table = check_non_null(view.Value)?.cast::<SharedPidTable>();
    // The name exists only while a handle to the section is open.
    mem::forget(section);
    // SAFETY: the view is page-aligned, has the size of the table, and is never unmapped. The table
    // has only atomics, so other processes may write to it.
    Ok(unsafe { &*table })
}

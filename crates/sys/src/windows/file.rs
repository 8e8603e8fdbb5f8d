//! File metadata that the standard library does not expose.

use std::fs::File;
use std::os::windows::io::AsRawHandle;
use std::time::{Duration, SystemTime};

use windows_sys::Win32::Storage::FileSystem::{
    FILE_BASIC_INFO, FileBasicInfo, GetFileInformationByHandleEx,
};

use super::ffi::{check_bool, size_of_u32};

const NANOSECONDS_PER_TICK: u64 = 100;
/// The Unix epoch as a Windows file time, which counts ticks from the year 1601.
const UNIX_EPOCH_TICKS: u64 = 116_444_736_000_000_000;

/// Returns when the contents or attributes of `file` last changed, if its file system records that.
///
/// Backdating the modification time does not backdate the change time.
pub fn get_change_time(file: &File) -> Option<SystemTime> {
    let mut info = FILE_BASIC_INFO::default();
    // SAFETY: the pointer and size are those of `info`, which is the structure of `FileBasicInfo`.
    let result = check_bool(unsafe {
        GetFileInformationByHandleEx(
            file.as_raw_handle(),
            FileBasicInfo,
            (&raw mut info).cast(),
            size_of_u32::<FILE_BASIC_INFO>(),
        )
    });
    if let Err(error) = result {
        tracing::debug!(%error, "cannot read the change time of a file");
        return None;
    }
    let ticks = u64::try_from(info.ChangeTime).ok()?.checked_sub(UNIX_EPOCH_TICKS)?;
    let nanoseconds = ticks.checked_mul(NANOSECONDS_PER_TICK)?;
    SystemTime::UNIX_EPOCH.checked_add(Duration::from_nanos(nanoseconds))
}

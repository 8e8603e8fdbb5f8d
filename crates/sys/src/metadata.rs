//! File metadata in a form that is the same on all platforms.

use std::fs::Metadata;
use std::time::{SystemTime, UNIX_EPOCH};

/// Returns `st_mode`.
#[cfg(unix)]
pub fn file_mode(metadata: &Metadata) -> u32 {
    std::os::unix::fs::MetadataExt::mode(metadata)
}

/// Returns a Unix mode that reflects the read-only attribute of a file.
#[cfg(windows)]
pub fn file_mode(metadata: &Metadata) -> u32 {
    if metadata.is_file() && metadata.permissions().readonly() { 0o555 } else { 0o755 }
}

/// Returns `st_ctime`, which a program cannot set.
#[cfg(unix)]
pub fn change_time(metadata: &Metadata) -> SystemTime {
    use std::os::unix::fs::MetadataExt;
    let seconds = metadata.ctime().try_into().unwrap_or(0);
    let nanoseconds = metadata.ctime_nsec().try_into().unwrap_or(0);
    UNIX_EPOCH + std::time::Duration::new(seconds, nanoseconds)
}

/// Returns the time of the last write.
#[cfg(windows)]
pub fn change_time(metadata: &Metadata) -> SystemTime {
    metadata.modified().map_or(UNIX_EPOCH, |modified| modified.max(UNIX_EPOCH))
}

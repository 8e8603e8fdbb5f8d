//! File metadata and timestamps. Timestamps are nanoseconds since the Unix epoch.

use std::time::{Duration, SystemTime};

use borsh::{BorshDeserialize, BorshSerialize};

pub const NS_PER_SECOND: i64 = 1_000_000_000;
/// An upper bound on the timestamp granularity of a file system with subsecond timestamps.
const FINE_CLOCK_TICK_NS: i64 = NS_PER_SECOND / 50;
/// An upper bound on the timestamp granularity of a file system with whole seconds only.
const COARSE_CLOCK_TICK_NS: i64 = 3 * NS_PER_SECOND;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, BorshSerialize, BorshDeserialize)]
pub enum EntryType {
    File,
    Directory,
    Symlink,
    Special,
}

/// The metadata of a path. Once it [is stable](Self::is_stable_at), any modification changes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, BorshSerialize, BorshDeserialize)]
pub struct FileStat {
    pub entry_type: EntryType,
    pub mode: u32,
    pub size: u64,
    pub inode: u64,
    pub mtime_ns: i64,
    /// Unlike the mtime, the ctime cannot be set back.
    pub ctime_ns: i64,
}

impl FileStat {
    pub fn is_file(&self) -> bool {
        self.entry_type == EntryType::File
    }

    pub fn is_directory(&self) -> bool {
        self.entry_type == EntryType::Directory
    }

    /// Returns whether the clock tick of the ctime had ended at `time_ns`. Until then, another
    /// modification could leave the metadata unchanged.
    pub fn is_stable_at(&self, time_ns: i64) -> bool {
        let has_whole_seconds = self.ctime_ns % NS_PER_SECOND == 0;
        let tick_ns = if has_whole_seconds { COARSE_CLOCK_TICK_NS } else { FINE_CLOCK_TICK_NS };
        self.ctime_ns.saturating_add(tick_ns) < time_ns
    }
}

/// Clamps `time` to the range from the epoch to `i64::MAX` nanoseconds.
pub fn to_unix_ns(time: SystemTime) -> i64 {
    let elapsed = time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
    i64::try_from(elapsed.as_nanos()).unwrap_or(i64::MAX)
}

pub fn from_unix_ns(time_ns: i64) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_nanos(time_ns.try_into().unwrap_or(0))
}

pub fn current_time_ns() -> i64 {
    to_unix_ns(SystemTime::now())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn create_stat(ctime_ns: i64) -> FileStat {
        FileStat { entry_type: EntryType::File, mode: 0, size: 0, inode: 0, mtime_ns: 0, ctime_ns }
    }

    #[test]
    fn stat_is_stable_only_after_its_clock_tick() {
        let fine_ctime = 100 * NS_PER_SECOND + 1;
        assert!(!create_stat(fine_ctime).is_stable_at(fine_ctime + NS_PER_SECOND / 100));
        assert!(create_stat(fine_ctime).is_stable_at(fine_ctime + NS_PER_SECOND / 10));

        let coarse_ctime = 100 * NS_PER_SECOND;
        assert!(!create_stat(coarse_ctime).is_stable_at(coarse_ctime + 2 * NS_PER_SECOND));
        assert!(create_stat(coarse_ctime).is_stable_at(coarse_ctime + 4 * NS_PER_SECOND));
    }
}

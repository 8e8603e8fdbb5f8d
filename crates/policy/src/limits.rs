//! Resource limits, and the syntax of their values.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::source::Sourced;

/// No program starts in less memory, so a smaller value means that the unit was omitted.
const MIN_MEMORY_BYTES: u64 = 1 << 20;
const MAX_TIMEOUT: Duration = Duration::from_secs(10 * 365 * 24 * 60 * 60);
/// Linux's `PID_MAX_LIMIT`.
const MAX_PROCESS_COUNT: u32 = 1 << 22;
const INVALID_PROCESS_COUNT: &str = "it is not from 1 to 4194304";

/// One limit on a command and its descendants.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Limit {
    /// `--timeout`
    Time(Duration),
    /// `--memory`, in bytes.
    Memory(u64),
    /// `--pids`
    Processes(u32),
}

impl fmt::Display for Limit {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Time(time) => write!(formatter, "{} of time", humantime::format_duration(time)),
            Self::Memory(bytes) => write!(formatter, "{} MiB of memory", bytes >> 20),
            Self::Processes(count) => write!(formatter, "{count} processes"),
        }
    }
}

/// The limits of one run.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Limits {
    /// The maximum duration.
    pub timeout: Option<Sourced<Duration>>,
    /// The maximum memory use, in bytes.
    pub memory: Option<Sourced<u64>>,
    /// The maximum number of processes.
    pub pids: Option<Sourced<u32>>,
}

impl Limits {
    /// Iterates over the limits that are set.
    pub fn iter(&self) -> impl Iterator<Item = Sourced<Limit>> {
        let time = self.timeout.as_ref().map(|time| time.with_value(Limit::Time(time.value)));
        let memory = self.memory.as_ref().map(|size| size.with_value(Limit::Memory(size.value)));
        let pids = self.pids.as_ref().map(|count| count.with_value(Limit::Processes(count.value)));
        [time, memory, pids].into_iter().flatten()
    }
}

pub(crate) fn validate_timeout(timeout: &Duration) -> Result<(), &'static str> {
    if timeout.is_zero() {
        Err("the command would have no time at all")
    } else if *timeout > MAX_TIMEOUT {
        Err("it is more than ten years")
    } else {
        Ok(())
    }
}

pub(crate) fn validate_memory(bytes: &u64) -> Result<(), &'static str> {
    if *bytes < MIN_MEMORY_BYTES {
        return Err("it is less than 1M; give a unit, as in 512M or 4G");
    }
    Ok(())
}

pub(crate) fn validate_process_count(count: &u32) -> Result<(), &'static str> {
    if !(1..=MAX_PROCESS_COUNT).contains(count) {
        return Err(INVALID_PROCESS_COUNT);
    }
    Ok(())
}

pub(crate) fn parse_process_count(text: &str) -> Result<u32, &'static str> {
    text.parse().map_err(|_| INVALID_PROCESS_COUNT)
}

/// Parses a number of seconds, or a duration with units such as `90s`, `1.5h` or `1h30m`.
pub fn parse_duration(text: &str) -> Result<Duration, &'static str> {
    if let Ok(seconds) = text.parse()
        && let Ok(duration) = Duration::try_from_secs_f64(seconds)
    {
        return Ok(duration);
    }
    // humantime would parse an uppercase `M` as months.
    humantime::parse_duration(&text.to_ascii_lowercase())
        .map_err(|_| "it is not a time such as 90s, 15m or 2h")
}

/// Parses a number of bytes, or a size such as `512M` or `1.5GiB`. Each unit is a power of 1024.
pub fn parse_size(text: &str) -> Result<u64, &'static str> {
    const INVALID_SIZE: &str = "it is not a size such as 512M or 4G";
    let text = text.to_ascii_lowercase();
    let number = text.trim_end_matches(|character: char| character.is_ascii_alphabetic());
    let unit_bytes: u64 = match &text[number.len()..] {
        "" | "b" => 1,
        "k" | "kb" | "ki" | "kib" => 1 << 10,
        "m" | "mb" | "mi" | "mib" => 1 << 20,
        "g" | "gb" | "gi" | "gib" => 1 << 30,
        "t" | "tb" | "ti" | "tib" => 1 << 40,
        _ => return Err(INVALID_SIZE),
    };
    let unit_count: f64 = number.trim().parse().map_err(|_| INVALID_SIZE)?;
    let bytes = unit_count * unit_bytes as f64;
    // Unlike a cast, parsing rejects a value that is negative, infinite or too large.
    format!("{bytes:.0}").parse().map_err(|_| INVALID_SIZE)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parses_durations() {
        for (text, seconds) in [("90", 90.0), ("0.5", 0.5), ("10M", 600.0), ("1h30m", 5400.0)] {
            assert_eq!(parse_duration(text), Ok(Duration::from_secs_f64(seconds)), "{text}");
        }
        for text in ["", "-1", "inf", "soon", "1,5h"] {
            assert!(parse_duration(text).is_err(), "{text}");
        }
    }

    #[test]
    fn parses_sizes() {
        for (text, bytes) in [("512m", 512 << 20), ("1.5 GiB", 3 << 29), ("4GB", 4 << 30), ("9", 9)]
        {
            assert_eq!(parse_size(text), Ok(bytes), "{text}");
        }
        for text in ["", "G", "-1G", "1,5G", "4X", "inf G", "1e30"] {
            assert!(parse_size(text).is_err(), "{text}");
        }
    }
}

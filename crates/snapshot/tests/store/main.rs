//! Tests of the public API, in temporary directories.

mod apply;
mod concurrency;
mod corruption;
mod crashes;
#[cfg(target_os = "linux")]
mod linux;
mod restore;
mod round_trip;
mod runs;
mod scale;
mod scan;
mod serialization;
mod snapshots;
mod support;

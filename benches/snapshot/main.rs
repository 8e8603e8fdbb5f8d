//! Compares snapshots and checkpoints with git and restic. See docs/performance.md.

#[cfg(target_os = "linux")]
mod cases;
#[cfg(target_os = "linux")]
mod fixture;
#[cfg(target_os = "linux")]
mod scale;
#[cfg(target_os = "linux")]
#[path = "../support/mod.rs"]
mod support;

#[cfg(target_os = "linux")]
fn main() {
    support::rerun_unprivileged_if_root();
    support::run_cases(&[
        ("checkpoints", cases::measure_checkpoints),
        ("linux", cases::measure_linux_source),
        ("thousand", scale::measure_thousand_snapshots),
        ("million", scale::measure_million_files),
        ("huge", scale::measure_huge_files),
    ]);
}

#[cfg(not(target_os = "linux"))]
fn main() {}

//! Compares commands in a box with bubblewrap and with the host. See docs/performance.md.

#[cfg(target_os = "linux")]
mod cases;
#[cfg(target_os = "linux")]
mod fixture;
#[cfg(target_os = "linux")]
mod network;
#[cfg(target_os = "linux")]
mod scale;
#[cfg(target_os = "linux")]
#[path = "../support/mod.rs"]
mod support;

#[cfg(target_os = "linux")]
fn main() {
    network::run_client_if_requested();
    support::rerun_unprivileged_if_root();
    support::run_cases(&[
        ("warm", cases::measure_warm_start),
        ("idle", cases::measure_idle_start),
        ("dirty", cases::measure_start_with_dirty_pages),
        ("work", cases::measure_workloads),
        ("pty", cases::measure_pty_throughput),
        ("memory", cases::measure_memory),
        ("listed", cases::measure_start_with_allowlist),
        ("proxy", network::measure_proxy),
        ("overlay", scale::measure_large_overlay),
        ("boxes", scale::measure_many_boxes),
        ("denied", scale::measure_denied_paths),
        ("globs", scale::measure_deny_globs),
    ]);
}

#[cfg(not(target_os = "linux"))]
fn main() {}

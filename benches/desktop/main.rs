//! Compares desktop automation with pyatspi and xa11y. See docs/performance.md.

#[cfg(target_os = "linux")]
mod cases;
#[cfg(target_os = "linux")]
mod fixture;
#[cfg(target_os = "linux")]
mod frontends;
#[cfg(target_os = "linux")]
#[path = "../support/mod.rs"]
mod support;

#[cfg(target_os = "linux")]
fn main() {
    if !fixture::is_bench_subprocess() {
        support::rerun_unprivileged_if_root();
        fixture::run_in_subprocess();
        return;
    }
    support::run_cases(&[
        ("gtk", cases::measure_gtk_trees),
        ("qt", cases::measure_qt_trees),
        ("click", cases::measure_clicks_and_screenshots),
        ("start", cases::measure_desktop_start),
        ("endurance", cases::measure_driver_memory),
        ("fronts", frontends::measure_small_window),
        ("large", frontends::measure_large_window),
        ("studio", frontends::measure_studio),
        ("commands", frontends::measure_commands),
    ]);
}

#[cfg(not(target_os = "linux"))]
fn main() {}

//! Compares durations, and prints the results as the tables of docs/performance.md.

use std::fmt::Display;
use std::time::Duration;

/// Calls each of `samplers` `round_count` times, and returns the median duration of each.
///
/// The calls are interleaved, so that a burst of load on the machine affects all samplers equally.
pub fn measure_medians<const N: usize>(
    round_count: usize,
    mut samplers: [&mut dyn FnMut() -> Duration; N],
) -> [Duration; N] {
    let mut samples = [const { Vec::new() }; N];
    for _ in 0..round_count {
        for (durations, sampler) in samples.iter_mut().zip(&mut samplers) {
            durations.push(sampler());
        }
    }
    samples.map(|mut durations| {
        durations.sort();
        durations[durations.len() / 2]
    })
}

pub fn print_table_header() {
    println!("| Measure | belljar | Peer | Ratio | Target |\n|---|---|---|---|---|");
}

/// Prints a row that compares belljar's `duration` with `peer_duration`.
///
/// A `target` that is a maximum ratio, or has the form `N ms more`, is marked if it is missed.
pub fn print_comparison(
    label: &str,
    duration: Duration,
    peer_name: &str,
    peer_duration: Duration,
    target: &str,
) {
    let ratio = (duration.div_duration_f64(peer_duration) * 100.0).round() / 100.0;
    let max_extra_millis = target.strip_suffix(" ms more").and_then(|number| number.parse().ok());
    let is_missed = match max_extra_millis {
        Some(millis) => duration > peer_duration + Duration::from_millis(millis),
        None => target.parse().is_ok_and(|max_ratio: f64| ratio > max_ratio),
    };
    let marker = if is_missed { ", **missed**" } else { "" };
    let duration = format_duration(duration);
    let peer_duration = format_duration(peer_duration);
    println!(
        "| {label} | {duration} | {peer_name}: {peer_duration} | {ratio:.2} | {target}{marker} |"
    );
}

/// Prints a row that has no peer.
pub fn print_measurement(label: &str, value: impl Display, target: &str) {
    println!("| {label} | {value} | | | {target} |");
}

/// Formats `duration` with two or three significant digits.
pub fn format_duration(duration: Duration) -> String {
    let (value, unit) = match duration.as_secs_f64() {
        seconds @ 1.0.. => (seconds, "s"),
        seconds @ 0.001.. => (seconds * 1e3, "ms"),
        seconds => (seconds * 1e6, "µs"),
    };
    let precision = if value < 10.0 { 2 } else { 0 };
    format!("{value:.precision$} {unit}")
}

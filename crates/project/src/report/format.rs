//! Formats single values.

use std::fmt::Display;
use std::path::Path;
use std::time::SystemTime;

use belljar_common::escape::escape_for_display;
use belljar_policy::HostEnvironment;
use belljar_snapshot::{ChangeCounts, GitSetting, RunAction, SkipReason, SkippedPath};

const MAX_NAMED_SKIPPED_PATHS: usize = 3;

/// Formats an absolute `path` as a user would type it: relative to the project or to `~`, or whole.
pub fn format_path(host: &HostEnvironment, path: &Path) -> String {
    if let Ok(relative_path) = path.strip_prefix(&host.project) {
        if relative_path.is_empty() {
            return ".".into();
        }
        return escape_for_display(relative_path).to_string();
    }
    match host.home_directory().and_then(|home| path.strip_prefix(home).ok()) {
        Some(relative_path) => escape_for_display(&Path::new("~").join(relative_path)).to_string(),
        None => escape_for_display(path).to_string(),
    }
}

/// Formats a number of bytes with a binary unit and one decimal.
pub fn format_size(bytes: u64) -> String {
    const UNITS: [(u64, &str); 3] = [(1 << 30, "GiB"), (1 << 20, "MiB"), (1 << 10, "KiB")];
    match UNITS.into_iter().find(|(unit_bytes, _)| bytes >= *unit_bytes) {
        Some((unit_bytes, unit)) => format!("{:.1} {unit}", bytes as f64 / unit_bytes as f64),
        None => format!("{bytes} B"),
    }
}

/// Formats `counts` as `2 added, 1 in git`.
pub fn format_counts(counts: &ChangeCounts) -> String {
    let ChangeCounts { added, changed, deleted, git } = *counts;
    join_counts(&[(added, "added"), (changed, "changed"), (deleted, "deleted"), (git, "in git")])
}

/// Joins the counts that are not zero, each followed by its label.
pub(super) fn join_counts(counts: &[(u64, &str)]) -> String {
    let nonzero_counts = counts.iter().filter(|(count, _)| *count > 0);
    let parts: Vec<_> = nonzero_counts.map(|(count, label)| format!("{count} {label}")).collect();
    if parts.is_empty() { "none".into() } else { parts.join(", ") }
}

/// Formats what a run was: its command line, or belljar's own operation in parentheses.
pub fn format_action(action: &RunAction) -> String {
    match action {
        RunAction::Command(command_line) => escape_for_display(command_line).to_string(),
        RunAction::Restore(name) => format!("(snap restore {name})"),
        RunAction::Undo(run) => format!("(undo {run})"),
        RunAction::Apply => "(apply)".into(),
    }
}

/// Formats `setting` as `KEY = VALUE in FILE`.
pub fn format_git_setting(setting: &GitSetting) -> String {
    let key = escape_for_display(&setting.key);
    let value = escape_for_display(&setting.value);
    format!("{key} = {value} in {}", escape_for_display(&setting.file))
}

/// Formats in one line what a scan could not save, or returns `None` if `paths` is empty.
///
/// `scan_kind` is `checkpoint` or `snapshot`.
pub fn format_skipped_paths(scan_kind: &str, paths: &[SkippedPath]) -> Option<String> {
    if paths.is_empty() {
        return None;
    }
    let mut descriptions = Vec::new();
    for skipped in paths.iter().take(MAX_NAMED_SKIPPED_PATHS) {
        let reason = match skipped.reason {
            SkipReason::Oversized(bytes) => format_size(bytes),
            SkipReason::Unreadable => "unreadable".into(),
            SkipReason::TooDeep => "nested too deep".into(),
        };
        descriptions.push(format!("{} ({reason})", escape_for_display(&skipped.path)));
    }
    if paths.len() > MAX_NAMED_SKIPPED_PATHS {
        descriptions.push(format!("and {} more", paths.len() - MAX_NAMED_SKIPPED_PATHS));
    }
    Some(format!("the {scan_kind} skips {}", descriptions.join(", ")))
}

pub fn to_timestamp(time: SystemTime) -> jiff::Timestamp {
    time.try_into().unwrap_or_default()
}

pub(super) fn format_local_time(time: SystemTime) -> impl Display {
    jiff::tz::TimeZone::system().to_datetime(to_timestamp(time)).strftime("%Y-%m-%d %H:%M:%S")
}

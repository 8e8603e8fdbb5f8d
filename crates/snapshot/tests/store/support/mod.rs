//! Fixtures and helpers that all store tests share.

mod files;
mod fixture;
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
pub mod platform;
pub mod random;

use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use belljar_snapshot::{ChangeKind, ChangeSet, SkippedEdit, SkippedEditReason};
#[cfg(target_os = "linux")]
pub use files::EntryState;
pub use files::{FileTree, read_tree};
pub use fixture::Fixture;

/// Waits until the files written so far are old enough for the scan cache to trust their metadata.
pub fn wait_for_clock_tick() {
    std::thread::sleep(Duration::from_millis(50));
}

/// Formats `changes` like `git status --short`.
pub fn format_changes(changes: &ChangeSet) -> Vec<String> {
    let mut lines = Vec::new();
    for change in changes.paths.iter() {
        let status = match change.kind {
            ChangeKind::Added => 'A',
            ChangeKind::Changed => 'M',
            ChangeKind::Deleted => 'D',
        };
        lines.push(format!("{status} {}", change.path.display()).replace('\\', "/"));
    }
    lines
}

pub fn create_skipped_edit(path: impl Into<PathBuf>, reason: SkippedEditReason) -> SkippedEdit {
    SkippedEdit { path: path.into(), reason }
}

/// Adds the arguments that run only the calling test. `command` must end with this test program.
pub fn select_current_test(command: &mut Command) -> &mut Command {
    command.args(["--exact", std::thread::current().name().unwrap(), "--nocapture"])
}

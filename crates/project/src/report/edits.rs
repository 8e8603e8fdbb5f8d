//! Writes what an undo, a restore or an apply does.

use std::io::{self, Write};
use std::path::PathBuf;

use belljar_common::escape::escape_for_display;
use belljar_policy::HostEnvironment;
use belljar_snapshot::{GitSetting, RestorePlan, RunInfo, SkippedEdit, SnapshotInfo};

use super::format::{format_action, format_git_setting, format_size};
use super::path_list::{write_overlay_paths, write_project_paths};
use crate::results::{ApplyReport, EditReport, UndoReport};

/// Writes what the undo of `run` will do.
pub fn write_undo_plan(
    output: &mut dyn Write,
    host: &HostEnvironment,
    run: &RunInfo,
    plan: &RestorePlan,
) -> io::Result<()> {
    write_undo_heading(output, run)?;
    write_project_paths(output, host, &plan.changes)?;
    write_reverted_git_settings(output, &plan.git_settings)?;
    write_skipped_edits(output, &plan.skipped)?;
    write_skipped_git_directories(output, &plan.skipped_git_directories)
}

/// Writes what an undo did.
pub fn write_undo(
    output: &mut dyn Write,
    host: &HostEnvironment,
    report: &UndoReport,
) -> io::Result<()> {
    write_undo_heading(output, &report.undone_run)?;
    write_edits(output, host, &report.edits)
}

/// Writes what the restore of the snapshot `name` did.
pub fn write_restore(
    output: &mut dyn Write,
    host: &HostEnvironment,
    name: &str,
    report: &EditReport,
) -> io::Result<()> {
    writeln!(output, "Restored snapshot {name}:")?;
    write_edits(output, host, report)
}

/// Writes what an apply did.
pub fn write_apply(
    output: &mut dyn Write,
    host: &HostEnvironment,
    report: &ApplyReport,
) -> io::Result<()> {
    write_project_paths(output, host, &report.edits.changes)?;
    write_apply_exceptions(output, host, report)
}

/// Writes [`write_apply`] without the applied paths, for a caller that has listed them in a prompt.
pub fn write_apply_exceptions(
    output: &mut dyn Write,
    host: &HostEnvironment,
    report: &ApplyReport,
) -> io::Result<()> {
    write_skipped_edits(output, &report.edits.skipped)?;
    if !report.deletions.is_empty() {
        writeln!(output, "Deleted only in the box; --deletions deletes these on the host:")?;
        write_overlay_paths(output, host, &report.deletions)?;
    }
    if !report.conflicts.is_empty() {
        writeln!(output, "Refused:")?;
        write_overlay_paths(output, host, &report.conflicts)?;
    }
    write_undo_hint(output, &report.edits)
}

/// Writes the name and the size of a new snapshot.
pub fn write_created_snapshot(output: &mut dyn Write, snapshot: &SnapshotInfo) -> io::Result<()> {
    let SnapshotInfo { name, file_count, byte_count, .. } = snapshot;
    writeln!(output, "Created snapshot {name}: {file_count} files, {}.", format_size(*byte_count))
}

/// Writes one line per skipped path, with the reason.
pub fn write_skipped_edits(output: &mut dyn Write, edits: &[SkippedEdit]) -> io::Result<()> {
    for edit in edits {
        writeln!(output, "  left     {}  ({})", escape_for_display(&edit.path), edit.reason)?;
    }
    Ok(())
}

/// Writes the command that reverts the edits of `report`.
pub fn write_undo_hint(output: &mut dyn Write, report: &EditReport) -> io::Result<()> {
    match report.run {
        Some(run) => writeln!(output, "To get back to how things were before: belljar undo {run}"),
        None => writeln!(output, "Nothing was changed."),
    }
}

fn write_edits(
    output: &mut dyn Write,
    host: &HostEnvironment,
    report: &EditReport,
) -> io::Result<()> {
    write_project_paths(output, host, &report.changes)?;
    write_reverted_git_settings(output, &report.reverted_git_settings)?;
    write_skipped_edits(output, &report.skipped)?;
    write_skipped_git_directories(output, &report.skipped_git_directories)?;
    write_undo_hint(output, report)
}

fn write_undo_heading(output: &mut dyn Write, run: &RunInfo) -> io::Result<()> {
    writeln!(output, "Undoing run {}: {}", run.id, format_action(&run.action))
}

fn write_reverted_git_settings(output: &mut dyn Write, settings: &[GitSetting]) -> io::Result<()> {
    for setting in settings {
        writeln!(output, "  removed  {}", format_git_setting(setting))?;
    }
    Ok(())
}

fn write_skipped_git_directories(
    output: &mut dyn Write,
    directories: &[PathBuf],
) -> io::Result<()> {
    for directory in directories {
        let path = escape_for_display(directory);
        writeln!(output, "  left     {path}  (commits stay, unless you add --git)")?;
    }
    Ok(())
}

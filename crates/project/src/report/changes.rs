//! Writes what a run, a box or the project has changed.

use std::io::{self, Write};

use belljar_policy::HostEnvironment;
use belljar_sandbox::OverlayChange;
use belljar_snapshot::ChangeList;

use super::collapse::{ChangedPath, Line, collapse_changes};
use super::diff::{DiffStyle, write_overlay_diff};
use super::format::{format_action, format_git_setting};
use super::path_list::{write_overlay_paths, write_project_paths};
use crate::results::{RunChanges, SnapshotDiff};

/// Writes the first part of `belljar changes`: a run and its changes to the project.
pub fn write_run_changes(
    output: &mut dyn Write,
    host: &HostEnvironment,
    changes: &RunChanges,
) -> io::Result<()> {
    let run = &changes.run;
    let undone_note = if run.undone { ", since undone" } else { "" };
    writeln!(output, "Run {}{undone_note}: {}", run.id, format_action(&run.action))?;
    write_project_paths(output, host, &changes.paths)?;
    for setting in &changes.git_settings {
        writeln!(output, "  makes git run a program: {}", format_git_setting(setting))?;
    }
    Ok(())
}

/// Writes the second part of `belljar changes`: an empty line, and what the box holds.
pub fn write_overlay_changes(
    output: &mut dyn Write,
    host: &HostEnvironment,
    changes: &[OverlayChange],
) -> io::Result<()> {
    if changes.is_empty() {
        return writeln!(output, "\nThe box holds no changes.");
    }
    writeln!(
        output,
        "\nKept in the box (`belljar apply` moves them to the host, `belljar reset` discards them):"
    )?;
    write_overlay_paths(output, host, changes)
}

/// Writes the diff of each of the sorted `changes` that is not inside a collapsed directory.
pub fn write_overlay_patch(
    output: &mut dyn Write,
    host: &HostEnvironment,
    changes: &[OverlayChange],
    style: DiffStyle,
) -> io::Result<()> {
    collapse_changes(host, changes.iter().map(ChangedPath::from), |line| {
        if let Line::Single(listed) = line
            && let Ok(index) = changes.binary_search_by(|change| change.path.cmp(&listed.path))
        {
            write_overlay_diff(output, host, &changes[index], style)?;
        }
        Ok(())
    })
}

/// Writes the paths that have changed since the snapshot `name`.
pub fn write_snapshot_changes(
    output: &mut dyn Write,
    host: &HostEnvironment,
    name: &str,
    changes: &ChangeList,
) -> io::Result<()> {
    if changes.is_empty() {
        return writeln!(output, "Nothing has changed since snapshot {name}.");
    }
    writeln!(output, "Since snapshot {name}:")?;
    write_project_paths(output, host, changes)
}

/// Writes [`write_snapshot_changes`], then the patch.
pub fn write_snapshot_diff(
    output: &mut dyn Write,
    host: &HostEnvironment,
    name: &str,
    diff: &SnapshotDiff,
) -> io::Result<()> {
    write_snapshot_changes(output, host, name, &diff.paths)?;
    output.write_all(&diff.patch)
}

//! Writes a list of changed paths.

use std::io::{self, Write};
use std::path::MAIN_SEPARATOR_STR;

use belljar_policy::HostEnvironment;
use belljar_sandbox::OverlayChange;
use belljar_snapshot::{ChangeKind, ChangeList};

use super::collapse::{ChangedPath, Line, collapse_changes};
use super::format::{format_path, join_counts};

/// Writes one line per change of a box, or one per large directory.
pub fn write_overlay_paths(
    output: &mut dyn Write,
    host: &HostEnvironment,
    changes: &[OverlayChange],
) -> io::Result<()> {
    write_paths(output, host, changes.iter().map(ChangedPath::from))
}

pub(super) fn write_project_paths(
    output: &mut dyn Write,
    host: &HostEnvironment,
    changes: &ChangeList,
) -> io::Result<()> {
    write_paths(output, host, changes.iter().map(|change| ChangedPath::from_change(host, &change)))
}

pub(super) fn write_paths(
    output: &mut dyn Write,
    host: &HostEnvironment,
    changes: impl IntoIterator<Item = ChangedPath>,
) -> io::Result<()> {
    collapse_changes(host, changes, |line| match line {
        Line::Single(change) => {
            let path = format_path(host, &change.path);
            let separator = if change.is_directory { MAIN_SEPARATOR_STR } else { "" };
            let warning =
                if change.is_outdated { "  (hides a newer version on the host)" } else { "" };
            writeln!(output, "  {:<8} {path}{separator}{warning}", get_kind_label(change.kind))
        }
        Line::Collapsed { directory, kind, totals } => {
            let path = format_path(host, &directory);
            let counts = join_counts(&[
                (totals.added_files, "added"),
                (totals.changed_files, "changed"),
                (totals.deleted_files, "deleted"),
                (totals.outdated_paths, "hiding a newer version on the host"),
            ]);
            let label = get_kind_label(kind);
            writeln!(output, "  {label:<8} {path}{MAIN_SEPARATOR_STR}  (files: {counts})")
        }
    })
}

fn get_kind_label(kind: ChangeKind) -> &'static str {
    match kind {
        ChangeKind::Added => "added",
        ChangeKind::Changed => "changed",
        ChangeKind::Deleted => "deleted",
    }
}

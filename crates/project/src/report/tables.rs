//! Writes the tables of runs, snapshots and boxes.

use std::io::{self, Write};

use belljar_common::escape::escape_for_display;
use belljar_snapshot::{RunInfo, RunStatus, SnapshotInfo};

use super::format::{format_action, format_counts, format_local_time, format_size};
use crate::results::{BoxInfo, BoxStatus};

/// Writes the output of `belljar runs`.
pub fn write_run_table(output: &mut dyn Write, runs: &[RunInfo]) -> io::Result<()> {
    if runs.is_empty() {
        return writeln!(output, "No run has changed this project.");
    }
    let counts: Vec<_> = runs.iter().map(|run| format_counts(&run.counts)).collect();
    let width = counts.iter().map(String::len).fold("CHANGES".len(), usize::max);
    writeln!(output, " RUN  {:<19}  STATUS  {:<width$}  COMMAND", "STARTED", "CHANGES")?;
    for (run, counts) in runs.iter().zip(&counts) {
        let status = match run.status {
            _ if run.undone => "undone".into(),
            RunStatus::Exited(exit_code) => exit_code.to_string(),
            RunStatus::Interrupted => "killed".into(),
        };
        let started = format_local_time(run.started);
        let command = format_action(&run.action);
        writeln!(output, "{:>4}  {started}  {status:<6}  {counts:<width$}  {command}", run.id)?;
    }
    Ok(())
}

/// Writes the output of `belljar snap list`.
pub fn write_snapshot_table(output: &mut dyn Write, snapshots: &[SnapshotInfo]) -> io::Result<()> {
    if snapshots.is_empty() {
        return writeln!(output, "This project has no snapshots.");
    }
    writeln!(output, "{:<19}  {:>8}  {:>10}  NAME", "CREATED", "FILES", "SIZE")?;
    for SnapshotInfo { name, created, file_count, byte_count } in snapshots {
        let created = format_local_time(*created);
        writeln!(output, "{created}  {file_count:>8}  {:>10}  {name}", format_size(*byte_count))?;
    }
    Ok(())
}

/// Writes the output of `belljar boxes`.
pub fn write_box_table(output: &mut dyn Write, boxes: &[BoxInfo]) -> io::Result<()> {
    writeln!(output, "{:<12}  {:<8}  {:>10}  PROJECT", "BOX", "STATE", "SIZE")?;
    for info in boxes {
        let status = match info.status {
            BoxStatus::Running => "running",
            BoxStatus::Idle => "idle",
            BoxStatus::Orphaned => "orphaned",
        };
        let size = format_size(info.disk_usage);
        let project = escape_for_display(&info.project);
        writeln!(output, "{:.12}  {status:<8}  {size:>10}  {project}", info.name)?;
    }
    Ok(())
}

//! `belljar snap`

use std::path::PathBuf;

use belljar_common::Result;
use belljar_project::records::{SnapshotRecord, convert_all};
use belljar_project::{ProjectContext, RestoreOptions, report};

use crate::ui;

#[derive(clap::Args)]
pub struct SnapArgs {
    #[command(subcommand)]
    subcommand: SnapCommand,
}

#[derive(clap::Subcommand)]
enum SnapCommand {
    /// Save the current state of the project
    Create { name: String },
    /// List the project's snapshots
    List {
        /// Print the list as JSON
        #[arg(long)]
        json: bool,
    },
    /// Restore the project from a snapshot, after saving its current state
    Restore {
        name: String,
        /// Restore only these paths
        paths: Vec<PathBuf>,
        /// Restore .git too, which discards later commits
        #[arg(long)]
        git: bool,
        /// Restore into this directory instead of the project
        #[arg(long = "to", value_name = "DIR")]
        destination: Option<PathBuf>,
    },
    /// Show what has changed since a snapshot
    Diff { name: String },
    /// Delete a snapshot
    Delete { name: String },
}

pub fn run_snap_command(context: &ProjectContext, args: SnapArgs) -> Result<()> {
    let host = context.host();
    match args.subcommand {
        SnapCommand::Create { name } => {
            let created = context.create_snapshot(&name)?;
            if let Some(notice) = report::format_skipped_paths("snapshot", &created.skipped) {
                ui::print_notice(notice);
            }
            ui::print(|output| report::write_created_snapshot(output, &created.snapshot))
        }
        SnapCommand::List { json } => {
            let snapshots = context.list_snapshots()?;
            if json {
                return ui::print_json(&convert_all::<_, SnapshotRecord>(&snapshots));
            }
            ui::print(|output| report::write_snapshot_table(output, &snapshots))
        }
        SnapCommand::Restore { name, paths, git, destination } => {
            let options = RestoreOptions { paths, include_git: git, destination };
            let edits = context.restore_snapshot(&name, options)?;
            ui::print(|output| report::write_restore(output, host, &name, &edits))
        }
        SnapCommand::Diff { name } => {
            let changes = context.diff_snapshot(&name)?;
            ui::print(|output| {
                report::write_snapshot_changes(output, host, &name, &changes.paths)?;
                report::write_patch(output, &changes, ui::get_diff_style())
            })
        }
        SnapCommand::Delete { name } => {
            context.delete_snapshot(&name)?;
            ui::print(|output| writeln!(output, "Deleted snapshot {name}."))
        }
    }
}

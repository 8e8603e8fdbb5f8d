//! `belljar changes [RUN]`

use belljar_common::Result;
use belljar_project::records::ChangesRecord;
use belljar_project::{ProjectContext, RunId, report};

use crate::ui;

#[derive(clap::Args)]
pub struct ChangesArgs {
    /// A number from `belljar runs` [default: the newest]
    run: Option<RunId>,
    /// Show the changed lines too
    #[arg(long)]
    diff: bool,
    /// Print every path, as JSON
    #[arg(long, conflicts_with = "diff")]
    json: bool,
}

pub fn show_changes(context: &ProjectContext, args: &ChangesArgs) -> Result<()> {
    let host = context.host();
    let changes = context.get_changes(args.run)?;
    if args.json {
        return ui::print_json(&ChangesRecord::new(host, &changes));
    }
    let run_diff = match &changes.run {
        Some(run_changes) if args.diff => Some(context.diff_run(run_changes.run.id)?),
        _ => None,
    };
    let style = ui::get_diff_style();
    ui::print(|output| {
        match &changes.run {
            Some(run_changes) => report::write_run_changes(output, host, run_changes)?,
            None => writeln!(output, "No run has changed the project.")?,
        }
        if let Some(run_diff) = &run_diff {
            report::write_patch(output, run_diff, style)?;
        }
        report::write_overlay_changes(output, host, &changes.overlay)?;
        if args.diff {
            report::write_overlay_patch(output, host, &changes.overlay, style)?;
        }
        Ok(())
    })
}

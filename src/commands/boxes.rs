//! `belljar boxes [prune]`

use belljar_common::Result;
use belljar_common::escape::escape_for_display;
use belljar_project::{ProjectContext, report};

use crate::ui;

#[derive(clap::Args)]
pub struct BoxesArgs {
    #[command(subcommand)]
    subcommand: Option<BoxesCommand>,
}

#[derive(clap::Subcommand)]
enum BoxesCommand {
    /// Remove the boxes of projects that no longer exist; their snapshots stay
    Prune,
}

pub fn run_boxes_command(context: &ProjectContext, args: &BoxesArgs) -> Result<()> {
    match args.subcommand {
        None => {
            let boxes = context.list_boxes()?;
            ui::print(|output| report::write_box_table(output, &boxes))
        }
        Some(BoxesCommand::Prune) => context.prune_boxes(|project| {
            let project = escape_for_display(project);
            ui::print(|output| writeln!(output, "Removed the box of {project}"))
        }),
    }
}

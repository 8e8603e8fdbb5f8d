//! `belljar runs`

use belljar_common::Result;
use belljar_project::records::{RunRecord, convert_all};
use belljar_project::{ProjectContext, report};

use crate::ui;

#[derive(clap::Args)]
pub struct RunsArgs {
    /// Print the list as JSON
    #[arg(long)]
    json: bool,
}

pub fn list_runs(context: &ProjectContext, args: &RunsArgs) -> Result<()> {
    let runs = context.list_runs()?;
    if args.json {
        return ui::print_json(&convert_all::<_, RunRecord>(&runs));
    }
    ui::print(|output| report::write_run_table(output, &runs))
}

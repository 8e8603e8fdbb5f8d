//! `belljar apply`

use std::path::PathBuf;
use std::process::ExitCode;

use belljar_common::Result;
use belljar_project::{ApplyOptions, ProjectContext, report};

use crate::ui;

#[derive(clap::Args)]
pub struct ApplyArgs {
    /// Files or directories from `belljar changes`
    #[arg(required_unless_present = "all", conflicts_with = "all")]
    paths: Vec<PathBuf>,
    /// Apply everything that the box holds
    #[arg(long)]
    all: bool,
    /// Also delete what was deleted in the box
    #[arg(long)]
    deletions: bool,
    /// Do not prompt for confirmation
    #[arg(long, short)]
    yes: bool,
}

pub fn apply_changes(context: &ProjectContext, args: ApplyArgs) -> Result<ExitCode> {
    let host = context.host();
    let options = ApplyOptions { paths: args.paths, include_deletions: args.deletions };
    let mut plan = context.plan_apply(options)?;
    let should_prompt = args.all && !args.yes && ui::can_prompt() && !plan.changes().is_empty();
    if should_prompt {
        ui::print(|output| report::write_overlay_paths(output, host, plan.changes()))?;
        if !ui::confirm("Make these changes on the host?")? {
            return Ok(ExitCode::FAILURE);
        }
        plan.refresh()?;
    }

    let result = plan.execute()?;
    if should_prompt {
        ui::print(|output| report::write_apply_exceptions(output, host, &result))?;
    } else {
        ui::print(|output| report::write_apply(output, host, &result))?;
    }
    result.check()?;
    Ok(ExitCode::SUCCESS)
}

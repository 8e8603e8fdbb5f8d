//! `belljar reset [PATH...]`

use std::path::PathBuf;
use std::process::ExitCode;

use belljar_common::Result;
use belljar_common::escape::escape_for_display;
use belljar_project::{ProjectContext, report};

use crate::ui;

#[derive(clap::Args)]
pub struct ResetArgs {
    /// Discard only these files or directories
    paths: Vec<PathBuf>,
    /// Do not prompt for confirmation
    #[arg(long, short)]
    yes: bool,
}

pub fn reset_box(context: &ProjectContext, args: &ResetArgs) -> Result<ExitCode> {
    if !args.paths.is_empty() {
        reset_paths(context, &args.paths)?;
        return Ok(ExitCode::SUCCESS);
    }
    if !args.yes && ui::can_prompt() && !confirm_reset(context)? {
        return Ok(ExitCode::FAILURE);
    }
    context.reset()?;
    let project = escape_for_display(&context.host().project);
    ui::print(|output| writeln!(output, "The box of {project} is empty."))?;
    Ok(ExitCode::SUCCESS)
}

/// Does not prompt if the box is empty, or if a running command will make the reset fail.
fn confirm_reset(context: &ProjectContext) -> Result<bool> {
    let Some(preview) = context.preview_reset()? else { return Ok(true) };
    if preview.disk_usage == 0 && preview.changes.is_empty() {
        return Ok(true);
    }
    ui::print(|output| report::write_overlay_paths(output, context.host(), &preview.changes))?;
    let size = report::format_size(preview.disk_usage);
    ui::confirm(format_args!("Drop all that the box holds ({size})? This cannot be undone."))
}

fn reset_paths(context: &ProjectContext, paths: &[PathBuf]) -> Result<()> {
    let discarded_paths = context.reset_paths(paths)?;
    ui::print(|output| {
        for path in &discarded_paths {
            let path = report::format_path(context.host(), path);
            writeln!(output, "Dropped the box's version of {path}")?;
        }
        Ok(())
    })
}

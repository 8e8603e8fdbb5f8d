//! `belljar undo [RUN]`

use std::collections::HashSet;
use std::process::ExitCode;

use belljar_common::{Error, ErrorKind, Result};
use belljar_project::{ProjectContext, RunId, UndoOptions, report};

use crate::ui;

#[derive(clap::Args)]
pub struct UndoArgs {
    /// A number from `belljar runs` [default: the newest that is not undone]
    run: Option<RunId>,
    /// Revert what the run did in .git too, its commits included
    #[arg(long)]
    git: bool,
    /// Do not prompt for confirmation
    #[arg(long, short)]
    yes: bool,
}

pub fn undo_run(context: &ProjectContext, args: &UndoArgs) -> Result<ExitCode> {
    let plan = context.plan_undo(UndoOptions { run: args.run, include_git: args.git })?;
    ui::print(|output| report::write_undo_plan(output, context.host(), &plan.run, &plan.edits))?;
    if !args.yes {
        if !ui::can_prompt() {
            let message = "nothing was undone, because there is no terminal for the prompt";
            return Err(Error::new(ErrorKind::InvalidInput, message).with_hint("add --yes"));
        }
        if !ui::confirm("Go ahead?")? {
            return Ok(ExitCode::FAILURE);
        }
    }

    let printed_paths: HashSet<_> =
        plan.edits.skipped.iter().map(|edit| edit.path.clone()).collect();
    let mut edits = plan.execute()?.edits;
    edits.skipped.retain(|edit| !printed_paths.contains(&edit.path));
    ui::print(|output| {
        report::write_skipped_edits(output, &edits.skipped)?;
        report::write_undo_hint(output, &edits)
    })?;
    Ok(ExitCode::SUCCESS)
}

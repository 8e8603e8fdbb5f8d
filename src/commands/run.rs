//! `belljar [run] COMMAND`

use std::ffi::OsString;
use std::process::ExitCode;

use belljar_common::{Error, ErrorKind, Result};
use belljar_policy::{Plan, Policy, Terminal};
use belljar_project::{ProjectContext, RunRequest};
use belljar_sandbox::Outcome;
use clap::ValueHint;

use super::policy_args::PolicyArgs;
use super::run_notices::{print_event, print_report};
use crate::{progress, ui};

#[derive(clap::Args, Default, PartialEq)]
pub struct RunArgs {
    #[command(flatten)]
    policy: PolicyArgs,
    /// Give the command pipes, never a terminal
    #[arg(long, conflicts_with_all = ["show", "tty"])]
    no_pty: bool,
    /// Run in a visible console; on Linux, the same as --tty
    #[arg(long)]
    show: bool,
    /// Run in a new terminal window
    #[arg(long)]
    tty: bool,
    /// Take no checkpoint, so that the run cannot be undone
    #[arg(long)]
    no_checkpoint: bool,
    /// Print the rules that would apply, and run nothing
    #[arg(long)]
    explain: bool,
    /// The program and its arguments
    #[arg(trailing_var_arg = true, value_hint = ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
}

impl RunArgs {
    fn to_policy(&self) -> Policy {
        let terminal = if self.no_pty {
            Terminal::Pipes
        } else if self.tty {
            Terminal::Window
        } else if self.show {
            Terminal::Console
        } else {
            Terminal::Inherited
        };
        Policy { terminal, ..self.policy.to_policy() }
    }
}

pub fn run_command(context: &ProjectContext, args: RunArgs) -> Result<ExitCode> {
    if args.command.is_empty() && !args.explain {
        return Err(Error::new(ErrorKind::InvalidInput, "there is no command to run")
            .with_hint("name one, as in `belljar bash`; `belljar --help` lists the options"));
    }
    let plan = context.plan_run(&args.to_policy(), args.command)?;
    if args.explain {
        ui::print(|output| write!(output, "{plan}"))?;
        return Ok(ExitCode::SUCCESS);
    }
    let outcome = execute_plan(context, &plan, !args.no_checkpoint, None)?;
    context.runtime().exit_with_outcome(&outcome)
}

/// Executes the run that the library has sent to this process, with the command line's notices.
pub fn execute_request(context: ProjectContext, request: RunRequest) -> Result<Outcome> {
    let context = progress::enable_progress(context);
    let plan = context.plan_run(&request.policy, request.command)?;
    execute_plan(&context, &plan, request.checkpoint, request.label)
}

fn execute_plan(
    context: &ProjectContext,
    plan: &Plan,
    checkpoint: bool,
    label: Option<String>,
) -> Result<Outcome> {
    let is_interactive = ui::is_stderr_terminal();
    let report = context.execute_run(plan, checkpoint, label, &mut |event| {
        print_event(plan, event, is_interactive);
    })?;
    print_report(context, plan, &report, is_interactive);
    Ok(report.outcome)
}

//! The top level of the command line. Each subcommand's arguments are in its own file.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use belljar_common::{Error, ErrorKind, LogError, Result, exit_code};
use belljar_project::ProjectContext;
use clap::{CommandFactory, Parser, Subcommand};

use crate::commands::{
    apply, boxes, changes, completions, desktop, doctor, mcp, reset, run, runs, snap, studio, undo,
};
use crate::progress;

/// Run a command in a box: it sees your machine, and only your project changes.
#[derive(Parser)]
#[command(
    name = "belljar",
    version,
    override_usage = "belljar [run] [OPTIONS] [--] COMMAND [ARG]...\n       belljar [-C DIR] SUBCOMMAND ...",
    disable_help_subcommand = true,
    subcommand_help_heading = "Subcommands"
)]
pub struct Cli {
    /// Use DIR as the project, instead of the current directory
    #[arg(short = 'C', value_name = "DIR", global = true, value_hint = clap::ValueHint::DirPath)]
    project_directory: Option<PathBuf>,
    #[command(flatten)]
    run_args: run::RunArgs,
    #[command(subcommand)]
    subcommand: Option<CliCommand>,
}

#[derive(Subcommand)]
#[command(defer = true)]
enum CliCommand {
    /// Run a command in this project's box (the default)
    Run(run::RunArgs),
    /// List the runs that changed the project
    Runs(runs::RunsArgs),
    /// Show what a run changed in the project, and what the box holds
    Changes(changes::ChangesArgs),
    /// Revert what a run changed in the project
    Undo(undo::UndoArgs),
    /// Move changes from the box to the host
    Apply(apply::ApplyArgs),
    /// Discard changes that the box holds
    Reset(reset::ResetArgs),
    /// Save and restore named snapshots of the project
    Snap(snap::SnapArgs),
    /// List the boxes of all projects
    Boxes(boxes::BoxesArgs),
    /// Run desktop programs in this project's box, and drive them
    Desktop(Box<desktop::DesktopArgs>),
    /// Watch the desktop in a browser, pick locators and record tests
    Studio(Box<studio::StudioArgs>),
    /// Serve this project's box to an agent over the Model Context Protocol
    Mcp(mcp::McpArgs),
    /// Serve JSON-RPC on the standard streams, for the Node SDK
    Rpc,
    /// Test everything that boxes require, and show how to fix what fails
    Doctor(doctor::DoctorArgs),
    /// Print a shell's completion script
    Completions(completions::CompletionsArgs),
}

pub fn run_cli(arguments: Vec<OsString>) -> Result<ExitCode> {
    let cli = match Cli::try_parse_from(arguments) {
        Ok(cli) => cli,
        Err(error) => {
            error.print().log_error("print the usage");
            return Ok(ExitCode::from(if error.use_stderr() { exit_code::FAILED } else { 0 }));
        }
    };
    let subcommand = match cli.subcommand {
        None => CliCommand::Run(cli.run_args),
        Some(subcommand) if cli.run_args == run::RunArgs::default() => subcommand,
        Some(_) => {
            let message = "the options of a run do not go before a subcommand";
            return Err(Error::new(ErrorKind::InvalidInput, message)
                .with_hint("put them after `run`, or put `--` before a program of that name"));
        }
    };
    run_subcommand(cli.project_directory.as_deref(), subcommand)
}

fn run_subcommand(directory: Option<&Path>, subcommand: CliCommand) -> Result<ExitCode> {
    let open_project = || ProjectContext::open(directory).map(progress::enable_progress);
    match subcommand {
        CliCommand::Run(args) => return run::run_command(&open_project()?, args),
        CliCommand::Runs(args) => runs::list_runs(&open_project()?, &args)?,
        CliCommand::Changes(args) => changes::show_changes(&open_project()?, &args)?,
        CliCommand::Undo(args) => return undo::undo_run(&open_project()?, &args),
        CliCommand::Apply(args) => return apply::apply_changes(&open_project()?, args),
        CliCommand::Reset(args) => return reset::reset_box(&open_project()?, &args),
        CliCommand::Snap(args) => snap::run_snap_command(&open_project()?, args)?,
        CliCommand::Boxes(args) => boxes::run_boxes_command(&open_project()?, &args)?,
        CliCommand::Desktop(args) => return desktop::run_desktop_command(directory, *args),
        CliCommand::Studio(args) => studio::serve_studio(directory, *args)?,
        CliCommand::Mcp(args) => mcp::serve_mcp(&open_project()?, &args)?,
        CliCommand::Rpc => belljar_serve::rpc::serve(open_project()?.host().project.clone()),
        CliCommand::Doctor(args) => return doctor::run_doctor(directory, &args),
        CliCommand::Completions(args) => completions::print_completions(Cli::command(), &args)?,
    }
    Ok(ExitCode::SUCCESS)
}

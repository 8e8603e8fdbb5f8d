//! `belljar desktop`

mod actions;
mod launch;
mod locator_args;
mod output;
mod queries;
mod start_args;
mod value_parsers;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use belljar_common::{Context, Error, ErrorKind, Result};
use belljar_desktop::{Desktop, DesktopOptions, RunOptions, Runtime, UnavailableReason};
use clap::{Subcommand, ValueHint};

use self::actions::{ActionCommand, run_action_command};
use self::launch::{LaunchArgs, launch_application};
use self::output::print_line;
pub use self::output::to_cli_error;
use self::queries::{QueryCommand, run_query_command};
pub use self::start_args::DesktopStartArgs;
use self::value_parsers::parse_seconds;
use crate::ui;

#[derive(clap::Args)]
pub struct DesktopArgs {
    /// Where programs run: `sandbox`, or `local` for your own desktop with no box
    #[arg(long, global = true, default_value = "sandbox")]
    runtime: Runtime,
    /// Use the desktop with this id, instead of the project's own
    #[arg(long, global = true)]
    id: Option<String>,
    /// The timeout, in seconds [default: 10; 30 for launch; 60 for run]
    #[arg(long = "wait", global = true, value_name = "SECONDS", value_parser = parse_seconds)]
    wait_timeout: Option<Duration>,
    #[command(flatten)]
    start_args: DesktopStartArgs,
    #[command(subcommand)]
    command: DesktopCommand,
}

#[derive(Subcommand)]
#[command(defer = true)]
enum DesktopCommand {
    /// Start a program, and the desktop if it is not running; both run until `stop`
    Launch(LaunchArgs),
    /// Start the desktop with no program, and print its id
    Start(DesktopStartArgs),
    /// Stop the desktop and all of its programs
    Stop,
    /// Run a command on the desktop, and wait until it exits
    Run {
        /// The program and its arguments
        #[arg(required = true, trailing_var_arg = true, value_hint = ValueHint::CommandWithArguments)]
        command: Vec<OsString>,
    },
    #[command(flatten)]
    Query(QueryCommand),
    #[command(flatten)]
    Action(ActionCommand),
}

impl DesktopCommand {
    /// Returns the start options of a subcommand that can start the desktop.
    fn start_args(&self) -> Option<&DesktopStartArgs> {
        match self {
            Self::Launch(LaunchArgs { start_args, .. }) | Self::Start(start_args) => {
                Some(start_args)
            }
            _ => None,
        }
    }
}

impl DesktopArgs {
    fn to_desktop_options(&self, directory: Option<&Path>) -> Result<DesktopOptions> {
        let start_args = match self.command.start_args() {
            Some(subcommand_args) if !subcommand_args.is_default() => {
                if !self.start_args.is_default() {
                    let message = "the desktop's options are on both sides of the subcommand";
                    return Err(Error::new(ErrorKind::InvalidInput, message)
                        .with_hint("put them all after it"));
                }
                subcommand_args
            }
            _ => &self.start_args,
        };
        let mut options = start_args.to_desktop_options(self.runtime, directory)?;
        options.sandbox_id = self.id.clone();
        options.keep_running = true;
        if let Some(timeout) = self.wait_timeout {
            options.timeout = timeout;
        }
        Ok(options)
    }
}

/// `directory` is the project directory from the command line, if one was given.
pub fn run_desktop_command(directory: Option<&Path>, args: DesktopArgs) -> Result<ExitCode> {
    let options = args.to_desktop_options(directory)?;
    let DesktopArgs { command, wait_timeout, .. } = args;
    let can_start_desktop = command.start_args().is_some();
    let result =
        if can_start_desktop { Desktop::create(options) } else { Desktop::connect(options) };
    let desktop = match result {
        Err(belljar_desktop::Error::SandboxUnavailable {
            reason: UnavailableReason::NotRunning,
            cause,
            ..
        }) if matches!(command, DesktopCommand::Stop) => {
            ui::print_notice(cause);
            return Ok(ExitCode::SUCCESS);
        }
        result => result.map_err(to_cli_error)?,
    };

    match command {
        DesktopCommand::Launch(args) => launch_application(&desktop, args, wait_timeout)?,
        DesktopCommand::Start(_) => print_line(desktop.sandbox_id())?,
        DesktopCommand::Stop => desktop.stop().map_err(to_cli_error)?,
        DesktopCommand::Run { command } => return run_program(&desktop, command, wait_timeout),
        DesktopCommand::Query(command) => run_query_command(&desktop, command, directory)?,
        DesktopCommand::Action(command) => run_action_command(&desktop, command)?,
    }
    Ok(ExitCode::SUCCESS)
}

fn run_program(
    desktop: &Desktop,
    command: Vec<OsString>,
    timeout: Option<Duration>,
) -> Result<ExitCode> {
    let mut options = RunOptions::new(command);
    if let Some(timeout) = timeout {
        options = options.timeout(timeout);
    }
    let output = desktop.run(options).map_err(to_cli_error)?;
    ui::print(|stdout| stdout.write_all(&output.stdout))?;
    io::stderr().write_all(&output.stderr).context("write to standard error")?;
    if output.timed_out {
        return Err(Error::new(
            ErrorKind::DeadlineExceeded,
            "the command timed out, and was terminated",
        )
        .with_hint("increase the timeout with --wait"));
    }
    Ok(ExitCode::from(u8::try_from(output.status).unwrap_or(u8::MAX)))
}

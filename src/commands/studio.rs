//! `belljar studio`

use std::path::Path;

use belljar_common::{LogError, Result};
use belljar_desktop::{Desktop, DesktopOptions, Runtime};
use belljar_serve::studio::Studio;
use clap::ValueHint;

use super::desktop::{DesktopStartArgs, to_cli_error};
use crate::ui;

#[derive(clap::Args)]
pub struct StudioArgs {
    /// Where programs run: `sandbox`, or `local` for your own desktop with no box
    #[arg(long, default_value = "sandbox")]
    runtime: Runtime,
    /// The same as `--runtime sandbox`
    #[arg(long, conflicts_with = "runtime")]
    sandbox: bool,
    /// Show the desktop with this id, instead of the project's own
    #[arg(long)]
    id: Option<String>,
    /// Listen on this port of 127.0.0.1 [default: a free one]
    #[arg(long)]
    listen: Option<u16>,
    #[command(flatten)]
    start: DesktopStartArgs,
    /// A program to launch, and its arguments
    #[arg(trailing_var_arg = true, value_hint = ValueHint::CommandWithArguments)]
    command: Vec<String>,
}

pub fn serve_studio(project_directory: Option<&Path>, args: StudioArgs) -> Result<()> {
    let options = args.start.to_desktop_options(args.runtime, project_directory)?;
    let options = DesktopOptions { sandbox_id: args.id, ..options };
    // Without a program to launch, Studio attaches to a running desktop regardless of its rules.
    let running_desktop = if args.command.is_empty() {
        Desktop::connect(options.clone()).log_error("attach to a running desktop")
    } else {
        None
    };
    let desktop = match running_desktop {
        Some(desktop) => desktop,
        None => Desktop::create(options).map_err(to_cli_error)?,
    };
    let studio = Studio::bind(desktop, args.listen)?;
    if !args.command.is_empty() {
        studio.launch_application(args.command).map_err(to_cli_error)?;
    }
    ui::print(|output| writeln!(output, "{}", studio.url()))?;
    ui::print_notice("open that address in a browser; Ctrl-C ends Studio");
    studio.serve()
}

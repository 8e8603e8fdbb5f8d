//! The options for starting a desktop, which `desktop`, `mcp` and `studio` share.

use std::fs;
use std::path::{Path, PathBuf};

use belljar_common::escape::escape_for_display;
use belljar_common::{Context, Result};
use belljar_desktop::{AppControl, DesktopOptions, Runtime, Size};
use clap::ValueHint;

use super::value_parsers::parse_size;
use crate::commands::policy_args::PolicyArgs;

// A doc comment here would replace the help of each command that includes these options.
#[derive(clap::Args, Default, PartialEq)]
pub struct DesktopStartArgs {
    #[command(flatten)]
    policy_args: PolicyArgs,
    /// Take no checkpoint, so that the changes of the desktop's programs cannot be undone
    #[arg(long)]
    no_checkpoint: bool,
    /// The size of the screen [default: 1920x1080]
    #[arg(long, value_name = "WIDTHxHEIGHT", value_parser = parse_size)]
    screen: Option<Size>,
    /// Add a touchscreen and a pen
    #[arg(long)]
    touch: bool,
    /// Start Windows Sandbox with the configuration in this .wsb file
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath, hide = !cfg!(windows))]
    sandbox_config: Option<PathBuf>,
    /// Smart App Control in the Windows guest: `keep`, or `off` for unsigned programs [default: keep]
    #[arg(long, value_name = "MODE", hide = !cfg!(windows))]
    guest_app_control: Option<AppControl>,
    /// The port of the agent in the Windows guest [default: a random one]
    #[arg(long, hide = !cfg!(windows))]
    port: Option<u16>,
}

impl DesktopStartArgs {
    /// Returns the options for the shared desktop of the project in `directory`.
    pub fn to_desktop_options(
        &self,
        runtime: Runtime,
        directory: Option<&Path>,
    ) -> Result<DesktopOptions> {
        Ok(DesktopOptions {
            runtime,
            project: directory.map(Path::to_path_buf),
            policy: self.policy_args.to_policy(),
            checkpoint: !self.no_checkpoint,
            shared: true,
            screen: self.screen.map(|size| (size.width, size.height)),
            touch: self.touch,
            config: self.sandbox_config.as_deref().map(read_sandbox_config).transpose()?,
            guest_app_control: self.guest_app_control.unwrap_or_default(),
            port: self.port,
            ..DesktopOptions::default()
        })
    }

    pub(super) fn is_default(&self) -> bool {
        *self == Self::default()
    }
}

fn read_sandbox_config(path: &Path) -> Result<String> {
    fs::read_to_string(path)
        .context(format_args!("read {}", escape_for_display(path)))
        .map_err(|error| error.with_hint("name a .wsb file that is saved as UTF-8"))
}

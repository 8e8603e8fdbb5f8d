//! `belljar desktop launch`

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use belljar_common::{LogError, Result};
use belljar_desktop::{Desktop, LaunchOptions};
use clap::ValueHint;

use super::output::{print_line, to_cli_error};
use super::start_args::DesktopStartArgs;

#[derive(clap::Args)]
pub struct LaunchArgs {
    #[command(flatten)]
    pub start_args: DesktopStartArgs,
    /// Start the installed application with this id; COMMAND is then only its arguments
    #[arg(long, value_name = "ID")]
    app_id: Option<String>,
    /// Open this URI, with its default handler unless --app-id names an application
    #[arg(long)]
    uri: Option<String>,
    /// The program's working directory
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    cwd: Option<PathBuf>,
    /// The program or .jar file, and its arguments
    #[arg(required_unless_present_any = ["app_id", "uri"], trailing_var_arg = true, value_hint = ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
}

impl LaunchArgs {
    fn into_launch_options(self) -> LaunchOptions {
        let mut arguments = self.command.into_iter();
        let mut options = match (self.app_id, self.uri) {
            (Some(app_id), Some(uri)) => LaunchOptions::app_id(app_id).with_uri(uri),
            (Some(app_id), None) => LaunchOptions::app_id(app_id),
            (None, Some(uri)) => LaunchOptions::uri(uri),
            (None, None) => LaunchOptions::executable(arguments.next().unwrap_or_default()),
        };
        if let Some(directory) = self.cwd {
            options = options.cwd(directory);
        }
        options.args(arguments)
    }
}

pub fn launch_application(
    desktop: &Desktop,
    args: LaunchArgs,
    window_timeout: Option<Duration>,
) -> Result<()> {
    let mut options = args.into_launch_options();
    if let Some(timeout) = window_timeout {
        options = options.window_timeout(timeout);
    }
    let application = match desktop.launch(options) {
        Ok(application) => application,
        Err(error) => {
            // A user would not expect to have to stop a desktop whose only program failed to start.
            if desktop.owns_sandbox() {
                desktop.stop().log_error("stop the desktop after a failed launch");
            }
            return Err(to_cli_error(error));
        }
    };
    application.leave_running();

    let mut report = format!("started process {}", application.pid());
    for window in application.windows().map_err(to_cli_error)? {
        report += &format!("\n{window}");
    }
    print_line(report)
}

//! The entry points by which belljar starts itself.

use std::ffi::OsString;
use std::process::ExitCode;

use belljar_common::{Error, ErrorKind, Result};
use belljar_desktop::internal as desktop;
use belljar_project::worker::{WORKER_FLAG, serve_request};
use belljar_sandbox::{TERMINAL_WINDOW_FLAG, select_runtime};

use crate::commands::run;

/// Takes the arguments that follow the flag.
type EntryPoint = fn(&[OsString]) -> Result<ExitCode>;

/// Each flag is recognised only as the first argument.
const ENTRY_POINTS: &[(&str, EntryPoint)] = &[
    (WORKER_FLAG, run_worker),
    (TERMINAL_WINDOW_FLAG, run_terminal_window),
    #[cfg(target_os = "linux")]
    (desktop::AGENT_FLAG, |arguments| Ok(desktop::run_agent(arguments))),
    #[cfg(target_os = "linux")]
    (desktop::DRIVER_FLAG, |arguments| Ok(desktop::run_driver(arguments))),
    #[cfg(target_os = "linux")]
    (desktop::PICKER_FLAG, |arguments| Ok(desktop::run_picker(arguments))),
    #[cfg(target_os = "linux")]
    (desktop::JOB_LEADER_FLAG, |arguments| Ok(desktop::run_job_leader(arguments))),
    #[cfg(windows)]
    (desktop::GUEST_AGENT_FLAG, |arguments| Ok(desktop::run_guest_agent(arguments))),
    #[cfg(windows)]
    (desktop::LOCAL_AGENT_FLAG, |arguments| Ok(desktop::run_local_agent(arguments))),
    #[cfg(windows)]
    (desktop::HELPER_FLAG, |arguments| Ok(desktop::run_helper(arguments))),
];

/// Runs the entry point that `arguments` select, or returns `None` if they are a user's.
pub fn run_entry_point(arguments: &[OsString]) -> Option<Result<ExitCode>> {
    // Sandboxie alters command lines, so environment variables select its guest agent.
    #[cfg(windows)]
    belljar_sandbox::runtimes::sandboxie::run_guest_agent_if_requested(arguments);
    let [_, flag, arguments @ ..] = arguments else { return None };
    let (_, entry_point) = ENTRY_POINTS.iter().find(|(name, _)| flag == name)?;
    Some(entry_point(arguments))
}

fn run_worker(arguments: &[OsString]) -> Result<ExitCode> {
    serve_request(get_only_argument(arguments)?, run::execute_request)
}

fn run_terminal_window(arguments: &[OsString]) -> Result<ExitCode> {
    select_runtime(None)?.serve_terminal_window(get_only_argument(arguments)?.as_ref())?;
    Ok(ExitCode::SUCCESS)
}

fn get_only_argument(arguments: &[OsString]) -> Result<&OsString> {
    match arguments {
        [argument] => Ok(argument),
        _ => Err(Error::new(ErrorKind::InvalidInput, "this internal flag takes one argument")),
    }
}

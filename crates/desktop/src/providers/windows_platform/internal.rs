//! The internal entry points of belljar.exe for desktops. `arguments` are those after the flag.

use std::ffi::OsString;
use std::io;
use std::process::ExitCode;

pub use belljar_agent::HELPER_FLAG;
use belljar_common::escape::escape_for_display;

use crate::drivers::windows::driver;
use crate::drivers::windows::settings::DRIVER_JOB_NAME;
use crate::drivers::windows::shell_open::{OPEN_JOB_NAME, open_target};
use crate::protocol::PICKER_JOB_NAME;
pub use crate::providers::windows_local::agent_process::LOCAL_AGENT_FLAG;
pub use crate::providers::windows_sandbox::agent_process::GUEST_AGENT_FLAG;
use crate::providers::windows_sandbox::helper_jobs::{self, INSTALL_JOB_NAME, SYNC_JOB_NAME};
use crate::providers::{windows_local, windows_sandbox};

/// Runs the guest agent in Windows Sandbox.
pub fn run_guest_agent(arguments: &[OsString]) -> ExitCode {
    report_result(windows_sandbox::agent_process::run_agent(arguments))
}

/// Runs the guest agent of a local desktop.
pub fn run_local_agent(arguments: &[OsString]) -> ExitCode {
    report_result(windows_local::agent_process::run_agent(arguments))
}

/// Runs the helper job that the first argument names.
pub fn run_helper(arguments: &[OsString]) -> ExitCode {
    report_result(run_helper_job(arguments))
}

fn run_helper_job(arguments: &[OsString]) -> io::Result<u8> {
    let [job_name, job_arguments @ ..] = arguments else {
        return Err(io::Error::other(format!("{HELPER_FLAG} requires a job name")));
    };
    match (job_name.to_str().unwrap_or_default(), job_arguments) {
        (DRIVER_JOB_NAME, [settings]) => driver::run_driver(settings)?,
        (PICKER_JOB_NAME, [settings]) => driver::run_picker(settings)?,
        (OPEN_JOB_NAME, [target, target_arguments @ ..]) => open_target(target, target_arguments)?,
        (SYNC_JOB_NAME, [source, destination]) => {
            helper_jobs::run_sync_job(source.as_ref(), destination.as_ref())?;
        }
        (INSTALL_JOB_NAME, [directory]) => return helper_jobs::run_install_job(directory.as_ref()),
        _ => {
            let job_name = escape_for_display(job_name);
            let argument_count = job_arguments.len();
            return Err(io::Error::other(format!(
                "no helper job `{job_name}` takes {argument_count} arguments"
            )));
        }
    }
    Ok(0)
}

fn report_result(result: io::Result<u8>) -> ExitCode {
    match result {
        Ok(exit_code) => ExitCode::from(exit_code),
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}

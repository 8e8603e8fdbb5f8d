//! The entry points of a desktop's processes. `arguments` are those that follow the flag.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::process::ExitCode;

pub use belljar_agent::JOB_LEADER_FLAG;
use belljar_common::{Context, LogError, Result};

use super::agent;
pub use super::flags::{AGENT_FLAG, DRIVER_FLAG, PICKER_FLAG};
use crate::drivers::linux::LinuxDriver;
use crate::protocol;

/// Runs the guest agent until the desktop is stopped.
pub fn run_agent(_arguments: &[OsString]) -> ExitCode {
    report_result(agent::run_agent().context("run the desktop's guest agent"))
}

/// Serves driver requests on the standard streams until standard input is closed.
pub fn run_driver(_arguments: &[OsString]) -> ExitCode {
    report_result(serve_driver_requests())
}

/// Reports the control under the pointer until standard output is closed.
pub fn run_picker(_arguments: &[OsString]) -> ExitCode {
    report_result(connect_driver().and_then(|mut driver| {
        protocol::run_picker(&mut driver).context("report the control under the pointer")
    }))
}

/// Runs one job of the guest agent, and terminates the job's process tree afterwards.
pub fn run_job_leader(arguments: &[OsString]) -> ExitCode {
    belljar_agent::run_job_leader(arguments)
}

fn serve_driver_requests() -> Result<()> {
    let mut driver = connect_driver()?;
    // `Stdout` is line-buffered, which does not suit binary frames.
    let output = io::stdout().as_fd().try_clone_to_owned().context("duplicate standard output")?;
    protocol::serve_requests(&mut driver, File::from(output)).context("serve driver requests")
}

fn connect_driver() -> Result<LinuxDriver> {
    rustix::thread::set_name(c"belljar-helper").log_error("set the process name");
    LinuxDriver::connect()
}

fn report_result(result: Result<()>) -> ExitCode {
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("belljar: {error}");
            ExitCode::FAILURE
        }
    }
}

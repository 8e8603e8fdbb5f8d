//! Spawning a job's program so that its whole process tree can be terminated.
//!
//! Where the operating system requires it, the agent runs its own executable as the job's leader,
//! and the leader spawns the program.

#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "linux")]
mod linux_leader;
#[cfg(windows)]
mod windows;
#[cfg(windows)]
mod windows_applications;
#[cfg(windows)]
mod windows_command;
#[cfg(any(windows, test))]
mod windows_quoting;

use std::ffi::OsString;
use std::fs::File;
use std::path::Path;

use belljar_common::escape::escape_for_display;
use belljar_common::exit_code;

#[cfg(target_os = "linux")]
pub use self::linux_leader::get_parent_pid;
pub(crate) use self::platform::ProcessTree;
#[cfg(target_os = "linux")]
use self::{linux as platform, linux_leader::run_leader};
#[cfg(windows)]
use self::{windows as platform, windows::run_leader};
#[cfg(windows)]
pub use self::{windows_applications::ApplicationRegistry, windows_command::build_command_line};
use crate::job::{JobProcessIds, ProgramSpec, SpawnError, TerminalSize};

/// The first argument with which the agent runs its own executable as a job's leader.
pub const JOB_LEADER_FLAG: &str = "--lead-job";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum SpawnMode {
    Piped,
    Terminal(TerminalSize),
    /// Like `Piped`, but the process tree outlives the program, which may be only a launcher.
    Application,
}

pub(crate) struct SpawnedJob {
    pub tree: ProcessTree,
    pub process_ids: JobProcessIds,
    pub streams: JobStreams,
}

/// The agent's ends of a job's standard streams.
pub(crate) struct JobStreams {
    pub stdin: File,
    pub stdout: File,
    /// `None` for a terminal, which has one output stream.
    pub stderr: Option<File>,
}

pub(crate) fn spawn_process_tree(
    program: &ProgramSpec,
    mode: SpawnMode,
) -> Result<SpawnedJob, SpawnError> {
    let (name, arguments) = program.command.split_first().ok_or(SpawnError::NotFound)?;
    if !Path::new(&program.working_directory).is_dir() {
        let directory = escape_for_display(&program.working_directory);
        let message = format!("the working directory does not exist: {directory}");
        return Err(SpawnError::Failed(message));
    }
    let job = platform::spawn_job(program, name, arguments, mode)?;
    tracing::info!(program = ?name, ?mode, root_pid = job.process_ids.root, "spawned a job");
    Ok(job)
}

/// Runs a job's leader and exits. `arguments` are those that follow [`JOB_LEADER_FLAG`].
pub fn run_job_leader(arguments: &[OsString]) -> ! {
    let code = run_leader(arguments).unwrap_or_else(|error| {
        eprintln!("belljar: cannot start the command: {error}");
        exit_code::NOT_EXECUTABLE.into()
    });
    std::process::exit(code)
}

/// Calls [`run_job_leader`] if [`JOB_LEADER_FLAG`] follows the program name in `arguments`.
pub fn run_job_leader_if_requested(arguments: &[OsString]) {
    if let [_, flag, leader_arguments @ ..] = arguments
        && flag == JOB_LEADER_FLAG
    {
        run_job_leader(leader_arguments);
    }
}

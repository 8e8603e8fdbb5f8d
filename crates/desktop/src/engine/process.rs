//! The process tree of an application.

use super::job::{DesktopJob, ExitReason};
use crate::output_tail::OutputTail;
use crate::protocol::WindowInfo;

pub struct ApplicationProcess {
    /// The program's name, escaped for display.
    pub name: String,
    pub pid: u32,
    /// The ancestor of all of the application's processes.
    pub root_pid: u32,
    /// Set only if the agent started the application for this client.
    pub job: Option<DesktopJob>,
    /// The standard output and standard error of `job`.
    pub output_tail: OutputTail,
}

impl ApplicationProcess {
    /// Describes an application that this client did not start as a job.
    pub fn external(name: String, pid: u32) -> Self {
        Self { name, pid, root_pid: pid, job: None, output_tail: OutputTail::default() }
    }

    pub fn owns_window(&self, window: &WindowInfo) -> bool {
        window.lineage.contains(&self.root_pid)
    }

    /// Returns a message with the exit code and the last output, if the job has exited.
    pub fn exit_description(&self) -> Option<String> {
        let ExitReason::Exited(exit_code) = self.job.as_ref()?.exit_reason()? else { return None };
        Some(format!("{} has exited with status {exit_code}{}", self.name, self.output_tail))
    }
}

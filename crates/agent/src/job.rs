//! The jobs that a client can request, and the agent's responses.

use std::ffi::OsString;
use std::io;

use serde::{Deserialize, Serialize};

/// The process tree that one connection runs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Job {
    /// A program whose three standard streams are pipes.
    Piped(ProgramSpec),
    /// A program whose three standard streams are a new pseudoterminal.
    Terminal(ProgramSpec, TerminalSize),
    /// The agent's own executable, with pipes. [`crate::HELPER_FLAG`] precedes these arguments.
    Helper(Vec<OsString>),
    /// A program with pipes that outlives the connection. The job runs until the program and all
    /// its descendants have exited.
    Application(ProgramSpec),
}

/// The process ids of a job, as the agent sees them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct JobProcessIds {
    /// The ancestor of all other processes of the job.
    pub root: u32,
    /// The program of a [`Job::Application`]. For other jobs this equals `root`.
    pub program: u32,
}

/// A program to run. It inherits neither the agent's environment nor its working directory.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProgramSpec {
    /// The program name and its arguments. The agent searches the `PATH` in `environment`.
    pub command: Vec<OsString>,
    /// The complete environment.
    pub environment: Vec<(OsString, OsString)>,
    /// The working directory. Not a `PathBuf`, because serde rejects paths that are not UTF-8.
    pub working_directory: OsString,
}

/// The size of a terminal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TerminalSize {
    /// The width in cells.
    pub columns: u16,
    /// The height in cells.
    pub rows: u16,
}

/// The reason why the agent could not spawn a job.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum SpawnError {
    /// No program has the requested name.
    #[error("command not found")]
    NotFound,
    /// The program exists, but cannot be executed with these arguments.
    #[error("{0}")]
    NotExecutable(String),
    /// The agent could not set up the process.
    #[error("{0}")]
    Failed(String),
}

impl From<io::Error> for SpawnError {
    fn from(error: io::Error) -> Self {
        Self::Failed(error.to_string())
    }
}

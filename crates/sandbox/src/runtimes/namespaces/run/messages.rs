//! The messages between a run's supervisor and its init.

use std::ffi::OsString;

use belljar_common::Result;
use serde::{Deserialize, Serialize};

/// A message from the supervisor.
#[derive(Serialize, Deserialize)]
pub enum InitRequest {
    StartCommand,
    /// Send this signal to the command's process only, as `kill` does.
    SignalProcess(i32),
    /// Send this signal to the command's process group, as a terminal does.
    SignalGroup(i32),
}

/// A message from the init.
#[derive(Serialize, Deserialize)]
pub enum InitEvent {
    /// Sent with the master side of the command's pty.
    PtyCreated,
    /// This signal has stopped the command.
    CommandStopped(i32),
    /// A program has asked to open this URL.
    UrlRequested(String),
    /// This path matches a deny pattern, and did not exist at the start.
    DeniedPathCreated(OsString),
    /// The init is the only process left in the run.
    Finished(Result<ExitReason>),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum ExitReason {
    /// The command exited with this code.
    Exited(i32),
    /// This signal killed the command.
    Killed(i32),
    TimedOut,
}

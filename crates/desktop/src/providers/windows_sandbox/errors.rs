//! The errors and hints that several steps of a sandbox's startup share.

use std::fmt::Display;

use crate::error::{Error, UnavailableReason};
use crate::options::DesktopOptions;
use crate::providers::provider::not_running_error;

/// Returns the error `cannot {operation}: {cause}`.
pub fn start_error(operation: impl Display, cause: impl Display) -> Error {
    Error::unavailable(UnavailableReason::StartFailed, format!("cannot {operation}: {cause}"))
}

pub fn wsb_missing_error(error: belljar_common::Error) -> Error {
    Error::SandboxUnavailable {
        reason: UnavailableReason::WsbMissing,
        cause: error.message,
        fix: error.hint,
    }
}

pub fn sandbox_not_running_error(options: &DesktopOptions) -> Error {
    // All projects share one sandbox, so the message has no qualifier for the project.
    not_running_error(options, "")
}

pub fn network_enabled_error(sandbox_id: &str) -> Error {
    let cause = "the sandbox has a network, but networking is required to be disabled";
    Error::unavailable(UnavailableReason::StartFailed, cause)
        .with_hint(format_stop_hint(sandbox_id))
}

pub fn format_stop_hint(sandbox_id: &str) -> String {
    format!("stop the sandbox with `wsb stop --id {sandbox_id}`, which discards its contents")
}

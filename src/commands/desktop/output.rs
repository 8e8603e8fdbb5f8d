//! Prints the results of desktop commands, and converts their errors.

use std::fmt::Display;

use belljar_common::{Error, ErrorKind, Result};
use belljar_desktop::UnavailableReason;

use crate::ui;

pub fn print_line(text: impl Display) -> Result<()> {
    ui::print(|stdout| writeln!(stdout, "{text}"))
}

/// The message of `error` already ends with its hint.
pub fn to_cli_error(error: belljar_desktop::Error) -> Error {
    use belljar_desktop::Error::*;
    let kind = match &error {
        Timeout(_) | Assertion(_) => ErrorKind::DeadlineExceeded,
        Ambiguous { .. } | Invalid(_) => ErrorKind::InvalidInput,
        SandboxUnavailable { reason: UnavailableReason::NotRunning, .. } => ErrorKind::NotFound,
        SandboxUnavailable { reason: UnavailableReason::WsbMissing, .. } => ErrorKind::Unsupported,
        SandboxUnavailable { .. } | Launch { .. } | Backend { .. } | Aggregate(_) => {
            ErrorKind::Internal
        }
    };
    Error::new(kind, error.to_string())
}

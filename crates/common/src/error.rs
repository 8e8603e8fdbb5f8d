//! The error type: a kind for callers, and a message and a hint for users.

use std::{fmt, io};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::exit_code;

/// A result whose error can be printed to the user.
pub type Result<T, E = Error> = std::result::Result<T, E>;

const FREE_SPACE_HINT: &str =
    "free some space (`belljar boxes` shows what boxes hold), or set BELLJAR_HOME to another disk";

/// The category of an error. Match on this instead of on the message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum ErrorKind {
    /// An argument, a policy option or an environment variable has an invalid value.
    InvalidInput,
    /// A config file is malformed, or has a setting that is not permitted there.
    InvalidConfig,
    /// A path, run, snapshot or box does not exist.
    NotFound,
    /// A path or snapshot already exists.
    AlreadyExists,
    /// The operation would overwrite a newer change.
    Conflict,
    /// A running command holds the box. The operation can succeed after that command exits.
    Busy,
    /// The operating system denied access.
    PermissionDenied,
    /// The disk or the user's quota is full.
    StorageFull,
    /// The host lacks a kernel feature or a program that the operation requires.
    Unsupported,
    /// A rule cannot be enforced, so the command was not started or was terminated.
    Unenforceable,
    /// The command does not exist.
    CommandNotFound,
    /// The command exists but cannot be executed.
    CommandNotExecutable,
    /// Another version of belljar wrote the state, or is at the other end of a connection.
    VersionMismatch,
    /// Stored state is corrupt.
    CorruptState,
    /// An operation of belljar did not complete within its timeout.
    TimedOut,
    /// A desktop action or command exceeded the timeout that the user can set.
    DeadlineExceeded,
    /// Any other I/O error.
    Io,
    /// A process of belljar exited unexpectedly, or violated its protocol.
    Internal,
}

impl From<io::ErrorKind> for ErrorKind {
    fn from(kind: io::ErrorKind) -> Self {
        match kind {
            io::ErrorKind::NotFound => Self::NotFound,
            io::ErrorKind::AlreadyExists => Self::AlreadyExists,
            io::ErrorKind::PermissionDenied => Self::PermissionDenied,
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => Self::StorageFull,
            io::ErrorKind::TimedOut => Self::TimedOut,
            io::ErrorKind::Unsupported => Self::Unsupported,
            _ => Self::Io,
        }
    }
}

/// A failure of belljar. It is serializable, so that it can be passed between processes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Error {
    /// The category of the failure.
    pub kind: ErrorKind,
    /// The operation that failed and the cause. Control characters are escaped.
    pub message: String,
    /// How the user can fix the cause. It is printed after `fix:`.
    pub hint: Option<String>,
}

impl Error {
    /// Creates an error without a hint.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), hint: None }
    }

    /// Creates the error `cannot {operation}: {error}`, with the kind that matches `error`.
    pub fn io(operation: impl fmt::Display, error: impl Into<io::Error>) -> Self {
        let io_error = error.into();
        let description = io_error.to_string();
        let reason = description.split(" (os error").next().unwrap_or_default();
        let error = Self::new(io_error.kind().into(), format!("cannot {operation}: {reason}"));
        if error.kind == ErrorKind::StorageFull { error.with_hint(FREE_SPACE_HINT) } else { error }
    }

    /// Adds `hint`, unless the error already has one, which is then the more specific.
    #[must_use]
    pub fn with_hint(mut self, hint: impl Into<String>) -> Self {
        self.hint.get_or_insert_with(|| hint.into());
        self
    }

    /// Replaces the kind.
    #[must_use]
    pub fn with_kind(self, kind: ErrorKind) -> Self {
        Self { kind, ..self }
    }

    /// Returns the exit code with which the `belljar` program reports this error.
    pub fn exit_code(&self) -> u8 {
        match self.kind {
            ErrorKind::CommandNotFound => exit_code::NOT_FOUND,
            ErrorKind::CommandNotExecutable => exit_code::NOT_EXECUTABLE,
            ErrorKind::DeadlineExceeded => exit_code::TIMED_OUT,
            _ => exit_code::FAILED,
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)?;
        match &self.hint {
            Some(hint) => write!(formatter, "\n  fix: {hint}"),
            None => Ok(()),
        }
    }
}

impl std::error::Error for Error {}

/// Converts an I/O error to an [`Error`] that names the failed operation.
pub trait Context<T>: Sized {
    /// Maps the error with [`Error::io`]. `operation` completes the message "cannot ...".
    fn context(self, operation: impl fmt::Display) -> Result<T>;
}

impl<T, E: Into<io::Error>> Context<T> for Result<T, E> {
    fn context(self, operation: impl fmt::Display) -> Result<T> {
        self.map_err(|error| Error::io(operation, error))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn io_error_keeps_its_kind_but_not_its_number() {
        let error = Error::io("open notes.txt", io::Error::from_raw_os_error(2));
        assert_eq!(error.kind, ErrorKind::NotFound);
        assert!(error.message.starts_with("cannot open notes.txt: "), "{error}");
        assert!(!error.message.contains("os error"), "{error}");
        assert_eq!(error.exit_code(), exit_code::FAILED);
    }

    #[test]
    fn first_hint_takes_precedence() {
        let error = Error::io("write", io::ErrorKind::StorageFull).with_hint("try again");
        assert_eq!(error.kind, ErrorKind::StorageFull);
        assert!(error.to_string().ends_with(&format!("\n  fix: {FREE_SPACE_HINT}")), "{error}");
    }

    #[test]
    fn command_errors_have_the_exit_codes_of_a_shell() {
        assert_eq!(Error::new(ErrorKind::CommandNotFound, "").exit_code(), 127);
        assert_eq!(Error::new(ErrorKind::CommandNotExecutable, "").exit_code(), 126);
    }
}

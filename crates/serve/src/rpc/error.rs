//! Translates errors to the `data` of a JSON-RPC error.

use belljar_common::ErrorKind;
use belljar_desktop::{Error as DesktopError, UnavailableReason};
use schemars::JsonSchema;
use serde::Serialize;

pub type RpcResult<T> = Result<T, RpcError>;

/// The `data` of an error with the code -32000.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Failure")]
pub struct RpcError {
    pub message: String,
    #[serde(flatten)]
    details: ErrorDetails,
}

#[derive(Serialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "camelCase", rename_all_fields = "camelCase")]
enum ErrorDetails {
    /// There is no desktop to use.
    SandboxUnavailable { reason: UnavailableReason },
    /// A program did not start, or showed no window.
    Launch,
    /// The desktop's helper failed.
    Backend { hint: Option<String> },
    /// A call timed out.
    Timeout {
        /// Why the attempts failed, oldest first.
        #[serde(rename = "seen")]
        call_log: Vec<String>,
    },
    /// An expectation did not hold within its timeout.
    Assertion {
        /// Why the attempts failed, oldest first.
        #[serde(rename = "seen")]
        call_log: Vec<String>,
    },
    /// A locator matches several controls, but the action requires one.
    Ambiguous {
        count: usize,
        /// The first matches.
        candidates: Vec<String>,
    },
    /// The parameters are well-formed, but invalid.
    Invalid,
    /// The steps of a clean-up that failed.
    Aggregate { errors: Vec<RpcError> },
    /// A command was not run, or an operation on the project or its box failed.
    Box {
        error_kind: ErrorKind,
        /// The exit code of the command line for this error: 125, 126 or 127.
        #[serde(rename = "status")]
        exit_code: u8,
        /// How to fix the cause. `message` includes it.
        hint: Option<String>,
    },
}

impl RpcError {
    pub fn invalid(message: impl Into<String>) -> Self {
        Self { message: message.into(), details: ErrorDetails::Invalid }
    }

    /// Ends a cancelled call. The server sends the error code for cancellation in its place.
    pub fn cancelled() -> Self {
        Self::invalid("the call was cancelled")
    }
}

impl From<DesktopError> for RpcError {
    fn from(error: DesktopError) -> Self {
        let message = error.to_string();
        let details = match error {
            DesktopError::SandboxUnavailable { reason, .. } => {
                ErrorDetails::SandboxUnavailable { reason }
            }
            DesktopError::Launch { .. } => ErrorDetails::Launch,
            DesktopError::Backend { hint, .. } => ErrorDetails::Backend { hint },
            DesktopError::Timeout(timeout) => ErrorDetails::Timeout { call_log: timeout.call_log },
            DesktopError::Assertion(timeout) => {
                ErrorDetails::Assertion { call_log: timeout.call_log }
            }
            DesktopError::Ambiguous { count, candidates, .. } => {
                ErrorDetails::Ambiguous { count, candidates }
            }
            DesktopError::Invalid(_) => ErrorDetails::Invalid,
            DesktopError::Aggregate(errors) => {
                ErrorDetails::Aggregate { errors: errors.into_iter().map(Self::from).collect() }
            }
        };
        Self { message, details }
    }
}

impl From<belljar_common::Error> for RpcError {
    fn from(error: belljar_common::Error) -> Self {
        let message = error.to_string();
        let exit_code = error.exit_code();
        let details = ErrorDetails::Box { error_kind: error.kind, exit_code, hint: error.hint };
        Self { message, details }
    }
}

//! The error type. Its variants distinguish the failures that callers handle differently.

use std::fmt;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Serialize;

/// The result of a desktop call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a desktop call failed. Text that came from a program is escaped, and safe to print.
#[derive(Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// No desktop is available. Nothing falls back to the host.
    #[error("{cause}{}", format_hint(.fix))]
    SandboxUnavailable {
        /// The category of the cause.
        reason: UnavailableReason,
        /// The description of the cause.
        cause: String,
        /// How to fix the cause.
        fix: Option<String>,
    },
    /// A program did not start, or showed no window.
    #[error("{cause}{}", format_hint(.fix))]
    Launch {
        /// The description of the cause.
        cause: String,
        /// How to fix the cause.
        fix: Option<String>,
    },
    /// The desktop's driver failed.
    #[error("{cause}{}", format_hint(.hint))]
    Backend {
        /// The description of the cause.
        cause: String,
        /// What the operation requires, if that is known.
        hint: Option<String>,
    },
    /// A call did not complete within its timeout.
    #[error("{0}")]
    Timeout(TimeoutDetails),
    /// An expected condition did not become true within its timeout.
    #[error("{0}")]
    Assertion(TimeoutDetails),
    /// A locator matches several controls, and the call requires exactly one.
    #[error(
        "{locator} matches {count} controls:{}\n  \
         fix: use an exact name, or select one match by nth or by its ref",
        format_candidates(.candidates, .count)
    )]
    Ambiguous {
        /// The description of the locator.
        locator: String,
        /// The number of matches.
        count: usize,
        /// The descriptions of the first matches.
        candidates: Vec<String>,
    },
    /// The call's arguments are invalid, or do not apply to the control.
    #[error("{0}")]
    Invalid(String),
    /// The errors of all cleanup steps that failed.
    #[error("the cleanup failed:{}", format_list(.0))]
    Aggregate(Vec<Error>),
}

/// Describes a call that timed out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TimeoutDetails {
    /// What the call waited for, such as `to click button named "Save"`.
    pub operation: String,
    /// The timeout that expired.
    pub timeout: Duration,
    /// Why the last attempts failed, oldest first.
    pub call_log: Vec<String>,
}

/// Why no desktop is available.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum UnavailableReason {
    /// The Windows Sandbox command line tool is missing, or fails.
    WsbMissing,
    /// The desktop could not be started. Any part that had started has been stopped.
    StartFailed,
    /// The desktop is running, but accepts no input.
    NotReady,
    /// The requested desktop is not running, or has stopped.
    NotRunning,
    /// The desktop has been disposed of.
    Disposed,
}

impl Error {
    pub(crate) fn unavailable(reason: UnavailableReason, cause: impl Into<String>) -> Self {
        Self::SandboxUnavailable { reason, cause: cause.into(), fix: None }
    }

    pub(crate) fn launch(cause: impl Into<String>) -> Self {
        Self::Launch { cause: cause.into(), fix: None }
    }

    pub(crate) fn backend(cause: impl Into<String>) -> Self {
        Self::Backend { cause: cause.into(), hint: None }
    }

    /// Reports `error` as the reason why a desktop did not start.
    pub(crate) fn start_failed(error: belljar_common::Error) -> Self {
        Self::SandboxUnavailable {
            reason: UnavailableReason::StartFailed,
            cause: error.message,
            fix: error.hint,
        }
    }

    /// Sets the hint, if the variant has one.
    pub(crate) fn with_hint(mut self, text: impl Into<String>) -> Self {
        if let Self::SandboxUnavailable { fix: hint, .. }
        | Self::Launch { fix: hint, .. }
        | Self::Backend { hint, .. } = &mut self
        {
            *hint = Some(text.into());
        }
        self
    }

    /// Returns the variant's name. Logs contain this instead of the message, which can quote the
    /// contents of a control.
    pub(crate) fn kind_name(&self) -> &'static str {
        match self {
            Self::SandboxUnavailable { .. } => "sandbox-unavailable",
            Self::Launch { .. } => "launch",
            Self::Backend { .. } => "backend",
            Self::Timeout(_) => "timeout",
            Self::Assertion(_) => "assertion",
            Self::Ambiguous { .. } => "ambiguous",
            Self::Invalid(_) => "invalid",
            Self::Aggregate(_) => "aggregate",
        }
    }
}

/// Displays the message, because a test that returns or unwraps an error prints its `Debug` form.
impl fmt::Debug for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

impl fmt::Display for TimeoutDetails {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { operation, timeout, call_log } = self;
        write!(formatter, "waited {timeout:?} {operation}{}", format_list(call_log))
    }
}

/// Returns the error for a connection to the desktop's agent that was refused or closed.
pub fn connection_lost_error() -> Error {
    Error::unavailable(UnavailableReason::NotRunning, "the desktop has stopped")
}

fn format_hint(hint: &Option<String>) -> String {
    hint.as_ref().map_or_default(|hint| format!("\n  fix: {hint}"))
}

fn format_list(items: &[impl fmt::Display]) -> String {
    items.iter().map(|item| format!("\n  - {item}")).collect()
}

fn format_candidates(candidates: &[String], match_count: &usize) -> String {
    let mut text = String::new();
    for (index, candidate) in candidates.iter().enumerate() {
        text += &format!("\n  {index}) {candidate}");
    }
    if *match_count > candidates.len() {
        text += &format!("\n  and {} more", match_count - candidates.len());
    }
    text
}

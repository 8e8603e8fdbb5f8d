//! The errors that a driver reports to the engine.

use serde::{Deserialize, Serialize};

pub type DriverResult<T> = Result<T, DriverError>;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum DriverError {
    #[error("the window or control no longer exists")]
    NotFound,
    #[error("the program did not respond before the deadline")]
    NoResponse,
    /// A failure that a retry cannot fix.
    #[error("{cause}")]
    Failed { cause: String, hint: Option<String> },
}

impl DriverError {
    pub fn failed(cause: impl ToString) -> Self {
        Self::Failed { cause: cause.to_string(), hint: None }
    }
}

//! The result of one diagnostic of `belljar doctor`.

use belljar_common::Result;
use serde::Serialize;

/// The result of testing one feature that boxes require.
#[derive(Clone, Debug, Serialize)]
pub struct Check {
    /// The feature that was tested.
    pub name: &'static str,
    /// Whether it works.
    #[serde(rename = "verdict")]
    pub status: CheckStatus,
    /// What was found.
    pub detail: String,
    /// How the user can fix a failure.
    #[serde(rename = "fix")]
    pub hint: Option<String>,
}

/// The status of a [`Check`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum CheckStatus {
    /// The feature works.
    Ok,
    /// The feature is missing, but commands run without it.
    Limited,
    /// Commands do not run.
    Failed,
}

impl Check {
    /// Converts a test's `result`. An error gets `failure_status`.
    pub fn from_result(
        name: &'static str,
        failure_status: CheckStatus,
        result: Result<String>,
    ) -> Self {
        match result {
            Ok(detail) => Self { name, status: CheckStatus::Ok, detail, hint: None },
            Err(error) => {
                Self { name, status: failure_status, detail: error.message, hint: error.hint }
            }
        }
    }
}

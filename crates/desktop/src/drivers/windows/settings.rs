//! The settings that a provider passes to the driver process on its command line.

use std::ffi::{OsStr, OsString};
use std::io;

use serde::{Deserialize, Serialize};

use crate::protocol::{CaptureMode, KeyboardMode};

/// The helper job that serves the engine's requests.
pub const DRIVER_JOB_NAME: &str = "driver";

#[derive(Clone, Serialize, Deserialize)]
pub struct DriverSettings {
    pub agent_pid: u32,
    pub keyboard_mode: KeyboardMode,
    pub capture_mode: CaptureMode,
    /// The hint for a failure of real input or of a screenshot: what this desktop requires for them.
    pub session_hint: String,
}

impl DriverSettings {
    /// Returns the arguments that start the helper job `job_name` with these settings.
    pub fn to_job_arguments(&self, job_name: &str) -> Vec<OsString> {
        let encoded = postcard::to_vec(self).expect("the settings contain only serializable types");
        vec![job_name.into(), hex::encode(encoded).into()]
    }

    /// Parses the last argument of [`Self::to_job_arguments`].
    pub fn from_argument(argument: &OsStr) -> io::Result<Self> {
        let encoded = hex::decode(argument.as_encoded_bytes()).map_err(io::Error::other)?;
        postcard::from_bytes(&encoded).map_err(io::Error::other)
    }
}

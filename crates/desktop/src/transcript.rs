//! Reads the log of calls to Windows Sandbox and to driver processes, for a bug report.
//!
//! The log contains no token, no configuration, and no text that was typed or read.

use std::fs;
use std::path::PathBuf;

use belljar_common::{IfFound, LogError};
use belljar_policy::HostEnvironment;
use belljar_sandbox::StateDirectory;

/// Returns the paths of the rotated file and of the current file.
pub fn transcript_paths(state: &StateDirectory) -> [PathBuf; 2] {
    ["transcript.old", "transcript.txt"].map(|name| state.path().join("desktops").join(name))
}

/// Returns the most recent transcript lines of all desktops, oldest first. Only Windows writes a
/// transcript.
pub fn read_transcript(host: &HostEnvironment) -> Vec<String> {
    let Some(state) = StateDirectory::locate(host).log_error("locate the state directory") else {
        return Vec::new();
    };
    let mut text = String::new();
    for path in transcript_paths(&state) {
        let result = fs::read_to_string(&path).if_found();
        if let Some(Some(contents)) = result.log_error(format_args!("read {}", path.display())) {
            text += &contents;
        }
    }
    text.lines().map(str::to_owned).collect()
}

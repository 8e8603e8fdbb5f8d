//! The messages between a client and its worker process.
//!
//! The client sends [`VERSION`] and one [`Envelope`]. The worker replies with one `Result`, whose
//! value has the type that the request's variant names. Each message is postcard, preceded by its
//! length as a little-endian `u64`. They travel over pipes because any user can read a command
//! line, and because a command line or an environment variable is limited in size.

use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::path::PathBuf;

use belljar_policy::Policy;
use belljar_snapshot::RunId;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::results::{ApplyOptions, RestoreOptions, UndoOptions};

/// The internal flag that makes the `belljar` program a worker. The next argument names the pipes.
pub const WORKER_FLAG: &str = "--worker";
/// Client and worker must have the same version.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
pub const INSTALL_HINT: &str = "install the belljar program of this library's version, and put it \
    on PATH or name it in BELLJAR_PROGRAM";

/// A request and the project that it is about.
#[derive(Debug, Serialize, Deserialize)]
pub struct Envelope {
    #[serde(with = "belljar_common::serde_path")]
    pub project: PathBuf,
    pub request: Request,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    /// Returns `Outcome`.
    Run {
        run: Box<RunRequest>,
        /// The process that the worker must not outlive. `None` for a detached run.
        parent_pid: Option<u32>,
    },
    /// Returns `Vec<RunInfo>`.
    ListRuns,
    /// Returns `ChangeReport`.
    GetChanges(Option<RunId>),
    /// Returns `UndoReport`.
    Undo(UndoOptions),
    /// Returns `CreatedSnapshot`.
    CreateSnapshot { name: String },
    /// Returns `Vec<SnapshotInfo>`.
    ListSnapshots,
    /// Returns `EditReport`.
    RestoreSnapshot { name: String, options: RestoreOptions },
    /// Returns `SnapshotDiff`.
    DiffSnapshot { name: String },
    /// Returns `()`.
    DeleteSnapshot { name: String },
    /// Returns `ApplyReport`.
    Apply(ApplyOptions),
    /// Returns `()`.
    Reset,
    /// Returns `Vec<OsString>`.
    ResetPaths(#[serde(with = "belljar_common::serde_path")] Vec<PathBuf>),
    /// Returns `Vec<BoxInfo>`.
    ListBoxes,
    /// Returns `Vec<BoxInfo>`.
    PruneBoxes,
}

/// One command to run in a project's box.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunRequest {
    /// The rules of the run.
    pub policy: Policy,
    /// The program and its arguments.
    pub command: Vec<OsString>,
    /// The run's name in the history. Defaults to the command line.
    pub label: Option<String>,
    /// Whether to take the checkpoints with which the run can be undone.
    pub checkpoint: bool,
}

pub fn write_message(writer: &mut impl Write, message: &impl Serialize) -> io::Result<()> {
    let bytes = postcard::to_vec(message).map_err(io::Error::other)?;
    writer.write_all(&(bytes.len() as u64).to_le_bytes())?;
    writer.write_all(&bytes)
}

pub fn read_message<T: DeserializeOwned>(reader: &mut impl Read) -> io::Result<T> {
    let mut header = [0; 8];
    reader.read_exact(&mut header)?;
    let length = u64::from_le_bytes(header);
    // The buffer grows with the bytes that arrive, so a corrupt length allocates nothing.
    let mut bytes = Vec::new();
    if (reader.take(length).read_to_end(&mut bytes)? as u64) < length {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    postcard::from_bytes(&bytes).map_err(|error| io::Error::new(io::ErrorKind::InvalidData, error))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn truncated_message_is_an_error() {
        let mut bytes = Vec::new();
        write_message(&mut bytes, &"message").unwrap();
        assert_eq!(read_message::<String>(&mut &bytes[..]).unwrap(), "message");
        for length in 0..bytes.len() {
            let error = read_message::<String>(&mut &bytes[..length]).unwrap_err();
            assert_eq!(error.kind(), io::ErrorKind::UnexpectedEof, "{length}");
        }
    }
}

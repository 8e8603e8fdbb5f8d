//! Runs commands and desktop programs in a box, so that only the project directory changes.
//!
//! - [`Command`] runs a command under a [`Policy`].
//! - [`Project`] lists, reviews and undoes runs, manages snapshots, and applies or discards the
//!   writes that the box holds.
//! - [`desktop`] drives desktop programs.
//!
//! Boxes are run by the `belljar` program of the same version as this library. It is searched for
//! in `BELLJAR_PROGRAM`, then beside a test or example that Cargo built, then on `PATH`.

pub use belljar_common::{Error, ErrorKind};
pub use belljar_desktop as desktop;
pub use belljar_policy::{Limit, Network, Policy, Terminal};
pub use belljar_project::{
    ApplyOptions, ApplyReport, BoxInfo, BoxStatus, Change, ChangeCounts, ChangeKind, ChangeList,
    ChangeReport, Child, Command, CreatedSnapshot, EditReport, FileKind, GitSetting, Output,
    OverlayChange, Project, RestoreOptions, RunAction, RunChanges, RunId, RunInfo, RunStatus,
    SkipReason, SkippedEdit, SkippedEditReason, SkippedPath, SnapshotDiff, SnapshotInfo,
    UndoOptions, UndoReport,
};
pub use belljar_sandbox::{BlockedConnection, Outcome};

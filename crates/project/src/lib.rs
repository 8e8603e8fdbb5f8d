//! The use cases of belljar: running, reviewing, undoing and applying.
//!
//! ```text
//! command line ───────────────────────────────────────────────▶ ProjectContext
//! Rust, RPC, MCP ──▶ Project, Command ── pipes ──▶ worker process ──▶ ProjectContext
//! ```
//!
//! [`ProjectContext`] implements each use case in the calling process. A run takes over that
//! process's signals and streams, and the other use cases can move it into a user namespace, so it
//! must be a single-threaded process of its own. [`Project`] and [`Command`] offer the same use
//! cases to any thread of any program, by sending a typed request to a [`worker`].
//!
//! [`report`] formats the results as text, and [`records`] as JSON.

mod client;
mod protocol;
pub mod records;
pub mod report;
mod results;
mod store_error;
mod use_cases;
pub mod worker;

pub use belljar_sandbox::OverlayChange;
pub use belljar_snapshot::{
    Change, ChangeCounts, ChangeKind, ChangeList, CreatedSnapshot, FileKind, GitSetting, Phase,
    Progress, RunAction, RunId, RunInfo, RunStatus, SkipReason, SkippedEdit, SkippedEditReason,
    SkippedPath, SnapshotInfo,
};
pub use client::{Child, Command, Output, Project, declare_belljar_program, find_belljar_program};
pub use protocol::RunRequest;
pub use results::{
    ApplyOptions, ApplyReport, BoxInfo, BoxStatus, ChangeReport, EditReport, RestoreOptions,
    RunChanges, SnapshotDiff, UndoOptions, UndoReport,
};
pub use use_cases::{
    ApplyPlan, ProgressReporter, ProjectContext, ResetPreview, RunEvent, RunReport, UndoPlan,
};

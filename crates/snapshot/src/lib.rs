//! Snapshots of a project directory, and an undoable history of the runs in that directory.
//!
//! ```no_run
//! use belljar_snapshot::{Store, StoreOptions};
//!
//! let store = Store::open("state".as_ref(), "project".as_ref(), StoreOptions::default())?;
//! let run = store.begin_run("rm notes.txt")?;
//! std::fs::remove_file("project/notes.txt")?;
//! run.finish(0)?;
//!
//! let plan = store.plan_undo(None, false)?;
//! println!("{} paths will change", plan.changes.iter().count());
//! store.execute_plan(plan)?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Paths in results are relative to the project, or absolute if they are outside the project. The
//! project directory itself is `.`. A call may spawn threads, and joins them before it returns.
//! `docs/snapshot-format.md` describes the on-disk format.

mod apply;
mod change_set;
mod changes;
mod checkpoint;
mod codec;
mod compressed_list;
mod compression;
mod config;
mod diff;
mod error;
mod fingerprint_set;
mod fs;
#[cfg(any(fuzzing, test))]
pub mod fuzz;
mod git;
mod history;
mod objects;
mod options;
mod parallel;
mod progress;
mod restore;
mod run_info;
mod runs;
mod scan;
mod session;
mod snapshots;
mod storage;
mod store;
mod store_files;
mod stored_path;
mod tree;
mod undo;

pub use change_set::{ChangeSet, Contents};
pub use changes::{Change, ChangeKind, ChangeList, FileKind};
pub use checkpoint::RunSummary;
pub use error::{Error, Result};
pub use git::GitSetting;
pub use options::{MAX_DEPTH, Retention, StoreOptions};
pub use progress::{Phase, Progress, ProgressCallback};
pub use restore::{RestorePlan, RestoreReport, SkippedEdit, SkippedEditReason};
pub use run_info::{ChangeCounts, RunAction, RunId, RunInfo, RunStatus};
pub use runs::ActiveRun;
pub use scan::{SkipReason, SkippedPath};
pub use snapshots::{CreatedSnapshot, RestoreOptions, SnapshotInfo};
pub use store::Store;

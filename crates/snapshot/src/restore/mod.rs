//! The mechanism behind restore, undo and apply.
//!
//! The caller supplies *requested edits*. The planner checks them against the file system, and
//! produces *steps*: edits whose `before` is the actual state of the path. Execution saves the
//! current contents, records the steps in the history, and only then modifies files.

mod execute;
mod git_settings;
mod inspect;
mod plan;
mod planner;
mod report;
mod request;
mod step;
mod target_paths;
mod temporary_files;
mod writer;

pub use git_settings::{revert_git_config, revert_git_hooks};
pub use inspect::PathInspector;
pub use plan::RestorePlan;
pub use report::{RestoreReport, SkippedEdit, SkippedEditReason};
pub use request::RestoreRequest;

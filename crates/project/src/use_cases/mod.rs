//! The use cases, as methods of [`ProjectContext`].

mod apply;
mod boxes;
mod context;
mod history;
mod reset;
mod run;
mod snapshots;
mod store;

pub use self::apply::ApplyPlan;
pub use self::context::ProjectContext;
pub use self::history::UndoPlan;
pub use self::reset::ResetPreview;
pub use self::run::{RunEvent, RunReport};
pub use self::store::ProgressReporter;

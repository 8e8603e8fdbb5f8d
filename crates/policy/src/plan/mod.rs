//! The plan: a policy resolved against the host into serializable data.

mod build;
mod deny_pattern;
mod enforceability;
mod environment;
mod explain;
mod git;
mod model;
mod path_rules;
mod rule;
#[cfg(test)]
mod tests;

pub use self::build::PlanRequest;
pub use self::deny_pattern::DenyPattern;
pub use self::environment::CommandEnvironment;
pub use self::git::find_shared_git_directory;
pub use self::model::{BoxDirectory, Plan, Symlink};
pub use self::rule::{Access, Rule};

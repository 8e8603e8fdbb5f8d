//! Resolves a policy and the config files into a plan that a runtime enforces.
//!
//! ```text
//! Policy + config files ──▶ EffectivePolicy + HostEnvironment ──▶ Plan
//! ```
//!
//! A [`Policy`] is what the user requested. [`list_options`] gives the one definition of each option, for
//! flags, config keys and RPC. A [`Plan`] is serializable data that holds everything to enforce.
//! This crate imports no runtime: it knows one only by its [`Capabilities`].

mod capabilities;
mod config;
mod credentials;
#[cfg(test)]
mod fixture;
mod host;
pub mod limits;
mod network;
mod options;
mod plan;
mod source;

pub use capabilities::{Capabilities, OutsideWrites, RuntimeKind};
pub use config::load_effective_policy;
pub use credentials::{RedactionMode, ssh};
pub use host::{HostEnvironment, is_same_variable_name};
pub use limits::{Limit, Limits};
pub use network::{Network, NetworkAccess, NetworkPlan};
pub use options::{
    Arity, EffectivePolicy, OptionInfo, Policy, PolicyOption, PolicyOptions, Terminal, list_options,
};
pub use plan::{
    Access, BoxDirectory, CommandEnvironment, DenyPattern, Plan, PlanRequest, Rule, Symlink,
    find_shared_git_directory,
};
pub use source::{SettingSource, Sourced};

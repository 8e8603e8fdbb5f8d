//! The policy options. Each is defined once, in `definitions.rs` or `composite.rs`.
//!
//! From a definition come the field of [`Policy`], the flag and its help, the config key, the RPC
//! parameter, and the rule by which a project's config may restrict the option.

mod composite;
mod definitions;
mod field;
mod table;
mod terminal;

pub use self::definitions::PolicyOption;
pub use self::definitions::{EffectivePolicy, Policy, PolicyOptions};
pub(crate) use self::field::InProject;
pub use self::field::{Arity, OptionInfo};
pub use self::table::list_options;
pub use self::terminal::Terminal;

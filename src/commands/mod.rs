//! One module per subcommand.

pub mod apply;
pub mod boxes;
pub mod changes;
pub mod completions;
pub mod desktop;
pub mod doctor;
pub mod mcp;
mod policy_args;
pub mod reset;
pub mod run;
mod run_notices;
pub mod runs;
pub mod snap;
pub mod studio;
pub mod undo;

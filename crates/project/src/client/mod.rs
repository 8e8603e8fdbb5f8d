//! The library API, which sends each request to a worker process.

mod child;
mod command;
mod program;
mod project;
mod worker_process;

pub use self::child::{Child, Output};
pub use self::command::Command;
pub use self::program::{declare_belljar_program, find_belljar_program};
pub use self::project::Project;

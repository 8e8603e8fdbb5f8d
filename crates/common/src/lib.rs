//! The error type, logging, escaping, polling and atomic writes that all of belljar uses.

mod error;
pub mod escape;
pub mod exit_code;
pub mod fs;
pub mod logging;
pub mod poll;
pub mod serde_path;

pub use error::{Context, Error, ErrorKind, Result};
pub use fs::IfFound;
pub use logging::LogError;

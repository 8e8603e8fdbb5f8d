//! The exit codes that belljar reserves. They match those of `env` and `timeout`.

/// The command was terminated by its timeout.
pub const TIMED_OUT: u8 = 124;
/// belljar itself failed.
pub const FAILED: u8 = 125;
/// The command exists but cannot be executed.
pub const NOT_EXECUTABLE: u8 = 126;
/// The command does not exist.
pub const NOT_FOUND: u8 = 127;

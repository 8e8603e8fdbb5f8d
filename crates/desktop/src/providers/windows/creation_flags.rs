//! Flags for `CreateProcess`.

/// The process gets a hidden console, which this process's Ctrl-C does not reach.
pub const CREATE_NO_WINDOW: u32 = 0x0800_0000;
/// The process does not inherit this process's job object.
pub const CREATE_BREAKAWAY_FROM_JOB: u32 = 0x0100_0000;

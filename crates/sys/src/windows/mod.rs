//! The Windows calls that the standard library lacks.

pub mod access_bridge;
pub mod automation;
pub mod capture;
pub mod console;
mod ffi;
pub mod file;
pub mod input;
pub mod job;
pub mod message;
pub mod process;
pub mod pseudo_console;
pub mod remote_buffer;
pub mod security;
pub mod session;
pub mod shared_pid_table;
pub mod shell;
pub mod window;

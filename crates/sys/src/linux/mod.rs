//! The Linux system calls that rustix lacks, or offers only as `unsafe`.

mod errno;
pub mod landlock;
pub mod namespace;
pub mod network;
pub mod process;
pub mod seccomp;
pub mod session;
pub mod signal;

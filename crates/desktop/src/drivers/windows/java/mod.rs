//! Java support: enables the Java Access Bridge at launch, and reads controls through it.

mod role_mapping;

#[cfg(windows)]
pub mod bridge_32;
#[cfg(windows)]
pub mod runtime;
#[cfg(windows)]
pub mod tree_reader;

//! Translates between Windows' constants and structures and the driver protocol.
//!
//! Nothing here calls a Windows API, so the tests run on every platform.

pub mod automation;
pub mod automation_ids;
pub mod keyboard;
pub mod numbers;
pub mod pointer;
pub mod struct_layouts;
pub mod tree_walk;
pub mod window_classes;

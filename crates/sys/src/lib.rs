//! Every `unsafe` block of belljar, each behind a safe function.
//!
//! This crate provides only mechanisms. Its callers decide which to use, and in which order.

#![allow(unsafe_code)]

pub mod inherited_pipe;
#[cfg(target_os = "linux")]
pub mod linux;
pub mod metadata;
pub mod owner_access;
pub mod paths;
pub mod user_directories;
#[cfg(windows)]
pub mod windows;

//! End-to-end tests of the `belljar` program on the real kernel. Each test has a scratch home
//! directory, project and state directory.
//!
//! A test that requires root has `as_root` in its name. `scripts/test` lists the other tests that
//! run as root as well as an ordinary user.

#![cfg(target_os = "linux")]

mod agents;
mod api;
mod apply;
mod bad_input;
mod commands;
mod concurrency;
mod config;
mod conformance;
#[path = "../conformance/mod.rs"]
mod conformance_suite;
mod credentials;
mod deny;
mod desktop;
mod docs;
mod git;
mod globs;
mod isolation;
mod limits;
mod logging;
mod logins;
mod mount_layouts;
mod network;
mod overlay;
mod package_managers;
mod project_api;
mod snapshots;
mod streams;
mod support;
mod terminal;
mod undo;
mod url_opening;

//! The Windows driver, which is the same on the user's desktop and in a guest.
//!
//! The controls of a Java window are read through the Java Access Bridge. Those of any other window
//! are read through UI Automation, or through their window handles if that finds none.
//!
//! `model` and the role mapping in `java` call no Windows API, so their tests run on every platform.

pub mod java;
mod model;

#[cfg(windows)]
mod automation;
#[cfg(windows)]
mod capture;
#[cfg(windows)]
mod control;
#[cfg(windows)]
mod conversions;
#[cfg(windows)]
pub mod driver;
#[cfg(windows)]
mod handle_controls;
#[cfg(windows)]
mod input;
#[cfg(windows)]
mod list_items;
#[cfg(windows)]
mod processes;
#[cfg(windows)]
pub mod settings;
#[cfg(windows)]
pub mod shell_open;
#[cfg(windows)]
mod timeouts;
#[cfg(windows)]
mod tree_reader;
#[cfg(windows)]
mod window_list;

//! Starts and stops desktops, and connects to their guest agents.
//!
//! Each platform's module defines the items that this module re-exports.

mod handshake;
#[cfg(target_os = "linux")]
mod linux;
pub mod provider;
#[cfg(any(windows, test))]
mod windows;
#[cfg(windows)]
mod windows_local;
#[cfg(windows)]
mod windows_platform;
#[cfg(any(windows, test))]
#[cfg_attr(not(windows), expect(dead_code, reason = "on other platforms only its tests use it"))]
mod windows_sandbox;

#[cfg(target_os = "linux")]
use self::linux as platform;
#[cfg(windows)]
use self::windows_platform as platform;

pub use self::platform::{TESSERACT_INSTALL_HINT, internal, open_provider, run_diagnostics};

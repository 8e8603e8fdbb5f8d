//! The implementations of [`Driver`](crate::protocol::Driver), which run on the desktop.

#[cfg(target_os = "linux")]
mod atspi;
#[cfg(target_os = "linux")]
pub mod dbus;
#[cfg(target_os = "linux")]
pub mod linux;
#[cfg(target_os = "linux")]
mod linux_processes;
#[cfg(any(windows, test))]
#[cfg_attr(not(windows), expect(dead_code, reason = "on other platforms only its tests use it"))]
pub mod windows;
#[cfg(target_os = "linux")]
pub mod x11;

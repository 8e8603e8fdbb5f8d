//! Starts, joins and stops desktops on Linux.
//!
//! ```text
//! provider ── socket ──▶ guest agent ──▶ driver process (X11, AT-SPI)
//!                             ├────────▶ applications and commands
//!                             └────────▶ session: X server, D-Bus, AT-SPI registry, window manager
//! ```
//!
//! With the `sandbox` runtime, the guest agent is the command of a run and starts a private session.
//! With the `local` runtime, it uses the user's session.

mod agent;
mod agent_process;
mod dependencies;
mod desktop_config;
mod diagnostics;
mod environment;
mod flags;
pub mod internal;
mod provider;
mod registry;
mod session;
mod toolkits;

pub use self::diagnostics::run_diagnostics;
pub use self::provider::open_provider;

pub const TESSERACT_INSTALL_HINT: &str = "sudo apt install tesseract-ocr";

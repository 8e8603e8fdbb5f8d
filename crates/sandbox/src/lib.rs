//! The runtimes that enforce a plan, and the state of boxes.
//!
//! [`select_runtime`] returns a [`Runtime`], which runs a command under a
//! [`Plan`](belljar_policy::Plan) or fails. The writes that it redirects are in an [`Overlay`].

#[cfg(not(any(target_os = "linux", windows)))]
compile_error!("belljar runs on Linux and Windows");

mod baselines;
pub mod box_lock;
mod changes;
mod check;
mod login_sync;
mod outcome;
mod overlay;
mod runtime;
pub mod runtimes;
mod smoke_test;
mod state;

pub use belljar_proxy::BlockedConnection;
pub use changes::{OverlayChange, list_overlay_changes};
pub use check::{Check, CheckStatus};
pub use outcome::Outcome;
pub use overlay::{DiscardDepth, Overlay, OverlayEntry, WalkControl};
pub use runtime::{PreparedRun, Runtime, TERMINAL_WINDOW_FLAG};
#[cfg(target_os = "linux")]
pub use runtimes::namespaces::with_socket_address;
pub use runtimes::{available_runtimes, select_runtime};
pub use state::StateDirectory;

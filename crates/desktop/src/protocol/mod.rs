//! The interface between the engine and a driver: the [`Driver`] trait, its data types, and their
//! encoding on the driver process's standard streams.
//!
//! All coordinates are screen pixels.

mod activation;
mod driver;
mod error;
mod geometry;
mod input;
mod keys;
mod node;
mod options;
mod picker;
mod role;
mod screenshot;
mod text;
mod tree;
mod tree_query;
mod window;
mod wire;

pub use self::activation::{ActivationRequest, ActivationResult, parse_uri_scheme};
pub use self::driver::Driver;
pub use self::error::{DriverError, DriverResult};
pub use self::geometry::{Point, Rect};
pub use self::input::{Button, Contact, ContactPhase, InputEvent};
pub use self::keys::{Key, Modifier, build_chord_events, build_typing_events, with_keys_held};
pub use self::node::{Node, NodeAction, NodeId, Range, States};
pub use self::options::{CaptureMode, DriverOptions, KeyboardMode};
pub use self::picker::{PICKER_JOB_NAME, run_picker};
pub use self::role::Role;
pub use self::screenshot::Screenshot;
pub use self::text::{MAX_QUOTED_CHARS, collapse_whitespace, quote_text, quote_truncated};
pub use self::tree::Tree;
pub use self::tree_query::{
    DEFAULT_MAX_ROWS, MAX_READABLE_ROWS, TreeQuery, check_node_count, with_skipped_counts,
};
pub use self::window::{WindowCommand, WindowId, WindowInfo, WindowKind, WindowList};
#[cfg(test)]
pub use self::wire::handle_request;
pub use self::wire::{
    AGENT_VERSION, DriverRequest, FRAME_HEADER_BYTES, MAX_FRAME_BYTES, encode_frame, serve_requests,
};

//! Locators: lazy, strict, and with automatic waiting.
//!
//! `actions` defines the public operations. Each forwards to an `execute_*` or `read_*` method in
//! the file for its topic.

mod actions;
mod click_point;
mod expectation;
mod handle;
mod ocr_match;
mod pointer;
mod queries;
mod resolve;
mod scroll;
mod scroll_geometry;
mod selection;
mod suggestion;
mod text_input;
mod tree_snapshot;

pub use self::actions::LocatorAction;
pub use self::expectation::{Condition, Expectation, expect};
pub use self::handle::Locator;
pub(crate) use self::handle::{define_get_by_methods, define_locator_methods};
pub use self::suggestion::{LocatorSuggestion, suggest_for_focus, suggest_for_point};

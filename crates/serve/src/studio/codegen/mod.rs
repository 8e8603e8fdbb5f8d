//! Generates TypeScript and Rust source code for locators and recorded tests.

mod rust;
mod typescript;

use belljar_desktop::{Runtime, Selector};

use super::recorded_action::RecordedAction;

#[derive(Clone, Copy)]
pub enum Language {
    TypeScript,
    Rust,
}

impl Language {
    /// Formats the chain of method calls that builds a locator from a desktop.
    pub fn format_locator(self, selector: &Selector) -> String {
        match self {
            Self::TypeScript => typescript::format_locator(selector),
            Self::Rust => rust::format_locator(selector),
        }
    }

    /// Formats a source file with one test that performs `actions`.
    pub fn format_test(self, actions: &[RecordedAction], runtime: Runtime) -> String {
        match self {
            Self::TypeScript => typescript::format_test(actions, runtime),
            Self::Rust => rust::format_test(actions, runtime),
        }
    }
}

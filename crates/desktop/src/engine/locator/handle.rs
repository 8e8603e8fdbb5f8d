//! The `Locator` type, and the methods that create and narrow locators.

use std::fmt;
use std::time::Duration;

use serde::{Serialize, Serializer};

use crate::engine::driver_client::DriverClient;
use crate::engine::scope::Scope;
use crate::engine::selector::{Filter, Selector, SelectorStep};
use crate::error::Result;
use crate::text_match::TextMatch;

/// Defines `locator`, `tree`, `outline` and the `get_by_*` methods for a type with a `scope` field.
macro_rules! define_locator_methods {
    () => {
        /// Returns a locator for the matches of `selector`. An empty selector matches the windows.
        pub fn locator(
            &self,
            selector: $crate::engine::selector::Selector,
        ) -> $crate::engine::locator::Locator {
            $crate::engine::locator::Locator::new(self.scope.clone(), selector)
        }

        /// Returns a snapshot of all controls.
        pub fn tree(&self) -> $crate::error::Result<$crate::protocol::Tree> {
            self.locator(Default::default()).read_scope_tree()
        }

        /// Returns the controls with their refs, as text of at most about `budget` bytes.
        pub fn outline(&self, budget: Option<usize>) -> $crate::error::Result<String> {
            self.locator(Default::default()).outline(budget)
        }

        $crate::engine::locator::define_get_by_methods!();
    };
}

/// Defines the `get_by_*` methods for a type with a `locator` method.
macro_rules! define_get_by_methods {
    () => {
        $crate::engine::locator::define_get_by_methods! {
            /// Locates the descendants with `role`.
            get_by_role(role: $crate::protocol::Role) => Role;
            /// Locates the innermost descendants that display `text`. A field's value is not
            /// searched.
            get_by_text(text: impl Into<$crate::text_match::TextMatch>) => Text;
            /// Locates the fields, lists and check boxes whose label matches `text`.
            get_by_label(text: impl Into<$crate::text_match::TextMatch>) => Label;
            /// Locates the descendants to which the program has assigned `test_id`.
            get_by_test_id(test_id: impl Into<String>) => TestId;
            /// Locates the descendant with a ref from an outline or an error message.
            get_by_ref(element_ref: impl Into<String>) => Ref;
            /// Locates the areas in which OCR recognizes `text`. Requires tesseract.
            get_by_pixel_text(text: impl Into<$crate::text_match::TextMatch>) => PixelText;
        }
    };
    ($($(#[$doc:meta])* $method:ident($parameter:ident: $type:ty) => $step:ident;)+) => {$(
        $(#[$doc])*
        pub fn $method(&self, $parameter: $type) -> $crate::engine::locator::Locator {
            let step = $crate::engine::selector::SelectorStep::$step($parameter.into());
            self.locator($crate::engine::selector::Selector(vec![step]))
        }
    )+};
}

pub(crate) use {define_get_by_methods, define_locator_methods};

/// A query for controls. It is resolved again on each use, and skips hidden controls.
///
/// A call that needs one control waits until there is a match, and fails immediately if there are
/// several.
#[derive(Clone)]
pub struct Locator {
    pub(super) scope: Scope,
    pub(super) selector: Selector,
    pub(super) include_hidden: bool,
}

impl Locator {
    /// The outline budget of `belljar desktop tree`: about 2,500 tokens of a language model.
    pub const DEFAULT_OUTLINE_BUDGET_BYTES: usize = 8000;

    pub(crate) fn new(scope: Scope, selector: Selector) -> Self {
        Self { scope, selector, include_hidden: false }
    }

    /// Returns a locator that applies `selector` to this locator's matches.
    pub fn locator(&self, selector: Selector) -> Self {
        let mut locator = self.clone();
        locator.selector.0.extend(selector.0);
        locator
    }

    define_get_by_methods!();

    /// Keeps the matches that pass `filter`.
    pub fn filter(&self, filter: Filter) -> Self {
        self.locator(Selector(vec![SelectorStep::Filter(filter)]))
    }

    /// Keeps the matches whose accessible name matches `name`.
    pub fn named(&self, name: impl Into<TextMatch>) -> Self {
        self.filter(Filter::Name(name.into()))
    }

    /// Keeps the matches in which the selector of `inner` finds a descendant.
    pub fn filter_has(&self, inner: &Self) -> Self {
        self.filter(Filter::Has(inner.selector.clone()))
    }

    /// Keeps the matches that are not scrolled out of view. A very long list exposes only those.
    pub fn in_view(&self) -> Self {
        self.filter(Filter::in_view())
    }

    /// Keeps the match at the zero-based `index`. A negative index counts from the end.
    pub fn nth(&self, index: i32) -> Self {
        self.locator(Selector(vec![SelectorStep::Nth(index)]))
    }

    /// Keeps the first match.
    pub fn first(&self) -> Self {
        self.nth(0)
    }

    /// Keeps the last match.
    pub fn last(&self) -> Self {
        self.nth(-1)
    }

    /// Returns one locator for each current match.
    pub fn all(&self) -> Result<Vec<Self>> {
        Ok((0..).take(self.count()?).map(|index| self.nth(index)).collect())
    }

    /// Returns a locator that also matches hidden controls, such as the items of a closed menu.
    pub fn including_hidden(&self) -> Self {
        Self { include_hidden: true, ..self.clone() }
    }

    /// Returns the same locator with a different timeout for each call.
    pub fn timeout(&self, timeout: Duration) -> Self {
        let mut locator = self.clone();
        locator.scope.timeout = timeout;
        locator
    }

    /// Returns the selector.
    pub fn selector(&self) -> &Selector {
        &self.selector
    }

    pub(super) fn driver(&self) -> &DriverClient {
        self.scope.driver()
    }

    /// Returns the operation for a timeout message, such as `to click button named "Save"`.
    pub(super) fn describe_operation(&self, verb: &str) -> String {
        format!("to {verb} {self}")
    }
}

impl fmt::Display for Locator {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { scope, selector, .. } = self;
        if selector.0.is_empty() {
            return write!(formatter, "{scope}");
        }
        if scope.application.is_none() && !scope.is_single_window() {
            return write!(formatter, "{selector}");
        }
        write!(formatter, "{selector} in {scope}")
    }
}

impl fmt::Debug for Locator {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Locator({self})")
    }
}

/// Serializes the selector. The desktop, application and window are not included.
impl Serialize for Locator {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.selector.serialize(serializer)
    }
}

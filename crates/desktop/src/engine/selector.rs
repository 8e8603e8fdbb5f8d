//! Selectors: the serializable part of a locator.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::protocol::{Role, States};
use crate::text_match::TextMatch;

/// The steps of a locator. Each step is applied to the matches of the previous one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Selector(pub Vec<SelectorStep>);

/// One step of a selector. A filter or an index narrows the current matches; every other step
/// searches their descendants.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum SelectorStep {
    /// The controls with this role.
    Role(Role),
    /// The innermost controls that display this text.
    Text(TextMatch),
    /// The controls with this label.
    Label(TextMatch),
    /// The controls with this test id.
    TestId(String),
    /// The control with this ref.
    Ref(String),
    /// The areas in which OCR recognizes this text.
    PixelText(TextMatch),
    /// The matches that pass this filter.
    Filter(Filter),
    /// The match at this index. A negative index counts from the end.
    Nth(i32),
}

/// A predicate on the matches of a locator.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Filter {
    /// The control's name matches.
    Name(TextMatch),
    /// The text of the control or of its descendants matches.
    HasText(TextMatch),
    /// The control has a descendant that matches this selector.
    Has(Selector),
    /// The control has all of these states.
    Is(#[schemars(with = "String")] States),
    /// The control does not pass this filter.
    Not(Box<Filter>),
}

impl Filter {
    /// Passes controls that are not scrolled out of view. Unread rows of a long list never pass.
    pub fn in_view() -> Self {
        !Self::Is(States::OFFSCREEN)
    }

    fn without_negations(&self) -> &Self {
        match self {
            Self::Not(inner) => inner.without_negations(),
            _ => self,
        }
    }
}

impl std::ops::Not for Filter {
    type Output = Self;

    fn not(self) -> Self {
        Self::Not(Box::new(self))
    }
}

impl Selector {
    pub(crate) fn uses_test_ids(&self) -> bool {
        self.has_step(|step| matches!(step, SelectorStep::TestId(_)))
    }

    /// Returns whether the order of siblings can affect the matches.
    pub(crate) fn depends_on_order(&self) -> bool {
        self.has_step(|step| match step {
            SelectorStep::Filter(filter) => {
                matches!(filter.without_negations(), Filter::HasText(_))
            }
            _ => matches!(step, SelectorStep::Nth(_) | SelectorStep::PixelText(_)),
        })
    }

    /// Returns whether any step satisfies `predicate`, including those of nested selectors.
    fn has_step(&self, predicate: fn(&SelectorStep) -> bool) -> bool {
        self.0.iter().any(|step| {
            if let SelectorStep::Filter(filter) = step
                && let Filter::Has(inner) = filter.without_negations()
                && inner.has_step(predicate)
            {
                return true;
            }
            predicate(step)
        })
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        use SelectorStep::*;
        for (step_index, step) in self.0.iter().enumerate() {
            if step_index > 0 {
                let is_narrowing = matches!(step, Filter(_) | Nth(_));
                formatter.write_str(if is_narrowing { " " } else { " > " })?;
            }
            match step {
                Role(role) => write!(formatter, "{role}"),
                Text(text) => write!(formatter, "text {text}"),
                Label(text) => write!(formatter, "label {text}"),
                TestId(id) => write!(formatter, "test id {id:?}"),
                Ref(element_ref) => write!(formatter, "ref {}", element_ref.escape_debug()),
                PixelText(text) => write!(formatter, "pixel text {text}"),
                Filter(filter) => write!(formatter, "{filter}"),
                Nth(index) => write!(formatter, "nth({index})"),
            }?;
        }
        Ok(())
    }
}

impl fmt::Display for Filter {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Name(name) => write!(formatter, "named {name}"),
            Self::HasText(text) => write!(formatter, "with text {text}"),
            Self::Has(inner) => write!(formatter, "with ({inner})"),
            Self::Is(states) => write!(formatter, "[{states}]"),
            _ if *self == Self::in_view() => formatter.write_str("in view"),
            Self::Not(inner) => write!(formatter, "not {inner}"),
        }
    }
}

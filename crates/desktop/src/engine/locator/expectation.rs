//! Waits and assertions on the state of a locator's matches.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::actions::LocatorAction;
use super::handle::Locator;
use super::resolve::{MatchRequirement, Resolution};
use crate::deadline::{Deadline, RetryResult, retry_with_reason};
use crate::engine::action::perform_typed;
use crate::error::{Error, Result};
use crate::protocol::{Node, States, quote_text};
use crate::text_match::TextMatch;

/// A predicate on a locator.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Condition {
    /// The locator matches a control that is not hidden.
    Visible,
    /// The control has all of these states.
    Is(#[schemars(with = "String")] States),
    /// The control's text matches.
    Text(TextMatch),
    /// The control's value matches.
    Value(TextMatch),
    /// The locator has this number of matches.
    Count(usize),
}

impl fmt::Display for Condition {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Visible => formatter.write_str("be visible"),
            Self::Is(states) => write!(formatter, "be {states}"),
            Self::Text(text) => write!(formatter, "have the text {text}"),
            Self::Value(value) => write!(formatter, "have the value {value}"),
            Self::Count(count) => write!(formatter, "match {count}"),
        }
    }
}

/// Starts an assertion, which is retried until the timeout of `locator` expires.
pub fn expect(locator: &Locator) -> Expectation<'_> {
    Expectation { locator, expected: true }
}

/// The subject of an assertion. Each method that asserts fails with [`Error::Assertion`].
#[derive(Clone, Copy)]
#[must_use]
pub struct Expectation<'a> {
    locator: &'a Locator,
    expected: bool,
}

impl Expectation<'_> {
    /// Negates the assertion. The control must still exist, except for visibility and counts.
    #[expect(clippy::should_implement_trait, reason = "the name follows Playwright")]
    pub fn not(self) -> Self {
        Self { expected: !self.expected, ..self }
    }

    /// Asserts `condition`.
    pub fn to(self, condition: &Condition) -> Result<()> {
        let Self { locator, expected } = self;
        perform_typed(locator, LocatorAction::Expect { condition: condition.clone(), expected })
    }

    /// Asserts that the control exists and is not hidden.
    pub fn to_be_visible(self) -> Result<()> {
        self.to(&Condition::Visible)
    }

    /// Asserts that the control is hidden or absent.
    pub fn to_be_hidden(self) -> Result<()> {
        self.not().to_be_visible()
    }

    /// Asserts that the control accepts input.
    pub fn to_be_enabled(self) -> Result<()> {
        self.not().to_be_disabled()
    }

    /// Asserts that the control accepts no input.
    pub fn to_be_disabled(self) -> Result<()> {
        self.to(&Condition::Is(States::DISABLED))
    }

    /// Asserts that the control is checked, switched on or toggled.
    pub fn to_be_checked(self) -> Result<()> {
        self.to(&Condition::Is(States::CHECKED))
    }

    /// Asserts that the control has the keyboard focus.
    pub fn to_be_focused(self) -> Result<()> {
        self.to(&Condition::Is(States::FOCUSED))
    }

    /// Asserts that the control's text can be edited.
    pub fn to_be_editable(self) -> Result<()> {
        self.to(&Condition::Is(States::EDITABLE))
    }

    /// Asserts that the control's text equals `text`, ignoring differences in whitespace.
    pub fn to_have_text(self, text: &str) -> Result<()> {
        self.to(&Condition::Text(TextMatch::exact(text)))
    }

    /// Asserts that the control's text contains `text`.
    pub fn to_contain_text(self, text: impl Into<TextMatch>) -> Result<()> {
        self.to(&Condition::Text(text.into()))
    }

    /// Asserts that the control's value equals `value` exactly.
    pub fn to_have_value(self, value: &str) -> Result<()> {
        self.to(&Condition::Value(TextMatch::exact(value)))
    }

    /// Asserts that the locator has `count` matches.
    pub fn to_have_count(self, count: usize) -> Result<()> {
        self.to(&Condition::Count(count))
    }
}

struct Evaluation {
    is_true: bool,
    /// The observed state, for the call log.
    observation: String,
}

impl Locator {
    pub(super) fn execute_assertion(
        &self,
        condition: &Condition,
        expected: bool,
        deadline: Deadline,
    ) -> Result<()> {
        match self.execute_wait(condition, expected, deadline) {
            Err(Error::Timeout(details)) => Err(Error::Assertion(details)),
            result => result,
        }
    }

    pub(super) fn execute_wait(
        &self,
        condition: &Condition,
        expected: bool,
        deadline: Deadline,
    ) -> Result<()> {
        let negation = if expected { "" } else { "not " };
        deadline.retry(
            || format!("for {self} {negation}to {condition}"),
            || {
                let Evaluation { is_true, observation } =
                    self.evaluate_condition(condition, expected, deadline)?;
                if is_true == expected { Ok(()) } else { retry_with_reason(observation) }
            },
        )
    }

    fn evaluate_condition(
        &self,
        condition: &Condition,
        expected: bool,
        deadline: Deadline,
    ) -> RetryResult<Evaluation> {
        let evaluation = match condition {
            Condition::Visible => {
                let requirement = if expected {
                    MatchRequirement::Unique
                } else {
                    MatchRequirement::UniqueOrAbsent
                };
                match self.resolve_strictly(requirement, deadline)? {
                    Resolution::Found(element) => Evaluation {
                        is_true: !element.node().is(States::HIDDEN),
                        observation: describe_states(element.node()),
                    },
                    Resolution::Missing(observation) => Evaluation { is_true: false, observation },
                }
            }
            Condition::Is(states) => {
                let element = self.resolve_element(deadline)?;
                let node = element.require_control()?;
                Evaluation {
                    is_true: node.states.contains(*states),
                    observation: describe_states(node),
                }
            }
            Condition::Text(pattern) => {
                let text = self.fetch_text(&self.resolve_element(deadline)?, deadline)?;
                Evaluation {
                    is_true: pattern.compile()?.matches(&text),
                    observation: format!("its text is {}", quote_text(&text)),
                }
            }
            Condition::Value(pattern) => {
                let element = self.resolve_element(deadline)?;
                let Some(value) = self.fetch_value(&element, deadline)? else {
                    return retry_with_reason("the control reports no value");
                };
                // Whitespace is significant in a value, so an exact match does not collapse it.
                let is_true = match pattern {
                    TextMatch::Exact(expected_value) => value == *expected_value,
                    _ => pattern.compile()?.matches(&value),
                };
                Evaluation { is_true, observation: format!("its value is {}", quote_text(&value)) }
            }
            Condition::Count(expected_count) => {
                let count = self.resolve_all(deadline)?.matches.len();
                Evaluation {
                    is_true: count == *expected_count,
                    observation: format!("the locator matches {count}"),
                }
            }
        };
        Ok(evaluation)
    }
}

fn describe_states(node: &Node) -> String {
    let states = node.states & States::REPORTED;
    if states.is_empty() { format!("there is {node}") } else { format!("{node} is {states}") }
}

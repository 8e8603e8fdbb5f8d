//! Matches text, ignoring differences in whitespace.

use std::fmt;

use regex_lite::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::protocol::collapse_whitespace;

/// A text pattern. Text is trimmed, and each run of whitespace counts as one space.
///
/// A plain string converts to `Contains`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum TextMatch {
    /// Matches text that contains this substring, case-insensitively.
    Contains(String),
    /// Matches only this text.
    Exact(String),
    /// Matches text in which this regular expression finds a match.
    Regex(String),
}

impl TextMatch {
    /// Matches the whole text, case-sensitively.
    pub fn exact(text: impl Into<String>) -> Self {
        Self::Exact(text.into())
    }

    /// Matches a regular expression, in the syntax of the `regex-lite` crate.
    pub fn regex(pattern: impl Into<String>) -> Self {
        Self::Regex(pattern.into())
    }

    pub(crate) fn compile(&self) -> Result<TextMatcher> {
        match self {
            Self::Contains(substring) => {
                Ok(TextMatcher::Contains(fold_case(&collapse_whitespace(substring))))
            }
            Self::Exact(text) => Ok(TextMatcher::Exact(collapse_whitespace(text).into_owned())),
            Self::Regex(pattern) => Regex::new(pattern).map(TextMatcher::Regex).map_err(|error| {
                Error::Invalid(format!("{pattern:?} is not a valid regular expression: {error}"))
            }),
        }
    }
}

impl From<&str> for TextMatch {
    fn from(substring: &str) -> Self {
        Self::Contains(substring.into())
    }
}

impl From<String> for TextMatch {
    fn from(substring: String) -> Self {
        Self::Contains(substring)
    }
}

impl fmt::Display for TextMatch {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Contains(substring) => write!(formatter, "{substring:?}"),
            Self::Exact(text) => write!(formatter, "exactly {text:?}"),
            Self::Regex(pattern) => write!(formatter, "regex {pattern:?}"),
        }
    }
}

/// A compiled [`TextMatch`].
pub enum TextMatcher {
    Contains(String),
    Exact(String),
    Regex(Regex),
}

impl TextMatcher {
    pub fn matches(&self, text: &str) -> bool {
        let text = collapse_whitespace(text);
        match self {
            Self::Contains(substring) => fold_case(&text).contains(substring),
            Self::Exact(expected) => text == *expected,
            Self::Regex(pattern) => pattern.is_match(&text),
        }
    }
}

/// Converts `text` to lower case, with one form of sigma. `to_lowercase` produces the final form
/// at the end of a word, but a substring can end in the middle of a word.
fn fold_case(text: &str) -> String {
    let lowercase = text.to_lowercase();
    if lowercase.is_ascii() { lowercase } else { lowercase.replace('ς', "σ") }
}

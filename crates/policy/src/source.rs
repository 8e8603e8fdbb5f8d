//! Tracks which flag, config key or default produced each value.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::fmt;
use std::path::PathBuf;

use belljar_common::escape::escape_for_display;
use belljar_common::serde_path::PathField;
use belljar_common::{Error, ErrorKind};
use serde::{Deserialize, Serialize};

/// Where a setting came from, such as `--deny` or `deny in config.toml:3`.
pub type SettingSource = Cow<'static, str>;

/// A value and the source that requested it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sourced<T> {
    /// The requested value.
    pub value: T,
    source: SettingSource,
}

impl<T> Sourced<T> {
    pub(crate) fn new(source: impl Into<SettingSource>, value: T) -> Self {
        Self { value, source: source.into() }
    }

    /// Returns the flag, or the config key with its file and line.
    pub fn source(&self) -> SettingSource {
        self.source.clone()
    }

    /// Returns `value` with the source of `self`.
    pub(crate) fn with_value<U>(&self, value: U) -> Sourced<U> {
        Sourced { value, source: self.source() }
    }
}

impl<T: AsRef<OsStr>> Sourced<T> {
    /// Creates the error `cannot use {self}: {reason}`.
    pub(crate) fn build_invalid_value_error(&self, reason: impl fmt::Display) -> Error {
        Error::new(ErrorKind::InvalidInput, format!("cannot use {self}: {reason}"))
    }
}

/// Displays `--deny .env` for a flag, and `.env (deny in config.toml:3)` for any other source.
impl<T: AsRef<OsStr>> fmt::Display for Sourced<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let value = escape_for_display(&self.value);
        if self.source.starts_with("--") {
            write!(formatter, "{} {value}", self.source)
        } else {
            write!(formatter, "{value} ({})", self.source)
        }
    }
}

impl PathField for Sourced<PathBuf> {
    type Encoded = Sourced<<PathBuf as PathField>::Encoded>;

    fn encode(&self) -> Self::Encoded {
        self.with_value(self.value.encode())
    }

    fn decode(encoded: Self::Encoded) -> Self {
        Self::new(encoded.source, PathBuf::decode(encoded.value))
    }
}

//! The behaviour that all options share, generic over the type of the option's field.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::time::Duration;

use belljar_common::{Error, ErrorKind, Result};

use crate::source::{SettingSource, Sourced};

/// The reason why a value is invalid. It completes the message "cannot use ...: ".
pub type ParseResult<T> = Result<T, &'static str>;

/// How many values an option takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arity {
    /// None as a flag, and `true` or `false` as a config key.
    Switch,
    /// One value, which replaces an earlier one.
    Single,
    /// Any number of values, which are appended to earlier ones.
    List,
}

/// Whether a project's config, which is untrusted, can set an option.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InProject {
    /// No, because the option gives the command more access.
    GrantsAccess,
    /// No, because the option is the user's preference.
    Forbidden,
    /// Yes, and the stricter of the user's value and the project's applies.
    Restricts,
    /// Yes, and `config/project_restrictions.rs` combines the values.
    Custom,
}

/// The name and the help of an option.
#[derive(Clone, Copy, Debug)]
pub struct OptionInfo {
    /// The flag, such as `--net-block`.
    pub flag: &'static str,
    /// How many values the option takes.
    pub arity: Arity,
    /// The placeholder for the value in the help, such as `PATH`.
    pub value_name: &'static str,
    /// The help of the flag, or `None` if the option is not a flag of every command that starts a box.
    pub help: Option<&'static str>,
    pub(crate) in_project: InProject,
}

impl OptionInfo {
    /// Returns the config key, which is also the flag's name without its dashes.
    pub fn name(&self) -> &'static str {
        self.flag.trim_start_matches('-')
    }
}

/// How the values of an option are parsed and validated.
pub struct Syntax<T> {
    /// Parses the argument of a flag.
    pub parse_argument: fn(&OsStr) -> ParseResult<T>,
    /// Checks the text of a config value before it is parsed.
    pub validate_config_text: fn(&str) -> ParseResult<()>,
    /// Checks a parsed value, whatever its source.
    pub validate: fn(&T) -> ParseResult<()>,
    /// A valid value, for the hint of an error.
    pub example: &'static str,
}

impl<T> Syntax<T> {
    /// Creates a syntax that accepts everything that `parse_argument` does.
    pub const fn new(parse_argument: fn(&OsStr) -> ParseResult<T>) -> Self {
        Self { parse_argument, validate_config_text: |_| Ok(()), validate: |_| Ok(()), example: "" }
    }

    pub fn parse_config_value(&self, text: &str) -> ParseResult<T> {
        (self.validate_config_text)(text)?;
        let value = (self.parse_argument)(text.as_ref())?;
        (self.validate)(&value)?;
        Ok(value)
    }

    /// Validates the values of a [`Policy`](crate::Policy)'s field, and merges them into `merged`.
    pub fn merge_field<F: Field<Value = T>>(
        &self,
        flag: &'static str,
        field: &F,
        merged: &mut F::Merged,
    ) -> Result<()>
    where
        T: Clone,
    {
        for value in field.values() {
            (self.validate)(value).map_err(|reason| {
                Error::new(ErrorKind::InvalidInput, format!("cannot use {flag}: {reason}"))
                    .with_hint(format!("write it as in {flag} {}", self.example))
            })?;
            F::merge(merged, flag.into(), value.clone());
        }
        Ok(())
    }
}

/// The type of a field of [`Policy`](crate::Policy): `bool`, `Option<T>` or `Vec<T>`.
pub trait Field: Default {
    /// The type of one value.
    type Value;
    /// The values from all sources, each with its source.
    type Merged: Default;
    const ARITY: Arity;

    /// Returns the values that differ from the default.
    fn values(&self) -> &[Self::Value];

    /// Sets or appends the value of a flag.
    fn add(&mut self, value: Self::Value);

    /// Sets or appends a value from a source that takes precedence over the earlier ones.
    fn merge(merged: &mut Self::Merged, source: SettingSource, value: Self::Value);

    /// Combines the value from a project's config with the user's, so that the stricter applies.
    fn restrict(merged: &mut Self::Merged, restriction: Self::Merged);
}

impl Field for bool {
    type Value = bool;
    type Merged = Option<Sourced<()>>;
    const ARITY: Arity = Arity::Switch;

    fn values(&self) -> &[bool] {
        if *self { &[true] } else { &[] }
    }

    fn add(&mut self, value: bool) {
        *self = value;
    }

    fn merge(merged: &mut Self::Merged, source: SettingSource, is_enabled: bool) {
        *merged = is_enabled.then(|| Sourced::new(source, ()));
    }

    fn restrict(merged: &mut Self::Merged, restriction: Self::Merged) {
        *merged = merged.take().or(restriction);
    }
}

impl<T: Ord + Copy> Field for Option<T> {
    type Value = T;
    type Merged = Option<Sourced<T>>;
    const ARITY: Arity = Arity::Single;

    fn values(&self) -> &[T] {
        self.as_slice()
    }

    fn add(&mut self, value: T) {
        *self = Some(value);
    }

    fn merge(merged: &mut Self::Merged, source: SettingSource, value: T) {
        *merged = Some(Sourced::new(source, value));
    }

    fn restrict(merged: &mut Self::Merged, restriction: Self::Merged) {
        *merged = merged.take().into_iter().chain(restriction).min_by_key(|limit| limit.value);
    }
}

impl<T> Field for Vec<T> {
    type Value = T;
    type Merged = Vec<Sourced<T>>;
    const ARITY: Arity = Arity::List;

    fn values(&self) -> &[T] {
        self
    }

    fn add(&mut self, value: T) {
        self.push(value);
    }

    fn merge(merged: &mut Self::Merged, source: SettingSource, value: T) {
        merged.push(Sourced::new(source, value));
    }

    fn restrict(merged: &mut Self::Merged, restriction: Self::Merged) {
        merged.extend(restriction);
    }
}

/// Converts the value of an RPC parameter to the field of a [`Policy`](crate::Policy).
pub trait FromJson<J> {
    fn from_json(json: J) -> Self;
}

impl FromJson<bool> for bool {
    fn from_json(json: bool) -> Self {
        json
    }
}

impl<T> FromJson<T> for Option<T> {
    fn from_json(json: T) -> Self {
        Some(json)
    }
}

/// Durations are given in milliseconds.
impl FromJson<u64> for Option<Duration> {
    fn from_json(milliseconds: u64) -> Self {
        Some(Duration::from_millis(milliseconds))
    }
}

impl<J, T: From<J>> FromJson<Vec<J>> for Vec<T> {
    fn from_json(json: Vec<J>) -> Self {
        json.into_iter().map(T::from).collect()
    }
}

pub const SWITCH: Syntax<bool> = Syntax::new(|argument| Ok(argument == "true"));

pub const TEXT: Syntax<OsString> = Syntax::new(|argument| Ok(argument.into()));

pub const PATH: Syntax<PathBuf> =
    Syntax { validate_config_text: validate_config_path, ..Syntax::new(parse_path) };

pub const PORT: Syntax<u16> = Syntax {
    validate: |port| if *port == 0 { Err(INVALID_PORT) } else { Ok(()) },
    example: "8000",
    ..Syntax::new(|argument| require_utf8(argument)?.parse().map_err(|_| INVALID_PORT))
};

const INVALID_PORT: &str = "a port is a number from 1 to 65535";

pub fn require_utf8(argument: &OsStr) -> ParseResult<&str> {
    argument.to_str().ok_or("it is not UTF-8")
}

fn parse_path(argument: &OsStr) -> ParseResult<PathBuf> {
    if argument.is_empty() { Err("it is empty") } else { Ok(argument.into()) }
}

/// No shell expands a config file, so these paths would match nothing and thus deny nothing.
fn validate_config_path(text: &str) -> ParseResult<()> {
    if text.starts_with(['$', '%']) {
        Err("variables are not expanded; write ~ for the home directory, or ./ before such a name")
    } else if text.contains(char::is_control) {
        Err("it has a control character; write a path with backslashes in single quotes")
    } else {
        Ok(())
    }
}

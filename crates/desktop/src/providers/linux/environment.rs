//! Edits a list of environment variables.

use std::ffi::{OsStr, OsString};

pub type Environment = Vec<(OsString, OsString)>;

/// Returns the value of the variable `name`, unless the value is empty.
pub fn get_variable<'a>(environment: &'a Environment, name: &str) -> Option<&'a OsStr> {
    let (_, value) = environment.iter().find(|(key, value)| key == name && !value.is_empty())?;
    Some(value)
}

pub fn set_variable(environment: &mut Environment, name: &str, value: impl Into<OsString>) {
    remove_variables(environment, &[name]);
    environment.push((name.into(), value.into()));
}

pub fn remove_variables(environment: &mut Environment, names: &[&str]) {
    environment.retain(|(key, _)| names.iter().all(|name| key != name));
}

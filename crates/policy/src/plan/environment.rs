//! The environment variables of a command.

use std::ffi::{OsStr, OsString};

use belljar_common::Result;
use bstr::ByteSlice;
use serde::{Deserialize, Serialize};

use crate::credentials::is_credential_variable;
use crate::host::{HostEnvironment, find_variable, is_same_variable_name};
use crate::source::Sourced;

/// A command's environment variables, and how they differ from the host's.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CommandEnvironment {
    /// The name and value of every variable that the command receives.
    pub variables: Vec<(OsString, OsString)>,
    /// The sorted names of the host's variables that the command does not receive.
    pub withheld: Vec<OsString>,
    /// The names of the variables that `--env` passed or set.
    pub granted: Vec<Sourced<OsString>>,
    /// The names of the variables that the runtime set, each with the reason as its source.
    pub injected: Vec<Sourced<OsString>>,
}

impl CommandEnvironment {
    /// Copies the host's variables, except for credentials.
    pub(super) fn from_host(host: &HostEnvironment) -> Self {
        let mut environment = Self::default();
        environment.variables.reserve(host.variables.len());
        for (name, value) in &host.variables {
            if is_credential_variable(name) {
                environment.withheld.push(name.clone());
            } else {
                environment.variables.push((name.clone(), value.clone()));
            }
        }
        environment.withheld.sort();
        environment
    }

    /// Returns the value that the command receives for `name`.
    pub fn get(&self, name: impl AsRef<OsStr>) -> Option<&OsStr> {
        find_variable(&self.variables, name.as_ref())
    }

    /// Returns whether `--env` passed or set `name`.
    pub fn is_granted(&self, name: impl AsRef<OsStr>) -> bool {
        self.granted.iter().any(|granted| is_same_variable_name(&granted.value, name.as_ref()))
    }

    /// Sets a variable on behalf of a runtime, unless `--env` passed or set it.
    ///
    /// `--explain` prints `reason` beside the name.
    pub fn inject(
        &mut self,
        name: impl AsRef<OsStr>,
        value: impl AsRef<OsStr>,
        reason: &'static str,
    ) {
        let name = name.as_ref();
        if !self.is_granted(name) {
            self.set(name, value);
            self.injected.retain(|injected| !is_same_variable_name(&injected.value, name));
            self.injected.push(Sourced::new(reason, name.to_owned()));
        }
    }

    pub(super) fn set(&mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) {
        let name = name.as_ref();
        self.withheld.retain(|other_name| !is_same_variable_name(other_name, name));
        self.variables.retain(|(other_name, _)| !is_same_variable_name(other_name, name));
        self.variables.push((name.to_owned(), value.as_ref().to_owned()));
    }

    /// Applies one `--env NAME[=VALUE]`. Passing a variable that the host lacks has no effect.
    pub(super) fn grant(
        &mut self,
        host: &HostEnvironment,
        assignment: &Sourced<OsString>,
    ) -> Result<()> {
        let Some((name, value)) = split_assignment(&assignment.value) else {
            return Err(assignment
                .build_invalid_value_error("no name")
                .with_hint("write --env NAME or --env NAME=VALUE"));
        };
        if let Some(value) = value.or_else(|| find_variable(&host.variables, name)) {
            self.set(name, value);
            self.granted.push(assignment.with_value(name.to_owned()));
        }
        Ok(())
    }
}

/// Splits `NAME[=VALUE]`. Returns `None` if the name is empty.
fn split_assignment(assignment: &OsStr) -> Option<(&OsStr, Option<&OsStr>)> {
    let mut parts = assignment.as_encoded_bytes().splitn_str(2, "=").map(ByteSlice::to_os_str);
    let name = parts.next()?.ok().filter(|name| !name.is_empty())?;
    let value = parts.next().transpose().ok()?;
    Some((name, value))
}

//! The options for starting a program on a desktop.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::time::Duration;

use belljar_agent::ProgramSpec;
use belljar_common::escape::escape_for_display;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::error::{Error, Result};
use crate::text_match::TextMatch;

const DEFAULT_WINDOW_TIMEOUT: Duration = Duration::from_secs(30);

/// Identifies a running program by one of its windows.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Target {
    /// The process with this id, or one of its descendants.
    Pid(u32),
    /// The executable's file name, case-insensitive, with or without `.exe`.
    Program(String),
    /// The title of one of the program's windows.
    Title(TextMatch),
}

/// A program to start. A path converts to [`Self::executable`].
#[derive(Clone, Debug)]
pub struct LaunchOptions {
    pub(crate) executable: Option<PathBuf>,
    pub(crate) app_id: Option<String>,
    pub(crate) uri: Option<String>,
    pub(crate) args: Vec<OsString>,
    pub(crate) env: Vec<(OsString, OsString)>,
    pub(crate) cwd: Option<PathBuf>,
    pub(crate) java: Option<bool>,
    pub(crate) target: Option<Target>,
    pub(crate) window_timeout: Duration,
}

impl LaunchOptions {
    const EMPTY: Self = Self {
        executable: None,
        app_id: None,
        uri: None,
        args: Vec::new(),
        env: Vec::new(),
        cwd: None,
        java: None,
        target: None,
        window_timeout: DEFAULT_WINDOW_TIMEOUT,
    };

    /// Starts a program on `PATH`, or an executable or `.jar` file at a path from the project.
    pub fn executable(path: impl Into<PathBuf>) -> Self {
        Self { executable: Some(path.into()), ..Self::EMPTY }
    }

    /// Starts an installed application. On Linux, `id` is the name of its `.desktop` file.
    pub fn app_id(id: impl Into<String>) -> Self {
        Self { app_id: Some(id.into()), ..Self::EMPTY }
    }

    /// Opens `uri` with the application that handles its scheme.
    pub fn uri(uri: impl Into<String>) -> Self {
        Self::EMPTY.with_uri(uri)
    }

    /// Passes `uri` to the application of [`Self::app_id`].
    pub fn with_uri(self, uri: impl Into<String>) -> Self {
        Self { uri: Some(uri.into()), ..self }
    }

    /// Appends arguments.
    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.args.extend(args.into_iter().map(|argument| argument.as_ref().to_owned()));
        self
    }

    /// Sets an environment variable.
    pub fn env(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.env.push((name.into(), value.into()));
        self
    }

    /// Sets the working directory.
    pub fn cwd(self, directory: impl Into<PathBuf>) -> Self {
        Self { cwd: Some(directory.into()), ..self }
    }

    /// Sets whether the program is a Java program, whose accessibility bridge must be enabled.
    pub fn java(self, is_java: bool) -> Self {
        Self { java: Some(is_java), ..self }
    }

    /// Identifies the program, if its window belongs to a process that is not its descendant.
    pub fn target(self, target: Target) -> Self {
        Self { target: Some(target), ..self }
    }

    /// Sets the timeout for the first window. The default is 30 seconds; zero disables the wait.
    pub fn window_timeout(self, window_timeout: Duration) -> Self {
        Self { window_timeout, ..self }
    }

    /// Returns the escaped file name, application id or URI scheme, for messages and logs. The rest
    /// of a URI can hold a token.
    pub(crate) fn display_name(&self) -> String {
        let scheme = self.uri.as_deref().and_then(|uri| uri.split_inclusive(':').next());
        let name = match &self.executable {
            Some(path) => path.file_name().unwrap_or(path.as_os_str()),
            None => OsStr::new(self.app_id.as_deref().or(scheme).unwrap_or_default()),
        };
        escape_for_display(name).to_string()
    }
}

impl<T: AsRef<Path>> From<T> for LaunchOptions {
    fn from(path: T) -> Self {
        Self::executable(path.as_ref())
    }
}

/// Sets `environment` variables and the `working_directory` of `program`. A relative directory is
/// resolved against the program's current one.
pub fn apply_overrides(
    program: &mut ProgramSpec,
    environment: &[(OsString, OsString)],
    working_directory: Option<&Path>,
) -> Result<()> {
    for (name, value) in environment {
        if name.is_empty() || name.as_encoded_bytes().contains(&b'=') {
            return Err(Error::Invalid(format!(
                "'{}' is not a valid environment variable name",
                escape_for_display(name)
            )));
        }
        program.environment.retain(|(existing_name, _)| existing_name != name);
        program.environment.push((name.clone(), value.clone()));
    }
    if let Some(directory) = working_directory {
        program.working_directory = Path::new(&program.working_directory).join(directory).into();
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn display_name_of_a_uri_is_its_scheme() {
        assert_eq!(LaunchOptions::uri("app://callback?token=made-up").display_name(), "app:");
    }
}

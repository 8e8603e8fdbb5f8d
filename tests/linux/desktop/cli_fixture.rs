//! A test environment for `belljar desktop`.

use std::ops::Deref;

use super::fixture::create_desktop_environment;
use crate::support::{CommandOutput, TestEnvironment};

/// An environment whose scripts can call `desktop` in place of `belljar desktop`.
///
/// Dropping the environment stops the project's desktop.
pub struct DesktopCliEnvironment(TestEnvironment);

impl DesktopCliEnvironment {
    /// Returns `None` if this machine cannot run a desktop.
    #[track_caller]
    pub fn new() -> Option<Self> {
        create_desktop_environment().map(Self)
    }

    pub fn run_shell(&self, script: &str) -> CommandOutput {
        self.0.run_shell(&format!("desktop() {{ belljar desktop \"$@\"; }}\n{script}"))
    }

    #[track_caller]
    pub fn run_expecting_success(&self, script: &str) -> String {
        self.run_shell(script).assert_success()
    }
}

impl Deref for DesktopCliEnvironment {
    type Target = TestEnvironment;

    fn deref(&self) -> &TestEnvironment {
        &self.0
    }
}

impl Drop for DesktopCliEnvironment {
    fn drop(&mut self) {
        let output = self.run_shell("desktop stop");
        if output.status != 0 {
            eprintln!("cannot stop the desktop: {}", output.stderr);
        }
    }
}

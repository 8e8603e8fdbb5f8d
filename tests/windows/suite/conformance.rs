//! Runs the conformance suite under each runtime of Windows.

use std::path::Path;
use std::process::Command;

use belljar_sandbox::available_runtimes;
use libtest_mimic::Trial;

use super::fixture::{TestEnvironment, is_live};
use crate::conformance_suite::{Capability, Case, TestHost, cases, with_cases};
use crate::fake_sandboxie::GLOBAL_SECTION;

impl TestHost for TestEnvironment {
    fn project(&self) -> &Path {
        &self.project
    }

    fn belljar_command(&self) -> Command {
        self.command(&[])
    }

    fn probe_entry_arguments(&self) -> &[&str] {
        &[]
    }
}

macro_rules! define_table {
    ($($name:ident: $capability:ident, $requires_isolation:literal;)*) => {
        /// The name of each case, the case, and whether it requires real isolation.
        const CASES: &[(&str, Case, bool)] = &[$((
            stringify!($name),
            Case { function: cases::$name, capability: Capability::$capability },
            $requires_isolation,
        )),*];
    };
}
with_cases!(define_table);

/// A case is ignored if the runtime lacks its capability, or if it requires real isolation and
/// Sandboxie is the fake.
pub fn list_trials() -> Vec<Trial> {
    let mut trials = Vec::new();
    for &runtime in available_runtimes() {
        for &(name, case, requires_isolation) in CASES {
            let is_runnable = case.applies_to(runtime) && (is_live() || !requires_isolation);
            let trial =
                Trial::test(format!("conformance::{}::{name}", runtime.kind()), move || {
                    case.run(runtime, &create_environment());
                    Ok(())
                });
            trials.push(trial.with_ignored_flag(!is_runnable));
        }
    }
    trials
}

fn create_environment() -> TestEnvironment {
    let environment = TestEnvironment::new();
    if !is_live() {
        environment.fake_sandboxie().add_setting(GLOBAL_SECTION, "NetworkEnableWFP", "y");
    }
    environment
}

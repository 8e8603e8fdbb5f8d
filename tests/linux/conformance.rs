//! Runs the conformance suite under each runtime of Linux.

use std::path::Path;
use std::process::Command;

use belljar_sandbox::available_runtimes;

use crate::conformance_suite::probe::{DirectAccess, get_probe_arguments, run_probe};
use crate::conformance_suite::{Capability, Case, TestHost, cases, with_cases};
use crate::support::TestEnvironment;

impl TestHost for TestEnvironment {
    fn project(&self) -> &Path {
        &self.project
    }

    fn belljar_command(&self) -> Command {
        self.command("belljar")
    }

    /// libtest takes the probe's own arguments for filters, which match no test.
    fn probe_entry_arguments(&self) -> &[&str] {
        &["--exact", "conformance::probe_entry_point", "--ignored", "--nocapture", "--"]
    }
}

#[test]
#[ignore = "the entry point of the probe, which the other tests start in a box"]
fn probe_entry_point() {
    if let Some(arguments) = get_probe_arguments() {
        run_probe(&arguments, &DirectAccess);
    }
}

fn run_under_each_runtime(case: Case) {
    for &runtime in available_runtimes() {
        if case.applies_to(runtime) {
            eprintln!("running under the {} runtime", runtime.kind());
            case.run(runtime, &TestEnvironment::new());
        } else {
            eprintln!("skipped: the {} runtime lacks {:?}", runtime.kind(), case.capability);
        }
    }
}

macro_rules! define_tests {
    ($($name:ident: $capability:ident, $requires_isolation:literal;)*) => {$(
        #[test]
        fn $name() {
            let capability = Capability::$capability;
            run_under_each_runtime(Case { function: cases::$name, capability });
        }
    )*};
}
with_cases!(define_tests);

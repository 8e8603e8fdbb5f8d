//! Tests of belljar.exe with fakes of Sandboxie's programs, or with Sandboxie itself if
//! `BELLJAR_TEST_LIVE=1`. This executable is also each fake, and the probe that runs in the box.
//!
//! The tests of the generated settings against a model of Sandboxie run on every platform.

#[cfg(windows)]
#[path = "../conformance/mod.rs"]
mod conformance_suite;
#[cfg(windows)]
mod examples;
#[cfg(windows)]
mod fake_sandboxie;
#[cfg_attr(windows, expect(dead_code, reason = "`suite` has a runner that can ignore tests"))]
#[path = "../../crates/agent/tests/agent/harness.rs"]
mod harness;
mod model;
mod rules;
#[cfg(windows)]
mod suite;

use std::process::ExitCode;

#[cfg(windows)]
fn main() -> ExitCode {
    suite::run_suite(rules::TESTS)
}

#[cfg(not(windows))]
fn main() -> ExitCode {
    harness::run(&[rules::TESTS])
}

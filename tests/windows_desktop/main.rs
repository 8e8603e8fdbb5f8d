//! Tests of Windows desktops: on `local`, and through a fake wsb.exe that starts the real agent.
//!
//! This executable is also that fake, and the test application that some tests launch.
//! With `BELLJAR_TEST_LIVE=1`, it runs the tests that need real Windows instead.

#[cfg(windows)]
#[path = "../windows/examples.rs"]
mod examples;
#[cfg(windows)]
#[path = "../../crates/agent/tests/agent/harness.rs"]
#[expect(dead_code, reason = "this suite runs each test in its own process")]
mod harness;
#[cfg(windows)]
mod suite;
#[cfg(windows)]
mod wsb;

#[cfg(windows)]
use suite::main;

#[cfg(not(windows))]
fn main() -> std::process::ExitCode {
    libtest_mimic::run(&libtest_mimic::Arguments::from_args(), Vec::new()).exit_code()
}

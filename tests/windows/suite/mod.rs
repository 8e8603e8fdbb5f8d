//! The tests that run belljar.exe.

mod commands;
mod conformance;
mod faults;
mod fixture;
mod history;
mod isolation;
mod modelled_access;
mod policies;
mod probe;
mod sections;

use std::process::ExitCode;

use libtest_mimic::{Arguments, Trial};

use crate::fake_sandboxie::run_if_invoked_as_fake;
use crate::harness::Tests;

/// Runs the tests, unless this process was started as a fake, a job leader or a probe.
pub fn run_suite(portable_tests: Tests) -> ExitCode {
    run_if_invoked_as_fake();
    belljar_agent::run_job_leader_if_requested(&std::env::args_os().collect::<Vec<_>>());
    probe::run_if_invoked_as_probe();

    let mut modules = vec![isolation::TESTS, commands::TESTS, history::TESTS, policies::TESTS];
    if !fixture::is_live() {
        // These inject faults into Sandboxie or inspect its state, which requires the fake.
        modules.extend([faults::TESTS, sections::TESTS, portable_tests]);
    }
    let mut trials = conformance::list_trials();
    for (name, test) in modules.concat() {
        trials.push(Trial::test(name, move || {
            test();
            Ok(())
        }));
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

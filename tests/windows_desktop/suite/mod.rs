//! Runs each test in its own process and job object, with a temporary home directory.

mod fixture;
mod launching;
mod lifecycle;
mod live;
mod test_app;
mod wine_programs;

use std::process::ExitCode;

use libtest_mimic::{Arguments, Trial};
use parking_lot::Mutex;

/// Followed by the name of the one test that the process runs.
const RUN_TEST_FLAG: &str = "--run-test";

/// Serializes the tests that use the screen, the pointer or the keyboard.
static SCREEN_LOCK: Mutex<()> = Mutex::new(());

struct TestCase {
    name: &'static str,
    function: fn(),
    needs_screen: bool,
}

pub fn main() -> ExitCode {
    crate::wsb::run_if_invoked_as_wsb();
    test_app::run_if_requested();
    let test_cases = select_test_cases();
    if let [_, flag, name] = &std::env::args().collect::<Vec<_>>()[..]
        && flag == RUN_TEST_FLAG
    {
        let test_case = test_cases.iter().find(|test_case| test_case.name == name).unwrap();
        (test_case.function)();
        return ExitCode::SUCCESS;
    }
    // Wine's first desktop client starts the desktop's process, which must not be in a test's job.
    belljar_sys::windows::session::get_virtual_screen_bounds();
    let trials = test_cases.into_iter().map(create_trial).collect();
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

fn select_test_cases() -> Vec<TestCase> {
    let mut test_cases = Vec::new();
    let mut add_tests = |tests: &[(&'static str, fn())], needs_screen| {
        test_cases.extend(tests.iter().map(|&(name, function)| TestCase {
            name,
            function,
            needs_screen,
        }));
    };
    if fixture::is_live() {
        add_tests(live::TESTS, true);
    } else {
        if fixture::is_wine() {
            add_tests(wine_programs::TESTS, true);
        }
        add_tests(lifecycle::TESTS, false);
        add_tests(launching::TESTS, false);
    }
    test_cases
}

fn create_trial(test_case: TestCase) -> Trial {
    Trial::test(test_case.name, move || {
        let _screen_guard = test_case.needs_screen.then(|| SCREEN_LOCK.lock());
        fixture::run_in_subprocess(&[RUN_TEST_FLAG, test_case.name])?;
        Ok(())
    })
}

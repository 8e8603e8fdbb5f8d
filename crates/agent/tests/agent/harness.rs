//! A test runner for executables with a custom `main`, in which `#[test]` is not available.

use std::process::ExitCode;

use libtest_mimic::{Arguments, Trial};

/// The name and the function of each test of a module.
pub type Tests = &'static [(&'static str, fn())];

/// Defines the `TESTS` of a module. An omitted test causes a warning about an unused function.
#[macro_export]
macro_rules! tests {
    ($($name:ident),* $(,)?) => {
        pub const TESTS: $crate::harness::Tests =
            &[$((concat!(module_path!(), "::", stringify!($name)), $name)),*];
    };
}

/// Runs the tests of `modules` that the command line selects.
pub fn run(modules: &[Tests]) -> ExitCode {
    let mut trials = Vec::new();
    for (name, test_function) in modules.concat() {
        trials.push(Trial::test(name, move || {
            test_function();
            Ok(())
        }));
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

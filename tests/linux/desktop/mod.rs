//! Real programs on real desktops, through the library and the command line.

mod cli_fixture;
mod command_line;
mod docs;
mod fixture;
mod forms;
mod input;
mod isolation;
mod launching;
mod lifecycle;
mod lists;
mod real_programs;
#[rustfmt::skip]
mod recorded;
mod toolkit;

/// sdk/node/test/studio.test.ts checks that recorded.rs is the code that Studio generates, except
/// for the `#[test]` attribute.
#[test]
fn recorded_rust_test_passes() {
    fixture::run_in_test_environment_under(&["SECRET_1=hunter2"], recorded::recorded);
}

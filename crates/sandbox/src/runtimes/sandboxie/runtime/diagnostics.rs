//! The checks of `belljar doctor`.

use belljar_common::escape::escape_for_display;
use belljar_common::{Context, Result};
use belljar_policy::HostEnvironment;
use belljar_sys::windows::pseudo_console::PseudoConsole;

use super::installation::Installation;
use super::terminal_window::TerminalEmulator;
use crate::check::{Check, CheckStatus};
use crate::runtime::Runtime;
use crate::smoke_test::SmokeTest;

const SMOKE_TEST: SmokeTest = SmokeTest {
    command: &["md", "real", r"..\boxed"],
    hint: "check Sandboxie's global settings for templates that open directories",
};

/// Exercises each feature, in a temporary box where one is needed.
pub fn run_diagnostics(runtime: &dyn Runtime, host: &HostEnvironment) -> Vec<Check> {
    let mut checks =
        vec![Check::from_result("Sandboxie", CheckStatus::Failed, describe_installation(host))];
    SMOKE_TEST.add_checks(runtime, host, &mut checks);
    checks.push(Check::from_result("terminals", CheckStatus::Limited, check_pseudoconsole()));
    checks.push(Check::from_result("--tty", CheckStatus::Limited, describe_emulator(host)));
    checks
}

fn describe_installation(host: &HostEnvironment) -> Result<String> {
    let installation = Installation::require(host)?;
    Ok(escape_for_display(&installation.directory).to_string())
}

fn describe_emulator(host: &HostEnvironment) -> Result<String> {
    Ok(match TerminalEmulator::find(host)? {
        TerminalEmulator::DefaultConsole => "the default console".to_owned(),
        TerminalEmulator::Program(program) => escape_for_display(&program).to_string(),
    })
}

fn check_pseudoconsole() -> Result<String> {
    let (console, input_pipe, output_pipe) = PseudoConsole::open(80, 25)
        .context("open a pseudoconsole")
        .map_err(|error| error.with_hint("update Windows, or use --no-pty"))?;
    // Closing the console blocks while its output pipe is open and unread.
    drop(input_pipe);
    drop(output_pipe);
    drop(console);
    Ok("available".to_owned())
}

//! The `belljar` program: it parses arguments, calls a library and prints the result.

mod cli;
mod commands;
mod internal;
#[cfg(test)]
mod man_pages;
mod progress;
mod slash_options;
mod ui;

use std::ffi::OsString;
use std::process::ExitCode;

use belljar_common::Result;

fn main() -> ExitCode {
    run_program(std::env::args_os().collect()).unwrap_or_else(|error| {
        ui::print_notice(&error);
        ExitCode::from(error.exit_code())
    })
}

fn run_program(arguments: Vec<OsString>) -> Result<ExitCode> {
    let logging_result = belljar_common::logging::init();
    belljar_project::declare_belljar_program();
    // In an internal process, whose error no user may see, an invalid filter only disables logging.
    if let Some(result) = internal::run_entry_point(&arguments) {
        return result;
    }
    logging_result?;
    cli::run_cli(slash_options::translate_arguments(arguments))
}

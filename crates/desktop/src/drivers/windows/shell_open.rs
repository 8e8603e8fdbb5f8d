//! The helper job that opens a URI or a shortcut with its handler.
//!
//! The job is launched as an application, so the handler belongs to that application's job object.

use std::ffi::{OsStr, OsString};
use std::io;

use belljar_agent::{HELPER_FLAG, build_command_line};
use belljar_common::escape::escape_for_display;
use belljar_sys::windows::shell;

pub const OPEN_JOB_NAME: &str = "open";

/// Returns the command that runs the job. `arguments` start with the URI or the shortcut.
pub fn build_open_command(belljar_program: OsString, arguments: Vec<OsString>) -> Vec<OsString> {
    let mut command = vec![belljar_program, HELPER_FLAG.into(), OPEN_JOB_NAME.into()];
    command.extend(arguments);
    command
}

pub fn open_target(target: &OsStr, arguments: &[OsString]) -> io::Result<()> {
    shell::open_with_handler(target, &build_command_line(arguments)).map_err(|error| {
        io::Error::other(format!("cannot open {}: {error}", escape_for_display(target)))
    })
}

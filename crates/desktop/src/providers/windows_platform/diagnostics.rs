//! The desktop checks of `belljar doctor`.

use belljar_common::escape::escape_for_display;
use belljar_common::{Error, ErrorKind, Result};
use belljar_policy::HostEnvironment;
use belljar_project::find_belljar_program;
use belljar_sandbox::{Check, CheckStatus};
use belljar_sys::windows::session;

use crate::drivers::windows::java::bridge_32::PROGRAM_32_BIT_NAME;
use crate::providers::windows_sandbox;

/// The hint for a missing Tesseract.
pub const TESSERACT_INSTALL_HINT: &str = "install Tesseract, and add its directory to PATH";

/// Checks each prerequisite of desktops. Commands need none of them, so none counts as a failure.
pub fn run_diagnostics(host: &HostEnvironment) -> Vec<Check> {
    let mut results = windows_sandbox::diagnostics::check_prerequisites(host);
    results.extend([
        ("32-bit Java", check_32_bit_program()),
        ("local input", check_local_input()),
        ("text in pixels", check_tesseract(host)),
    ]);
    results
        .into_iter()
        .map(|(name, result)| Check::from_result(name, CheckStatus::Limited, result))
        .collect()
}

fn check_32_bit_program() -> Result<String> {
    let path = find_belljar_program()?.with_file_name(PROGRAM_32_BIT_NAME);
    if !path.is_file() {
        let message = format!("{PROGRAM_32_BIT_NAME} is not in the directory of belljar.exe");
        return Err(Error::new(ErrorKind::Unsupported, message)
            .with_hint("build belljar for i686, and copy it there with that name"));
    }
    Ok(escape_for_display(&path).to_string())
}

fn check_local_input() -> Result<String> {
    if !session::is_input_desktop() {
        return Err(Error::new(ErrorKind::Unsupported, "this session does not accept real input")
            .with_hint("sign in at the machine's console, and unlock it"));
    }
    Ok("this session accepts input".into())
}

fn check_tesseract(host: &HostEnvironment) -> Result<String> {
    for directory in host.get_variable("PATH").into_iter().flat_map(std::env::split_paths) {
        let path = directory.join("tesseract.exe");
        if path.is_file() {
            return Ok(escape_for_display(&path).to_string());
        }
    }
    Err(Error::new(ErrorKind::Unsupported, "tesseract.exe is not on PATH")
        .with_hint(TESSERACT_INSTALL_HINT))
}

//! The Windows Sandbox checks of `belljar doctor`.

use std::fs::File;
use std::io::Read;

use belljar_common::escape::escape_for_display;
use belljar_common::{Context, Error, ErrorKind, Result};
use belljar_policy::HostEnvironment;
use belljar_project::find_belljar_program;
use belljar_sandbox::StateDirectory;
use belljar_sys::windows::session;

use super::installation::{check_edition, check_feature_enabled, find_wsb};
use super::signature::is_signed;
use super::wsb::WsbClient;
use crate::providers::windows::state_files::get_desktops_directory;

/// The prefix of a PE file that contains its headers.
const PE_HEADERS_BYTES: u64 = 4096;

/// Returns the name and the result of each check.
pub fn check_prerequisites(host: &HostEnvironment) -> Vec<(&'static str, Result<String>)> {
    vec![
        ("Windows edition", check_edition()),
        ("sandbox feature", check_feature_enabled(host)),
        ("virtualisation", check_hypervisor()),
        ("wsb.exe", check_wsb(host)),
        ("guest helper", check_signature()),
        ("guest files", describe_staging_directory(host)),
    ]
}

fn check_hypervisor() -> Result<String> {
    match session::has_hypervisor() {
        Some(true) => Ok("a hypervisor is running".into()),
        Some(false) => Err(Error::new(ErrorKind::Unsupported, "no hypervisor is running")
            .with_hint(
                "enable virtualisation in the firmware, and enable the Windows Sandbox feature",
            )),
        None => Ok("this processor does not report a hypervisor's presence".into()),
    }
}

fn check_wsb(host: &HostEnvironment) -> Result<String> {
    let state = StateDirectory::locate(host)?;
    let program = find_wsb(host, None)?;
    let sandbox_ids = WsbClient::new(program.clone(), &state).list_sandboxes()?;
    let running = if sandbox_ids.is_empty() { "none".into() } else { sandbox_ids.join(", ") };
    Ok(format!("{}; running: {running}", escape_for_display(&program)))
}

fn check_signature() -> Result<String> {
    let program = find_belljar_program()?;
    let escaped_program = escape_for_display(&program);
    let mut headers = Vec::new();
    File::open(&program)
        .and_then(|file| file.take(PE_HEADERS_BYTES).read_to_end(&mut headers))
        .context(format_args!("read {escaped_program}"))?;
    if !is_signed(&headers) {
        let message = format!("{escaped_program} is unsigned, so a guest may block it");
        return Err(Error::new(ErrorKind::Unsupported, message)
            .with_hint("start desktops with --guest-app-control off"));
    }
    Ok(format!("{escaped_program} has a signature"))
}

fn describe_staging_directory(host: &HostEnvironment) -> Result<String> {
    let directory = get_desktops_directory(&StateDirectory::locate(host)?);
    Ok(escape_for_display(&directory).to_string())
}

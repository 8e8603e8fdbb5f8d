//! The entry points for Windows, which select `windows_local` or `windows_sandbox`.

mod diagnostics;
pub mod internal;

use std::fs;
use std::sync::Arc;

use belljar_common::Context;
use belljar_policy::HostEnvironment;
use belljar_sandbox::StateDirectory;
use belljar_sys::windows::console;

pub use self::diagnostics::{TESSERACT_INSTALL_HINT, run_diagnostics};
use crate::error::{Error, Result};
use crate::options::{DesktopOptions, Runtime};
use crate::providers::provider::{DesktopProvider, IfNotRunning};
use crate::providers::windows::state_files::get_desktops_directory;
use crate::providers::{windows_local, windows_sandbox};

pub fn open_provider(
    options: &DesktopOptions,
    if_not_running: IfNotRunning,
) -> Result<Arc<dyn DesktopProvider>> {
    if options.screen.is_some() {
        return Err(Error::Invalid("the screen size cannot be set on Windows".into()));
    }
    // The desktop's processes outlive this process, and must not keep its caller's pipes open.
    console::disable_stdio_inheritance();
    let host = HostEnvironment::current(options.project.as_deref()).map_err(Error::start_failed)?;
    let state = prepare_state_directory(&host).map_err(Error::start_failed)?;
    match options.runtime {
        Runtime::Local => {
            windows_local::desktop::open_provider(options, if_not_running, host, &state)
        }
        Runtime::Sandbox => {
            windows_sandbox::desktop::open_provider(options, if_not_running, host, state)
        }
    }
}

fn prepare_state_directory(host: &HostEnvironment) -> belljar_common::Result<StateDirectory> {
    let state = StateDirectory::locate(host)?;
    state.prepare()?;
    fs::create_dir_all(get_desktops_directory(&state))
        .context("create the directory for desktops")?;
    Ok(state)
}

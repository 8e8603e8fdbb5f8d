//! Finds wsb.exe, or the reason why the host does not have it.

use std::path::{Path, PathBuf};

use belljar_common::escape::escape_for_display;
use belljar_common::{Error, ErrorKind, LogError, Result};
use belljar_policy::HostEnvironment;

use super::edition::WindowsEdition;

const VERSION_KEY: &str = r"SOFTWARE\Microsoft\Windows NT\CurrentVersion";
const ENABLE_FEATURE_HINT: &str = "run `Enable-WindowsOptionalFeature -Online -FeatureName \
    Containers-DisposableClientVM -All` as administrator, and restart";

/// Returns `configured_path`, or else `BELLJAR_WSB`, or else the installed wsb.exe.
///
/// `PATH` is not searched, so a program that a box has written there is never run as wsb.exe.
pub fn find_wsb(host: &HostEnvironment, configured_path: Option<&Path>) -> Result<PathBuf> {
    let explicit_path = match configured_path {
        Some(path) => Some(host.project.join(path)),
        None => host.get_path_variable("BELLJAR_WSB").map(PathBuf::from),
    };
    if let Some(path) = explicit_path {
        if !has_directory_entry(&path) {
            let message = format!("{} does not exist", escape_for_display(&path));
            return Err(Error::new(ErrorKind::NotFound, message)
                .with_hint("correct the path of wsb.exe, or omit it"));
        }
        return Ok(path);
    }
    if let Some(local_app_data) = host.get_path_variable("LOCALAPPDATA") {
        let path = local_app_data.join(r"Microsoft\WindowsApps\wsb.exe");
        if has_directory_entry(&path) {
            return Ok(path);
        }
    }
    let error = diagnose_missing_wsb(host);
    Err(Error { message: format!("wsb.exe was not found: {}", error.message), ..error })
}

/// wsb.exe is an app execution alias, which only process creation can follow.
fn has_directory_entry(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

/// Returns the first prerequisite of wsb.exe that the host lacks.
fn diagnose_missing_wsb(host: &HostEnvironment) -> Error {
    if let Err(error) = check_edition() {
        return error;
    }
    if let Err(error) = check_feature_enabled(host) {
        return error;
    }
    Error::new(ErrorKind::Unsupported, "Windows Sandbox has not installed it yet")
        .with_hint("open Windows Sandbox once from the Start menu")
}

pub fn check_edition() -> Result<String> {
    let edition = WindowsEdition {
        build_number: read_version_value("CurrentBuildNumber").parse().unwrap_or(0),
        edition_id: read_version_value("EditionID"),
        installation_type: read_version_value("InstallationType"),
    };
    edition.check_supported()
}

fn read_version_value(name: &str) -> String {
    let result =
        windows_registry::LOCAL_MACHINE.open(VERSION_KEY).and_then(|key| key.get_string(name));
    result.log_error(format_args!("read the registry value {name}")).unwrap_or_default()
}

/// Checks that WindowsSandbox.exe exists. Running it, even for its help, would start a sandbox.
pub fn check_feature_enabled(host: &HostEnvironment) -> Result<String> {
    let system_root = host.get_path_variable("SystemRoot");
    if system_root.is_some_and(|root| root.join(r"System32\WindowsSandbox.exe").exists()) {
        return Ok("enabled".into());
    }
    Err(Error::new(ErrorKind::Unsupported, "the Windows Sandbox feature is not enabled")
        .with_hint(ENABLE_FEATURE_HINT))
}

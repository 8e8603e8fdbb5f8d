//! Settings for the package managers that hard-link files from a store into the project.
//!
//! In a box the store and the project are different mounts, and a hard link cannot cross mounts.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use belljar_common::LogError;
use belljar_policy::{CommandEnvironment, HostEnvironment, Plan};
use bstr::ByteSlice;

const UV_LINK_MODE_VARIABLE: &str = "UV_LINK_MODE";
const PNPM_STORE_VARIABLE: &str = "pnpm_config_store_dir";
/// pnpm reads this before version 11. npm warns about it, so only pnpm's projects get it.
const LEGACY_PNPM_STORE_VARIABLE: &str = "npm_config_store_dir";
const PNPM_STORE_KEYS: &[&str] = &["store-dir", "storeDir"];

/// Sets the package managers' variables, except where the user has made a choice.
pub fn inject_package_store_variables(host: &HostEnvironment, plan: &mut Plan) {
    // uv would fall back to copying, with a warning each time.
    if !is_variable_set(&plan.environment, UV_LINK_MODE_VARIABLE) {
        plan.environment.inject(UV_LINK_MODE_VARIABLE, "copy", "hard links cannot cross mounts");
    }

    if is_variable_set(&plan.environment, PNPM_STORE_VARIABLE)
        || is_variable_set(&plan.environment, LEGACY_PNPM_STORE_VARIABLE)
    {
        return;
    }
    let Some(store) = find_default_pnpm_store(host) else { return };
    let reason = "pnpm's store on the host";
    if uses_pnpm(host, plan) {
        plan.environment.inject(LEGACY_PNPM_STORE_VARIABLE, &store, reason);
    }
    plan.environment.inject(PNPM_STORE_VARIABLE, &store, reason);
}

/// npm and pnpm ignore the letter case of variable names.
fn is_variable_set(environment: &CommandEnvironment, name: &str) -> bool {
    environment.variables.iter().any(|(set_name, _)| set_name.eq_ignore_ascii_case(name))
}

fn uses_pnpm(host: &HostEnvironment, plan: &Plan) -> bool {
    host.project.join("pnpm-lock.yaml").exists()
        || host.project.join("pnpm-workspace.yaml").exists()
        || plan.command.first().is_some_and(|program| program == "pnpm")
}

/// Returns the store that pnpm selects on the host, unless the user has configured one.
///
/// In a box pnpm would create another store in the project, and the host and the box would then
/// reject each other's `node_modules`.
fn find_default_pnpm_store(host: &HostEnvironment) -> Option<PathBuf> {
    let home_directory = host.home_directories.first()?;
    let config_directory = host.config_directory()?;
    if get_device(home_directory) != get_device(&host.project) {
        return None;
    }
    let config_files = [
        home_directory.join(".npmrc"),
        config_directory.join("pnpm/rc"),
        config_directory.join("pnpm/config.yaml"),
        host.project.join(".npmrc"),
        host.project.join("pnpm-workspace.yaml"),
    ];
    if config_files.iter().any(|path| configures_pnpm_store(path)) {
        return None;
    }

    let pnpm_home = if let Some(pnpm_home) = host.get_path_variable("PNPM_HOME") {
        pnpm_home.to_owned()
    } else if let Some(data_directory) = host.get_path_variable("XDG_DATA_HOME") {
        data_directory.join("pnpm")
    } else {
        home_directory.join(".local/share/pnpm")
    };
    Some(pnpm_home.join("store"))
}

fn configures_pnpm_store(config_file: &Path) -> bool {
    if !config_file.is_file() {
        return false;
    }
    let operation = format_args!("read {}", config_file.display());
    let contents = fs::read(config_file).log_error(operation).unwrap_or_default();
    contents.lines().any(|line| PNPM_STORE_KEYS.iter().any(|key| line.starts_with_str(key)))
}

fn get_device(path: &Path) -> Option<u64> {
    path.metadata().ok().map(|metadata| metadata.dev())
}

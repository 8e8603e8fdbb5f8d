//! Merges the user's config, the flags and the project's config, in that order.

mod file;
mod project_restrictions;
#[cfg(test)]
mod tests;

use std::ffi::OsString;
use std::path::Path;

use belljar_common::Result;

use self::file::{ConfigOwner, merge_config_file};
use crate::host::HostEnvironment;
use crate::options::{EffectivePolicy, Policy};

/// Reads the config files, and merges their sections for `command` with `policy`.
pub fn load_effective_policy(
    host: &HostEnvironment,
    policy: &Policy,
    command: &[OsString],
) -> Result<EffectivePolicy> {
    let program = command.first().map(Path::new);
    let [user_file, project_file] = host.config_files();

    let mut merged = EffectivePolicy::default();
    if let Some(path) = user_file {
        merge_config_file(&mut merged, &path, ConfigOwner::User, host, program)?;
    }
    merged.merge_policy(policy)?;

    let mut restrictions = EffectivePolicy::default();
    if let Some(path) = project_file {
        merge_config_file(&mut restrictions, &path, ConfigOwner::Project, host, program)?;
    }
    project_restrictions::apply_restrictions(host, &mut merged, restrictions)?;
    Ok(merged)
}

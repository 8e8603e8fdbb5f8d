//! The configuration with which a desktop was started, and whether a client may join that desktop.

use std::fs;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::path::PathBuf;

use belljar_common::LogError;
use belljar_common::escape::escape_for_display;
use belljar_policy::{HostEnvironment, Policy};
use serde::{Deserialize, Serialize};

use super::session::ScreenConfig;
use crate::error::{Error, Result, UnavailableReason};
use crate::options::{DesktopOptions, Runtime};
use crate::providers::handshake::AgentInfo;

const STOP_HINT: &str = "stop the desktop first, for example with `belljar desktop stop`";

pub type LinuxAgentInfo = AgentInfo<DesktopConfig>;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct DesktopConfig {
    /// `None` for the `local` runtime, which uses an existing screen.
    pub screen: Option<ScreenConfig>,
    /// Whether the desktop outlives the client that started it.
    pub keep_running: bool,
    policy_hash: u64,
    config_files_hash: u64,
    /// The flags of the options that give the desktop's programs more access than the default.
    grants: Vec<String>,
}

impl DesktopConfig {
    pub fn new(options: &DesktopOptions, host: &HostEnvironment) -> Result<Self> {
        let encoded_policy = postcard::to_vec(&options.policy)
            .map_err(|error| Error::Invalid(format!("cannot serialize the policy: {error}")))?;
        let mut config = Self {
            keep_running: options.keep_running,
            policy_hash: compute_hash(encoded_policy),
            ..Self::default()
        };
        if options.runtime == Runtime::Local {
            if options.policy != Policy::default() || options.screen.is_some() || options.touch {
                let cause =
                    "the local runtime does not support the policy, screen and touch options";
                return Err(Error::Invalid(cause.into()));
            }
            return Ok(config);
        }
        config.screen = Some(ScreenConfig::new(options.screen, options.touch)?);
        config.config_files_hash = compute_hash(host.config_files().map(read_config_file));
        config.grants = options.policy.list_grants();
        if !options.checkpoint {
            config.grants.push("--no-checkpoint".into());
        }
        Ok(config)
    }

    /// Checks that the `running` desktop satisfies each option that `options` sets explicitly.
    pub fn check_explicit_options(
        &self,
        options: &DesktopOptions,
        host: &HostEnvironment,
        running: &LinuxAgentInfo,
    ) -> Result<()> {
        let fail = |difference: &str| Err(already_running_error(difference).with_hint(STOP_HINT));
        if options.policy != Policy::default() && self.policy_hash != running.platform.policy_hash {
            return fail("a different policy");
        }
        if options.project.is_some() && host.project != running.working_directory {
            return fail(&format!(
                "the project {}",
                escape_for_display(&running.working_directory)
            ));
        }
        if let Some((requested, actual)) = self.screen.zip(running.platform.screen) {
            if options.screen.is_some() && requested.size != actual.size {
                return fail("a different screen size");
            }
            if requested.has_touch && !actual.has_touch {
                return fail("no touchscreen");
            }
        }
        Ok(())
    }

    /// Checks that a program gets no more access on the `running` desktop than on a new one.
    pub fn check_no_extra_access(&self, running: &Self, desktop_id: &str) -> Result<()> {
        let difference = match running.grants.iter().find(|grant| !self.grants.contains(grant)) {
            Some(extra_grant) => extra_grant,
            None if self.config_files_hash != running.config_files_hash => {
                "a config that has changed since it started"
            }
            None => return Ok(()),
        };
        let hint = format!("{STOP_HINT}, or join it unchanged with --id {desktop_id}");
        Err(already_running_error(difference).with_hint(hint))
    }
}

/// Returns the contents of `path`. Anything other than a readable regular file is empty.
fn read_config_file(path: Option<PathBuf>) -> Vec<u8> {
    // A box can replace the project's config file with a FIFO, which would block the read.
    let Some(path) = path.filter(|path| path.is_file()) else { return Vec::new() };
    fs::read(path).log_error("read a config file").unwrap_or_default()
}

fn already_running_error(difference: &str) -> Error {
    let cause = format!("the desktop is already running with {difference}");
    Error::unavailable(UnavailableReason::StartFailed, cause)
}

fn compute_hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

//! The diagnostics that all runtimes share, which run a command in a temporary box.

use std::fs;

use belljar_common::escape::escape_for_display;
use belljar_common::{Context, Error, ErrorKind, LogError, Result};
use belljar_policy::{EffectivePolicy, HostEnvironment, Network, Policy, Terminal};
use belljar_sys::paths::resolve_symlinks;

use crate::check::{Check, CheckStatus};
use crate::outcome::Outcome;
use crate::runtime::Runtime;
use crate::state::StateDirectory;

/// A test that a write to the project reaches the host, and that a write beside it does not.
pub(crate) struct SmokeTest {
    /// A command that creates the directories `real` and `../boxed`.
    pub command: &'static [&'static str],
    /// The hint for when either is in the wrong location afterwards.
    pub hint: &'static str,
}

impl SmokeTest {
    /// Appends a check of the state directory and, unless a check has failed, one per network mode.
    pub fn add_checks(
        &self,
        runtime: &dyn Runtime,
        host: &HostEnvironment,
        checks: &mut Vec<Check>,
    ) {
        let state = StateDirectory::locate(host).and_then(|state| state.prepare().map(|()| state));
        let state_path = state.clone().map(|state| escape_for_display(state.path()).to_string());
        checks.push(Check::from_result("state folder", CheckStatus::Failed, state_path));
        let Ok(state) = state else { return };
        if checks.iter().any(|check| check.status == CheckStatus::Failed) {
            return;
        }
        for (name, failure_status, network) in [
            ("overlay", CheckStatus::Failed, Network::Open),
            ("--net-block", CheckStatus::Limited, Network::Blocked),
            ("--net-allow", CheckStatus::Limited, Network::Only(Vec::new())),
        ] {
            let result = self.test_isolation(runtime, host, &state, network);
            checks.push(Check::from_result(name, failure_status, result));
        }
    }

    fn test_isolation(
        &self,
        runtime: &dyn Runtime,
        host: &HostEnvironment,
        state: &StateDirectory,
        network: Network,
    ) -> Result<String> {
        let directory = std::env::temp_dir().join(format!("belljar-doctor-{}", std::process::id()));
        let project = directory.join("project");
        fs::create_dir(&directory)
            .and_then(|()| fs::create_dir(&project))
            .context("create a directory for a test box")?;
        let host = HostEnvironment { project: resolve_symlinks(&project), ..host.clone() };

        let outcome = self.run_command(runtime, &host, state, network);
        let is_isolated = project.join("real").exists() && !directory.join("boxed").exists();
        let overlay = runtime.open_overlay(&state.box_directory(&host.project));
        overlay.remove_box().log_error("remove the test box");
        fs::remove_dir_all(&directory).log_error("remove the test project");

        if outcome?.status != 0 || !is_isolated {
            let message = "a test command's writes were not isolated as expected";
            return Err(Error::new(ErrorKind::Unenforceable, message).with_hint(self.hint));
        }
        Ok("a test command changed only its project".into())
    }

    fn run_command(
        &self,
        runtime: &dyn Runtime,
        host: &HostEnvironment,
        state: &StateDirectory,
        network: Network,
    ) -> Result<Outcome> {
        let policy = Policy { network, terminal: Terminal::Pipes, ..Policy::default() };
        let policy = EffectivePolicy::without_config(&policy)?;
        let command = self.command.iter().map(Into::into).collect();
        let plan =
            runtime.create_plan(host, state.box_directory(&host.project), policy, command)?;
        plan.check_enforceable()?;
        runtime.prepare_run(host, &plan)?.execute()
    }
}

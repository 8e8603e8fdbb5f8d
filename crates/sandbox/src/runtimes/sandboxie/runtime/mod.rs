//! The part of the Sandboxie runtime that requires Windows.

mod diagnostics;
mod directory_locks;
mod discard;
mod guest_agent;
mod installation;
mod limits;
mod network;
mod overlay;
mod overlay_layout;
mod redacted_copies;
mod run;
mod sections;
mod streams;
mod terminal_window;
mod timeouts;

use std::path::Path;

use belljar_common::Result;
use belljar_policy::{
    BoxDirectory, Capabilities, HostEnvironment, OutsideWrites, Plan, RuntimeKind,
};

pub use self::guest_agent::run_guest_agent_if_requested;
use self::overlay::SandboxieOverlay;
use self::run::SandboxieRun;
use super::settings::build_agent_rule;
use crate::check::Check;
use crate::outcome::Outcome;
use crate::overlay::Overlay;
use crate::runtime::{PreparedRun, Runtime};

/// Git Credential Manager stores logins under this variable's value in Windows' Credential Manager,
/// which no rule can hide. With another value it finds none of the host's logins.
const GIT_CREDENTIAL_NAMESPACE_VARIABLE: &str = "GCM_NAMESPACE";

/// Runs commands in a Sandboxie box.
pub struct SandboxieRuntime;

impl Runtime for SandboxieRuntime {
    fn kind(&self) -> RuntimeKind {
        RuntimeKind::Sandboxie
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities {
            outside_writes: OutsideWrites::Redirect,
            nested_deny: true,
            deny_globs: true,
            host_allowlist: true,
            private_loopback: false,
            resource_limits: true,
            ssh_agent: false,
        }
    }

    fn run_diagnostics(&self, host: &HostEnvironment) -> Vec<Check> {
        diagnostics::run_diagnostics(self, host)
    }

    fn extend_plan(&self, _host: &HostEnvironment, plan: &mut Plan) -> Result<()> {
        plan.rules.push(build_agent_rule(&guest_agent::find_agent_program()?));
        let environment = &mut plan.environment;
        if environment.get(GIT_CREDENTIAL_NAMESPACE_VARIABLE).is_none() {
            let reason = "hides the host's git logins";
            environment.inject(GIT_CREDENTIAL_NAMESPACE_VARIABLE, "belljar", reason);
        }
        if plan.network.access.allow_list().is_some() {
            // From version 24, Node's `fetch` reads the proxy variables, but only with this set.
            environment.inject("NODE_USE_ENV_PROXY", "1", "--net-allow");
        }
        Ok(())
    }

    fn prepare_run<'a>(
        &self,
        host: &'a HostEnvironment,
        plan: &'a Plan,
    ) -> Result<Box<dyn PreparedRun + 'a>> {
        Ok(Box::new(SandboxieRun::prepare(host, plan)?))
    }

    fn open_overlay(&self, box_directory: &BoxDirectory) -> Box<dyn Overlay> {
        Box::new(SandboxieOverlay::new(box_directory))
    }

    /// Exits with all 32 bits of the command's exit code.
    fn exit_with_outcome(&self, outcome: &Outcome) -> ! {
        std::process::exit(outcome.status)
    }

    fn serve_terminal_window(&self, connection_file: &Path) -> Result<()> {
        terminal_window::serve_terminal_window(connection_file)
    }
}

//! Applies a policy to a guest, whose only host files are the copies that belljar makes.

use std::ffi::OsString;
use std::path::Path;

use belljar_policy::{
    Access, DenyPattern, HostEnvironment, Network, NetworkAccess, NetworkPlan, Plan, PlanRequest,
    Policy, Rule, load_effective_policy,
};
use belljar_sandbox::{StateDirectory, select_runtime};

use crate::error::{Error, Result, UnavailableReason};

pub struct GuestPolicy {
    pub blocks_network: bool,
    /// The environment variables that `--env` or a config file grants.
    pub variables: Vec<(OsString, OsString)>,
    rules: Vec<Rule>,
    deny_patterns: Vec<DenyPattern>,
}

impl GuestPolicy {
    /// Fails if `policy` or a config file has a rule that Windows Sandbox cannot enforce.
    pub fn new(policy: &Policy, host: &HostEnvironment, state: &StateDirectory) -> Result<Self> {
        if has_unsupported_option(policy) {
            return Err(unenforceable_error());
        }
        Self::from_plan(build_plan(policy, host, state).map_err(Error::start_failed)?)
    }

    /// The plan includes the config files, which can set options that the policy does not.
    fn from_plan(plan: Plan) -> Result<Self> {
        // This pattern has no `..`, so a new field does not compile until it is handled here.
        let Plan {
            rules,
            deny_patterns,
            environment,
            limits,
            network: NetworkPlan { access: network_access, published_ports: _, is_narrowed: _ },
            // The other fields apply only to a command that runs in a box.
            runtime: _,
            capabilities: _,
            box_directory: _,
            command: _,
            symlinks: _,
            login_files: _,
            is_readonly: _,
            is_checkpoint_enabled: _,
            terminal: _,
            hosts_desktop: _,
            shared_git_directory: _,
            notices: _,
        } = plan;
        if limits.iter().next().is_some() {
            return Err(unenforceable_error());
        }
        let blocks_network = match network_access {
            NetworkAccess::Open => false,
            NetworkAccess::Blocked(_) => true,
            NetworkAccess::Only(_) => return Err(unenforceable_error()),
        };
        let mut variables = environment.variables.clone();
        variables.retain(|(name, _)| environment.is_granted(name));
        Ok(Self { blocks_network, variables, rules, deny_patterns })
    }

    /// Returns a filter for `directory` and the paths below it, which matches what a box cannot read.
    pub fn build_exclude_filter(&self, directory: &Path) -> impl Fn(&Path) -> bool {
        let excluded_paths: Vec<_> = self
            .rules
            .iter()
            .filter(|rule| matches!(rule.access, Access::Hidden(_) | Access::Denied))
            .map(|rule| &rule.path)
            .filter(|path| path.starts_with(directory) || directory.starts_with(path))
            .collect();
        move |path| {
            excluded_paths.iter().any(|excluded| path.starts_with(excluded))
                || path.ancestors().any(|ancestor| self.matches_deny_pattern(ancestor))
        }
    }

    fn matches_deny_pattern(&self, path: &Path) -> bool {
        self.deny_patterns.iter().any(|pattern| pattern.matches(path))
    }
}

/// Returns the plan of a read-only box, because no write in a guest reaches the project.
///
/// The guest does not use the box's runtime, so that runtime's own rules and variables are omitted.
fn build_plan(
    policy: &Policy,
    host: &HostEnvironment,
    state: &StateDirectory,
) -> belljar_common::Result<Plan> {
    let readonly_policy = Policy { readonly: true, ..policy.clone() };
    let runtime = select_runtime(None)?;
    let request = PlanRequest {
        policy: load_effective_policy(host, &readonly_policy, &[])?,
        command: Vec::new(),
        box_directory: state.box_directory(&host.project),
        runtime: runtime.kind(),
        capabilities: runtime.capabilities(),
    };
    Plan::new(host, request)
}

/// Compares whole values, so a new option is rejected until it is listed here as supported.
fn has_unsupported_option(policy: &Policy) -> bool {
    let supported_options = Policy {
        readonly: policy.readonly,
        env: policy.env.clone(),
        network: if policy.network == Network::Blocked { Network::Blocked } else { Network::Open },
        ..Policy::default()
    };
    *policy != supported_options
}

fn unenforceable_error() -> Error {
    let cause = "Windows Sandbox can enforce only --net-block, --readonly and --env";
    Error::unavailable(UnavailableReason::StartFailed, cause)
        .with_hint("remove the other options, and any limit or net-allow that the config sets for this project")
}

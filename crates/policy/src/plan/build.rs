//! Builds a plan from an effective policy.

use std::ffi::OsString;

use belljar_common::Result;

use super::environment::CommandEnvironment;
use super::git::plan_git_access;
use super::model::{BoxDirectory, Plan};
use super::path_rules;
use super::rule::{Access, Rule};
use crate::capabilities::{Capabilities, RuntimeKind};
use crate::host::HostEnvironment;
use crate::limits::Limits;
use crate::network::NetworkPlan;
use crate::options::EffectivePolicy;

/// The inputs of [`Plan::new`].
#[derive(Debug)]
pub struct PlanRequest {
    /// The rules to resolve.
    pub policy: EffectivePolicy,
    /// The program and its arguments.
    pub command: Vec<OsString>,
    /// The box to run in.
    pub box_directory: BoxDirectory,
    /// The runtime that will enforce the plan.
    pub runtime: RuntimeKind,
    /// What that runtime can enforce.
    pub capabilities: Capabilities,
}

impl Plan {
    /// Validates the paths of a policy and resolves it. Nothing is changed on disk.
    pub fn new(host: &HostEnvironment, request: PlanRequest) -> Result<Self> {
        let PlanRequest { policy, command, box_directory, runtime, capabilities } = request;
        let state_path = &box_directory.state_path;

        let mut rules = path_rules::build_project_rules(host, state_path, &policy)?;
        rules.extend(path_rules::build_share_rules(host, state_path, &policy)?);
        let ssh_agent_rule = path_rules::build_ssh_agent_rule(host, &policy, &capabilities)?;
        rules.extend(ssh_agent_rule.clone());
        let git = plan_git_access(&host.project, &policy, &rules);
        rules.extend(git.rules);
        rules.extend(path_rules::build_credential_rules(host, &policy)?);
        let login_files = path_rules::list_login_files(host, &policy, &rules)?;
        let (deny_rules, deny_patterns) = path_rules::build_deny_rules(host, &policy, &rules)?;
        rules.extend(deny_rules);
        for config_file in host.config_files().into_iter().flatten() {
            rules.push(Rule::new(config_file, Access::ReadOnly, "belljar's config"));
        }
        rules.push(Rule::new(state_path, Access::Denied, "belljar's state"));

        let network = NetworkPlan::new(policy.network, policy.publish, policy.is_network_narrowed)?;

        let mut environment = CommandEnvironment::from_host(host);
        environment.set("BELLJAR_BOX", &box_directory.name);
        environment.set("PWD", &host.project);
        if git.is_above_project {
            // The project is a mount point, and by default git does not search above one.
            environment.set("GIT_DISCOVERY_ACROSS_FILESYSTEM", "1");
        }
        if let Some(rule) = ssh_agent_rule {
            environment.set("SSH_AUTH_SOCK", rule.path);
        }
        for assignment in &policy.env {
            environment.grant(host, assignment)?;
        }

        Ok(Self {
            runtime,
            capabilities,
            box_directory,
            command,
            rules,
            deny_patterns,
            symlinks: Vec::new(),
            environment,
            network,
            limits: Limits { timeout: policy.timeout, memory: policy.memory, pids: policy.pids },
            login_files,
            is_readonly: policy.readonly.is_some(),
            is_checkpoint_enabled: !policy.no_checkpoint,
            terminal: policy.terminal,
            hosts_desktop: policy.hosts_desktop,
            shared_git_directory: git.shared_directory,
            notices: git.notice.into_iter().collect(),
        })
    }
}

//! Opens and stops the desktop of a Windows Sandbox.

use std::ffi::OsString;
use std::sync::Arc;
use std::time::Duration;

use belljar_agent::ProgramSpec;
use belljar_common::LogError;
use belljar_common::fs::remove_file_best_effort;
use belljar_policy::HostEnvironment;
use belljar_sandbox::StateDirectory;

use super::config::SandboxConfig;
use super::connector::{ConnectedSandbox, SandboxConnector};
use super::errors::{sandbox_not_running_error, wsb_missing_error};
use super::file_staging::ProgramStager;
use super::guest_commands::{self, EXIT_PROCESS_NOT_FOUND};
use super::guest_policy::GuestPolicy;
use super::installation::find_wsb;
use super::output_parser::normalize_sandbox_id;
use super::state_directory::{SandboxStateDirectory, lock_sandbox_lifecycle};
use super::wsb::{GuestAccount, WsbClient};
use crate::error::{Error, Result};
use crate::launch_options::{LaunchOptions, apply_overrides};
use crate::options::DesktopOptions;
use crate::providers::provider::{DesktopInfo, DesktopProvider, IfNotRunning};
use crate::providers::windows::agent_client::AgentClient;
use crate::providers::windows::agent_protocol::ProjectVariables;
use crate::providers::windows::provider::{WindowsDesktop, create_provider};
use crate::providers::windows::transcript_writer::TranscriptWriter;

const TASKKILL_TIMEOUT: Duration = Duration::from_secs(30);

struct SandboxDesktop {
    agent: AgentClient,
    directory: SandboxStateDirectory,
    wsb: WsbClient,
    policy: GuestPolicy,
    host: HostEnvironment,
    state: StateDirectory,
}

pub fn open_provider(
    options: &DesktopOptions,
    if_not_running: IfNotRunning,
    host: HostEnvironment,
    state: StateDirectory,
) -> Result<Arc<dyn DesktopProvider>> {
    let policy = GuestPolicy::new(&options.policy, &host, &state)?;
    if options.port == Some(0) {
        return Err(Error::Invalid("the guest agent's port must not be 0".into()));
    }
    let config = SandboxConfig::new(options.config.as_deref(), policy.blocks_network)
        .map_err(Error::start_failed)?;
    let requested_id = match &options.sandbox_id {
        Some(id) => {
            Some(normalize_sandbox_id(id).ok_or_else(|| sandbox_not_running_error(options))?)
        }
        None => None,
    };
    if if_not_running == IfNotRunning::Fail
        && requested_id.is_none()
        && SandboxStateDirectory::list_all(&state).is_empty()
    {
        return Err(sandbox_not_running_error(options));
    }
    let wsb_program =
        find_wsb(&host, options.wsb_executable_path.as_deref()).map_err(wsb_missing_error)?;
    let wsb = WsbClient::new(wsb_program, &state);

    let project_variables = ProjectVariables {
        project: host.project.clone().into(),
        variables: policy.variables.clone(),
    };
    let connector = SandboxConnector {
        options,
        state: &state,
        wsb: &wsb,
        config,
        requested_id,
        project_variables,
    };
    let ConnectedSandbox { directory, mut agent, is_owned } =
        connector.connect(if_not_running).inspect_err(|error| wsb.transcript.write_line(error))?;
    if let Some(stored) = agent.info.platform.project_variables.take()
        && stored.project == host.project
    {
        agent.info.environment.extend(stored.variables);
    }
    agent.info.environment.extend(policy.variables.iter().cloned());

    let info =
        DesktopInfo { backend_name: "windows@sandbox", id: directory.sandbox_id.clone(), is_owned };
    let desktop = SandboxDesktop { agent, directory, wsb, policy, host, state };
    Ok(create_provider(info, desktop, &options.driver))
}

impl SandboxDesktop {
    fn sandbox_id(&self) -> &str {
        &self.directory.sandbox_id
    }

    /// Stops a sandbox that belljar started. In any other, stops only the agent and its processes.
    fn stop_sandbox_or_agent(&self) -> belljar_common::Result<()> {
        let _lock = lock_sandbox_lifecycle(&self.state)?;
        if self.directory.is_started_by_belljar() {
            self.wsb.stop_sandbox(self.sandbox_id())?;
            self.directory.remove(&self.state);
        } else {
            self.agent.address.stop_agent();
            remove_file_best_effort(&self.directory.address_path());
        }
        Ok(())
    }
}

impl WindowsDesktop for SandboxDesktop {
    fn agent(&self) -> &AgentClient {
        &self.agent
    }

    fn transcript(&self) -> &TranscriptWriter {
        &self.wsb.transcript
    }

    fn format_session_hint(&self) -> String {
        format!(
            "real input and screenshots need the sandbox's window, open and not minimised on an \
             unlocked desktop; `wsb connect --id {}` opens it",
            self.sandbox_id()
        )
    }

    fn prepare_application(
        &self,
        command: Vec<OsString>,
        options: &LaunchOptions,
    ) -> Result<ProgramSpec> {
        let mut program = self.agent.info.build_program_spec(command);
        apply_overrides(&mut program, &options.env, None)?;
        let stager = ProgramStager {
            host: &self.host,
            state: &self.state,
            sandbox_directory: &self.directory,
            policy: &self.policy,
            agent: &self.agent,
            transcript: &self.wsb.transcript,
        };
        stager.stage_program(options, &mut program)?;
        Ok(program)
    }

    fn terminate_without_agent(&self, root_pid: u32) -> Option<Result<()>> {
        if let Some(running_ids) = self.wsb.list_sandboxes().log_error("list sandboxes")
            && !running_ids.contains(&self.directory.sandbox_id)
        {
            return Some(Ok(()));
        }
        let command = guest_commands::kill_process_tree(root_pid);
        let cause = match self.wsb.exec(
            self.sandbox_id(),
            GuestAccount::System,
            &command,
            TASKKILL_TIMEOUT,
        ) {
            Ok(0 | EXIT_PROCESS_NOT_FOUND) => return Some(Ok(())),
            Ok(exit_code) => format!("taskkill exited with {exit_code}"),
            Err(error) => error.to_string(),
        };
        Some(Err(Error::backend(format!(
            "cannot terminate process {root_pid} in the guest: {cause}"
        ))))
    }

    fn stop(&self) -> Result<()> {
        self.stop_sandbox_or_agent()
            .map_err(|error| Error::Backend { cause: error.message, hint: error.hint })
    }
}

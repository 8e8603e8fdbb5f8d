//! Finds or starts a sandbox, and connects to its guest agent.

use std::ffi::OsStr;
use std::fs;
use std::time::Duration;

use belljar_common::escape::escape_for_display;
use belljar_common::{Context, IfFound, LogError};
use belljar_sandbox::StateDirectory;

use super::config::SandboxConfig;
use super::errors::{
    format_stop_hint, network_enabled_error, sandbox_not_running_error, start_error,
    wsb_missing_error,
};
use super::guest_setup::GuestSetup;
use super::output_parser::HRESULT_ALREADY_RUNNING;
use super::state_directory::{SandboxStateDirectory, lock_sandbox_lifecycle};
use super::wsb::WsbClient;
use crate::error::{Error, Result, UnavailableReason};
use crate::options::DesktopOptions;
use crate::providers::provider::{IfNotRunning, generate_random_bytes};
use crate::providers::windows::agent_client::{
    AgentAddress, AgentClient, AgentTransport, BUSY_PROBE_TIMEOUT, CONNECT_TIMEOUT, PROBE_TIMEOUT,
};
use crate::providers::windows::agent_protocol::{PlatformRequest, ProjectVariables};

pub struct SandboxConnector<'a> {
    pub options: &'a DesktopOptions,
    pub state: &'a StateDirectory,
    pub wsb: &'a WsbClient,
    pub config: SandboxConfig,
    /// The normalized `sandbox_id` of `options`.
    pub requested_id: Option<String>,
    /// A newly started agent stores these for later clients.
    pub project_variables: ProjectVariables,
}

/// A sandbox whose guest agent has responded.
pub struct ConnectedSandbox {
    pub directory: SandboxStateDirectory,
    pub agent: AgentClient,
    /// Whether the connector started the sandbox.
    pub is_owned: bool,
}

impl SandboxConnector<'_> {
    pub fn connect(&self, if_not_running: IfNotRunning) -> Result<ConnectedSandbox> {
        let _lock = lock_sandbox_lifecycle(self.state).map_err(Error::start_failed)?;
        // A response from an agent proves that its sandbox is running, without a call to wsb.exe.
        for directory in SandboxStateDirectory::list_all(self.state) {
            if self.matches_requested_id(&directory.sandbox_id)
                && let Some(agent) = self.probe_existing_agent(&directory, PROBE_TIMEOUT)?
            {
                return Ok(ConnectedSandbox { directory, agent, is_owned: false });
            }
        }
        let running_ids = self.wsb.list_sandboxes().map_err(wsb_missing_error)?;
        for directory in SandboxStateDirectory::list_all(self.state) {
            if !running_ids.contains(&directory.sandbox_id) {
                directory.remove(self.state);
            }
        }
        if let Some(id) = running_ids.iter().find(|id| self.may_reuse(id, if_not_running)) {
            return self.reuse_sandbox(id);
        }
        if self.requested_id.is_some() || if_not_running == IfNotRunning::Fail {
            return Err(sandbox_not_running_error(self.options));
        }
        self.start_sandbox()
    }

    fn matches_requested_id(&self, id: &str) -> bool {
        self.requested_id.as_ref().is_none_or(|requested_id| requested_id == id)
    }

    /// A caller that may not start a desktop uses another program's sandbox only if it names that.
    fn may_reuse(&self, id: &str, if_not_running: IfNotRunning) -> bool {
        match &self.requested_id {
            Some(requested_id) => requested_id == id,
            None => {
                if_not_running == IfNotRunning::Start
                    || SandboxStateDirectory::new(self.state, id).is_started_by_belljar()
            }
        }
    }

    /// Returns `None` if no agent responds, and fails if the sandbox does not satisfy the options.
    fn probe_existing_agent(
        &self,
        directory: &SandboxStateDirectory,
        timeout: Duration,
    ) -> Result<Option<AgentClient>> {
        let Some(address) = AgentAddress::load(&directory.address_path()) else { return Ok(None) };
        let agent = address
            .probe(timeout)
            .map_err(|error| error.with_hint(format_stop_hint(&directory.sandbox_id)))?;
        if agent.is_some() {
            self.check_config_applies(directory)?;
            if self.config.is_offline && matches!(address.transport, AgentTransport::Tcp(_)) {
                return Err(network_enabled_error(&directory.sandbox_id));
            }
        }
        Ok(agent)
    }

    /// A configuration takes effect only when the sandbox starts.
    fn check_config_applies(&self, directory: &SandboxStateDirectory) -> Result<()> {
        if self.options.config.is_none() {
            return Ok(());
        }
        let result = fs::read_to_string(directory.config_path()).if_found();
        let running_xml = result.log_error("read the running sandbox's configuration").flatten();
        if running_xml.as_ref() == Some(&self.config.xml) {
            return Ok(());
        }
        let cause = "the running sandbox was not started with this configuration";
        Err(Error::unavailable(UnavailableReason::StartFailed, cause)
            .with_hint(format_stop_hint(&directory.sandbox_id)))
    }

    fn reuse_sandbox(&self, id: &str) -> Result<ConnectedSandbox> {
        tracing::info!(id, "reusing a running sandbox");
        let directory = SandboxStateDirectory::new(self.state, id);
        let agent = match self.probe_existing_agent(&directory, BUSY_PROBE_TIMEOUT)? {
            Some(agent) => agent,
            None => {
                self.check_config_applies(&directory)?;
                self.set_up_guest(&directory, false)?
            }
        };
        Ok(ConnectedSandbox { directory, agent, is_owned: false })
    }

    /// The id is generated here, so that a sandbox left by a failed start is known to be belljar's.
    fn start_sandbox(&self) -> Result<ConnectedSandbox> {
        let id = uuid::Builder::from_random_bytes(generate_random_bytes()?).into_uuid().to_string();
        tracing::info!(id, is_offline = self.config.is_offline, "starting a sandbox");
        let directory = SandboxStateDirectory::new(self.state, &id);
        fs::create_dir(&directory.path)
            .and_then(|()| fs::write(directory.config_path(), &self.config.xml))
            .context(format_args!("write {}", escape_for_display(&directory.path)))
            .map_err(Error::start_failed)?;

        let arguments = ["--config", &self.config.xml].map(OsStr::new);
        let output = self.wsb.run("start", &id, &arguments, self.options.start_timeout);
        if let Err(wsb_error) = output.and_then(|output| output.check_success()) {
            let running_ids =
                self.wsb.list_sandboxes().log_error("list sandboxes").unwrap_or_default();
            // A program that does not use belljar's lock has started a sandbox first.
            if wsb_error.hresult == Some(HRESULT_ALREADY_RUNNING)
                && let Some(other_id) = running_ids.iter().find(|&running_id| *running_id != id)
            {
                directory.remove(self.state);
                return self.reuse_sandbox(other_id);
            }
            let error =
                start_error("start Windows Sandbox", wsb_error).with_hint("run `belljar doctor`");
            return Err(self.roll_back_start(&directory, error));
        }
        match self.set_up_guest(&directory, true) {
            Ok(agent) => Ok(ConnectedSandbox { directory, agent, is_owned: true }),
            Err(error @ Error::SandboxUnavailable { reason: UnavailableReason::NotReady, .. })
                if self.options.keep_running =>
            {
                Err(error)
            }
            Err(error) => Err(self.roll_back_start(&directory, error)),
        }
    }

    /// Stops the sandbox whose start failed with `error`, and returns the error to report.
    fn roll_back_start(&self, directory: &SandboxStateDirectory, error: Error) -> Error {
        let id = &directory.sandbox_id;
        tracing::info!(id, "stopping the sandbox after a failed start");
        match self.wsb.stop_sandbox(id) {
            Ok(()) => {
                directory.remove(self.state);
                error
            }
            Err(stop_error) => error.with_hint(format!(
                "the cleanup failed ({}); {}",
                stop_error.message,
                format_stop_hint(id)
            )),
        }
    }

    fn set_up_guest(
        &self,
        directory: &SandboxStateDirectory,
        is_owned: bool,
    ) -> Result<AgentClient> {
        let setup = GuestSetup {
            wsb: self.wsb,
            directory,
            options: self.options,
            config: &self.config,
            is_owned,
        };
        let agent = setup.run()?;
        if !self.project_variables.variables.is_empty() {
            let request = PlatformRequest::StoreProjectVariables(self.project_variables.clone());
            agent
                .send_platform_request(request, CONNECT_TIMEOUT)
                .map_err(|error| start_error("set the environment variables", error))?;
        }
        Ok(agent)
    }
}

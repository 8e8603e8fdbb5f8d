//! The host's side of a desktop: starts or joins its guest agent, and implements [`DesktopProvider`].

use std::ffi::OsString;
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use belljar_agent::{Connection, Job, ProgramSpec};
use belljar_common::{Context, LogError};
use belljar_policy::HostEnvironment;
use belljar_sandbox::StateDirectory;
use parking_lot::Mutex;

use super::agent::create_connection;
use super::agent_process::{START_TIMEOUT, start_agent};
use super::desktop_config::{DesktopConfig, LinuxAgentInfo};
use super::flags::{DRIVER_FLAG, PICKER_FLAG};
use super::registry::{DesktopRegistry, RegistryEntry};
use super::toolkits::{configure_java, is_jar};
use crate::error::{Error, Result, UnavailableReason, connection_lost_error};
use crate::launch_options::{LaunchOptions, apply_overrides};
use crate::options::{DesktopOptions, Runtime};
use crate::providers::handshake::{AgentRequest, HandshakeError, receive_agent_info};
use crate::providers::provider::{
    DesktopInfo, DesktopProvider, IfNotRunning, PROJECT_DESKTOP_QUALIFIER, not_running_error,
    resolve_desktop_id,
};

/// Stopping includes a checkpoint, which can be slow in a large project.
const STOP_TIMEOUT: Duration = Duration::from_secs(600);
const CLAIM_RETRY_INTERVAL: Duration = Duration::from_millis(5);

struct LinuxDesktop {
    info: DesktopInfo,
    entry: RegistryEntry,
    agent_info: LinuxAgentInfo,
    /// Present if this client started the desktop. Closing the connection stops the desktop, unless
    /// `keep_running` is set. The mutex makes the connection `Sync`.
    _owner_connection: Mutex<Option<Connection>>,
}

/// Joins the desktop that `options` identify, or starts it if `if_not_running` permits.
pub fn open_provider(
    options: &DesktopOptions,
    if_not_running: IfNotRunning,
) -> Result<Arc<dyn DesktopProvider>> {
    let host = HostEnvironment::current(options.project.as_deref()).map_err(Error::start_failed)?;
    let state = StateDirectory::locate(&host).map_err(Error::start_failed)?;
    state.prepare().map_err(Error::start_failed)?;
    let id = resolve_desktop_id(options, &state, &host)?;
    let config = DesktopConfig::new(options, &host)?;
    let registry = DesktopRegistry::new(&state);
    let entry = registry.get_entry(options.runtime, &id);
    let may_start = options.sandbox_id.is_none() && if_not_running == IfNotRunning::Start;

    let mut owner_connection = None;
    let start_time = Instant::now();
    let agent_info = loop {
        if let Some(agent_info) = query_agent(&entry, &id)? {
            break agent_info;
        }
        registry.remove_stale_entries();
        if !may_start || owner_connection.is_some() {
            return Err(not_running_error(options, PROJECT_DESKTOP_QUALIFIER));
        }
        let claim =
            entry.try_claim().context("register the desktop").map_err(Error::start_failed)?;
        if let Some(claim) = claim {
            let connection = start_agent(options, &host, &config, &entry, claim);
            owner_connection = Some(connection.map_err(Error::start_failed)?);
        } else if start_time.elapsed() > STOP_TIMEOUT {
            let cause = format!("the previous desktop {id} did not stop within {STOP_TIMEOUT:?}");
            return Err(Error::unavailable(UnavailableReason::StartFailed, cause));
        } else {
            std::thread::sleep(CLAIM_RETRY_INTERVAL);
        }
    };
    config.check_explicit_options(options, &host, &agent_info)?;
    // A client that cannot start a desktop knows that it joins an existing one.
    if may_start {
        config.check_no_extra_access(&agent_info.platform, &id)?;
    }

    let backend_name = match options.runtime {
        Runtime::Sandbox => "atspi@sandbox",
        Runtime::Local => "atspi@local",
    };
    let is_owned = owner_connection.is_some();
    tracing::debug!(id, backend_name, is_owned, "opened a desktop");
    Ok(Arc::new(LinuxDesktop {
        info: DesktopInfo { backend_name, id, is_owned },
        entry,
        agent_info,
        _owner_connection: Mutex::new(owner_connection),
    }))
}

/// Returns the information of the entry's guest agent, or `None` if no agent responds.
fn query_agent(entry: &RegistryEntry, id: &str) -> Result<Option<LinuxAgentInfo>> {
    match request_agent_info(entry) {
        Ok(agent_info) => Ok(Some(agent_info)),
        Err(HandshakeError::Io(error)) => {
            tracing::debug!(id, %error, "no guest agent responds");
            Ok(None)
        }
        Err(mismatch @ HandshakeError::VersionMismatch { .. }) => {
            // No command of this version could open the desktop in order to stop it.
            send_request(entry, &AgentRequest::Stop).log_error("stop an incompatible desktop");
            let cause = format!("the desktop {id} has been stopped: {mismatch}");
            Err(Error::unavailable(UnavailableReason::StartFailed, cause).with_hint("try again"))
        }
    }
}

fn request_agent_info(entry: &RegistryEntry) -> Result<LinuxAgentInfo, HandshakeError> {
    let stream = entry.connect()?;
    // The socket accepts connections while another client is still starting the agent.
    stream.set_read_timeout(Some(START_TIMEOUT))?;
    let mut agent = create_connection(stream)?;
    let request: AgentRequest = AgentRequest::GetInfo;
    agent.send_message(&request)?;
    receive_agent_info(&mut agent)
}

fn send_request(entry: &RegistryEntry, request: &AgentRequest) -> io::Result<Connection> {
    let agent = create_connection(entry.connect()?)?;
    agent.send_message(request)?;
    Ok(agent)
}

impl LinuxDesktop {
    /// Builds a job that runs the guest agent's own executable with `flag`.
    fn build_internal_job(&self, flag: &str) -> Job {
        Job::Piped(self.build_program(vec!["/proc/self/exe".into(), flag.into()]))
    }
}

impl DesktopProvider for LinuxDesktop {
    fn info(&self) -> &DesktopInfo {
        &self.info
    }

    fn connect(&self) -> Result<Connection> {
        send_request(&self.entry, &AgentRequest::StartJob)
            .log_error("connect to the guest agent")
            .ok_or_else(connection_lost_error)
    }

    fn driver_job(&self) -> Job {
        self.build_internal_job(DRIVER_FLAG)
    }

    fn picker_job(&self) -> Job {
        self.build_internal_job(PICKER_FLAG)
    }

    fn build_program(&self, command: Vec<OsString>) -> ProgramSpec {
        self.agent_info.build_program_spec(command)
    }

    fn prepare_application(
        &self,
        command: Vec<OsString>,
        options: &LaunchOptions,
    ) -> Result<ProgramSpec> {
        let mut program = self.build_program(command);
        // A relative path is resolved against the project, even if `options` set another directory.
        if let Some(executable) = program.command.first_mut()
            && (executable.as_encoded_bytes().contains(&b'/') || is_jar(executable))
        {
            *executable = Path::new(&program.working_directory).join(&executable).into();
        }
        apply_overrides(&mut program, &options.env, options.cwd.as_deref())?;
        configure_java(&mut program, options.java)?;
        Ok(program)
    }

    fn stop(&self) -> Result<()> {
        let id = &self.info.id;
        tracing::debug!(id, "stopping a desktop");
        // The request fails if the desktop has already stopped.
        send_request(&self.entry, &AgentRequest::Stop).log_error("send the stop request");
        if self.entry.wait_and_remove(STOP_TIMEOUT) {
            Ok(())
        } else {
            Err(Error::backend(format!("the desktop {id} did not stop within {STOP_TIMEOUT:?}")))
        }
    }
}

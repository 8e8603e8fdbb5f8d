//! Opens and stops a local desktop.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ChildStdin;
use std::sync::Arc;
use std::time::Duration;

use belljar_agent::ProgramSpec;
use belljar_common::LogError;
use belljar_common::fs::remove_file_best_effort;
use belljar_policy::{HostEnvironment, Policy};
use belljar_sandbox::StateDirectory;
use belljar_sys::windows::process::{ProcessHandle, list_processes};

use super::agent_process::spawn_agent;
use super::launch;
use crate::deadline::{Deadline, retry_with_reason};
use crate::error::{Error, Result};
use crate::launch_options::LaunchOptions;
use crate::options::DesktopOptions;
use crate::providers::provider::{
    DesktopInfo, DesktopProvider, IfNotRunning, PROJECT_DESKTOP_QUALIFIER, not_running_error,
    resolve_desktop_id,
};
use crate::providers::windows::agent_client::{
    AgentAddress, AgentClient, CONNECT_TIMEOUT, PROBE_TIMEOUT,
};
use crate::providers::windows::provider::{WindowsDesktop, create_provider};
use crate::providers::windows::state_files::{get_desktops_directory, lock_file};
use crate::providers::windows::transcript_writer::TranscriptWriter;

const STOP_TIMEOUT: Duration = Duration::from_secs(30);
const SESSION_HINT: &str = "real input and screenshots need an unlocked session, and a remote session's \
    window must not be minimised; an elevated program accepts input only from an elevated process";

struct LocalDesktop {
    id: String,
    agent: AgentClient,
    host: HostEnvironment,
    transcript: TranscriptWriter,
    address_path: PathBuf,
    /// Dropping this stops a desktop that was started without `keep_running`.
    _agent_stdin: Option<ChildStdin>,
}

pub fn open_provider(
    options: &DesktopOptions,
    if_not_running: IfNotRunning,
    host: HostEnvironment,
    state: &StateDirectory,
) -> Result<Arc<dyn DesktopProvider>> {
    if options.policy != Policy::default() {
        return Err(Error::Invalid(
            "the local runtime has no box, so it cannot enforce a policy".into(),
        ));
    }
    let id = resolve_desktop_id(options, state, &host)?;
    let desktops_directory = get_desktops_directory(state);
    let address_path = desktops_directory.join(format!("local-{id}"));
    let _lock = lock_file(&desktops_directory.join("local.lock")).map_err(Error::start_failed)?;

    let mut agent = connect_to_running_agent(&address_path)?;
    let mut agent_stdin = None;
    if agent.is_none() && options.sandbox_id.is_none() && if_not_running == IfNotRunning::Start {
        let spawned = spawn_agent(&host, options.keep_running).map_err(Error::start_failed)?;
        spawned.address.save(&address_path)?;
        agent = spawned.address.probe(CONNECT_TIMEOUT)?;
        agent_stdin = spawned.stdin;
    }
    let agent = agent.ok_or_else(|| not_running_error(options, PROJECT_DESKTOP_QUALIFIER))?;

    let info = DesktopInfo {
        backend_name: "windows@local",
        id: id.clone(),
        is_owned: agent_stdin.is_some(),
    };
    let transcript = TranscriptWriter::new(state);
    let desktop =
        LocalDesktop { id, agent, host, transcript, address_path, _agent_stdin: agent_stdin };
    Ok(create_provider(info, desktop, &options.driver))
}

fn connect_to_running_agent(address_path: &Path) -> Result<Option<AgentClient>> {
    let Some(address) = AgentAddress::load(address_path) else { return Ok(None) };
    address.probe(PROBE_TIMEOUT).map_err(|error| {
        // No command could connect to an agent of another version, not even `desktop stop`.
        address.stop_agent();
        error.with_hint("that agent has been stopped, so try again")
    })
}

fn is_process_listed(pid: u32) -> bool {
    let processes = list_processes().log_error("list processes").unwrap_or_default();
    processes.iter().any(|process| process.id == pid)
}

impl WindowsDesktop for LocalDesktop {
    fn agent(&self) -> &AgentClient {
        &self.agent
    }

    fn transcript(&self) -> &TranscriptWriter {
        &self.transcript
    }

    fn format_session_hint(&self) -> String {
        SESSION_HINT.into()
    }

    fn prepare_application(
        &self,
        command: Vec<OsString>,
        options: &LaunchOptions,
    ) -> Result<ProgramSpec> {
        launch::prepare_application(&self.host, &self.agent.info, command, options)
    }

    fn stop(&self) -> Result<()> {
        let agent_pid = self.agent.info.platform.agent_pid;
        // An open handle prevents reuse of the process id.
        let agent_handle =
            ProcessHandle::open(agent_pid).log_error("open the guest agent's process");
        remove_file_best_effort(&self.address_path);
        self.agent.address.stop_agent();
        let describe_operation = || format!("for the desktop {} to stop", self.id);
        Deadline::after(STOP_TIMEOUT).retry(describe_operation, || {
            if agent_handle.is_some() && is_process_listed(agent_pid) {
                return retry_with_reason("the guest agent is still running");
            }
            Ok(())
        })
    }
}

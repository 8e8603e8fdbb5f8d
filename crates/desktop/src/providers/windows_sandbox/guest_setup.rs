//! Installs and starts the guest agent in a running sandbox.

use std::convert::Infallible;
use std::ffi::OsStr;
use std::fmt::Display;
use std::net::{IpAddr, Ipv4Addr, UdpSocket};
use std::path::Path;
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use belljar_agent::{HELPER_FLAG, Token};
use belljar_common::escape::escape_for_display;
use belljar_common::poll::poll_until;
use belljar_common::{Context, LogError};
use belljar_project::find_belljar_program;

use super::agent_process::{
    AGENT_CONFIG_FILE_NAME, AgentConfig, EXIT_ALREADY_RUNNING, GUEST_AGENT_FLAG,
};
use super::config::SandboxConfig;
use super::errors::{network_enabled_error, start_error};
use super::guest_commands::{self, GUEST_ROOT};
use super::helper_jobs::{EXIT_INSTALLED, INSTALL_JOB_NAME, install_belljar};
use super::output_parser::{HRESULT_NO_LOGON_SESSION, HRESULT_NO_NETWORK, WsbError};
use super::state_directory::{APPLICATIONS_DIRECTORY_NAME, SHARE_PREFIX, SandboxStateDirectory};
use super::wsb::{GuestAccount, WsbClient, WsbProcess};
use crate::error::{Error, Result, UnavailableReason};
use crate::options::{AppControl, DesktopOptions};
use crate::providers::provider::generate_random_bytes;
use crate::providers::windows::agent_client::{
    AgentAddress, AgentClient, AgentTransport, PROBE_TIMEOUT,
};

const RETRY_INTERVAL: Duration = Duration::from_millis(100);
/// `wsb exec` may never return if Smart App Control blocks the program.
const APP_CONTROL_INSTALL_TIMEOUT: Duration = Duration::from_secs(15);
const MIN_DYNAMIC_PORT: u16 = 0xC000;

pub struct GuestSetup<'a> {
    pub wsb: &'a WsbClient,
    pub directory: &'a SandboxStateDirectory,
    pub options: &'a DesktopOptions,
    /// The requested configuration. It is in effect only if `is_owned` is true.
    pub config: &'a SandboxConfig,
    /// Whether this process started the sandbox.
    pub is_owned: bool,
}

impl GuestSetup<'_> {
    pub fn run(&self) -> Result<AgentClient> {
        let guest_ip = self.query_guest_ip()?;
        let is_app_control_enforced = self.configure_app_control()?;
        tracing::debug!(?guest_ip, is_app_control_enforced, "installing the guest agent");
        let agent_config = self.generate_agent_config(guest_ip)?;

        let suffix = hex::encode(generate_random_bytes::<4>()?);
        let host_share = self.directory.path.join(format!("{SHARE_PREFIX}{suffix}"));
        let guest_share = format!("{GUEST_ROOT}-share-{suffix}");
        create_share(&host_share, &agent_config).map_err(Error::start_failed)?;
        self.share_directory(&host_share, &guest_share, false)?;
        self.install_in_guest(&guest_share, is_app_control_enforced)?;

        let mut agent_command = format!(
            r"{GUEST_ROOT}\belljar.exe {GUEST_AGENT_FLAG} {guest_share}\{AGENT_CONFIG_FILE_NAME}"
        );
        let transport = match guest_ip {
            Some(guest_ip) => {
                self.open_firewall(guest_ip, agent_config.port)?;
                AgentTransport::Tcp((guest_ip, agent_config.port).into())
            }
            None => {
                let host_transport_directory =
                    self.directory.path.join(format!("mailbox-{suffix}"));
                let guest_transport_directory = format!("{GUEST_ROOT}-mailbox-{suffix}");
                fs::create_dir(&host_transport_directory)
                    .context("create the file transport's directory")
                    .map_err(Error::start_failed)?;
                self.share_directory(&host_transport_directory, &guest_transport_directory, true)?;
                agent_command += &format!(" {guest_transport_directory}");
                AgentTransport::Files(host_transport_directory.into())
            }
        };
        let address = AgentAddress {
            transport,
            token: agent_config.token,
            share_directory: host_share.into(),
        };
        address.save(&self.directory.address_path())?;

        let has_opened_window = self.wait_for_sign_in()?;
        let agent = self.start_agent(&agent_command, &address)?;
        // If the window was opened earlier, only real input and screenshots are unavailable.
        if has_opened_window && !agent.info.platform.accepts_input {
            self.wait_until_input_accepted(&address)?;
        }
        Ok(agent)
    }

    fn sandbox_id(&self) -> &str {
        &self.directory.sandbox_id
    }

    fn step_timeout(&self) -> Duration {
        self.options.start_timeout
    }

    /// Returns `None` if the guest has no network. Even a sandbox started offline is queried.
    fn query_guest_ip(&self) -> Result<Option<Ipv4Addr>> {
        let may_be_offline = self.config.is_offline || !self.is_owned;
        let result = retry_until_timeout(self.step_timeout(), || {
            let output = self.wsb.run("ip", self.sandbox_id(), &[], self.step_timeout())?;
            match output.parse_ip_address() {
                Err(error) if may_be_offline && error.hresult == Some(HRESULT_NO_NETWORK) => {
                    Ok(None)
                }
                result => result.map(Some),
            }
        });
        let guest_ip = result.map_err(|error| start_error("query the guest's address", error))?;
        if guest_ip.is_some() && self.config.is_offline {
            return Err(network_enabled_error(self.sandbox_id()));
        }
        Ok(guest_ip)
    }

    /// Returns whether Smart App Control remains enforced.
    ///
    /// The query is the first command in the guest, so it is retried until the guest has booted.
    fn configure_app_control(&self) -> Result<bool> {
        let query = guest_commands::query_app_control();
        let exit_code =
            retry_until_timeout(self.step_timeout(), || self.exec(GuestAccount::System, &query))
                .map_err(|error| start_error("run a command in the guest", error))?;
        if self.options.guest_app_control == AppControl::Keep {
            return Ok(exit_code == 0);
        }
        // In evaluation mode it could be enforced later, so it is disabled whatever its state is.
        for command in guest_commands::disable_app_control() {
            self.exec_checked("turn off Smart App Control in the guest", &command)?;
        }
        Ok(false)
    }

    fn generate_agent_config(&self, guest_ip: Option<Ipv4Addr>) -> Result<AgentConfig> {
        let token =
            Token::generate().map_err(|error| start_error("generate a token", error))?.to_hex();
        let port = match self.options.port {
            Some(port) => port,
            None => u16::from_ne_bytes(generate_random_bytes()?) | MIN_DYNAMIC_PORT,
        };
        Ok(AgentConfig { token, guest_ip, port })
    }

    fn share_directory(&self, host_path: &Path, guest_path: &str, is_writable: bool) -> Result<()> {
        let mut arguments = vec![
            OsStr::new("--host-path"),
            host_path.as_os_str(),
            OsStr::new("--sandbox-path"),
            OsStr::new(guest_path),
        ];
        if is_writable {
            arguments.push(OsStr::new("--allow-write"));
        }
        self.wsb
            .run("share", self.sandbox_id(), &arguments, self.step_timeout())
            .and_then(|output| output.check_success())
            .map_err(|error| {
                start_error(format_args!("share {}", escape_for_display(host_path)), error)
            })
    }

    /// belljar.exe copies itself, which shows immediately whether the guest allows it to run.
    fn install_in_guest(&self, guest_share: &str, is_app_control_enforced: bool) -> Result<()> {
        let command =
            format!(r"{guest_share}\belljar.exe {HELPER_FLAG} {INSTALL_JOB_NAME} {GUEST_ROOT}");
        let mut timeout = self.step_timeout();
        if is_app_control_enforced {
            timeout = timeout.min(APP_CONTROL_INSTALL_TIMEOUT);
        }
        let cause = match self.wsb.exec(self.sandbox_id(), GuestAccount::System, &command, timeout)
        {
            Ok(exit_code) if exit_code == u32::from(EXIT_INSTALLED) => return Ok(()),
            Ok(exit_code) => describe_exit(exit_code),
            Err(error) => error.to_string(),
        };
        if !is_app_control_enforced {
            return Err(start_error("copy belljar.exe in the guest", cause));
        }
        let operation =
            "run belljar.exe in the guest, where Smart App Control blocks unsigned programs";
        let hint = "turn it off in the guest only, with --guest-app-control off (guestAppControl: \"off\")";
        Err(start_error(operation, cause).with_hint(hint))
    }

    fn open_firewall(&self, guest_ip: Ipv4Addr, port: u16) -> Result<()> {
        // The exit code is ignored, because the command fails if there is no rule to delete.
        self.exec(GuestAccount::System, &guest_commands::delete_firewall_rules())
            .log_error("delete the guest agent's firewall rules");
        let host_ip = find_host_ip(guest_ip, port).log_error("find the host's address");
        self.exec_checked(
            "add the firewall rule",
            &guest_commands::add_firewall_rule(port, host_ip),
        )
    }

    fn exec(&self, account: GuestAccount, command: &str) -> Result<u32, WsbError> {
        self.wsb.exec(self.sandbox_id(), account, command, self.step_timeout())
    }

    /// Runs `command` as SYSTEM, and fails unless it exits with 0.
    fn exec_checked(&self, operation: &str, command: &str) -> Result<()> {
        match self.exec(GuestAccount::System, command) {
            Ok(0) => Ok(()),
            Ok(exit_code) => Err(start_error(operation, describe_exit(exit_code))),
            Err(error) => Err(start_error(operation, error)),
        }
    }

    /// Waits until the guest's user is signed in, and returns whether the window had to be opened.
    ///
    /// The window is opened only if no user is signed in: a second window would outlive the sandbox.
    fn wait_for_sign_in(&self) -> Result<bool> {
        let start_time = Instant::now();
        let mut has_opened_window = false;
        let mut connect_process: Option<WsbProcess<'_>> = None;
        loop {
            let Err(exec_error) =
                self.exec(GuestAccount::ExistingLogin, &guest_commands::exit_successfully())
            else {
                return Ok(has_opened_window);
            };
            let is_signed_out = exec_error.hresult == Some(HRESULT_NO_LOGON_SESSION);
            if is_signed_out && !has_opened_window {
                let result = self.wsb.spawn_connect(self.sandbox_id());
                connect_process =
                    Some(result.map_err(|error| start_error("open the sandbox's window", error))?);
                has_opened_window = true;
            }
            // On some builds `wsb connect` exits immediately, and on others when the window closes.
            if let Some(output) = connect_process.as_mut().and_then(WsbProcess::try_wait) {
                output.check_success().map_err(|error| {
                    self.not_ready_error(format!("its window did not open: {error}"))
                })?;
                connect_process = None;
            }
            if start_time.elapsed() > self.step_timeout() {
                return Err(if is_signed_out {
                    self.not_ready_error("nobody has signed in; its window may be closed")
                } else {
                    start_error("run a command as the guest's user", exec_error)
                });
            }
            thread::sleep(RETRY_INTERVAL);
        }
    }

    /// Starts the agent, and polls until it responds. The start is repeated at most once.
    ///
    /// `wsb exec` runs for as long as the agent does, so this function does not wait for its exit.
    fn start_agent(&self, command: &str, address: &AgentAddress) -> Result<AgentClient> {
        const OPERATION: &str = "start the agent in the guest";
        let start_time = Instant::now();
        let timeout = self.step_timeout();
        let spawn_agent =
            || self.wsb.spawn_exec(self.sandbox_id(), GuestAccount::ExistingLogin, command);
        let mut processes = vec![spawn_agent().map_err(|error| start_error(OPERATION, error))?];
        let mut has_retried = false;
        let mut cause = format!("no response within {timeout:?}");
        while start_time.elapsed() < timeout {
            if let Some(agent) = address.probe(PROBE_TIMEOUT)? {
                return Ok(agent);
            }
            processes.retain_mut(|process| {
                let Some(output) = process.try_wait() else { return true };
                match output.parse_command_exit_code() {
                    Ok(exit_code) if exit_code == u32::from(EXIT_ALREADY_RUNNING) => {}
                    Ok(exit_code) => cause = describe_exit(exit_code),
                    Err(error) => cause = error.to_string(),
                }
                false
            });
            if !has_retried && (processes.is_empty() || start_time.elapsed() > timeout / 6) {
                tracing::info!("starting the guest agent a second time");
                processes.extend(spawn_agent().log_error(OPERATION));
                has_retried = true;
            } else if processes.is_empty() {
                break;
            }
            thread::sleep(RETRY_INTERVAL);
        }
        Err(start_error(OPERATION, cause))
    }

    fn wait_until_input_accepted(&self, address: &AgentAddress) -> Result<()> {
        let timeout = self.step_timeout() / 3;
        let Ok(accepting_agent) = poll_until::<_, Infallible>(timeout, RETRY_INTERVAL, || {
            let agent = address.probe(PROBE_TIMEOUT).log_error("query the guest agent").flatten();
            Ok(agent.filter(|agent| agent.info.platform.accepts_input))
        });
        if accepting_agent.is_none() {
            return Err(
                self.not_ready_error("it accepts no input; its window may be closed or minimised")
            );
        }
        Ok(())
    }

    fn not_ready_error(&self, cause: impl Display) -> Error {
        let will_be_stopped = self.is_owned && !self.options.keep_running;
        let hint = if will_be_stopped {
            "unlock the host's desktop, try again, and leave the sandbox's window open".into()
        } else {
            format!("run `wsb connect --id {}`, and try again", self.sandbox_id())
        };
        Error::unavailable(
            UnavailableReason::NotReady,
            format!("the sandbox is not ready: {cause}"),
        )
        .with_hint(hint)
    }
}

/// Creates the read-only share at `path`, with belljar.exe and `agent_config`.
fn create_share(path: &Path, agent_config: &AgentConfig) -> belljar_common::Result<()> {
    let belljar_program = find_belljar_program()?;
    let operation = format!("stage belljar.exe in {}", escape_for_display(path));
    install_belljar(&belljar_program, path).context(&operation)?;
    fs::create_dir(path.join(APPLICATIONS_DIRECTORY_NAME)).context(&operation)?;
    let json = serde_json::to_vec(agent_config).context(&operation)?;
    fs::write(path.join(AGENT_CONFIG_FILE_NAME), json).context(&operation)
}

/// Returns the host's source address for `guest_ip`. Connecting a UDP socket sends no packet.
fn find_host_ip(guest_ip: Ipv4Addr, port: u16) -> io::Result<IpAddr> {
    let socket = UdpSocket::bind((Ipv4Addr::UNSPECIFIED, 0))?;
    socket.connect((guest_ip, port))?;
    Ok(socket.local_addr()?.ip())
}

/// Calls `attempt` until it succeeds. Returns the last error if `timeout` elapses first.
fn retry_until_timeout<T>(
    timeout: Duration,
    mut attempt: impl FnMut() -> Result<T, WsbError>,
) -> Result<T, WsbError> {
    let start_time = Instant::now();
    loop {
        match attempt() {
            Err(_) if start_time.elapsed() < timeout => thread::sleep(RETRY_INTERVAL),
            result => return result,
        }
    }
}

/// Formats an NTSTATUS or HRESULT failure in hexadecimal, and any other exit code in decimal.
fn describe_exit(exit_code: u32) -> String {
    match exit_code {
        0..0x8000_0000 => format!("the command exited with {exit_code}"),
        _ => format!("the command exited with {exit_code:#010X}"),
    }
}

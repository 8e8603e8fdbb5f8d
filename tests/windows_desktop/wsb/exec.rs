//! The fake `wsb exec`. It blocks until the command exits, and succeeds whatever the exit code is.
//!
//! belljar.exe really runs. Programs that would change this machine's settings are only simulated.

use std::ffi::OsString;
use std::net::{Ipv4Addr, TcpListener};
use std::process::{Command, Stdio};
use std::{env, fs, io};

use belljar::desktop::AGENT_VERSION;
use belljar_agent::{AuthenticatingListener, Connection, Token};
use belljar_sys::windows::job::JobObject;

use super::{FakeWsb, Fault, POLL_INTERVAL, StateFile, WsbError};

const APP_CONTROL_VALUE: &str =
    r"HKLM\SYSTEM\CurrentControlSet\Control\CI\Policy /v VerifiedAndReputablePolicyState";
const STATUS_DLL_NOT_FOUND: u32 = 0xC000_0135;

impl FakeWsb {
    /// Returns the exit code of `command`.
    pub(super) fn run_exec(&self, id: &str, account: &str, command: &str) -> Result<u32, WsbError> {
        if account == "ExistingLogin" && self.read_state(StateFile::SignedIn).is_none() {
            return Err((0x8007_0520, "A specified logon session does not exist."));
        }
        let is_app_control_enforced = self.has_fault(Fault::AppControlIsEnforced)
            && self.read_state(StateFile::AppControlSteps).as_deref() != Some("set,refreshed");
        // Appends `text` to `file` and exits with 0, or exits with 1 if `fault` is injected.
        let change_setting = |file, text, fault| {
            assert_eq!(account, "System", "{command}");
            let fails = self.has_fault(fault);
            self.append_state(file, if fails { "" } else { text });
            Ok(fails.into())
        };
        let (program, arguments) = command.split_once(' ').unwrap();
        match program.strip_prefix(r"C:\Windows\System32\") {
            Some("cmd.exe")
                if arguments.ends_with(&format!("reg query {APP_CONTROL_VALUE} | findstr 0x1")) =>
            {
                Ok((!is_app_control_enforced).into())
            }
            Some("cmd.exe") if arguments.ends_with("/c exit 0") => Ok(0),
            Some("reg.exe")
                if arguments == format!("add {APP_CONTROL_VALUE} /t REG_DWORD /d 0 /f") =>
            {
                self.append_state(StateFile::AppControlSteps, "set");
                Ok(0)
            }
            Some("CiTool.exe") if arguments == "--refresh --json" => {
                change_setting(StateFile::AppControlSteps, ",refreshed", Fault::CiToolFails)
            }
            Some("netsh.exe") if arguments.contains(" delete rule ") => {
                Ok(self.read_state(StateFile::FirewallRule).is_none().into())
            }
            Some("netsh.exe") => {
                change_setting(StateFile::FirewallRule, arguments, Fault::NetshFails)
            }
            Some("taskkill.exe") => Ok(self.run_on_host(id, command)),
            Some(name) => panic!("unexpected command in the guest: {name} {arguments}"),
            None if is_app_control_enforced => {
                Err((0x8007_11C7, "An Application Control policy has blocked this file."))
            }
            None if arguments.starts_with("--desktop-agent") => {
                assert_eq!(account, "ExistingLogin");
                Ok(self.run_agent(id, command))
            }
            None => Ok(self.run_on_host(id, command)),
        }
    }

    fn run_agent(&self, id: &str, command: &str) -> u32 {
        // Without a rule, the firewall blocks the agent until the guest's user answers a prompt.
        let is_firewalled =
            !self.is_offline() && self.read_state(StateFile::FirewallRule).is_none();
        let hangs = self.has_fault(Fault::AgentHangs) || self.has_fault(Fault::AgentHangsOnce);
        self.clear_fault(Fault::AgentHangsOnce);
        if self.has_fault(Fault::AgentCrashes) {
            return STATUS_DLL_NOT_FOUND;
        }
        if self.has_fault(Fault::WindowIsMinimized) {
            self.run_fake_agent(id, command, AGENT_VERSION);
        } else if self.has_fault(Fault::AgentHasOtherVersion) {
            self.run_fake_agent(id, command, "0.0.1");
        } else if is_firewalled || hangs {
            self.wait_while_running(id, || false);
        } else {
            return self.run_on_host(id, command);
        }
        0
    }

    /// Reports `version`, and a session that accepts no input. A real agent under Wine cannot.
    fn run_fake_agent(&self, id: &str, command: &str, version: &str) {
        let config_path = self.translate_guest_path(command.split(' ').nth(2).unwrap());
        let config: serde_json::Value =
            serde_json::from_slice(&fs::read(config_path).unwrap()).unwrap();
        let address: Ipv4Addr = config["address"].as_str().unwrap().parse().unwrap();
        let port = u16::try_from(config["port"].as_u64().unwrap()).unwrap();
        let token = Token::from_hex(config["token"].as_str().unwrap()).unwrap();
        let listener =
            AuthenticatingListener::new(TcpListener::bind((address, port)).unwrap(), token)
                .unwrap();
        self.wait_while_running(id, || {
            if let Some(client) = listener.accept_timeout(POLL_INTERVAL)
                && let Err(error) = send_fake_agent_info(client, version)
            {
                // Each client disconnects, some before they have read the whole response.
                eprintln!("the fake agent's connection has ended: {error}");
            }
            false
        });
    }

    /// Returns the host's path for a guest's path. Any other `argument` is returned unchanged.
    fn translate_guest_path(&self, argument: &str) -> String {
        let shares = self.read_state(StateFile::Shares).unwrap_or_default();
        let guest_root = self.guest_root();
        let share_mappings = shares.lines().filter_map(|line| line.split_once('\t'));
        for (guest_prefix, host_prefix) in
            share_mappings.chain([(r"C:\belljar", guest_root.to_str().unwrap())])
        {
            if let Some(suffix) = argument.strip_prefix(guest_prefix) {
                return format!("{host_prefix}{suffix}");
            }
        }
        argument.into()
    }

    /// Runs `command_line` with a minimal environment, until it exits or the sandbox stops.
    fn run_on_host(&self, id: &str, command_line: &str) -> u32 {
        let arguments: Vec<_> =
            command_line.split(' ').map(|argument| self.translate_guest_path(argument)).collect();
        let mut command = Command::new(&arguments[0]);
        command.args(&arguments[1..]).stdout(Stdio::null()).stderr(Stdio::null());
        command.env_clear().env("IN_GUEST", "yes");
        for name in ["SystemRoot", "SystemDrive", "ComSpec", "Path", "TEMP"] {
            if let Some(value) = env::var_os(name) {
                command.env(name, value);
            }
        }
        let job = JobObject::new().unwrap();
        let mut child = job.spawn(&mut command).unwrap();
        self.wait_while_running(id, || child.try_wait().unwrap().is_some());
        job.terminate();
        child.wait().unwrap().code().unwrap().cast_unsigned()
    }
}

/// Responds to `GetInfo` with the postcard encoding of `WindowsAgentInfo`, and waits for the client.
fn send_fake_agent_info(mut client: Connection, version: &str) -> io::Result<()> {
    let environment: Vec<(OsString, OsString)> = Vec::new();
    let empty_path = OsString::new();
    let agent_pid = 1_u32;
    let accepts_input = false;
    let has_32_bit_program = false;
    let project_variables = None::<()>;
    let platform_info =
        (agent_pid, accepts_input, has_32_bit_program, &empty_path, &empty_path, project_variables);
    client.receive_message::<()>()?;
    client.send_message(&version)?;
    client.send_message(&(environment, &empty_path, platform_info))?;
    client.receive_message()
}

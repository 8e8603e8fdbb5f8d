//! The subcommands of the fake wsb.exe, except `exec`.

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use super::{FakeWsb, Fault, StateFile, WsbError};

/// The roles of the child processes, which run until the sandbox stops.
const SERVER_ROLE: &str = "--child-server";
const WINDOW_ROLE: &str = "--child-window";
const SIGN_IN_DELAY: Duration = Duration::from_millis(300);

impl FakeWsb {
    /// Returns the JSON to print.
    pub(super) fn run_subcommand(&self, arguments: &[String]) -> Result<String, WsbError> {
        if let [role, id] = arguments
            && (role == SERVER_ROLE || role == WINDOW_ROLE)
        {
            self.run_child(role, id);
        }
        self.append_state(StateFile::Calls, &format!("{}\n", arguments.join(" ")));
        assert!(arguments.iter().any(|argument| argument == "--raw"), "plain output is localized");
        let get_value = |flag: &str| {
            let index = arguments.iter().position(|argument| argument == flag)?;
            Some(arguments[index + 1].as_str())
        };
        let id = get_value("--id").unwrap_or_default();
        match arguments[0].as_str() {
            "list" => Ok(self.run_list()),
            "start" => self.run_start(id, get_value("--config").unwrap_or_default()),
            _ if self.get_running_id().as_deref() != Some(id) => {
                Err((0x8007_0490, "Element not found."))
            }
            "stop" => self.run_stop(),
            "ip" => self.run_ip(id),
            "share" => self
                .run_share(get_value("--host-path").unwrap(), get_value("--sandbox-path").unwrap()),
            "connect" => self.run_connect(id),
            "exec" => {
                let exit_code = self.run_exec(
                    id,
                    get_value("--run-as").unwrap(),
                    get_value("--command").unwrap(),
                )?;
                Ok(format!(r#"{{"ExitCode":{}}}"#, exit_code.cast_signed()))
            }
            subcommand => panic!("wsb has no subcommand {subcommand}"),
        }
    }

    fn run_list(&self) -> String {
        if self.has_fault(Fault::ListIsNotJson) {
            return "Keine Sandbox".into();
        }
        let entry = self.get_running_id().map_or_default(|id| format!(r#"{{ "Id": "{id}" }}"#));
        format!("{{\r\n  \"WindowsSandboxEnvironments\": [{entry}]\r\n}}")
    }

    fn run_start(&self, id: &str, config: &str) -> Result<String, WsbError> {
        if self.has_fault(Fault::StartLosesRace) {
            self.start_foreign_sandbox();
        }
        let Ok(mut id_file) = File::create_new(self.state_path(StateFile::RunningId)) else {
            return Err((0x8004_01F6, "Application cannot be run more than once"));
        };
        id_file.write_all(id.as_bytes()).unwrap();
        self.append_state(StateFile::Config, config);
        self.spawn_child(SERVER_ROLE, id);
        if self.has_fault(Fault::StartFails) {
            return Err((0x8007_0002, "The system cannot find the file specified."));
        }
        Ok(format!(r#"{{"Id":"{id}"}}"#))
    }

    fn run_stop(&self) -> Result<String, WsbError> {
        if self.has_fault(Fault::StopFails) {
            return Err((0x8000_4005, "Unspecified error"));
        }
        self.stop_sandbox();
        Ok(String::new())
    }

    fn run_ip(&self, id: &str) -> Result<String, WsbError> {
        if self.is_offline() {
            return Err((0x803B_0001, "The network was not found"));
        }
        if self.has_fault(Fault::NeverHasAddress) {
            return Ok(r#"{"Networks":[]}"#.into());
        }
        // Each guest has its own loopback address, so that its port is never in use.
        let derive_octet = |hex_digits| u8::from_str_radix(hex_digits, 16).unwrap() / 2 + 2;
        let address = format!("127.0.{}.{}", derive_octet(&id[0..2]), derive_octet(&id[2..4]));
        Ok(format!(r#"{{"Networks":[{{"IpV4Address":"{address}"}}]}}"#))
    }

    fn run_share(&self, host_path: &str, guest_path: &str) -> Result<String, WsbError> {
        assert!(Path::new(host_path).is_dir());
        self.append_state(StateFile::Shares, &format!("{guest_path}\t{host_path}\n"));
        if self.has_fault(Fault::ShareIsDenied) {
            return Err((0x8007_0005, "Access is denied."));
        }
        Ok(String::new())
    }

    fn run_connect(&self, id: &str) -> Result<String, WsbError> {
        if self.has_fault(Fault::ConnectFails) {
            return Err((0x8000_4005, "The remote session could not be opened"));
        }
        self.spawn_child(WINDOW_ROLE, id);
        self.wait_while_running(id, || !self.has_fault(Fault::ConnectBlocks));
        Ok(String::new())
    }

    /// Like the real wsb.exe, leaves a child process that has inherited every handle.
    #[expect(clippy::zombie_processes, reason = "the child must outlive this process")]
    fn spawn_child(&self, role: &str, id: &str) {
        Command::new(self.program_path()).args([role, id]).spawn().unwrap();
    }

    fn run_child(&self, role: &str, id: &str) -> ! {
        if role == WINDOW_ROLE && !self.has_fault(Fault::NobodySignsIn) {
            std::thread::sleep(SIGN_IN_DELAY);
            self.append_state(StateFile::SignedIn, "");
        }
        self.wait_while_running(id, || false);
        std::process::exit(0);
    }
}

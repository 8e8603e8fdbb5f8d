//! A fake wsb.exe with injectable faults. It isolates nothing.
//!
//! The fake is this executable under that name, and keeps its state in files next to itself. The
//! guest's `C:\belljar` is a subdirectory there, and a share is the host's directory itself.

mod exec;
mod subcommands;

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

/// The id of a sandbox that belljar did not start.
pub const FOREIGN_SANDBOX_ID: &str = "0a1b2c3d-0000-4000-8000-123456789abc";

const POLL_INTERVAL: Duration = Duration::from_millis(10);

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    ListIsNotJson,
    /// `start` fails, but leaves a running sandbox.
    StartFails,
    /// Another program starts a sandbox between belljar's `list` and `start`.
    StartLosesRace,
    IgnoresNetworking,
    NeverHasAddress,
    ShareIsDenied,
    AppControlIsEnforced,
    CiToolFails,
    NetshFails,
    ConnectFails,
    /// As on some builds, `connect` returns only when the sandbox stops.
    ConnectBlocks,
    NobodySignsIn,
    AgentCrashes,
    AgentHangs,
    /// Only the first agent hangs.
    AgentHangsOnce,
    AgentHasOtherVersion,
    WindowIsMinimized,
    StopFails,
}

/// The fake's state files. Each is named after its variant.
#[derive(Clone, Copy, Debug)]
pub enum StateFile {
    /// The arguments of each invocation, one invocation per line.
    Calls,
    /// The id of the running sandbox.
    RunningId,
    /// The XML that was passed to `start`.
    Config,
    /// The guest's path and the host's path of each share, separated by a tab.
    Shares,
    /// Exists if the guest's user is signed in.
    SignedIn,
    /// The arguments of the netsh command that added the firewall rule.
    FirewallRule,
    /// The completed steps of disabling Smart App Control.
    AppControlSteps,
}

pub struct FakeWsb {
    pub directory: PathBuf,
}

/// An HRESULT and its message.
type WsbError = (u32, &'static str);

/// Acts as wsb.exe and exits, if this executable has that name.
pub fn run_if_invoked_as_wsb() {
    let executable = std::env::current_exe().unwrap();
    if !executable.ends_with("wsb.exe") {
        return;
    }
    let wsb = FakeWsb { directory: executable.parent().unwrap().into() };
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    match wsb.run_subcommand(&arguments) {
        Ok(json) => {
            println!("{json}");
            std::process::exit(0);
        }
        // Errors are plain text even with `--raw`.
        Err((hresult, message)) => {
            eprintln!("{message} ({hresult:#010X})");
            std::process::exit(hresult.cast_signed());
        }
    }
}

impl FakeWsb {
    pub fn new(local_app_data: &Path) -> Self {
        Self { directory: local_app_data.join(r"Microsoft\WindowsApps") }
    }

    pub fn install(&self) {
        let executable = std::env::current_exe().unwrap();
        fs::create_dir_all(&self.directory).unwrap();
        // A hard link cannot cross volumes.
        if fs::hard_link(&executable, self.program_path()).is_err() {
            fs::copy(executable, self.program_path()).unwrap();
        }
    }

    pub fn program_path(&self) -> PathBuf {
        self.directory.join("wsb.exe")
    }

    /// The directory that represents the guest's `C:\belljar`.
    pub fn guest_root(&self) -> PathBuf {
        self.directory.join("guest")
    }

    /// Returns `None` if the file is missing, or is being removed by another process.
    pub fn read_state(&self, file: StateFile) -> Option<String> {
        fs::read_to_string(self.state_path(file)).ok()
    }

    pub fn remove_state(&self, file: StateFile) {
        report_removal_error(fs::remove_file(self.state_path(file)));
    }

    pub fn inject_fault(&self, fault: Fault) {
        fs::write(self.fault_path(fault), "").unwrap();
    }

    pub fn clear_fault(&self, fault: Fault) {
        report_removal_error(fs::remove_file(self.fault_path(fault)));
    }

    /// Returns the argument list of each invocation that contains `text`.
    pub fn calls_containing(&self, text: &str) -> Vec<String> {
        let calls = self.read_state(StateFile::Calls).unwrap_or_default();
        calls.lines().filter(|call| call.contains(text)).map(str::to_owned).collect()
    }

    pub fn count_calls(&self, text: &str) -> usize {
        self.calls_containing(text).len()
    }

    pub fn get_running_id(&self) -> Option<String> {
        self.read_state(StateFile::RunningId)
    }

    /// Simulates a sandbox that the user has started and signed in to.
    pub fn start_foreign_sandbox(&self) {
        self.append_state(StateFile::RunningId, FOREIGN_SANDBOX_ID);
        self.append_state(StateFile::SignedIn, "");
    }

    /// Stops the sandbox, and waits until its processes have released the guest's files.
    pub fn stop_sandbox(&self) {
        // Windows defers the removal of a file while another process has it open.
        while self.state_path(StateFile::RunningId).exists() || self.guest_root().exists() {
            self.remove_state(StateFile::RunningId);
            report_removal_error(fs::remove_dir_all(self.guest_root()));
            std::thread::sleep(POLL_INTERVAL);
        }
        for file in [
            StateFile::Config,
            StateFile::Shares,
            StateFile::SignedIn,
            StateFile::FirewallRule,
            StateFile::AppControlSteps,
        ] {
            self.remove_state(file);
        }
    }

    fn state_path(&self, file: StateFile) -> PathBuf {
        self.directory.join(format!("{file:?}"))
    }

    fn fault_path(&self, fault: Fault) -> PathBuf {
        self.directory.join(format!("{fault:?}"))
    }

    fn append_state(&self, file: StateFile, text: &str) {
        let mut file =
            File::options().append(true).create(true).open(self.state_path(file)).unwrap();
        file.write_all(text.as_bytes()).unwrap();
    }

    fn has_fault(&self, fault: Fault) -> bool {
        self.fault_path(fault).exists()
    }

    fn is_offline(&self) -> bool {
        let config = self.read_state(StateFile::Config).unwrap_or_default();
        config.contains("<Networking>Disable<") && !self.has_fault(Fault::IgnoresNetworking)
    }

    /// Waits until the sandbox `id` stops, or until `is_done` returns true.
    fn wait_while_running(&self, id: &str, mut is_done: impl FnMut() -> bool) {
        while self.get_running_id().as_deref() == Some(id) && !is_done() {
            std::thread::sleep(POLL_INTERVAL);
        }
    }
}

/// Prints the error, unless it means that the file is missing or is still open in another process.
fn report_removal_error(result: std::io::Result<()>) {
    const ERROR_SHARING_VIOLATION: i32 = 32;
    if let Err(error) = result
        && !matches!(
            error.kind(),
            ErrorKind::NotFound | ErrorKind::PermissionDenied | ErrorKind::DirectoryNotEmpty
        )
        && error.raw_os_error() != Some(ERROR_SHARING_VIOLATION)
    {
        eprintln!("cannot remove a file of the fake wsb.exe: {error}");
    }
}

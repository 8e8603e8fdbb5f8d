//! Finds Sandboxie, and runs its programs Start.exe and SbieIni.exe.
//!
//! Both programs exit with 0 after most failures, so a caller must verify each change that it makes.

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc;

use belljar_common::escape::escape_for_display;
use belljar_common::poll::poll_until;
use belljar_common::{Context, Error, ErrorKind, IfFound, LogError, Result};
use belljar_policy::HostEnvironment;

use super::timeouts::{POLL_INTERVAL, RESPONSE_TIMEOUT};
use crate::runtimes::sandboxie::output_parser::{parse_process_ids, parse_service_directory};

const DIRECTORY_VARIABLE: &str = "BELLJAR_SANDBOXIE";
const START_PROGRAM: &str = "Start.exe";
const INI_PROGRAM: &str = "SbieIni.exe";
const SERVICE_REGISTRY_KEY: &str = r"SYSTEM\CurrentControlSet\Services\SbieSvc";
/// The exit code of SbieIni.exe when the settings are protected by a password.
const PASSWORD_REQUIRED_EXIT_CODE: i32 = 2;
/// The exit code of Start.exe for a box that is missing or disabled.
const UNKNOWN_BOX_EXIT_CODE: i32 = 1608;

pub struct Installation {
    pub directory: PathBuf,
}

struct ProgramOutput {
    exit_code: i32,
    stdout: Vec<u8>,
}

impl Installation {
    /// Like [`Self::find`], but fails if Sandboxie is not installed.
    pub fn require(host: &HostEnvironment) -> Result<Self> {
        Self::find(host)?.ok_or_else(|| {
            let message = "Sandboxie is not installed, and belljar requires it on Windows";
            Error::new(ErrorKind::Unsupported, message).with_hint(
                "install it from https://sandboxie-plus.com, or with `winget install \
                 Sandboxie.Plus`; business use needs its certificate",
            )
        })
    }

    pub fn find(host: &HostEnvironment) -> Result<Option<Self>> {
        let Some(directory) = find_directory(host)? else { return Ok(None) };
        if host.is_writable_by_run(&directory) {
            let message =
                format!("Sandboxie is inside the project: {}", escape_for_display(&directory));
            return Err(Error::new(ErrorKind::InvalidInput, message)
                .with_hint("move it out of the project, where a command could replace it"));
        }
        tracing::debug!(?directory, "found Sandboxie");
        Ok(Some(Self { directory }))
    }

    /// Returns Sandboxie.ini from both of its possible locations, without the zero bytes of UTF-16.
    ///
    /// The result serves only to detect changes.
    pub fn read_ini_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        for directory in [&self.directory, &get_windows_directory()] {
            let result = std::fs::read(directory.join("Sandboxie.ini")).if_found();
            if let Some(Some(contents)) = result.log_error("read Sandboxie.ini") {
                bytes.extend(contents.into_iter().filter(|&byte| byte != 0));
            }
        }
        bytes
    }

    /// Runs SbieIni.exe, and returns its output.
    pub fn run_sbie_ini(&self, arguments: &[&str]) -> Result<Vec<u8>> {
        let output = run_with_timeout(self.build_command(INI_PROGRAM).args(arguments))?;
        match output.exit_code {
            0 => Ok(output.stdout),
            PASSWORD_REQUIRED_EXIT_CODE => {
                let message = "Sandboxie's settings are protected by a password";
                Err(Error::new(ErrorKind::PermissionDenied, message)
                    .with_hint("remove the password in Sandboxie's global settings"))
            }
            exit_code => Err(exit_code_error(INI_PROGRAM, exit_code)),
        }
    }

    /// Returns a command for Start.exe in the box `section_name`.
    ///
    /// Start.exe acts on each switch as soon as it parses it, so the box must precede the others.
    pub fn build_start_command(&self, section_name: &str) -> Command {
        let mut command = self.build_command(START_PROGRAM);
        command.args(["/silent", &format!("/box:{section_name}")]);
        command
    }

    /// Returns the ids of the processes in the box `section_name`.
    pub fn list_process_ids(&self, section_name: &str) -> Result<Vec<u32>> {
        let output = run_with_timeout(self.build_start_command(section_name).arg("/listpids"))?;
        if output.exit_code == UNKNOWN_BOX_EXIT_CODE {
            return Ok(Vec::new());
        }
        parse_process_ids(&output.stdout)
            .ok_or_else(|| exit_code_error(START_PROGRAM, output.exit_code))
    }

    /// Terminates every process in the box `section_name`, and waits until all have exited.
    pub fn terminate_processes(&self, section_name: &str) -> Result<()> {
        let result = poll_until(RESPONSE_TIMEOUT, POLL_INTERVAL, || {
            let process_ids = self.list_process_ids(section_name)?;
            if process_ids.is_empty() {
                return Ok(Some(()));
            }
            tracing::debug!(section_name, ?process_ids, "terminating the processes in a box");
            run_with_timeout(self.build_start_command(section_name).arg("/terminate"))?;
            Ok(None)
        })?;
        result.ok_or_else(|| {
            let message =
                format!("cannot terminate the processes in Sandboxie's box {section_name}");
            Error::new(ErrorKind::TimedOut, message)
                .with_hint("terminate them in Sandboxie's window, or restart Windows")
        })
    }

    fn build_command(&self, program_name: &str) -> Command {
        let mut command = Command::new(self.directory.join(program_name));
        // Start.exe fails in a working directory whose path has over 125 characters, and both
        // programs would search the project for libraries.
        command.current_dir(get_windows_directory());
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        command
    }
}

pub fn get_windows_directory() -> PathBuf {
    std::env::var_os("SystemRoot").map_or_else(|| r"C:\Windows".into(), PathBuf::from)
}

pub fn timeout_error() -> Error {
    let message =
        format!("Sandboxie did not respond within {} seconds", RESPONSE_TIMEOUT.as_secs());
    Error::new(ErrorKind::TimedOut, message)
        .with_hint("close any message or reminder that it shows, and try again")
}

fn exit_code_error(program_name: &str, exit_code: i32) -> Error {
    let message = format!("Sandboxie's {program_name} failed with exit code {exit_code}");
    Error::new(ErrorKind::Io, message)
        .with_hint("check that its service is running, with `sc query SbieSvc`")
}

fn find_directory(host: &HostEnvironment) -> Result<Option<PathBuf>> {
    let Some(directory) = host.get_variable(DIRECTORY_VARIABLE).map(Path::new) else {
        let mut directories = list_default_directories(host).into_iter();
        return Ok(directories.find(|directory| contains_programs(directory)));
    };
    if contains_programs(directory) {
        return Ok(Some(directory.to_owned()));
    }
    let message = format!(
        "{DIRECTORY_VARIABLE} is not a Sandboxie installation: {}",
        escape_for_display(directory)
    );
    Err(Error::new(ErrorKind::InvalidInput, message).with_hint(format!(
        "set it to the absolute path of the directory with {START_PROGRAM}, or unset it"
    )))
}

fn contains_programs(directory: &Path) -> bool {
    directory.is_absolute()
        && directory.join(START_PROGRAM).is_file()
        && directory.join(INI_PROGRAM).is_file()
}

fn list_default_directories(host: &HostEnvironment) -> Vec<PathBuf> {
    let mut directories = Vec::new();
    let image_path = windows_registry::LOCAL_MACHINE
        .open(SERVICE_REGISTRY_KEY)
        .and_then(|key| key.get_string("ImagePath"))
        .log_error("read the path of Sandboxie's service");
    if let Some(directory) = image_path.as_deref().and_then(parse_service_directory) {
        directories.push(directory.into());
    }
    let program_files =
        host.get_path_variable("ProgramFiles").unwrap_or(Path::new(r"C:\Program Files"));
    directories.push(program_files.join("Sandboxie-Plus"));
    directories.push(program_files.join("Sandboxie"));
    directories
}

/// Either program can show a message box, and would then block indefinitely.
fn run_with_timeout(command: &mut Command) -> Result<ProgramOutput> {
    let operation = format!("run {}", escape_for_display(command.get_program()));
    let mut child = command.stdout(Stdio::piped()).spawn().context(&operation)?;
    let mut stdout = child.stdout.take().ok_or(io::ErrorKind::BrokenPipe).context(&operation)?;

    let (sender, receiver) = mpsc::channel();
    let read_stdout = move || {
        let mut bytes = Vec::new();
        let result = stdout.read_to_end(&mut bytes).map(|_| bytes);
        sender.send(result).log_error("deliver output that arrived after the timeout");
    };
    std::thread::Builder::new().spawn(read_stdout).context(&operation)?;
    let Ok(read_result) = receiver.recv_timeout(RESPONSE_TIMEOUT) else {
        child.kill().log_error("kill an unresponsive program of Sandboxie");
        return Err(timeout_error());
    };

    let exit_code = child.wait().context(&operation)?.code().unwrap_or(1);
    tracing::trace!(program = ?command.get_program(), exit_code, "a program of Sandboxie exited");
    Ok(ProgramOutput { exit_code, stdout: read_result.context(&operation)? })
}

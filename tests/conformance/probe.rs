//! The probe: the test executable, run in a box to attempt the operations that a test requests.

use std::ffi::OsString;
use std::fs;
use std::io::{self, Write};
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// The argument that precedes the probe's mode.
pub const PROBE_FLAG: &str = "--probe";
/// Precedes each response, which distinguishes it from the output of a test harness.
pub const RESPONSE_MARKER: &str = "probe-response:";

/// Performs the probe's operations. The default methods do so directly, under real isolation.
pub trait SystemAccess {
    /// Returns the file that a read of `path` opens.
    fn resolve_for_reading(&self, path: &Path) -> io::Result<PathBuf> {
        Ok(path.to_owned())
    }

    /// Returns the file that a write to `path` opens.
    fn resolve_for_writing(&self, path: &Path) -> io::Result<PathBuf> {
        Ok(path.to_owned())
    }

    fn delete_file(&self, path: &Path) -> io::Result<()> {
        fs::remove_file(path)
    }

    fn connect(&self, address: &str) -> io::Result<TcpStream> {
        TcpStream::connect(address)
    }
}

pub struct DirectAccess;

impl SystemAccess for DirectAccess {}

/// Returns the arguments after [`PROBE_FLAG`], or `None` if this process is not a probe.
pub fn get_probe_arguments() -> Option<Vec<String>> {
    let mut arguments = std::env::args_os().skip_while(|argument| argument != PROBE_FLAG);
    arguments.next()?;
    Some(arguments.map(|argument| argument.into_string().unwrap()).collect())
}

/// Returns a command with which a probe starts another probe.
pub fn child_probe_command(probe_arguments: &[&str]) -> Command {
    let entry_arguments: Vec<OsString> =
        std::env::args_os().skip(1).take_while(|argument| argument != PROBE_FLAG).collect();
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(entry_arguments).arg(PROBE_FLAG).args(probe_arguments);
    command
}

/// Runs the mode that `arguments` name, and exits.
pub fn run_probe(arguments: &[String], access: &dyn SystemAccess) -> ! {
    let arguments: Vec<_> = arguments.iter().map(String::as_str).collect();
    let mut exit_code = 0;
    match arguments[..] {
        ["serve"] => serve_requests(access).unwrap(),
        ["exit", code] => exit_code = code.parse().unwrap(),
        ["create-file", path] => fs::write(path, "").unwrap(),
        ["echo-connection", address] => {
            let stream = TcpStream::connect(address).unwrap();
            io::copy(&mut &stream, &mut &stream).unwrap();
        }
        _ => panic!("unknown probe mode {arguments:?}"),
    }
    std::process::exit(exit_code)
}

/// Reads one request per line, with tabs between its fields, until the end of the input.
fn serve_requests(access: &dyn SystemAccess) -> io::Result<()> {
    for line in io::stdin().lines() {
        let line = line?;
        let request: Vec<_> = line.split('\t').collect();
        let response = match execute_request(access, &request) {
            Ok(text) => format!("ok {}", text.replace('\n', " ")),
            Err(error) => format!("error {:?}", error.kind()),
        };
        writeln!(io::stdout(), "{RESPONSE_MARKER}{response}")?;
    }
    Ok(())
}

fn execute_request(access: &dyn SystemAccess, request: &[&str]) -> io::Result<String> {
    match *request {
        ["get-variable", name] => return std::env::var(name).map_err(io::Error::other),
        ["read", path] => return fs::read_to_string(access.resolve_for_reading(path.as_ref())?),
        ["write", path, contents] => {
            let path = access.resolve_for_writing(path.as_ref())?;
            fs::create_dir_all(path.parent().unwrap())?;
            fs::write(path, contents)?;
        }
        ["delete", path] => access.delete_file(path.as_ref())?,
        ["rename", source, destination] => {
            let source = access.resolve_for_writing(source.as_ref())?;
            fs::rename(source, access.resolve_for_writing(destination.as_ref())?)?;
        }
        ["connect", address] => {
            access.connect(address)?;
        }
        ["spawn-echo-connection", address] => {
            let mut command = child_probe_command(&["echo-connection", address]);
            command.stdin(Stdio::null()).stdout(Stdio::null()).spawn()?;
        }
        _ => panic!("unknown probe request {request:?}"),
    }
    Ok(String::new())
}

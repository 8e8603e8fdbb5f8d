//! The application that tests launch, which is this executable with [`FLAG`].

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;
use std::time::Duration;
use std::{env, fs};

use belljar::desktop::LaunchOptions;

pub const FLAG: &str = "--test-app";
/// The program name with which the `spawn` subcommand starts the test application itself.
const SELF_PROGRAM: &str = "self";
/// The arguments of `spawn` that start a long-running process.
pub const SLEEPING_COMMAND: [&str; 3] = [SELF_PROGRAM, FLAG, "sleep"];

/// Runs a subcommand and exits, if the first argument is [`FLAG`].
#[expect(clippy::zombie_processes, reason = "a launcher exits without waiting for its child")]
pub fn run_if_requested() {
    let owned_arguments: Vec<_> = env::args().skip(1).collect();
    let arguments: Vec<_> = owned_arguments.iter().map(String::as_str).collect();
    let executable = env::current_exe().unwrap();
    match arguments[..] {
        [FLAG, "report", report_path, ref remaining @ ..] => {
            write_report(report_path, &executable, remaining);
        }
        [FLAG, "sleep"] => std::thread::sleep(Duration::from_secs(600)),
        [FLAG, "spawn", program, ref remaining @ ..] => {
            let program = if program == SELF_PROGRAM {
                executable
            } else {
                executable.with_file_name(program)
            };
            Command::new(program).args(remaining).spawn().unwrap();
        }
        _ => return,
    }
    std::process::exit(0);
}

/// Writes a JSON description of how this process was started.
fn write_report(report_path: &str, executable: &Path, arguments: &[&str]) {
    let entries = fs::read_dir(executable.with_file_name("")).unwrap();
    let mut siblings: Vec<_> =
        entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    siblings.sort();
    let report = serde_json::json!({
        "program": executable,
        "working_directory": env::current_dir().unwrap(),
        "arguments": arguments,
        "environment": env::vars().collect::<BTreeMap<_, _>>(),
        "siblings": siblings,
    });
    fs::write(report_path, report.to_string()).unwrap();
}

/// Copies this executable to `path`.
pub fn install_at(path: &str) {
    fs::create_dir_all(Path::new(path).parent().unwrap()).unwrap();
    fs::copy(env::current_exe().unwrap(), path).unwrap();
}

/// Returns the options that launch the copy at `path` with the subcommand in `arguments`.
pub fn build_launch(path: impl AsRef<Path>, arguments: &[&str]) -> LaunchOptions {
    LaunchOptions::from(path).args([FLAG]).args(arguments)
}

/// Returns the options that start `command` through two launchers, which both exit immediately.
pub fn build_indirect_launch(path: impl AsRef<Path>, command: &[&str]) -> LaunchOptions {
    build_launch(path, &["spawn", SELF_PROGRAM, FLAG, "spawn"]).args(command)
}

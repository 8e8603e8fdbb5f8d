//! The fake Start.exe.

use std::fs::{self, File};
use std::os::windows::fs::OpenOptionsExt;
use std::os::windows::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::Duration;

use belljar_common::IfFound;
use belljar_sys::windows::console::disable_stdio_inheritance;

use super::installation::{FakeSandboxie, Fault};
use crate::model::{BoxedProcess, PathAccess, Section, get_values};

const FAILURE_EXIT_CODE: i32 = 1;
const UNKNOWN_BOX_EXIT_CODE: i32 = 1608;
const MAX_WORKING_DIRECTORY_LENGTH: usize = 125;
const MAX_BOX_NAME_LENGTH: usize = 38;
const CREATE_NO_WINDOW: u32 = 0x0800_0000;
const FILE_SHARE_DELETE: u32 = 0x4;
/// The extension of the file, beside a process's lock file, that requests its termination.
const TERMINATE_EXTENSION: &str = "terminate";

/// Each switch acts as soon as it is parsed, so one before `/box:` acts on the default box.
pub fn main(sandboxie: &FakeSandboxie, arguments: &[String]) -> i32 {
    let mut box_name = "DefaultBox";
    let mut is_silent = false;
    for (index, argument) in arguments.iter().enumerate() {
        if let Some(name) = argument.strip_prefix("/box:") {
            box_name = name;
            continue;
        }
        match argument.as_str() {
            "/silent" => is_silent = true,
            "/wait" | "/hide_window" => {}
            _ if !is_box_enabled(sandboxie, box_name) => {
                return if is_silent { UNKNOWN_BOX_EXIT_CODE } else { block_on_message_box() };
            }
            _ if sandboxie.has_fault(Fault::ShowsReminder) => return block_on_message_box(),
            "/listpids" => {
                print_process_ids(sandboxie, box_name);
                return 0;
            }
            "/terminate" => {
                for lock_path in list_process_locks(sandboxie, box_name) {
                    fs::write(lock_path.with_extension(TERMINATE_EXTENSION), "").unwrap();
                }
                return 0;
            }
            _ if argument.starts_with('/') => panic!("belljar must not use {argument}"),
            _ => return run_program(sandboxie, box_name, &arguments[index..]),
        }
    }
    FAILURE_EXIT_CODE
}

fn is_box_enabled(sandboxie: &FakeSandboxie, box_name: &str) -> bool {
    let is_valid_name = box_name.len() <= MAX_BOX_NAME_LENGTH
        && box_name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    is_valid_name && get_values(&sandboxie.get_section(box_name), "Enabled").next() == Some("y")
}

fn block_on_message_box() -> i32 {
    sleep(Duration::from_secs(600));
    FAILURE_EXIT_CODE
}

/// Returns the directory with a file for each process of the box, which is named after the process
/// id and is locked while the process runs.
fn get_process_directory(sandboxie: &FakeSandboxie, box_name: &str) -> PathBuf {
    sandboxie.directory.join("running").join(box_name)
}

/// Returns the lock files of the running processes of the box.
fn list_process_locks(sandboxie: &FakeSandboxie, box_name: &str) -> Vec<PathBuf> {
    let _lock = sandboxie.lock_service();
    let mut paths = list_directory(&get_process_directory(sandboxie, box_name));
    paths.retain(|path| File::open(path).is_ok_and(|file| file.try_lock().is_err()));
    paths
}

fn list_directory(directory: &Path) -> Vec<PathBuf> {
    let Some(entries) = fs::read_dir(directory).if_found().unwrap() else { return Vec::new() };
    entries.map(|entry| entry.unwrap().path()).collect()
}

fn print_process_ids(sandboxie: &FakeSandboxie, box_name: &str) {
    let lock_paths = list_process_locks(sandboxie, box_name);
    print!("{}\r\n", lock_paths.len());
    for lock_path in lock_paths {
        print!("{}\r\n", lock_path.file_name().unwrap().display());
    }
}

fn run_program(sandboxie: &FakeSandboxie, box_name: &str, command_line: &[String]) -> i32 {
    if std::env::current_dir().unwrap().as_os_str().len() > MAX_WORKING_DIRECTORY_LENGTH {
        // `/silent` is not passed to the second stage of Start.exe, which runs in the box.
        return block_on_message_box();
    }
    if sandboxie.has_fault(Fault::CannotStart) {
        return FAILURE_EXIT_CODE;
    }
    let is_in_box = !sandboxie.has_fault(Fault::StartsOutsideBox);
    let mut canary_handles = Vec::new();
    if is_in_box && !sandboxie.has_fault(Fault::DoesNotIsolate) {
        canary_handles.extend(deny_canaries(&sandboxie.get_section(box_name)));
    }

    // The program inherits the environment, but neither the streams nor the console.
    disable_stdio_inheritance();
    let mut command = Command::new(&command_line[0]);
    command.args(&command_line[1..]).creation_flags(CREATE_NO_WINDOW);
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());

    let service_lock = sandboxie.lock_service();
    let child = command.spawn().unwrap();
    let directory = get_process_directory(sandboxie, if is_in_box { box_name } else { "no box" });
    fs::create_dir_all(&directory).unwrap();
    let lock_path = directory.join(child.id().to_string());
    let terminate_path = lock_path.with_extension(TERMINATE_EXTENSION);
    // Windows reuses process ids.
    fs::remove_file(&terminate_path).if_found().unwrap();
    let process_lock = File::create(&lock_path).unwrap();
    process_lock.lock().unwrap();
    sandboxie.write_last_box_name(box_name);
    drop(service_lock);

    wait_for_exit(child, &terminate_path)
}

/// Returns the exit code of `child`, which is killed when `terminate_path` exists.
fn wait_for_exit(mut child: Child, terminate_path: &Path) -> i32 {
    loop {
        if let Some(status) = child.try_wait().unwrap() {
            return status.code().unwrap();
        }
        if terminate_path.exists()
            && let Err(error) = child.kill()
        {
            eprintln!("cannot kill process {}: {error}", child.id());
        }
        sleep(Duration::from_millis(10));
    }
}

/// Emulates the driver for the one file that the guest agent tests. If `section` denies the canary,
/// this opens it exclusively, so that it cannot be opened until the returned handles are closed.
fn deny_canaries(section: &Section) -> Vec<File> {
    let agent = BoxedProcess { section, program_name: "belljar.exe", is_installed_in_box: false };
    let mut handles = Vec::new();
    for overlay_root in get_values(section, "FileRootPath") {
        for path in list_directory(Path::new(overlay_root).parent().unwrap()) {
            let is_own_canary = path.extension().is_some_and(|extension| extension == "canary")
                && std::env::vars_os().any(|(_, value)| value == path.as_os_str());
            if is_own_canary && agent.get_access(path.to_str().unwrap()) == PathAccess::Closed {
                let mut options = File::options();
                handles.push(options.read(true).share_mode(FILE_SHARE_DELETE).open(path).unwrap());
            }
        }
    }
    handles
}

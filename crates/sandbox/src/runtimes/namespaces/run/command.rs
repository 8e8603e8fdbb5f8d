//! Starts the command, with no privileges over the box.

use std::ffi::{CString, OsStr, OsString};
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::BorrowedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use belljar_common::escape::escape_for_display;
use belljar_common::{Context, Error, ErrorKind, LogError, Result};
use belljar_policy::Plan;
use belljar_sys::linux::landlock::{enter_landlock_scopes, has_landlock_scopes};
use belljar_sys::linux::process::{SpawnProgramError, spawn_program};
use belljar_sys::linux::signal::{SignalSet, restore_default_action};
use rustix::process::{Pid, Signal};
use rustix::thread::{CapabilitySet, CapabilitySets, LinkNameSpaceType};

use super::program_lookup::find_program;

const DEFAULT_SEARCH_PATH: &str = "/usr/local/bin:/usr/bin:/bin";
/// A file with no NUL byte among this many leading bytes counts as text.
const TEXT_PROBE_BYTES: usize = 128;

pub struct SpawnOptions<'a> {
    /// For root, the user namespace in which the command's capabilities apply only to files.
    pub user_namespace: Option<BorrowedFd<'a>>,
    /// The `cgroup.procs` file of the cgroup to start in.
    pub cgroup_procs_fd: Option<BorrowedFd<'a>>,
    pub new_process_group: bool,
    /// The init's controlling terminal, on which the command is to run in the foreground.
    pub controlling_terminal: Option<BorrowedFd<'a>>,
    pub signal_mask: SignalSet,
}

/// Starts the plan's command with the plan's environment.
pub fn spawn_command(plan: &Plan, options: &SpawnOptions<'_>) -> Result<Pid> {
    let program_name = plan.command.first().map_or(OsStr::new(""), OsString::as_os_str);
    let search_path = plan.environment.get("PATH").unwrap_or(DEFAULT_SEARCH_PATH.as_ref());
    let program = find_program(program_name, search_path)?;

    let mut arguments = Vec::with_capacity(plan.command.len());
    for argument in &plan.command {
        arguments.push(to_c_string(argument.as_bytes())?);
    }
    let mut variables = Vec::with_capacity(plan.environment.variables.len());
    for (name, value) in &plan.environment.variables {
        variables.push(to_c_string(&[name.as_bytes(), b"=", value.as_bytes()].concat())?);
    }
    let program_path = to_c_string(program.as_os_str().as_bytes())?;

    let mut result =
        spawn_program(&program_path, &arguments, &variables, || confine_child(options));
    // As in a shell, a text file that the kernel cannot execute is run as a script.
    if let Err(SpawnProgramError::Exec(error)) = &result
        && error.raw_os_error() == Some(libc::ENOEXEC)
        && is_text_file(&program)
    {
        arguments.splice(..1, [c"/bin/sh".to_owned(), program_path]);
        result = spawn_program(c"/bin/sh", &arguments, &variables, || confine_child(options));
    }
    result.map_err(|spawn_error| match spawn_error {
        SpawnProgramError::Clone(error) => Error::io("start a process", error),
        SpawnProgramError::Prepare(error) => Error::io("confine the command", error)
            .with_kind(ErrorKind::Unenforceable)
            .with_hint("run `belljar doctor`"),
        SpawnProgramError::Exec(error) => diagnose_exec_error(&program, error),
    })
}

/// Runs in the command's process before `execve`. That process shares the init's memory, so this
/// function must not log.
fn confine_child(options: &SpawnOptions<'_>) -> io::Result<()> {
    if let Some(procs_fd) = options.cgroup_procs_fd {
        rustix::io::write(procs_fd, b"0")?;
    }
    if options.new_process_group {
        rustix::process::setpgid(None, None)?;
    }
    if let Some(terminal) = options.controlling_terminal {
        SignalSet::new(&[Signal::TTOU]).block();
        rustix::termios::tcsetpgrp(terminal, rustix::process::getpid())?;
    }
    if let Some(namespace) = options.user_namespace {
        rustix::thread::move_into_link_name_space(namespace, Some(LinkNameSpaceType::User))?;
    } else {
        // With `no_new_privs` set, not even user 0 regains capabilities by executing a program.
        let no_capabilities = CapabilitySets {
            effective: CapabilitySet::empty(),
            permitted: CapabilitySet::empty(),
            inheritable: CapabilitySet::empty(),
        };
        rustix::thread::set_capabilities(None, no_capabilities)?;
    }
    if has_landlock_scopes() {
        enter_landlock_scopes()?;
    }
    // Rust programs ignore `SIGPIPE`, and the command would inherit that disposition.
    restore_default_action(Signal::PIPE);
    options.signal_mask.set_as_mask();
    Ok(())
}

fn to_c_string(bytes: &[u8]) -> Result<CString> {
    CString::new(bytes)
        .context("pass a NUL byte to a command")
        .map_err(|error| error.with_kind(ErrorKind::InvalidInput))
}

fn is_text_file(path: &Path) -> bool {
    let mut buffer = [0; TEXT_PROBE_BYTES];
    let result = File::open(path).and_then(|mut file| file.read(&mut buffer));
    result.log_error("read the program").is_some_and(|length| !buffer[..length].contains(&0))
}

fn diagnose_exec_error(program: &Path, error: io::Error) -> Error {
    let hint = match error.kind() {
        io::ErrorKind::NotFound if program.exists() => {
            "its interpreter is missing; check its first line, and for CRLF endings"
        }
        io::ErrorKind::NotFound => "check the spelling",
        io::ErrorKind::PermissionDenied if program.is_dir() => {
            "that is a directory; to run a command in it, use -C"
        }
        io::ErrorKind::PermissionDenied => {
            "make it executable with `chmod +x`, and check that it is not denied"
        }
        io::ErrorKind::ArgumentListTooLong => {
            "Linux limits one argument to 128 KiB, and all to `getconf ARG_MAX`; use a file instead"
        }
        _ => "check that it runs without belljar",
    };
    let kind = match error.kind() {
        io::ErrorKind::NotFound => ErrorKind::CommandNotFound,
        _ => ErrorKind::CommandNotExecutable,
    };
    Error::io(format_args!("run {}", escape_for_display(program)), error)
        .with_kind(kind)
        .with_hint(hint)
}

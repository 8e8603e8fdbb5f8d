//! The leader of a job on Linux. It is a child subreaper, so not even a daemon leaves the tree.

use std::ffi::{CString, OsStr, OsString};
use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;

use belljar_common::LogError;
use belljar_sys::linux::process::{SpawnProgramError, spawn_program};
use belljar_sys::linux::signal::{SignalReceiver, SignalSet, restore_default_action};
use procfs::FromRead;
use procfs::process::Stat;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::retry_on_intr;
use rustix::process::{self, Pid, Signal, WaitOptions, WaitStatus};
use rustix::termios::isatty;

pub const KILLED_EXIT_CODE: i32 = 128 + Signal::KILL.as_raw();
pub const APPLICATION_JOB_TYPE: &str = "application";
pub const COMMAND_JOB_TYPE: &str = "command";

/// Runs the program, kills its remaining descendants, and returns its exit code.
///
/// `arguments` are the agent's PID, the job type, the path of the executable, and then `argv`.
pub fn run_leader(arguments: &[OsString]) -> io::Result<i32> {
    let [agent_pid, job_type, executable, argv @ ..] = arguments else {
        return Err(ErrorKind::InvalidInput.into());
    };
    // A process that is started as /proc/self/exe has the name `exe`.
    rustix::thread::set_name(c"belljar-job").log_error("set the process name");
    let signals = SignalReceiver::new(&[Signal::CHILD, Signal::TERM])?;
    process::set_child_subreaper(Some(process::getpid()))?;
    process::set_parent_process_death_signal(Some(Signal::TERM))?;
    // The agent may have died before the parent-death signal was set.
    if *agent_pid != *Pid::as_raw(process::getppid()).to_string() {
        return Ok(KILLED_EXIT_CODE);
    }
    let is_application = job_type == APPLICATION_JOB_TYPE;
    let program_pid = spawn_in_new_session(executable, argv, is_application)?;
    let exit_code = wait_for_job(program_pid, &signals, is_application);
    kill_descendants()?;
    exit_code
}

/// If `should_write_pid` is set, the program's standard output starts with its PID.
fn spawn_in_new_session(
    executable: &OsStr,
    argv: &[OsString],
    should_write_pid: bool,
) -> io::Result<Pid> {
    let to_c_string = |text: &OsStr| CString::new(text.as_bytes());
    let argv: Vec<_> =
        argv.iter().map(|argument| to_c_string(argument)).collect::<Result<_, _>>()?;
    let environment: Vec<_> = std::env::vars_os()
        .map(|(name, value)| to_c_string(&[name, value].join(OsStr::new("="))))
        .collect::<Result<_, _>>()?;
    let prepare = || prepare_program_process(should_write_pid);
    spawn_program(&to_c_string(executable)?, &argv, &environment, prepare).map_err(|error| {
        match error {
            SpawnProgramError::Clone(error) | SpawnProgramError::Exec(error) => error,
            SpawnProgramError::Prepare(errno) => errno.into(),
        }
    })
}

/// Runs in the program's process before `execve`.
fn prepare_program_process(should_write_pid: bool) -> rustix::io::Result<()> {
    for signal in [Signal::PIPE, Signal::INT, Signal::QUIT] {
        restore_default_action(signal);
    }
    SignalSet::new(&[]).set_as_mask();
    process::setsid()?;
    if should_write_pid {
        let pid = process::getpid().as_raw_nonzero().get();
        rustix::io::write(rustix::stdio::stdout(), &pid.to_ne_bytes())?;
    }
    let stdin = rustix::stdio::stdin();
    if isatty(stdin) {
        process::ioctl_tiocsctty(stdin)?;
    }
    Ok(())
}

/// Reaps children until the program exits or `SIGTERM` arrives, and returns the exit code.
///
/// If `waits_for_descendants` is set, the wait continues until no child remains.
fn wait_for_job(
    program_pid: Pid,
    signals: &SignalReceiver,
    waits_for_descendants: bool,
) -> io::Result<i32> {
    let mut exit_code = KILLED_EXIT_CODE;
    loop {
        match process::wait(WaitOptions::NOHANG) {
            Ok(Some((pid, status))) if pid == program_pid => {
                exit_code = to_exit_code(status);
                if !waits_for_descendants {
                    return Ok(exit_code);
                }
            }
            Ok(Some(_)) => {}
            Ok(None) => {
                retry_on_intr(|| poll(&mut [PollFd::new(signals, PollFlags::IN)], None))?;
                if signals.try_receive().is_some_and(|received| received.signal == Signal::TERM) {
                    return Ok(KILLED_EXIT_CODE);
                }
            }
            // A non-blocking wait fails only with `ECHILD`, when no child remains.
            Err(_) => return Ok(exit_code),
        }
    }
}

fn to_exit_code(status: WaitStatus) -> i32 {
    let signal_exit_code = status.terminating_signal().map(|signal| 128 + signal);
    status.exit_status().or(signal_exit_code).unwrap_or(KILLED_EXIT_CODE)
}

/// Kills and reaps children until none remain.
///
/// Only direct children are killed, because their PIDs cannot be reused before they are reaped.
/// The kernel then reparents their children to this process.
fn kill_descendants() -> io::Result<()> {
    while let Ok(reaped_child) = process::wait(WaitOptions::NOHANG) {
        if reaped_child.is_none() {
            kill_children()?;
            process::wait(WaitOptions::empty()).log_error("reap a killed process");
        }
    }
    Ok(())
}

fn kill_children() -> io::Result<()> {
    let own_pid = std::process::id();
    for entry in fs::read_dir("/proc")? {
        if let Some(entry) = entry.log_error("read an entry of /proc")
            && let Some(pid) = entry.file_name().to_str().and_then(|name| name.parse().ok())
            && get_parent_pid(pid) == Some(own_pid)
            && let Some(child_pid) = Pid::from_raw(pid.cast_signed())
        {
            process::kill_process(child_pid, Signal::KILL).log_error("kill a process of the job");
        }
    }
    Ok(())
}

/// Returns the parent of the process `pid`, or `None` if that process does not exist.
///
/// The result is 0 if the parent is outside the PID namespace of /proc.
pub fn get_parent_pid(pid: u32) -> Option<u32> {
    let stat = Stat::from_file(format!("/proc/{pid}/stat")).ok()?;
    Some(stat.ppid.cast_unsigned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parent_pid_is_independent_of_the_process_name() {
        // /proc/TID/stat exists for a thread too, and has that thread's name.
        let read_parent_pid = || {
            rustix::thread::set_name(c"\xff) S 1 (\n").unwrap();
            get_parent_pid(rustix::thread::gettid().as_raw_nonzero().get().cast_unsigned())
        };
        let parent_pid = std::thread::spawn(read_parent_pid).join().unwrap();
        assert_eq!(parent_pid, Some(std::os::unix::process::parent_id()));
    }
}

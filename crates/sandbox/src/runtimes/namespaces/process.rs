//! Setup and cleanup that the forked processes of this runtime share.

use std::ffi::CStr;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::time::Duration;

use belljar_common::{LogError, logging};
use belljar_sys::linux::signal::SignalSet;
use rustix::fs::{Mode, OFlags};
use rustix::process::{Pid, Resource, Rlimit, WaitOptions};
use rustix::stdio::{dup2_stderr, dup2_stdin, dup2_stdout};

const SUPERVISOR_EXIT_TIME: Duration = Duration::from_micros(300);

/// The standard error of a detached process if logging is enabled. Otherwise it is `/dev/null`.
#[derive(Clone, Copy)]
pub enum LogDestination<'a> {
    /// The parent's standard error. Only for a process that does not outlive its parent, because
    /// a reader of that stream waits until every writer has closed it.
    ParentStderr,
    /// A file, opened for appending.
    File(&'a Path),
}

/// Detaches a newly forked process from its parent's session, streams and settings.
pub fn detach_process(name: &CStr, log_destination: LogDestination<'_>) {
    rustix::process::setsid().log_error("start a session");
    set_process_name(name);
    redirect_standard_streams(log_destination);
    SignalSet::new(&[]).set_as_mask();
    rustix::process::umask(Mode::from_raw_mode(0o022));

    // A mount server holds a descriptor for each overlay and run, and a proxy for each connection.
    let hard_limit = rustix::process::getrlimit(Resource::Nofile).maximum;
    let limit = Rlimit { current: hard_limit, maximum: hard_limit };
    rustix::process::setrlimit(Resource::Nofile, limit).log_error("raise RLIMIT_NOFILE");
}

fn redirect_standard_streams(log_destination: LogDestination<'_>) {
    let null_device = rustix::fs::open(c"/dev/null", OFlags::RDWR, Mode::empty());
    let Some(null_device) = null_device.log_error("open /dev/null") else { return };
    dup2_stdin(&null_device).log_error("redirect standard input");
    dup2_stdout(&null_device).log_error("redirect standard output");

    let log_file = match log_destination {
        _ if !logging::is_enabled() => None,
        LogDestination::ParentStderr => return,
        LogDestination::File(path) => open_log_file(path),
    };
    dup2_stderr(log_file.as_ref().unwrap_or(&null_device)).log_error("redirect standard error");
}

fn open_log_file(path: &Path) -> Option<OwnedFd> {
    let flags =
        OFlags::WRONLY | OFlags::APPEND | OFlags::CREATE | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    rustix::fs::open(path, flags, Mode::RUSR | Mode::WUSR)
        .log_error(format_args!("open {}", path.display()))
}

/// Sets the name that `ps` shows for this process.
pub fn set_process_name(name: &CStr) {
    rustix::thread::set_name(name).log_error("set the process name");
}

/// Waits until the child `pid` has exited.
pub fn reap_child(pid: Pid) {
    rustix::process::waitpid(Some(pid), WaitOptions::empty()).log_error("reap a child process");
}

/// Sleeps while a supervisor exits and its caller resumes, so that cleanup takes no CPU from them.
pub fn yield_to_supervisor() {
    std::thread::sleep(SUPERVISOR_EXIT_TIME);
}

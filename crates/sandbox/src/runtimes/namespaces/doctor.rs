//! Checks each feature of the host that this runtime requires.

use std::os::fd::{AsFd, AsRawFd};

use belljar_common::escape::escape_for_display;
use belljar_common::{Context, Error, ErrorKind, LogError, Result};
use belljar_policy::{HostEnvironment, Limit};
use belljar_sys::linux::landlock::has_landlock_scopes;
use belljar_sys::linux::process::{ForkOptions, fork_process};
use belljar_sys::linux::seccomp::install_seccomp_filter;
use rustix::pty::OpenptFlags;
use rustix::thread::UnshareFlags;

use super::cgroup::RunCgroup;
use super::channel::Channel;
use super::kernel::{check_kernel_version, get_kernel_name};
use super::process::reap_child;
use super::run::find_terminal_emulator;
use super::seccomp::build_seccomp_filter;
use super::user_namespace::UserNamespace;
use crate::check::Check;
use crate::check::CheckStatus::{Failed, Limited};
use crate::runtime::Runtime;
use crate::smoke_test::SmokeTest;

const AVAILABLE: &str = "available";
const SMOKE_TEST: SmokeTest = SmokeTest {
    command: &["/bin/sh", "-c", "mkdir real ../boxed 2>/dev/null"],
    hint: "set TMPDIR and BELLJAR_HOME to directories on a local disk",
};

/// Uses each feature once, with a temporary box for those that need one.
pub fn run_diagnostics(runtime: &dyn Runtime, host: &HostEnvironment) -> Vec<Check> {
    let mut checks = vec![
        Check::from_result("kernel", Failed, check_kernel_version().map(|()| get_kernel_name())),
        Check::from_result("user namespaces", Failed, probe_in_child(probe_user_namespace)),
        Check::from_result("seccomp", Failed, probe_in_child(probe_seccomp)),
    ];
    SMOKE_TEST.add_checks(runtime, host, &mut checks);
    checks.extend([
        Check::from_result("terminals", Limited, probe_pty()),
        Check::from_result("abstract sockets", Limited, probe_landlock_scopes()),
        Check::from_result("--memory, --pids", Limited, probe_cgroup()),
        Check::from_result("--tty", Limited, probe_terminal_emulator(host)),
    ]);
    checks
}

/// Runs `probe`, whose effect on a process is irreversible, in a child process.
fn probe_in_child(probe: fn() -> Result<()>) -> Result<String> {
    let operation = "start a process";
    let (parent_end, child_end) = Channel::pair().context(operation)?;
    let options = ForkOptions {
        user_namespace: None,
        new_namespaces: UnshareFlags::empty(),
        inherited_fds: &[child_end.as_fd().as_raw_fd()],
    };
    let run_probe = move || {
        child_end.send_message(&probe()).log_error("send the result of a probe");
    };
    let child_pid = fork_process(options, run_probe).context(operation)?;
    let response = parent_end.receive_message::<Result<()>>();
    reap_child(child_pid);
    let Some(result) = response else {
        return Err(Error::new(ErrorKind::Internal, "the probe's process was killed"));
    };
    result.map(|()| AVAILABLE.into())
}

fn probe_user_namespace() -> Result<()> {
    UserNamespace::create()?;
    Ok(())
}

fn probe_seccomp() -> Result<()> {
    rustix::thread::set_no_new_privs(true).context("set no_new_privs")?;
    install_seccomp_filter(&build_seccomp_filter()).map_err(|error| {
        Error::io("install a seccomp filter", error)
            .with_hint("use a kernel with CONFIG_SECCOMP_FILTER")
    })
}

fn probe_pty() -> Result<String> {
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    rustix::pty::openpt(flags).map_err(|error| {
        Error::io("open a pty", error).with_hint("raise kernel.pty.max, or use --no-pty")
    })?;
    Ok(AVAILABLE.into())
}

fn probe_cgroup() -> Result<String> {
    RunCgroup::create(vec![Limit::Memory(1 << 30), Limit::Processes(1)])?;
    Ok(AVAILABLE.into())
}

fn probe_landlock_scopes() -> Result<String> {
    if has_landlock_scopes() {
        return Ok("isolated by Landlock".into());
    }
    let message = "while the network is open, a program that knows an abstract socket's name can connect to it";
    Err(Error::new(ErrorKind::Unsupported, message)
        .with_hint("use Linux 6.12 or later with landlock in its lsm= list, or add --net-block"))
}

fn probe_terminal_emulator(host: &HostEnvironment) -> Result<String> {
    let emulator = find_terminal_emulator(host)?;
    Ok(escape_for_display(&emulator.program).to_string())
}

//! Starts the processes of a run, and collects its outcome.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::fs::File;
use std::os::fd::{AsFd, AsRawFd};
use std::path::Path;

use belljar_common::escape::escape_for_display;
use belljar_common::{Context, Error, LogError, Result, exit_code};
use belljar_policy::{Access, BoxDirectory, HostEnvironment, Limit, Plan, Terminal};
use belljar_sys::linux::process::{ForkOptions, fork_process};
use rustix::io::Errno;
use rustix::process::{Pid, Signal};
use rustix::thread::UnshareFlags;

use super::glob_scanner::GlobScanner;
use super::host_services::HostServices;
use super::init::InitProcess;
use super::messages::ExitReason;
use super::mount_specs::build_mount_specs;
use super::proxy::start_proxy_if_required;
use super::redacted_copies::RedactedCopies;
use super::relay::TerminalRelay;
use super::resolve_rules::{ResolvedRule, add_mount_aliases, resolve_rules};
use super::streams::{CommandStreams, reject_directory_streams};
use super::supervisor::Supervisor;
use super::terminal_window::open_terminal_window;
use crate::box_lock;
use crate::outcome::Outcome;
use crate::runtime::PreparedRun;
use crate::runtimes::namespaces::cgroup::RunCgroup;
use crate::runtimes::namespaces::channel::Channel;
use crate::runtimes::namespaces::kernel::check_kernel_version;
use crate::runtimes::namespaces::mount_client::PendingLease;
use crate::runtimes::namespaces::process::reap_child;
use crate::runtimes::namespaces::rootfs::PathHints;

/// With less free space, the overlay would fail at the command's first writes.
const MIN_FREE_BYTES: u64 = 1 << 20;
/// A shell reports a process that a signal has killed with this exit code plus the signal's number.
const SIGNAL_EXIT_CODE_BASE: i32 = 128;

/// A run whose box is being set up. If it is dropped, the command never starts.
///
/// The calling process must have no other threads. It represents the command while that runs: it
/// forwards signals, and stops when the command stops.
pub struct NamespaceRun<'a> {
    plan: &'a Plan,
    supervisor: Supervisor,
    services: HostServices<'a>,
    cgroup: Option<RunCgroup>,
    init_pid: Pid,
    /// The denied and read-only paths that did not exist at the start.
    missing_protected_paths: Vec<&'a Path>,
    /// The shared lock that marks the box as running.
    run_lock: File,
}

impl<'a> NamespaceRun<'a> {
    /// Starts the init, which sets up the box while the caller does other work.
    pub fn prepare(host: &'a HostEnvironment, plan: &'a Plan) -> Result<Self> {
        let box_directory = &plan.box_directory;
        check_kernel_version()?;
        reject_directory_streams()?;
        let cgroup = RunCgroup::create_if_required(&plan.limits)?;
        let run_lock = box_lock::lock_shared(box_directory)?;
        check_free_space(box_directory, &run_lock)?;
        let needs_project_overlay = plan.rules.iter().any(|rule| rule.access == Access::Overlay);
        let pending_lease = PendingLease::request(
            box_directory,
            PathHints::from_host(host),
            needs_project_overlay,
        )?;

        // The rules are resolved while the mount server handles the request.
        let mut rules = Cow::from(&plan.rules);
        let mut glob_scanner = GlobScanner::scan_host(plan);
        if let Some(glob_scanner) = &mut glob_scanner {
            rules.to_mut().extend(glob_scanner.take_new_rules()?);
        }
        let mut resolved_rules = resolve_rules(&rules);
        let missing_protected_paths = list_missing_protected_paths(plan, &resolved_rules);
        let redacted_copies = RedactedCopies { box_directory, should_update: true };
        let mut mount_specs = build_mount_specs(&mut resolved_rules, redacted_copies)?;
        let (lease, run_namespaces) = pending_lease.wait_for_lease()?;
        if add_mount_aliases(&mut resolved_rules, &lease.aliases) {
            mount_specs = build_mount_specs(&mut resolved_rules, redacted_copies)?;
        }

        let (streams, relay, window_helper) = create_streams(host, plan)?;
        let proxy = start_proxy_if_required(&plan.network, &lease.namespaces);
        let (proxy, proxy_connector) = proxy.context("start the box's proxy")?.unzip();
        let (supervisor_end, init_end) = Channel::pair().context("start the box's init")?;
        let init = InitProcess {
            host,
            plan,
            rules: &rules,
            mount_specs: &mount_specs,
            streams: &streams,
            lease: &lease,
            run_namespaces,
            supervisor: init_end,
            proxy_connector,
            cgroup_procs_fd: cgroup.as_ref().map(RunCgroup::procs_fd),
        };
        let init_pid = fork_init(init, glob_scanner, &run_lock)?;
        tracing::debug!(%init_pid, mount_count = mount_specs.len(), "started the init");

        // The init is now mounting, so the remaining work does not delay the command.
        let supervisor = Supervisor::new(supervisor_end, lease, streams, relay, window_helper);
        let services = HostServices::start(host, plan, proxy)?;
        Ok(Self { plan, supervisor, services, cgroup, init_pid, missing_protected_paths, run_lock })
    }
}

impl PreparedRun for NamespaceRun<'_> {
    fn execute(self: Box<Self>) -> Result<Outcome> {
        let mut run = *self;
        let result = run.supervisor.supervise_command(&run.plan.box_directory, &mut run.services);
        if matches!(result, Ok(None)) {
            tracing::warn!("the init was killed");
            // The kernel lets a killed init be reaped only when its PID namespace is empty.
            reap_child(run.init_pid);
        }
        let mut outcome = run.services.finish();
        // The init shares this lock, and takes a moment longer to exit.
        run.run_lock.unlock().log_error("unlock the box");

        let exit_reason = result?.unwrap_or(ExitReason::Killed(Signal::KILL.as_raw()));
        tracing::debug!(?exit_reason, "the run has finished");
        outcome.status = match exit_reason {
            ExitReason::Exited(exit_code) => exit_code,
            ExitReason::Killed(signal) => SIGNAL_EXIT_CODE_BASE + signal,
            ExitReason::TimedOut => exit_code::TIMED_OUT.into(),
        };
        outcome.interrupted = exit_reason == ExitReason::Killed(Signal::INT.as_raw())
            && run.supervisor.was_interrupted();

        let created_paths = &mut outcome.created_protected_paths;
        created_paths.extend(run.missing_protected_paths.into_iter().map(Path::to_owned));
        created_paths.retain(|path| path.symlink_metadata().is_ok());
        created_paths.sort();
        created_paths.dedup();

        if exit_reason == ExitReason::TimedOut
            && let Some(timeout) = &run.plan.limits.timeout
        {
            outcome.reached_limits.push(Limit::Time(timeout.value));
        }
        if let Some(cgroup) = &run.cgroup {
            outcome.reached_limits.extend(cgroup.list_reached_limits());
        }
        Ok(outcome)
    }
}

/// Forks the init into a new PID namespace, and a new network namespace unless the network is open.
fn fork_init(
    init: InitProcess<'_>,
    glob_scanner: Option<GlobScanner<'_>>,
    run_lock: &File,
) -> Result<Pid> {
    let lease = init.lease;
    let fds = [init.supervisor.as_fd(), lease.listener.as_fd(), run_lock.as_fd()]
        .into_iter()
        .chain(lease.namespaces.fds())
        .chain(init.run_namespaces.fds())
        .chain(init.streams.fds())
        .chain(init.proxy_connector.as_ref().map(AsFd::as_fd))
        .chain(init.cgroup_procs_fd);
    let inherited_fds: Vec<_> = fds.map(|fd| fd.as_raw_fd()).collect();

    let mut new_namespaces = UnshareFlags::NEWPID;
    if !init.plan.network.access.is_open() {
        new_namespaces |= UnshareFlags::NEWNET;
    }
    let options = ForkOptions {
        user_namespace: lease.namespaces.user_namespace_for_mounting(),
        new_namespaces,
        inherited_fds: &inherited_fds,
    };
    fork_process(options, || init.run_main(glob_scanner)).map_err(|error| {
        Error::io("create the run's namespaces", error).with_hint("run `belljar doctor`")
    })
}

fn list_missing_protected_paths<'a>(
    plan: &'a Plan,
    resolved_rules: &[ResolvedRule],
) -> Vec<&'a Path> {
    let existing_paths: BTreeSet<_> =
        resolved_rules.iter().map(|rule| rule.rule_path.as_os_str()).collect();
    plan.rules
        .iter()
        .filter(|rule| matches!(rule.access, Access::Denied | Access::ReadOnly))
        .map(|rule| rule.path.as_path())
        .filter(|path| !existing_paths.contains(path.as_os_str()))
        .collect()
}

/// Returns the command's streams, their relay, and the channel to the helper of a new window.
fn create_streams(
    host: &HostEnvironment,
    plan: &Plan,
) -> Result<(CommandStreams, TerminalRelay, Option<Channel>)> {
    match plan.terminal {
        Terminal::Inherited => Ok((CommandStreams::inherit()?, TerminalRelay::default(), None)),
        Terminal::Pipes => {
            let (streams, relay) =
                CommandStreams::create_pipes().context("create pipes for the command")?;
            Ok((streams, relay, None))
        }
        Terminal::Console | Terminal::Window => {
            let (host_terminal, window_helper) = open_terminal_window(host, &plan.box_directory)?;
            let streams = CommandStreams::Pty { host_terminal, includes_stderr: true };
            Ok((streams, TerminalRelay::default(), Some(window_helper)))
        }
    }
}

fn check_free_space(box_directory: &BoxDirectory, file_in_box: &File) -> Result<()> {
    let Some(stat) = rustix::fs::fstatvfs(file_in_box).log_error("read the free space") else {
        return Ok(());
    };
    let free_blocks =
        if rustix::process::geteuid().is_root() { stat.f_bfree } else { stat.f_bavail };
    if stat.f_blocks > 0 && free_blocks.saturating_mul(stat.f_frsize) < MIN_FREE_BYTES {
        let path = escape_for_display(&box_directory.path);
        return Err(Error::io(format_args!("use the box {path}"), Errno::NOSPC));
    }
    Ok(())
}

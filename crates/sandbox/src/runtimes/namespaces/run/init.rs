//! Process 1 of a run. It sets up the run's mounts, starts the command, and outlives every other
//! process of the run.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::{Duration, Instant};

use belljar_common::escape::escape_for_display;
use belljar_common::{Context, Error, ErrorKind, LogError, Result, logging};
use belljar_policy::{Access, HostEnvironment, Plan, Rule};
use belljar_sys::linux::network::bring_up_loopback;
use belljar_sys::linux::seccomp::install_seccomp_filter;
use belljar_sys::linux::signal::{SignalReceiver, restore_default_action};
use rustix::fs::{FileType, Mode, OFlags};
use rustix::process::{
    DumpableBehavior, Pid, Signal, WaitOptions, kill_process, kill_process_group,
};

use super::apply_mounts::{InodeId, MountApplier, PreparedMount, prepare_mount, prepare_mounts};
use super::command::{SpawnOptions, spawn_command};
use super::glob_scanner::GlobScanner;
use super::messages::{ExitReason, InitEvent, InitRequest};
use super::mount_monitor::MountMonitor;
use super::mount_specs::{MountSpec, is_in_dev};
use super::proxy::ProxyConnector;
use super::stdin_file::ReadOnlyStdin;
use super::streams::{CommandStreams, release_standard_streams};
use super::system_mounts::{mount_dev, mount_proc, mount_x11_socket_directory};
use crate::runtimes::namespaces::channel::Channel;
use crate::runtimes::namespaces::mount;
use crate::runtimes::namespaces::mount_client::MountLease;
use crate::runtimes::namespaces::poll::{poll_descriptors, request_readable};
use crate::runtimes::namespaces::process::{set_process_name, yield_to_supervisor};
use crate::runtimes::namespaces::rootfs::RunNamespaces;
use crate::runtimes::namespaces::run_directory::populate_run_directory;
use crate::runtimes::namespaces::seccomp::build_seccomp_filter;
use crate::runtimes::namespaces::url_forwarding::UrlReceiver;

/// The time between `SIGTERM` and `SIGKILL` for a command that has timed out.
const TERMINATION_GRACE_PERIOD: Duration = Duration::from_secs(3);

/// The state that the init inherits from the supervisor.
pub struct InitProcess<'a> {
    pub host: &'a HostEnvironment,
    pub plan: &'a Plan,
    /// The plan's rules, and a rule for each path that matched a deny pattern at the start.
    pub rules: &'a [Rule],
    pub mount_specs: &'a [MountSpec],
    pub streams: &'a CommandStreams,
    pub lease: &'a MountLease,
    pub run_namespaces: RunNamespaces,
    pub supervisor: Channel,
    pub proxy_connector: Option<ProxyConnector>,
    pub cgroup_procs_fd: Option<BorrowedFd<'a>>,
}

impl InitProcess<'_> {
    /// The main function of the forked process.
    pub fn run_main(self, glob_scanner: Option<GlobScanner<'_>>) {
        let mut read_only_stdin = None;
        let result = self.run_command(&mut read_only_stdin, glob_scanner);
        kill_all_processes();
        if let Some(stdin) = &read_only_stdin {
            stdin.restore_position();
        }
        tracing::debug!(?result, "all processes of the run have exited");

        // Exiting is slow, because the kernel first destroys the namespaces. So the streams are
        // released and the result is sent before that.
        release_standard_streams();
        match result.transpose() {
            Some(result) => {
                self.send_event(&InitEvent::Finished(result));
                yield_to_supervisor();
            }
            None => self.streams.restore_host_terminal(),
        }
    }

    /// Sets up the box and runs the command. Returns `None` if the supervisor has exited.
    fn run_command(
        &self,
        read_only_stdin: &mut Option<ReadOnlyStdin>,
        glob_scanner: Option<GlobScanner<'_>>,
    ) -> Result<Option<ExitReason>> {
        // The memory of this process holds the environment variables that the command must not see.
        rustix::process::set_dumpable_behavior(DumpableBehavior::NotDumpable)
            .context("make the box's init non-dumpable")?;
        set_process_name(c"belljar-init");

        // The proxy starts in the network namespace while this process mounts.
        if !self.plan.network.access.is_open() {
            bring_up_loopback().context("bring up the box's loopback")?;
        }
        if let Some(proxy_connector) = &self.proxy_connector {
            proxy_connector.send_network_namespace()?;
        }
        let mount_applier = self.set_up_mounts(read_only_stdin)?;
        // A rule may have covered the FIFO.
        let url_receiver = UrlReceiver::open().log_error("open the URL FIFO");
        if let Some(proxy_connector) = &self.proxy_connector {
            proxy_connector.wait_until_ready()?;
        }

        let log_stream = open_log_stream();
        let pty =
            self.streams.connect(&self.supervisor).context("connect the command's streams")?;
        restrict_system_calls()?;
        restore_default_action(Signal::CHILD);
        let child_signals = SignalReceiver::new(&[Signal::CHILD]).context("listen for signals")?;

        let Some(InitRequest::StartCommand) = self.supervisor.receive_message() else {
            return Ok(None);
        };
        let options = SpawnOptions {
            user_namespace: self.lease.namespaces.user_namespace_for_command(),
            cgroup_procs_fd: self.cgroup_procs_fd,
            new_process_group: !self.streams.shares_terminal(),
            controlling_terminal: pty.as_ref().map(OwnedFd::as_fd),
            signal_mask: child_signals.previous_mask(),
        };
        let command_pid = spawn_command(self.plan, &options)?;
        // The command has inherited its standard error, so the log can return to the supervisor's.
        if let Some(log_stream) = log_stream {
            rustix::stdio::dup2_stderr(log_stream).log_error("restore the log stream");
        }
        tracing::debug!(%command_pid, "started the command");

        let box_directory = &self.plan.box_directory;
        let mut monitor =
            MountMonitor::new(self.rules, glob_scanner, box_directory, self.lease, mount_applier);
        let result = self.run_event_loop(command_pid, &child_signals, &mut monitor, url_receiver);
        if !self.plan.deny_patterns.is_empty() {
            kill_all_processes();
            for path in monitor.into_new_matches() {
                self.send_event(&InitEvent::DeniedPathCreated(path.into()));
            }
        }
        result
    }

    /// Moves this process into the run's namespaces, and mounts the rules there.
    fn set_up_mounts(&self, read_only_stdin: &mut Option<ReadOnlyStdin>) -> Result<MountApplier> {
        let operation = "enter the box";

        // In the supervisor's mount namespace: identify the files that the user has made writable.
        let writable_specs =
            self.mount_specs.iter().filter(|spec| spec.access == Access::ReadWrite);
        let expected_ids: Vec<_> =
            writable_specs.map(|spec| InodeId::of_path(&spec.path)).collect();
        let console_spec = self.streams.build_console_spec();

        // In the box's `host` namespace: clone the source of each mount.
        mount::enter_namespace(&self.lease.namespaces.host).context(operation)?;
        *read_only_stdin = ReadOnlyStdin::reopen().context("make standard input read-only")?;
        let mut mounts = prepare_mounts(self.mount_specs)?;
        let writable_mounts = mounts.iter().filter(|mount| mount.spec.access == Access::ReadWrite);
        for (mount, expected_id) in writable_mounts.zip(expected_ids) {
            check_mount_source(mount, expected_id)?;
        }
        // Only a program that asks for the name of its terminal needs this mount.
        if let Some(console_spec) = &console_spec {
            mounts.extend(prepare_mount(console_spec).log_error("clone the terminal device"));
        }

        // In the run's namespaces: mount the system directories, and then the rules.
        self.run_namespaces.enter().context(operation)?;
        let mount_applier = MountApplier::new().context(operation)?;
        mount_proc()?;
        if self.mount_specs.iter().any(|spec| spec.grants_access() && is_in_dev(&spec.path)) {
            mount_dev().context("set up /dev in the box")?;
        }
        populate_run_directory(self.host, self.plan).context("set up /run in the box")?;
        mount_applier.apply_mounts(mounts)?;
        if self.plan.hosts_desktop {
            mount_x11_socket_directory()?;
        }

        let project = self.plan.project();
        rustix::process::chdir(project)
            .context(format_args!("enter {}", escape_for_display(project)))?;
        Ok(mount_applier)
    }

    /// Runs until the command has exited or timed out. Returns `None` if the supervisor has exited.
    fn run_event_loop(
        &self,
        command_pid: Pid,
        child_signals: &SignalReceiver,
        monitor: &mut MountMonitor<'_>,
        mut url_receiver: Option<UrlReceiver>,
    ) -> Result<Option<ExitReason>> {
        let timeout = self.plan.limits.timeout.as_ref();
        let mut deadline = timeout.map(|timeout| Instant::now() + timeout.value);
        let mut has_timed_out = false;
        loop {
            let mut requests =
                vec![request_readable(child_signals), request_readable(&self.supervisor)];
            requests.extend(url_receiver.as_ref().map(request_readable));
            requests.extend(monitor.poll_requests());
            let wake_time = monitor.next_wake_time().into_iter().chain(deadline).min();
            let poll_timeout = wake_time.map(|time| time.saturating_duration_since(Instant::now()));

            let mut readiness = poll_descriptors(&requests, poll_timeout).into_iter();
            let mut is_next_ready = || readiness.next().unwrap_or(false);
            let has_child_event = is_next_ready();
            let has_request = is_next_ready();
            if let Some(url_receiver) = &mut url_receiver
                && is_next_ready()
            {
                for url in url_receiver.receive_urls() {
                    self.send_event(&InitEvent::UrlRequested(url));
                }
            }
            if has_child_event {
                child_signals.try_receive();
                if let Some(exit_reason) = self.reap_children(command_pid) {
                    return Ok(Some(if has_timed_out {
                        ExitReason::TimedOut
                    } else {
                        exit_reason
                    }));
                }
            }
            if has_request {
                let Some(request) = self.supervisor.receive_message() else { return Ok(None) };
                self.handle_request(&request, command_pid);
            }
            if deadline.is_some_and(|deadline| deadline <= Instant::now()) {
                if has_timed_out {
                    return Ok(Some(ExitReason::TimedOut));
                }
                has_timed_out = true;
                signal_all_processes(Signal::TERM);
                signal_all_processes(Signal::CONT);
                deadline = Some(Instant::now() + TERMINATION_GRACE_PERIOD);
                tracing::info!("the timeout has elapsed; sent SIGTERM to all processes");
            }
            monitor.handle_events(readiness)?;
        }
    }

    /// Reaps the processes that have exited. Returns the command's result if it is one of them.
    fn reap_children(&self, command_pid: Pid) -> Option<ExitReason> {
        let options = WaitOptions::NOHANG | WaitOptions::UNTRACED;
        while let Ok(Some((pid, status))) = rustix::process::wait(options) {
            if pid != command_pid {
                continue;
            }
            if let Some(signal) = status.stopping_signal() {
                self.send_event(&InitEvent::CommandStopped(signal));
            } else if let Some(exit_code) = status.exit_status() {
                return Some(ExitReason::Exited(exit_code));
            } else {
                return status.terminating_signal().map(ExitReason::Killed);
            }
        }
        None
    }

    fn handle_request(&self, request: &InitRequest, command_pid: Pid) {
        let (signal_number, is_for_group) = match *request {
            InitRequest::StartCommand => return,
            InitRequest::SignalProcess(signal_number) => (signal_number, false),
            // A command that shares the terminal has no process group of its own.
            InitRequest::SignalGroup(signal_number) => {
                (signal_number, !self.streams.shares_terminal())
            }
        };
        let Some(signal) = Signal::from_named_raw(signal_number) else { return };
        if is_for_group && kill_process_group(command_pid, signal).is_ok() {
            return;
        }
        kill_process(command_pid, signal).log_error("signal the command");
    }

    /// If the supervisor has exited, the event loop detects that at the end of the channel.
    fn send_event(&self, event: &InitEvent) {
        self.supervisor.send_message(event).log_error("send an event to the supervisor");
    }
}

/// If logging is enabled, returns a close-on-exec descriptor for the supervisor's standard error
/// whose writes never block.
///
/// The command can fill a pipe that it shares with the log, and a blocked init would stop enforcing
/// the timeout and the rules. Lines that do not fit are lost instead.
fn open_log_stream() -> Option<OwnedFd> {
    if !logging::is_enabled() {
        return None;
    }
    let stderr = rustix::stdio::stderr();
    let is_regular_file =
        rustix::fs::fstat(stderr).is_ok_and(|stat| FileType::from_raw_mode(stat.st_mode).is_file());
    if is_regular_file {
        return stderr.try_clone_to_owned().log_error("duplicate standard error");
    }
    // A duplicate would share `O_NONBLOCK` with the command. A socket cannot be reopened.
    let flags = OFlags::WRONLY | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let open = |path: &str| {
        rustix::fs::open(path, flags, Mode::empty()).log_error(format_args!("log to {path}"))
    };
    open("/proc/self/fd/2").or_else(|| open("/dev/null"))
}

/// Sets `no_new_privs` and installs the seccomp filter, both of which the command inherits.
fn restrict_system_calls() -> Result<()> {
    let build_error = |error: std::io::Error| {
        Error::io("install the seccomp filter", error)
            .with_kind(ErrorKind::Unsupported)
            .with_hint("run `belljar doctor`")
    };
    rustix::thread::set_no_new_privs(true).map_err(|error| build_error(error.into()))?;
    install_seccomp_filter(&build_seccomp_filter()).map_err(build_error)
}

/// Checks that `mount` is the file that the supervisor sees at that path. The box's `host` namespace
/// can lack a mount that was created while the box was in use.
fn check_mount_source(mount: &PreparedMount<'_>, expected_id: Option<InodeId>) -> Result<()> {
    if mount.get_source_id() == expected_id {
        return Ok(());
    }
    let path = escape_for_display(&mount.spec.path);
    Err(Error::new(ErrorKind::Busy, format!("{path} is on a mount that the box's other runs lack"))
        .with_hint("wait for those runs to end"))
}

/// Sends `signal` to every other process of the run. Returns whether there was any.
fn signal_all_processes(signal: Signal) -> bool {
    // For group 1, `kill` signals every process but the caller. An init sees only its own namespace.
    rustix::process::getpid().is_init() && kill_process_group(Pid::INIT, signal).is_ok()
}

/// Kills and reaps every other process of the run.
fn kill_all_processes() {
    while signal_all_processes(Signal::KILL) && rustix::process::wait(WaitOptions::empty()).is_ok()
    {
        while let Ok(Some(_)) = rustix::process::wait(WaitOptions::NOHANG) {}
    }
}

//! The process that the user started. It stays on the host, and represents the command there.

use std::time::Duration;

use belljar_common::{Context, LogError, Result};
use belljar_policy::BoxDirectory;
use belljar_sys::linux::session::is_session_leader;
use belljar_sys::linux::signal::{
    ReceivedSignal, SignalReceiver, SignalSet, restore_default_action,
};
use rustix::process::{Signal, getpid, kill_current_process_group, kill_process};

use super::host_services::HostServices;
use super::messages::{ExitReason, InitEvent, InitRequest};
use super::relay::TerminalRelay;
use super::streams::CommandStreams;
use crate::outcome::Outcome;
use crate::runtimes::namespaces::channel::Channel;
use crate::runtimes::namespaces::mount_client::MountLease;
use crate::runtimes::namespaces::poll::{poll_descriptors, request_readable};

/// The signals that are meant for the command, or that concern its terminal.
const FORWARDED_SIGNALS: &[Signal] = &[
    Signal::HUP,
    Signal::INT,
    Signal::QUIT,
    Signal::TERM,
    Signal::USR1,
    Signal::USR2,
    Signal::ALARM,
    Signal::WINCH,
    Signal::CONT,
];

pub struct Supervisor {
    init: Channel,
    lease: MountLease,
    relay: TerminalRelay,
    /// The helper in the command's terminal window, if the run opened a window.
    window_helper: Option<Channel>,
    /// Whether the terminal sends its signals to the command directly.
    shares_terminal: bool,
    /// Whether this process has received a `SIGTSTP` that has not yet stopped the command.
    is_stop_requested: bool,
    has_mount_server: bool,
}

/// The result of one poll.
struct SupervisorEvents {
    has_signal: bool,
    has_init_event: bool,
    has_mount_server_exited: bool,
    has_window_event: bool,
    /// The readiness of the relay's poll requests.
    relay_readiness: std::vec::IntoIter<bool>,
}

impl Supervisor {
    /// Takes the host's terminal from `streams`, and closes the command's ends of the streams.
    pub fn new(
        init: Channel,
        lease: MountLease,
        streams: CommandStreams,
        mut relay: TerminalRelay,
        window_helper: Option<Channel>,
    ) -> Self {
        let shares_terminal = streams.shares_terminal();
        if let CommandStreams::Pty { host_terminal, .. } = streams {
            relay.host_terminal = Some(host_terminal);
        }
        Self {
            init,
            lease,
            relay,
            window_helper,
            shares_terminal,
            is_stop_requested: false,
            has_mount_server: true,
        }
    }

    /// Starts the command and waits until it has exited. Returns `None` if the init was killed.
    pub fn supervise_command(
        &mut self,
        box_directory: &BoxDirectory,
        services: &mut HostServices<'_>,
    ) -> Result<Option<ExitReason>> {
        let stop_signals = if self.shares_terminal { &[][..] } else { &[Signal::TSTP] };
        let signals = SignalReceiver::new(&[FORWARDED_SIGNALS, stop_signals].concat())
            .context("listen for signals")?;
        self.relay.enter_raw_mode();
        self.send_request(&InitRequest::StartCommand);
        let result = self.run_event_loop(&signals, box_directory, services);
        self.relay.leave_raw_mode();
        // A signal that arrived too late for the command must not terminate this process instead.
        while let Some(received) = signals.try_receive() {
            self.forward_signal(received);
        }
        result
    }

    /// Returns whether the user typed Ctrl-C on this process's own terminal.
    pub fn was_interrupted(&self) -> bool {
        self.relay.was_interrupted && self.window_helper.is_none()
    }

    fn run_event_loop(
        &mut self,
        signals: &SignalReceiver,
        box_directory: &BoxDirectory,
        services: &mut HostServices<'_>,
    ) -> Result<Option<ExitReason>> {
        loop {
            let relay_timeout = self.relay.update_input_state().unwrap_or(Duration::MAX);
            let services_timeout = services.run_due_tasks();
            let events = self.wait_for_events(signals, relay_timeout.min(services_timeout));

            // A signal can stop this process, and input that was ready may then be the shell's to
            // read. So the other events are polled again.
            if events.has_signal
                && let Some(received) = signals.try_receive()
            {
                self.forward_signal(received);
                continue;
            }
            if self.relay.copy_ready_streams(events.relay_readiness).is_err() {
                self.handle_hangup();
            }
            if events.has_window_event {
                self.handle_window_event();
            }
            if events.has_mount_server_exited {
                // This run needs no server. Without one, other runs wait until this run has ended.
                let result = self.lease.replace_server(box_directory);
                self.has_mount_server = result.log_error("replace the mount server").is_some();
            }
            if !events.has_init_event {
                continue;
            }
            let Some((event, fds)) = self.init.receive_message_with_fds() else { return Ok(None) };
            match event {
                InitEvent::PtyCreated => {
                    for pty_master in fds {
                        self.relay.connect_pty(pty_master).context("relay the terminal")?;
                    }
                }
                InitEvent::CommandStopped(signal) => self.stop_with_command(signal),
                InitEvent::UrlRequested(url) => services.open_url(&url),
                InitEvent::DeniedPathCreated(path) => services.record_denied_path(path.into()),
                InitEvent::Finished(result) => return result.map(Some),
            }
        }
    }

    fn wait_for_events(&self, signals: &SignalReceiver, timeout: Duration) -> SupervisorEvents {
        let mut requests = Vec::with_capacity(8);
        requests.push(request_readable(signals));
        requests.push(request_readable(&self.init));
        if self.has_mount_server {
            requests.push(request_readable(&self.lease.server));
        }
        requests.extend(self.window_helper.as_ref().map(request_readable));
        requests.extend(self.relay.poll_requests());

        let mut readiness = poll_descriptors(&requests, Some(timeout)).into_iter();
        let mut is_next_ready = || readiness.next().unwrap_or(false);
        let has_signal = is_next_ready();
        let has_init_event = is_next_ready();
        let has_mount_server_exited = self.has_mount_server && is_next_ready();
        let has_window_event = self.window_helper.is_some() && is_next_ready();
        SupervisorEvents {
            has_signal,
            has_init_event,
            has_mount_server_exited,
            has_window_event,
            relay_readiness: readiness,
        }
    }

    /// The helper sends a message when its window is resized, and exits when the window is closed.
    fn handle_window_event(&mut self) {
        if self.window_helper.as_ref().and_then(Channel::receive_message::<bool>).is_some() {
            self.relay.sync_window_size();
        } else {
            self.window_helper = None;
            self.handle_hangup();
        }
    }

    /// Hangs up the command's terminal, because the user's terminal has hung up.
    fn handle_hangup(&mut self) {
        tracing::debug!("the terminal has hung up");
        self.signal_command_group(Signal::HUP);
        self.relay = TerminalRelay::default();
    }

    fn forward_signal(&mut self, received: ReceivedSignal) {
        let ReceivedSignal { signal, is_from_kernel } = received;
        tracing::trace!(?signal, is_from_kernel, "received a signal");
        let is_from_keyboard = is_from_kernel && [Signal::INT, Signal::QUIT].contains(&signal);
        if is_from_keyboard && signal == Signal::INT {
            self.relay.was_interrupted = true;
        }
        match signal {
            Signal::WINCH => self.relay.sync_window_size(),
            Signal::CONT => {
                self.relay.invalidate_raw_mode();
                self.signal_command_group(signal);
            }
            Signal::TSTP => {
                self.is_stop_requested = true;
                self.signal_command_group(signal);
            }
            _ if is_from_keyboard && self.shares_terminal => {}
            _ if is_from_kernel && signal != Signal::ALARM => self.signal_command_group(signal),
            _ => self.send_request(&InitRequest::SignalProcess(signal.as_raw())),
        }
    }

    /// Stops this process, so that the user's shell sees that the command has stopped. Returns when
    /// the shell resumes the job.
    fn stop_with_command(&mut self, signal_number: i32) {
        let was_requested = std::mem::take(&mut self.is_stop_requested);
        let Some(signal) = Signal::from_named_raw(signal_number) else { return };
        if !was_requested && self.relay.host_terminal.is_none() {
            return;
        }
        if self.window_helper.is_none() {
            self.relay.leave_raw_mode();
            let previous_mask = SignalSet::new(&[signal]).unblock();
            let result = if was_requested || signal == Signal::STOP {
                kill_process(getpid(), signal)
            } else {
                // A raw terminal did not send Ctrl-Z to the rest of the job, such as a calling script.
                kill_current_process_group(signal)
            };
            result.log_error("stop the supervisor");
            previous_mask.set_as_mask();
            self.relay.enter_raw_mode();
        }
        // Without a job-control shell this process does not stop, and receives no `SIGCONT`.
        self.signal_command_group(Signal::CONT);
    }

    fn signal_command_group(&self, signal: Signal) {
        self.send_request(&InitRequest::SignalGroup(signal.as_raw()));
    }

    /// If the init has exited, the event loop detects that at the end of the channel.
    fn send_request(&self, request: &InitRequest) {
        self.init.send_message(request).log_error("send a request to the init");
    }
}

/// Terminates this process in the same way as the command.
pub fn exit_with_outcome(outcome: &Outcome) -> ! {
    // A shell continues its script unless it receives `SIGINT` too, and its child dies of that signal.
    if outcome.interrupted && !is_session_leader() {
        restore_default_action(Signal::INT);
        SignalSet::new(&[Signal::INT]).unblock();
        kill_current_process_group(Signal::INT).log_error("interrupt the calling job");
    }
    std::process::exit(outcome.status)
}

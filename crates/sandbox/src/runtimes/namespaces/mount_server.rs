//! The mount server (`belljar-keeper`): one process per box, which holds the box's mounts and
//! passes them to each run.
//!
//! Two mounts of one overlay would be inconsistent, so runs must share a mount. Unmounting syncs
//! the whole disk, so it should happen while no user waits. The server exits when it is idle.

use std::ffi::CStr;
use std::ops::ControlFlow;
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use belljar_common::{Error, LogError, Result, exit_code};
use belljar_policy::BoxDirectory;

use super::box_overlay::NamespaceOverlay;
use super::box_paths::BoxPaths;
use super::channel::{Channel, ChannelListener};
use super::mount_protocol::{
    MountRequest, MountRequirements, MountResponse, get_compatibility_key,
};
use super::poll::{poll_descriptors, request_readable, wait_until_readable};
use super::process::{LogDestination, detach_process, yield_to_supervisor};
use super::rootfs::{BoxNamespaces, MountAliases, PathHints, RootFilesystem, RunNamespaces};
use crate::baselines::Baselines;

const PROCESS_NAME: &CStr = c"belljar-keeper";
const IDLE_TIMEOUT: Duration = Duration::from_secs(5);
/// The longest time for which a running command sees a file that the host has replaced.
const REFRESH_INTERVAL: Duration = Duration::from_secs(1);
/// A run that lasts longer than this can leave many cached lookups.
const LONG_RUN_THRESHOLD: Duration = Duration::from_millis(20);
/// The longest time for which an update of the baselines delays a client.
const MAX_CLIENT_DELAY: Duration = Duration::from_micros(300);
/// During runs, the pause between two updates of the baselines is this multiple of the duration
/// of one, which bounds the cost of a large overlay.
const BASELINE_BACKOFF_FACTOR: u32 = 200;

/// The main function of a forked process that mounts the box, and then serves `first_client`.
pub fn run_new_server(
    box_directory: &BoxDirectory,
    path_hints: &PathHints,
    listener: ChannelListener,
    first_client: Channel,
) {
    detach_process(PROCESS_NAME, LogDestination::File(&box_directory.mount_server_log()));
    let rootfs = match RootFilesystem::build(box_directory, path_hints) {
        Ok(rootfs) => rootfs,
        Err(error) => return send_failure(&first_client, error),
    };
    tracing::info!(pid = std::process::id(), project = ?box_directory.project, "mounted the box");
    let mut server = MountServer::new(box_directory, listener, rootfs);
    server.pending_clients.push(first_client);
    server.is_newly_mounted = true;
    server.run_event_loop();
}

/// The main function of a forked process that takes over the mounts that `active_run` uses.
pub fn run_replacement_server(
    box_directory: &BoxDirectory,
    namespaces: BoxNamespaces,
    aliases: MountAliases,
    listener: ChannelListener,
    active_run: Channel,
) {
    detach_process(PROCESS_NAME, LogDestination::File(&box_directory.mount_server_log()));
    let rootfs = RootFilesystem::adopt(box_directory, namespaces, aliases);
    let Some(rootfs) = rootfs.log_error("take over the box's mounts") else { return };
    tracing::info!(pid = std::process::id(), "took over the box's mounts");
    let mut server = MountServer::new(box_directory, listener, rootfs);
    server.active_runs.push(active_run);
    server.run_event_loop();
}

/// The fields drop in this order, so that no client waits for `rootfs` to be unmounted.
struct MountServer {
    listener: ChannelListener,
    /// The connections whose request has not been read.
    pending_clients: Vec<Channel>,
    /// The connections that hold a lease.
    active_runs: Vec<Channel>,
    rootfs: RootFilesystem,
    overlay: NamespaceOverlay,
    /// Whether the mounts were just created for the first client, and so need no update.
    is_newly_mounted: bool,
    /// The earliest time of the next periodic update of the baselines.
    next_baseline_update: Instant,
}

/// The result of one poll.
struct ServerEvents {
    has_finished_runs: bool,
    /// The clients that have sent a request or disconnected.
    ready_clients: Vec<Channel>,
    has_new_connection: bool,
    /// Only an idle server polls for this.
    have_host_mounts_changed: bool,
}

impl MountServer {
    fn new(
        box_directory: &BoxDirectory,
        listener: ChannelListener,
        rootfs: RootFilesystem,
    ) -> Self {
        Self {
            listener,
            pending_clients: Vec::new(),
            active_runs: Vec::new(),
            rootfs,
            overlay: NamespaceOverlay::new(box_directory),
            is_newly_mounted: false,
            next_baseline_update: Instant::now(),
        }
    }

    /// Serves runs until the server has been idle for [`IDLE_TIMEOUT`], or is unused and outdated
    /// or asked to exit.
    fn run_event_loop(mut self) {
        loop {
            self.rootfs.close_deferred_fds();
            let is_idle = self.active_runs.is_empty() && self.pending_clients.is_empty();
            let events = self.wait_for_events(is_idle);
            if events.have_host_mounts_changed {
                tracing::info!("exiting: the host's mounts have changed");
                return;
            }
            if is_idle && !events.has_new_connection {
                tracing::info!("exiting: the idle timeout has elapsed");
                self.rootfs.clear_work_directories();
                return;
            }

            if events.has_new_connection {
                self.pending_clients.extend(self.listener.try_accept());
            }
            if events.has_finished_runs {
                tracing::debug!(active_runs = self.active_runs.len(), "a run has finished");
                self.run_post_run_tasks();
            } else if !events.has_new_connection && events.ready_clients.is_empty() {
                self.run_periodic_tasks();
            }
            for client in events.ready_clients {
                if self.handle_request(client).is_break() {
                    return;
                }
            }
        }
    }

    /// Polls once, and removes the finished runs and the ready clients from their lists.
    fn wait_for_events(&mut self, is_idle: bool) -> ServerEvents {
        let channels = self.active_runs.iter().chain(&self.pending_clients);
        let mut requests: Vec<_> = channels.map(request_readable).collect();
        requests.push(request_readable(&self.listener));
        if is_idle {
            // An idle server must not keep a disk from being ejected.
            requests.extend(self.rootfs.host_mounts_poll_request());
        }
        let timeout = if is_idle { IDLE_TIMEOUT } else { REFRESH_INTERVAL };
        let mut readiness = poll_descriptors(&requests, Some(timeout)).into_iter();
        let mut is_next_ready = || readiness.next().unwrap_or(false);

        let previous_run_count = self.active_runs.len();
        self.active_runs.retain(|_| !is_next_ready());
        let has_finished_runs = self.active_runs.len() < previous_run_count;
        let ready_clients = self.pending_clients.extract_if(.., |_| is_next_ready()).collect();
        let has_new_connection = is_next_ready();
        let have_host_mounts_changed = is_next_ready();
        ServerEvents {
            has_finished_runs,
            ready_clients,
            has_new_connection,
            have_host_mounts_changed,
        }
    }

    /// Does the work that is due after a run, unless that would delay the next run.
    fn run_post_run_tasks(&mut self) {
        yield_to_supervisor();
        self.rootfs.prepare_run_namespaces();
        self.update_baselines();
        let was_long_run = self.rootfs.last_refresh_time().elapsed() > LONG_RUN_THRESHOLD;
        if self.active_runs.is_empty() && was_long_run && !self.has_waiting_client() {
            // Dropping the cached lookups now saves the next run that time.
            self.refresh_overlays();
        }
    }

    fn run_periodic_tasks(&mut self) {
        self.refresh_overlays();
        if Instant::now() >= self.next_baseline_update {
            let start_time = Instant::now();
            self.update_baselines();
            let pause = start_time.elapsed() * BASELINE_BACKOFF_FACTOR;
            self.next_baseline_update = Instant::now() + pause;
        }
    }

    fn refresh_overlays(&mut self) {
        self.rootfs.refresh_overlays().log_error("refresh the overlays");
    }

    fn update_baselines(&self) {
        let start_time = Instant::now();
        let should_abort = || start_time.elapsed() > MAX_CLIENT_DELAY && self.has_waiting_client();
        Baselines::update(&self.overlay, should_abort);
    }

    fn has_waiting_client(&self) -> bool {
        !self.pending_clients.is_empty() || wait_until_readable(&self.listener, Duration::ZERO)
    }

    /// Reads one request. Returns `Break` if the server must exit.
    fn handle_request(&mut self, client: Channel) -> ControlFlow<()> {
        let is_newly_mounted = std::mem::take(&mut self.is_newly_mounted);
        let is_unused = self.active_runs.is_empty();
        let requirements = match client.receive_message() {
            Some(MountRequest::AcquireLease(requirements))
                if requirements.compatibility_key == get_compatibility_key() =>
            {
                requirements
            }
            _ if is_unused => {
                tracing::info!("exiting: a client needs the box unmounted");
                // The client may delete the box's files, and a cached lookup would pin their space.
                self.refresh_overlays();
                return ControlFlow::Break(());
            }
            _ => {
                let message = "the box is in use by another version of belljar, or another group";
                let response = MountResponse::Incompatible {
                    message: message.into(),
                    hint: Some("wait for those runs to end".into()),
                    exit_code: exit_code::FAILED,
                };
                client.send_message(&response).log_error("reject an incompatible client");
                return ControlFlow::Continue(());
            }
        };

        let has_host_changed =
            !is_newly_mounted && self.rootfs.detect_host_changes(requirements.mount_namespace_id);
        if is_unused && (has_host_changed || self.rootfs.is_stale()) {
            tracing::info!("exiting: the mounts are outdated, and the client will mount again");
            return ControlFlow::Break(());
        }
        match self.prepare_mounts(&requirements, is_newly_mounted, has_host_changed) {
            Ok(run_namespaces) => self.grant_lease(client, &run_namespaces),
            Err(error) => send_failure(&client, error),
        }
        ControlFlow::Continue(())
    }

    fn prepare_mounts(
        &mut self,
        requirements: &MountRequirements,
        is_newly_mounted: bool,
        has_host_changed: bool,
    ) -> Result<RunNamespaces> {
        if !is_newly_mounted {
            self.rootfs.update_mounts(&requirements.path_hints, has_host_changed)?;
        }
        if requirements.needs_project_overlay {
            self.rootfs.mount_project_overlay()?;
        }
        self.rootfs.take_run_namespaces()
    }

    fn grant_lease(&mut self, client: Channel, run_namespaces: &RunNamespaces) {
        let namespaces = self.rootfs.namespaces();
        let response = MountResponse::LeaseGranted {
            is_root: namespaces.is_root,
            aliases: self.rootfs.aliases().clone(),
        };
        let fds = [&namespaces.fds()[..], &run_namespaces.fds(), &[self.listener.as_fd()]].concat();
        if client.send_message_with_fds(&response, &fds).log_error("send a lease").is_some() {
            self.active_runs.push(client);
            tracing::debug!(active_runs = self.active_runs.len(), "granted a lease");
        }
    }
}

fn send_failure(client: &Channel, error: Error) {
    tracing::warn!(error = error.message, "cannot provide the box's mounts");
    client.send_message(&MountResponse::Failed(error)).log_error("send an error response");
}

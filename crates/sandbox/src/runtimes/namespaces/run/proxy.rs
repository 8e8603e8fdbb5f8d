//! The process that connects a run's network namespace to the host's.
//!
//! The supervisor cannot do that: a proxy has threads, and a process with threads cannot fork.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};

use belljar_common::{Context, Error, ErrorKind, LogError, Result};
use belljar_policy::{NetworkAccess, NetworkPlan};
use belljar_proxy::{BlockedConnection, Proxy};
use belljar_sys::linux::process::{ForkOptions, fork_process};
use rustix::process::Pid;
use rustix::thread::UnshareFlags;
use serde::{Deserialize, Serialize};

use crate::runtimes::namespaces::channel::Channel;
use crate::runtimes::namespaces::process::{LogDestination, detach_process, reap_child};
use crate::runtimes::namespaces::rootfs::BoxNamespaces;

/// A message from the supervisor.
#[derive(Serialize, Deserialize)]
enum ProxyRequest {
    /// The response is whether the port was published.
    PublishPort(u16),
    /// The response is one message per blocked connection, and then the end of the channel.
    Finish,
}

/// The supervisor's handle on the proxy process, which exits when this value is dropped.
pub struct ProxyProcess {
    channel: Channel,
    pid: Pid,
}

/// The init's channel to the proxy process.
pub struct ProxyConnector(Channel);

/// Starts the proxy process, if `network` has an allowlist or a published port.
pub fn start_proxy_if_required(
    network: &NetworkPlan,
    namespaces: &BoxNamespaces,
) -> io::Result<Option<(ProxyProcess, ProxyConnector)>> {
    if !matches!(network.access, NetworkAccess::Only(_)) && network.published_ports.is_empty() {
        return Ok(None);
    }
    let (supervisor_end, to_supervisor) = Channel::pair()?;
    let (init_end, to_init) = Channel::pair()?;
    let options = ForkOptions {
        user_namespace: namespaces.user_namespace_for_mounting(),
        new_namespaces: UnshareFlags::empty(),
        inherited_fds: &[to_supervisor.as_fd().as_raw_fd(), to_init.as_fd().as_raw_fd()],
    };
    let pid = fork_process(options, move || {
        detach_process(c"belljar-proxy", LogDestination::ParentStderr);
        serve_run(network, &to_supervisor, &to_init).log_error("respond to the run");
    })?;
    Ok(Some((ProxyProcess { channel: supervisor_end, pid }, ProxyConnector(init_end))))
}

/// The main function of the proxy process. Returns early if the init or the supervisor has exited.
fn serve_run(network: &NetworkPlan, supervisor: &Channel, init: &Channel) -> io::Result<()> {
    let network_namespace =
        init.receive_message_with_fds::<bool>().and_then(|(_, mut fds)| fds.pop());
    let Some(network_namespace) = network_namespace else { return Ok(()) };
    let proxy = match start_proxy(network, network_namespace) {
        Ok(proxy) => proxy,
        Err(error) => return init.send_message(&Result::<()>::Err(error)),
    };
    tracing::info!(pid = std::process::id(), "the proxy is ready");
    init.send_message(&Result::<()>::Ok(()))?;

    loop {
        match supervisor.receive_message() {
            Some(ProxyRequest::PublishPort(port)) => {
                let result = proxy.publish(port).log_error(format_args!("publish port {port}"));
                supervisor.send_message(&result.is_some())?;
            }
            Some(ProxyRequest::Finish) => break,
            None => return Ok(()),
        }
    }
    let blocked_connections = proxy.finish();
    tracing::info!(blocked_count = blocked_connections.len(), "the proxy has finished");
    for blocked_connection in &blocked_connections {
        supervisor.send_message(blocked_connection)?;
    }
    Ok(())
}

fn start_proxy(network: &NetworkPlan, network_namespace: OwnedFd) -> Result<Proxy> {
    let proxy = Proxy::start(network_namespace, network.access.allow_list()).map_err(|error| {
        Error::io("connect the box to its proxy", error).with_hint("run `belljar doctor`")
    })?;
    for port in network.published_ports.iter().map(|port| port.value) {
        proxy.publish(port).map_err(|error| {
            let hint = match error.kind() {
                io::ErrorKind::AddrInUse => {
                    "stop the program that listens there, or use another port"
                }
                _ => "use a port of 1024 or above",
            };
            Error::io(format_args!("publish port {port}"), error).with_hint(hint)
        })?;
    }
    Ok(proxy)
}

impl ProxyProcess {
    /// Publishes one more port unless it is in use, and waits until the proxy has tried.
    pub fn publish_port(&self, port: u16) {
        let result = self.channel.send_message(&ProxyRequest::PublishPort(port));
        if result.log_error("send a request to the proxy").is_some() {
            let is_published = self.channel.receive_message::<bool>();
            tracing::debug!(port, is_published, "requested a callback port");
        }
    }

    /// Waits until the proxy has released its published ports. Returns the blocked connections.
    pub fn finish(self) -> Vec<BlockedConnection> {
        self.channel.send_message(&ProxyRequest::Finish).log_error("stop the proxy");
        let blocked_connections = std::iter::from_fn(|| self.channel.receive_message()).collect();
        reap_child(self.pid);
        blocked_connections
    }
}

impl ProxyConnector {
    /// Sends the network namespace of this process to the proxy.
    pub fn send_network_namespace(&self) -> Result<()> {
        let operation = "send the box's network namespace to its proxy";
        let namespace = File::open("/proc/self/ns/net").context(operation)?;
        self.0.send_message_with_fds(&true, &[namespace.as_fd()]).context(operation)
    }

    /// Waits until the proxy listens in the network namespace and on the published ports.
    pub fn wait_until_ready(&self) -> Result<()> {
        let response = self.0.receive_message();
        response
            .unwrap_or_else(|| Err(Error::new(ErrorKind::Internal, "the box's proxy was killed")))
    }
}

impl AsFd for ProxyConnector {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

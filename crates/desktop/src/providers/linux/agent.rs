//! The guest agent of one desktop.
//!
//! Standard input is the listener for clients. Standard output is a socket to the owner, which is
//! the client that started the agent. The owner sends a [`DesktopConfig`], and the agent responds
//! with a `Result<()>` when the desktop is ready.

use std::net::Shutdown;
use std::os::fd::AsFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::Arc;
use std::time::Duration;
use std::{io, process, thread};

use belljar_agent::Connection;
use belljar_common::{Context, LogError, Result};

use super::desktop_config::{DesktopConfig, LinuxAgentInfo};
use super::environment::Environment;
use super::session::start_session;
use super::toolkits::enable_accessibility;
use crate::drivers::x11::XDisplay;
use crate::providers::handshake::{AgentInfo, AgentRequest, send_agent_info};

const ACCEPT_RETRY_DELAY: Duration = Duration::from_millis(10);

/// Wraps either end of a socket between a guest agent and a client.
pub fn create_connection(stream: UnixStream) -> io::Result<Connection> {
    let reader = stream.try_clone()?;
    let writer = stream.try_clone()?;
    Ok(Connection::from_private_channel(reader, writer, move || {
        stream.shutdown(Shutdown::Both).log_error("shut down a guest agent's socket");
    }))
}

/// Starts the desktop, and serves clients. Returns only if the desktop cannot be started.
pub fn run_agent() -> io::Result<()> {
    let listener = UnixListener::from(io::stdin().as_fd().try_clone_to_owned()?);
    let mut owner = create_connection(io::stdout().as_fd().try_clone_to_owned()?.into())?;
    let info = match start_desktop(owner.receive_message()?) {
        Ok(info) => Arc::new(info),
        Err(error) => return owner.send_message(&Result::<()>::Err(error)),
    };
    owner.send_message(&Result::<()>::Ok(()))?;
    tracing::info!(keep_running = info.platform.keep_running, "the desktop is ready");
    if !info.platform.keep_running {
        thread::Builder::new().spawn(move || exit_after_disconnect(owner))?;
    }
    loop {
        if let Err(error) = accept_client(&listener, &info) {
            // The most likely cause is that this process has no free file descriptor.
            tracing::warn!(%error, "cannot accept a client");
            thread::sleep(ACCEPT_RETRY_DELAY);
        }
    }
}

fn start_desktop(config: DesktopConfig) -> Result<LinuxAgentInfo> {
    let mut environment: Environment = std::env::vars_os().collect();
    if let Some(screen) = &config.screen {
        start_session(screen, &mut environment)?;
    } else if let Err(error) = XDisplay::open() {
        let hint = "log in to an X11 session, or use the sandbox runtime, which requires none";
        return Err(error.with_hint(hint));
    }
    enable_accessibility(&mut environment);
    let project = std::env::current_dir().context("get the path of the project directory")?;
    Ok(AgentInfo { environment, working_directory: project.into(), platform: config })
}

fn exit_after_disconnect(mut owner: Connection) {
    // The owner sends no further message, so this call returns when the connection closes.
    let result = owner.receive_message::<()>();
    tracing::info!(?result, "stopping the desktop, because its owner has disconnected");
    process::exit(0)
}

fn accept_client(listener: &UnixListener, info: &Arc<LinuxAgentInfo>) -> io::Result<()> {
    let (stream, _) = listener.accept()?;
    let info = Arc::clone(info);
    thread::Builder::new()
        .spawn(move || handle_client(stream, &info).log_error("serve a client"))?;
    Ok(())
}

fn handle_client(stream: UnixStream, info: &LinuxAgentInfo) -> io::Result<()> {
    let mut client = create_connection(stream)?;
    let request: AgentRequest = client.receive_message()?;
    match request {
        AgentRequest::Stop => {
            tracing::info!("stopping the desktop at the request of a client");
            // Each job leader then kills its process tree, and the box's init kills the rest.
            process::exit(0)
        }
        AgentRequest::GetInfo => send_agent_info(&client, info),
        AgentRequest::StartJob => belljar_agent::serve_connection(client),
    }
}

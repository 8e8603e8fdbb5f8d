//! The guest agent of a Windows desktop.

use std::ffi::OsString;
use std::sync::Arc;
use std::time::Duration;
use std::{env, io, process, thread};

use belljar_agent::{ApplicationRegistry, AuthenticatingListener, Connection, Token};
use belljar_common::LogError;
use belljar_sys::windows::{console, session};
use parking_lot::Mutex;

use super::agent_protocol::{
    PlatformInfo, PlatformRequest, WindowsAgentInfo, WindowsAgentRequest, wait_for_disconnect,
};
use crate::drivers::windows::java::bridge_32::PROGRAM_32_BIT_NAME;
use crate::providers::handshake::{AgentRequest, send_agent_info};

pub struct GuestAgent {
    info: Mutex<WindowsAgentInfo>,
    applications: ApplicationRegistry,
}

impl GuestAgent {
    /// `share_directory` is reported as [`PlatformInfo::share_directory`].
    pub fn new(share_directory: OsString) -> io::Result<Arc<Self>> {
        console::disable_stdio_inheritance();
        let agent_pid = process::id();
        let belljar_program = env::current_exe()?;
        let info = WindowsAgentInfo {
            environment: env::vars_os()
                .filter(|(name, _)| name != Token::ENVIRONMENT_VARIABLE)
                .collect(),
            working_directory: env::current_dir()?.into(),
            platform: PlatformInfo {
                agent_pid,
                accepts_input: session::is_input_desktop(),
                has_32_bit_program: belljar_program.with_file_name(PROGRAM_32_BIT_NAME).is_file(),
                belljar_program: belljar_program.into(),
                share_directory,
                project_variables: None,
            },
        };
        Ok(Arc::new(Self {
            info: Mutex::new(info),
            applications: ApplicationRegistry::open(agent_pid)?,
        }))
    }

    /// Handles each connection to `listener` on its own thread.
    pub fn serve_forever(self: Arc<Self>, listener: &AuthenticatingListener) -> ! {
        tracing::info!(address = %listener.address(), "the guest agent is listening");
        loop {
            if let Some(client) = listener.accept_timeout(Duration::MAX) {
                let agent = Arc::clone(&self);
                thread::Builder::new()
                    .spawn(move || agent.handle_connection(client))
                    .log_error("start a thread for a connection");
            }
        }
    }

    pub fn handle_connection(&self, client: Connection) {
        self.handle_request(client).log_error("handle a request to the guest agent");
    }

    fn handle_request(&self, mut client: Connection) -> io::Result<()> {
        match client.receive_message::<WindowsAgentRequest>()? {
            AgentRequest::Stop => {
                tracing::info!("the guest agent is stopping");
                drop(client);
                // The exit closes each job object, which terminates the job's processes.
                process::exit(0)
            }
            AgentRequest::GetInfo => {
                let mut info = self.info.lock().clone();
                info.platform.accepts_input = session::is_input_desktop();
                send_agent_info(&client, &info)?;
            }
            AgentRequest::StartJob => return belljar_agent::serve_connection(client),
            AgentRequest::Platform(PlatformRequest::TerminateApplication { root_pid }) => {
                tracing::debug!(root_pid, "terminating an application");
                self.applications.terminate_application(root_pid);
                client.send_message(&())?;
            }
            AgentRequest::Platform(PlatformRequest::StoreProjectVariables(variables)) => {
                self.info.lock().platform.project_variables = Some(variables);
                client.send_message(&())?;
            }
        }
        // With the file transport, the side that disconnects last removes the connection's files.
        wait_for_disconnect(client);
        Ok(())
    }
}

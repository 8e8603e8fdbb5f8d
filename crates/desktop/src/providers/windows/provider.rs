//! The [`DesktopProvider`] of both Windows runtimes.

use std::ffi::OsString;
use std::sync::Arc;

use belljar_agent::{Connection, Job, ProgramSpec};
use belljar_common::LogError;

use super::agent_client::{AgentClient, BUSY_PROBE_TIMEOUT};
use super::agent_protocol::PlatformRequest;
use super::transcript_writer::TranscriptWriter;
use crate::driver_event::DriverEvent;
use crate::drivers::windows::settings::{DRIVER_JOB_NAME, DriverSettings};
use crate::error::{Error, Result};
use crate::launch_options::LaunchOptions;
use crate::protocol::{DriverOptions, PICKER_JOB_NAME};
use crate::providers::provider::{DesktopInfo, DesktopProvider};

/// The operations that differ between the `local` runtime and the `sandbox` runtime.
pub trait WindowsDesktop: Send + Sync {
    fn agent(&self) -> &AgentClient;

    fn transcript(&self) -> &TranscriptWriter;

    /// Returns [`DriverSettings::session_hint`].
    fn format_session_hint(&self) -> String;

    /// See [`DesktopProvider::prepare_application`].
    fn prepare_application(
        &self,
        command: Vec<OsString>,
        options: &LaunchOptions,
    ) -> Result<ProgramSpec>;

    /// Terminates an application if the agent is unreachable. Returns `None` if that is unsupported.
    fn terminate_without_agent(&self, _root_pid: u32) -> Option<Result<()>> {
        None
    }

    /// See [`DesktopProvider::stop`].
    fn stop(&self) -> Result<()>;
}

struct WindowsProvider<D> {
    info: DesktopInfo,
    desktop: D,
    driver_settings: DriverSettings,
}

pub fn create_provider(
    info: DesktopInfo,
    desktop: impl WindowsDesktop + 'static,
    driver_options: &DriverOptions,
) -> Arc<dyn DesktopProvider> {
    tracing::debug!(
        backend = info.backend_name,
        id = info.id,
        is_owned = info.is_owned,
        "opened a desktop"
    );
    let driver_settings = DriverSettings {
        agent_pid: desktop.agent().info.platform.agent_pid,
        keyboard_mode: driver_options.keyboard,
        capture_mode: driver_options.capture_mode,
        session_hint: desktop.format_session_hint(),
    };
    Arc::new(WindowsProvider { info, desktop, driver_settings })
}

impl<D: WindowsDesktop> DesktopProvider for WindowsProvider<D> {
    fn info(&self) -> &DesktopInfo {
        &self.info
    }

    fn connect(&self) -> Result<Connection> {
        self.desktop.agent().connect_for_job()
    }

    fn driver_job(&self) -> Job {
        Job::Helper(self.driver_settings.to_job_arguments(DRIVER_JOB_NAME))
    }

    fn picker_job(&self) -> Job {
        Job::Helper(self.driver_settings.to_job_arguments(PICKER_JOB_NAME))
    }

    fn build_program(&self, command: Vec<OsString>) -> ProgramSpec {
        self.desktop.agent().info.build_program_spec(command)
    }

    fn prepare_application(
        &self,
        command: Vec<OsString>,
        options: &LaunchOptions,
    ) -> Result<ProgramSpec> {
        self.desktop.prepare_application(command, options)
    }

    /// Windows itself starts a packaged application, and passes on only the arguments.
    fn check_activation(&self, options: &LaunchOptions) -> Result<()> {
        if options.app_id.is_some() && (options.cwd.is_some() || !options.env.is_empty()) {
            let cause = "Windows passes no environment variables or working directory to a packaged application";
            return Err(
                Error::launch(cause).with_hint("omit `env` and `cwd`, or launch the executable")
            );
        }
        if options.uri.is_some() && !options.args.is_empty() {
            return Err(Error::launch("cannot pass arguments when opening a URI")
                .with_hint("include the arguments in the URI"));
        }
        Ok(())
    }

    fn terminate_application(&self, root_pid: u32) -> Option<Result<()>> {
        let request = PlatformRequest::TerminateApplication { root_pid };
        let result = self.desktop.agent().send_platform_request(request, BUSY_PROBE_TIMEOUT);
        match result.log_error("terminate an application through the guest agent") {
            Some(()) => Some(Ok(())),
            None => self.desktop.terminate_without_agent(root_pid),
        }
    }

    fn on_driver_event(&self, event: &DriverEvent) {
        self.desktop.transcript().record_driver_event(event);
    }

    fn stop(&self) -> Result<()> {
        self.desktop.stop()
    }
}

//! The `create` and `dispose` methods.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use belljar_desktop::{
    AppControl, Cancellation, CaptureMode, Desktop, DesktopOptions, DriverEvent, DriverOptions,
    KeyboardMode, Runtime, Size,
};
use belljar_policy::PolicyOptions;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::error::RpcResult;
use super::method::{CallContext, Method};
use super::notifications::{TrafficNotification, send_notification};

/// Starts a desktop, or joins a running one.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct CreateParams {
    runtime: Option<Runtime>,
    /// The project directory, relative to the server's.
    project: Option<PathBuf>,
    policy: Option<PolicyOptions>,
    /// Whether the desktop's changes to the project can be undone.
    checkpoint: Option<bool>,
    /// Joins the running desktop with this id.
    sandbox_id: Option<String>,
    /// Uses the project's shared desktop, which the command line also uses.
    shared: Option<bool>,
    /// Leaves the desktop running when it is disposed of.
    keep_running: Option<bool>,
    screen: Option<Size>,
    /// Adds a touchscreen and a pen.
    touch: Option<bool>,
    /// The default timeout of a call, in milliseconds.
    timeout: Option<u64>,
    driver: Option<DriverParams>,
    /// For Windows Sandbox: the contents of a `.wsb` file.
    config: Option<String>,
    guest_app_control: Option<AppControl>,
    /// For Windows Sandbox: the TCP port of the guest agent.
    port: Option<u16>,
    /// For Windows Sandbox: the path of `wsb.exe`.
    wsb_executable_path: Option<PathBuf>,
    /// The timeout for starting the desktop, in milliseconds.
    start_timeout: Option<u64>,
    /// Sends a `traffic` notification for each event of the desktop's helper.
    #[serde(rename = "traffic")]
    send_driver_events: Option<bool>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct DriverParams {
    /// The maximum depth to which trees are read.
    inspect_depth: Option<u16>,
    keyboard: Option<KeyboardMode>,
    capture_mode: Option<CaptureMode>,
}

/// A desktop that the server holds.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "Created")]
pub struct CreatedDesktop {
    /// The id by which later calls on this connection refer to the desktop.
    #[serde(rename = "desktop")]
    desktop_id: usize,
    runtime_name: String,
    /// The driver and where it runs, such as `atspi@sandbox`.
    backend_name: String,
    /// The id by which any client can join the desktop.
    sandbox_id: String,
    /// Whether this call started the desktop.
    owns_sandbox: bool,
}

impl Method for CreateParams {
    const NAME: &str = "create";

    type Output = CreatedDesktop;

    fn execute(self, context: &CallContext) -> RpcResult<CreatedDesktop> {
        let desktop_id = context.desktops.reserve_id();
        let should_send_events = self.send_driver_events == Some(true);
        let mut options = self.into_desktop_options(context.base_directory);
        if should_send_events {
            options.on_traffic = Some(Arc::new(move |event: &DriverEvent| {
                send_notification(&TrafficNotification { desktop_id, event: event.into() });
            }));
        }
        let desktop = Desktop::create(options)?;
        let created_desktop = CreatedDesktop {
            desktop_id,
            runtime_name: desktop.runtime().to_string(),
            backend_name: desktop.backend_name().into(),
            sandbox_id: desktop.sandbox_id().into(),
            owns_sandbox: desktop.owns_sandbox(),
        };
        context.desktops.insert(desktop_id, desktop);
        Ok(created_desktop)
    }
}

impl CreateParams {
    fn into_desktop_options(self, base_directory: &Path) -> DesktopOptions {
        let project = match self.project {
            Some(project) => Some(base_directory.join(project)),
            // A desktop that is selected by its id can belong to any project.
            None if self.sandbox_id.is_some() => None,
            None => Some(base_directory.into()),
        };
        let defaults = DesktopOptions::default();
        let driver = self.driver.unwrap_or_default();
        DesktopOptions {
            runtime: self.runtime.unwrap_or(defaults.runtime),
            project,
            policy: self.policy.unwrap_or_default().into(),
            checkpoint: self.checkpoint.unwrap_or(defaults.checkpoint),
            sandbox_id: self.sandbox_id,
            shared: self.shared.unwrap_or(defaults.shared),
            keep_running: self.keep_running.unwrap_or(defaults.keep_running),
            screen: self.screen.map(|size| (size.width, size.height)),
            touch: self.touch.unwrap_or(defaults.touch),
            config: self.config,
            guest_app_control: self.guest_app_control.unwrap_or(defaults.guest_app_control),
            port: self.port,
            wsb_executable_path: self.wsb_executable_path,
            start_timeout: self.start_timeout.map_or(defaults.start_timeout, Duration::from_millis),
            timeout: self.timeout.map_or(defaults.timeout, Duration::from_millis),
            driver: DriverOptions {
                inspect_depth: driver.inspect_depth.unwrap_or(defaults.driver.inspect_depth),
                keyboard: driver.keyboard.unwrap_or(defaults.driver.keyboard),
                capture_mode: driver.capture_mode.unwrap_or(defaults.driver.capture_mode),
            },
            ..defaults
        }
    }
}

/// Cleans up a desktop. An unknown or disposed desktop is not an error.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DisposeParams {
    #[serde(rename = "desktop")]
    desktop_id: usize,
    /// Stops the desktop even if another client started it.
    stop: bool,
}

impl Method for DisposeParams {
    const NAME: &str = "dispose";

    type Output = ();

    fn execute(self, context: &CallContext) -> RpcResult<()> {
        let Some(entry) = context.desktops.remove(self.desktop_id) else { return Ok(()) };
        let clean_up = || if self.stop { entry.desktop.stop() } else { entry.desktop.dispose() };
        // The new scope keeps a cancellation of the call from interrupting the clean-up.
        Ok(Cancellation::default().scope(clean_up)?)
    }
}

//! The options that select and configure a desktop.

use std::path::PathBuf;
use std::time::Duration;

use belljar_policy::Policy;
use schemars::JsonSchema;
use serde::Deserialize;
use strum::{Display, EnumString};

use crate::driver_event::DriverEventHandler;
use crate::protocol::DriverOptions;

const DEFAULT_START_TIMEOUT: Duration = Duration::from_secs(180);
const DEFAULT_CALL_TIMEOUT: Duration = Duration::from_secs(10);

/// Where programs run.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema, Display, EnumString,
)]
#[strum(serialize_all = "lowercase")]
#[serde(rename_all = "lowercase")]
pub enum Runtime {
    /// On a private desktop, in a sandbox.
    #[default]
    Sandbox,
    /// On the user's own desktop, without a sandbox, using the user's mouse and keyboard.
    Local,
}

/// The Smart App Control setting of a Windows guest. The host's setting is never changed.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema, Display, EnumString,
)]
#[strum(serialize_all = "lowercase")]
#[serde(rename_all = "lowercase")]
pub enum AppControl {
    /// Keep the setting. The guest may then block unsigned programs, including belljar.exe.
    #[default]
    Keep,
    /// Disable Smart App Control until the guest stops.
    Off,
}

/// The options of `Desktop::create`. A [`Runtime`] converts to the default options for it.
#[derive(Clone)]
pub struct DesktopOptions {
    /// Where programs run.
    pub runtime: Runtime,
    /// The project directory, which determines the box and is the base of relative paths. The
    /// default is the current directory.
    pub project: Option<PathBuf>,
    /// The policy of the box. A running desktop with a different policy, or none, is rejected.
    pub policy: Policy,
    /// Whether to take a checkpoint, so that `belljar undo` can revert changes to the project.
    pub checkpoint: bool,
    /// The label in `belljar runs`. The default is `(desktop)`.
    pub label: Option<String>,
    /// The id of a running desktop to use instead of starting one. `dispose` never stops it.
    pub sandbox_id: Option<String>,
    /// Whether to use the project's shared desktop, as `belljar desktop` does. That desktop is
    /// started if it is not running.
    pub shared: bool,
    /// Whether a newly started desktop outlives `dispose`, so that others can use it by its id.
    pub keep_running: bool,
    /// The width and height of a new screen. The default is 1920 by 1080.
    pub screen: Option<(u16, u16)>,
    /// Whether a new screen has a touchscreen and a pen.
    pub touch: bool,
    /// Windows Sandbox only: the contents of a `.wsb` file. A running sandbox with a different
    /// configuration is rejected.
    pub config: Option<String>,
    /// Windows Sandbox only: the guest's Smart App Control setting.
    pub guest_app_control: AppControl,
    /// Windows Sandbox only: the guest agent's port. The default is a random dynamic port.
    pub port: Option<u16>,
    /// Windows Sandbox only: the path of `wsb.exe`. The default is `BELLJAR_WSB`, or else the
    /// installed one.
    pub wsb_executable_path: Option<PathBuf>,
    /// Windows Sandbox only: the timeout of each startup step.
    pub start_timeout: Duration,
    /// The default timeout of each call.
    pub timeout: Duration,
    /// The driver's options.
    pub driver: DriverOptions,
    /// Receives the driver events. They contain no text that was typed or read.
    pub on_traffic: Option<DriverEventHandler>,
}

impl DesktopOptions {
    /// Returns whether any option is set that only Windows Sandbox supports.
    pub(crate) fn needs_windows_sandbox(&self) -> bool {
        self.config.is_some()
            || self.guest_app_control != AppControl::Keep
            || self.port.is_some()
            || self.wsb_executable_path.is_some()
    }
}

impl Default for DesktopOptions {
    fn default() -> Self {
        Self {
            runtime: Runtime::default(),
            project: None,
            policy: Policy::default(),
            checkpoint: true,
            label: None,
            sandbox_id: None,
            shared: false,
            keep_running: false,
            screen: None,
            touch: false,
            config: None,
            guest_app_control: AppControl::default(),
            port: None,
            wsb_executable_path: None,
            start_timeout: DEFAULT_START_TIMEOUT,
            timeout: DEFAULT_CALL_TIMEOUT,
            driver: DriverOptions::default(),
            on_traffic: None,
        }
    }
}

impl From<Runtime> for DesktopOptions {
    fn from(runtime: Runtime) -> Self {
        Self { runtime, ..Self::default() }
    }
}

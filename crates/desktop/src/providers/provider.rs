//! The interface between the engine and a runtime: a desktop with a guest agent on it.

use std::ffi::OsString;

use belljar_agent::{Connection, Job, ProgramSpec};
use belljar_common::Context;
use belljar_policy::HostEnvironment;
use belljar_sandbox::StateDirectory;

use crate::driver_event::DriverEvent;
use crate::error::{Error, Result, UnavailableReason};
use crate::launch_options::LaunchOptions;
use crate::options::DesktopOptions;

/// The `default_qualifier` of [`not_running_error`] for the project's shared desktop.
pub const PROJECT_DESKTOP_QUALIFIER: &str = " for this project";

const MAX_DESKTOP_ID_BYTES: usize = 64;
const GENERATED_ID_HEX_DIGITS: usize = 16;

/// What to do if the desktop that the options select is not running.
#[derive(Clone, Copy, PartialEq)]
pub enum IfNotRunning {
    Start,
    Fail,
}

pub struct DesktopInfo {
    /// The driver and the runtime, such as `atspi@sandbox`.
    pub backend_name: &'static str,
    pub id: String,
    /// Whether this provider started the desktop.
    pub is_owned: bool,
}

/// A handle to a running desktop.
pub trait DesktopProvider: Send + Sync {
    fn info(&self) -> &DesktopInfo;

    /// Opens a connection to the guest agent, on which one job can be started.
    fn connect(&self) -> Result<Connection>;

    /// Returns the job that runs the driver process.
    fn driver_job(&self) -> Job;

    /// Returns the job that reports the control under the pointer.
    fn picker_job(&self) -> Job;

    /// Adds the desktop's environment and working directory to `command`.
    fn build_program(&self, command: Vec<OsString>) -> ProgramSpec;

    /// Copies an application to the desktop if necessary, and returns how to start it there.
    ///
    /// `command` has the executable of `options`, or the one that its application id or URI
    /// resolved to.
    fn prepare_application(
        &self,
        command: Vec<OsString>,
        options: &LaunchOptions,
    ) -> Result<ProgramSpec>;

    /// Fails if `options` cannot be applied when starting an application by its id or by a URI.
    fn check_activation(&self, _options: &LaunchOptions) -> Result<()> {
        Ok(())
    }

    /// Terminates an application whose own connection is lost or unresponsive. Returns `None` if
    /// the provider has no other means to terminate it.
    fn terminate_application(&self, _root_pid: u32) -> Option<Result<()>> {
        None
    }

    fn on_driver_event(&self, _event: &DriverEvent) {}

    /// Stops the desktop and all of its processes, and waits until they have exited.
    fn stop(&self) -> Result<()>;
}

pub fn generate_random_bytes<const N: usize>() -> Result<[u8; N]> {
    belljar_agent::generate_random_bytes()
        .context("generate random bytes")
        .map_err(Error::start_failed)
}

/// Returns the requested id, the id of the project's shared desktop, or a new random id. The
/// result is safe to use as a file name.
pub fn resolve_desktop_id(
    options: &DesktopOptions,
    state: &StateDirectory,
    host: &HostEnvironment,
) -> Result<String> {
    match &options.sandbox_id {
        Some(id) if is_valid_desktop_id(id) => Ok(id.clone()),
        Some(_) => Err(not_running_error(options, "")),
        None if options.shared => {
            Ok(state.box_directory(&host.project).name[..GENERATED_ID_HEX_DIGITS].into())
        }
        None => generate_random_bytes::<{ GENERATED_ID_HEX_DIGITS / 2 }>().map(hex::encode),
    }
}

fn is_valid_desktop_id(id: &str) -> bool {
    (1..=MAX_DESKTOP_ID_BYTES).contains(&id.len())
        && id.bytes().all(|byte| byte.is_ascii_alphanumeric())
}

/// `default_qualifier` ends the message if `options` has no `sandbox_id`.
pub fn not_running_error(options: &DesktopOptions, default_qualifier: &str) -> Error {
    let qualifier = match &options.sandbox_id {
        Some(id) => format!(" with the id {id:?}"),
        None => default_qualifier.to_owned(),
    };
    let cause = format!("no {} desktop is running{qualifier}", options.runtime);
    Error::unavailable(UnavailableReason::NotRunning, cause)
        .with_hint("start one, for example with `belljar desktop launch`")
}

//! The `launch`, `attach` and `application` methods.

use std::collections::BTreeMap;
use std::time::Duration;

use belljar_desktop::{Application, LaunchOptions, Target};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::error::{RpcError, RpcResult};
use super::method::{CallContext, Method};
use super::registry::{DesktopEntry, ScopeAddress};

/// Starts a program, and waits for its first window.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LaunchParams {
    #[serde(rename = "desktop")]
    desktop_id: usize,
    launch: LaunchRequest,
}

/// The program to start. It requires `executable`, `appId` or `uri`.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct LaunchRequest {
    executable: Option<String>,
    app_id: Option<String>,
    uri: Option<String>,
    args: Option<Vec<String>>,
    env: Option<BTreeMap<String, String>>,
    cwd: Option<String>,
    java: Option<bool>,
    target: Option<Target>,
    /// The timeout for the first window, in milliseconds. With 0, the call does not wait for one.
    window_timeout: Option<u64>,
}

/// An application that the server holds.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Started")]
pub struct RegisteredApplication {
    /// The id by which later calls on this connection refer to the application.
    #[serde(rename = "application")]
    application_id: usize,
    /// The process id on the desktop.
    pid: u32,
}

impl RegisteredApplication {
    fn new(entry: &DesktopEntry, application: Application) -> Self {
        let pid = application.pid();
        Self { application_id: entry.register_application(application), pid }
    }
}

impl Method for LaunchParams {
    const NAME: &str = "launch";

    type Output = RegisteredApplication;

    fn execute(self, context: &CallContext) -> RpcResult<RegisteredApplication> {
        let options = self.launch.into_launch_options()?;
        let entry = context.desktops.get(self.desktop_id)?;
        let application = entry.desktop.launch(options)?;
        Ok(RegisteredApplication::new(&entry, application))
    }
}

impl LaunchRequest {
    fn into_launch_options(self) -> RpcResult<LaunchOptions> {
        let mut options = match (self.executable, self.app_id, &self.uri) {
            (Some(executable), None, _) => LaunchOptions::executable(executable),
            (None, Some(app_id), _) => LaunchOptions::app_id(app_id),
            (None, None, Some(uri)) => LaunchOptions::uri(uri),
            (Some(_), Some(_), _) => {
                return Err(RpcError::invalid("`executable` and `appId` are mutually exclusive"));
            }
            (None, None, None) => {
                return Err(RpcError::invalid("a launch requires `executable`, `appId` or `uri`"));
            }
        };
        options = options.args(self.args.unwrap_or_default());
        for (name, value) in self.env.unwrap_or_default() {
            options = options.env(name, value);
        }
        if let Some(uri) = self.uri {
            options = options.with_uri(uri);
        }
        if let Some(working_directory) = self.cwd {
            options = options.cwd(working_directory);
        }
        if let Some(is_java) = self.java {
            options = options.java(is_java);
        }
        if let Some(target) = self.target {
            options = options.target(target);
        }
        if let Some(milliseconds) = self.window_timeout {
            options = options.window_timeout(Duration::from_millis(milliseconds));
        }
        Ok(options)
    }
}

/// Waits for a program that another client started.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AttachParams {
    #[serde(rename = "desktop")]
    desktop_id: usize,
    target: Target,
}

impl Method for AttachParams {
    const NAME: &str = "attach";

    type Output = RegisteredApplication;

    fn execute(self, context: &CallContext) -> RpcResult<RegisteredApplication> {
        let entry = context.desktops.get(self.desktop_id)?;
        let application = entry.desktop.attach(self.target)?;
        Ok(RegisteredApplication::new(&entry, application))
    }
}

/// Performs an action on an application.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ApplicationParams {
    #[serde(rename = "place")]
    scope: ScopeAddress,
    action: ApplicationAction,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
enum ApplicationAction {
    Close,
    IsRunning,
    WaitForExit,
    LeaveRunning,
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
pub enum ApplicationResult {
    None,
    IsRunning(bool),
    ExitStatus(u32),
}

impl Method for ApplicationParams {
    const NAME: &str = "application";

    type Output = ApplicationResult;

    fn execute(self, context: &CallContext) -> RpcResult<ApplicationResult> {
        let Some(application) = context.desktops.resolve_scope(self.scope)?.application else {
            return Err(RpcError::invalid("the action requires `place.application`"));
        };
        match self.action {
            ApplicationAction::Close => application.close()?,
            ApplicationAction::LeaveRunning => application.leave_running(),
            ApplicationAction::IsRunning => {
                return Ok(ApplicationResult::IsRunning(application.is_running()?));
            }
            ApplicationAction::WaitForExit => {
                if let Some(status) = application.wait_for_exit()? {
                    return Ok(ApplicationResult::ExitStatus(status));
                }
            }
        }
        Ok(ApplicationResult::None)
    }
}

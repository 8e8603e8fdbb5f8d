//! The desktops, applications and helper jobs that the client refers to by id.
//!
//! An id is an index. A removed entry leaves `None`, so an id is never reused.

use std::sync::Arc;
use std::time::Duration;

use belljar_desktop::{
    Application, Desktop, Error, HelperJob, TextMatch, UnavailableReason, Window, WindowId,
};
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;

use super::error::{RpcError, RpcResult};

/// Addresses a desktop, one of its applications, or a window of either.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ScopeAddress {
    #[serde(rename = "desktop")]
    desktop_id: usize,
    #[serde(rename = "application")]
    application_id: Option<usize>,
    window: Option<WindowSelector>,
    /// In milliseconds. Defaults to the desktop's timeout.
    timeout: Option<u64>,
}

/// Selects one window.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
enum WindowSelector {
    /// The application's main window.
    Main,
    Title(TextMatch),
    Id(WindowId),
}

/// The objects that a [`ScopeAddress`] refers to. An action applies to the innermost one.
pub struct ResolvedScope {
    pub entry: Arc<DesktopEntry>,
    pub application: Option<Application>,
    pub window: Option<Window>,
    pub timeout: Option<Duration>,
}

#[derive(Default)]
pub struct DesktopRegistry {
    entries: Mutex<Vec<Option<Arc<DesktopEntry>>>>,
}

impl DesktopRegistry {
    /// Reserves an id, which notifications need before the desktop has been created.
    pub fn reserve_id(&self) -> usize {
        let mut entries = self.entries.lock();
        entries.push(None);
        entries.len() - 1
    }

    pub fn insert(&self, reserved_id: usize, desktop: Desktop) {
        let entry =
            DesktopEntry { desktop, applications: Mutex::default(), helper_jobs: Mutex::default() };
        self.entries.lock()[reserved_id] = Some(Arc::new(entry));
    }

    pub fn remove(&self, desktop_id: usize) -> Option<Arc<DesktopEntry>> {
        self.entries.lock().get_mut(desktop_id)?.take()
    }

    pub fn get(&self, desktop_id: usize) -> RpcResult<Arc<DesktopEntry>> {
        match self.entries.lock().get(desktop_id) {
            Some(Some(entry)) => Ok(Arc::clone(entry)),
            Some(None) => Err(RpcError::from(Error::SandboxUnavailable {
                reason: UnavailableReason::Disposed,
                cause: "the desktop has been disposed of".into(),
                fix: None,
            })),
            None => Err(RpcError::invalid(format!("no desktop has the id {desktop_id}"))),
        }
    }

    pub fn resolve_scope(&self, address: ScopeAddress) -> RpcResult<ResolvedScope> {
        let entry = self.get(address.desktop_id)?;
        let mut application = match address.application_id {
            Some(application_id) => Some(entry.get_application(application_id)?),
            None => None,
        };
        let mut window = match address.window {
            Some(selector) => Some(select_window(&entry.desktop, application.as_ref(), selector)?),
            None => None,
        };
        let timeout = address.timeout.map(Duration::from_millis);
        if let Some(timeout) = timeout {
            application = application.map(|application| application.timeout(timeout));
            window = window.map(|window| window.timeout(timeout));
        }
        Ok(ResolvedScope { entry, application, window, timeout })
    }
}

fn select_window(
    desktop: &Desktop,
    application: Option<&Application>,
    selector: WindowSelector,
) -> RpcResult<Window> {
    match (selector, application) {
        (WindowSelector::Main, Some(application)) => Ok(application.window()),
        (WindowSelector::Main, None) => {
            Err(RpcError::invalid("only an application has a main window"))
        }
        (WindowSelector::Title(title), Some(application)) => Ok(application.window_titled(title)),
        (WindowSelector::Title(title), None) => Ok(desktop.window_titled(title)),
        (WindowSelector::Id(window_id), _) => Ok(desktop.window_by_id(window_id)),
    }
}

pub struct DesktopEntry {
    pub desktop: Desktop,
    applications: Mutex<Vec<Application>>,
    helper_jobs: Mutex<Vec<Option<Arc<Mutex<HelperJob>>>>>,
}

impl DesktopEntry {
    /// Returns the application's id.
    pub fn register_application(&self, application: Application) -> usize {
        let mut applications = self.applications.lock();
        applications.push(application);
        applications.len() - 1
    }

    fn get_application(&self, application_id: usize) -> RpcResult<Application> {
        let application = self.applications.lock().get(application_id).cloned();
        application
            .ok_or_else(|| RpcError::invalid(format!("no application has the id {application_id}")))
    }

    /// Returns the job's id.
    pub fn register_helper_job(&self, job: HelperJob) -> usize {
        let mut jobs = self.helper_jobs.lock();
        jobs.push(Some(Arc::new(Mutex::new(job))));
        jobs.len() - 1
    }

    pub fn get_helper_job(&self, job_id: usize) -> Option<Arc<Mutex<HelperJob>>> {
        self.helper_jobs.lock().get(job_id)?.clone()
    }

    /// The job is terminated when the last call that reads from it returns.
    pub fn remove_helper_job(&self, job_id: usize) {
        if let Some(job) = self.helper_jobs.lock().get_mut(job_id) {
            *job = None;
        }
    }
}

//! A handle to a running program, and to the windows of all of its processes.

use std::sync::Arc;
use std::time::Duration;

use belljar_common::escape::escape_for_display;

use super::action::perform_typed;
use super::job::ExitReason;
use super::locator::define_locator_methods;
use super::process::ApplicationProcess;
use super::scope::{Scope, WindowSelector, ambiguity_error};
use super::surface::SurfaceAction;
use super::window::Window;
use crate::deadline::{Deadline, retry_with_reason};
use crate::error::{Result, connection_lost_error};
use crate::launch_options::Target;
use crate::protocol::WindowInfo;
use crate::text_match::TextMatch;

/// A running program. If the handle is dropped, the program runs until its desktop is disposed of.
#[derive(Clone)]
pub struct Application {
    scope: Scope,
    pub(super) process: Arc<ApplicationProcess>,
}

impl Application {
    pub(super) fn new(desktop_scope: &Scope, process: ApplicationProcess) -> Self {
        let process = Arc::new(process);
        let scope = Scope { application: Some(Arc::clone(&process)), ..desktop_scope.clone() };
        Self { scope, process }
    }

    /// Makes the desktop's `dispose` terminate the application.
    pub(super) fn register_for_cleanup(&self) {
        let mut processes = self.scope.session.launched_applications.lock();
        processes.retain(|process| process.exit_description().is_none());
        processes.push(Arc::clone(&self.process));
    }

    /// Returns the process id, as programs on the desktop see it.
    pub fn pid(&self) -> u32 {
        self.process.pid
    }

    /// Returns a handle to the same program with a different timeout for each call.
    pub fn timeout(&self, timeout: Duration) -> Self {
        Self { scope: self.scope.with_timeout(timeout), process: Arc::clone(&self.process) }
    }

    /// Returns the main window: the oldest normal window, or else the oldest dialog.
    pub fn window(&self) -> Window {
        Window::new(&self.scope, WindowSelector::Main)
    }

    /// Returns the program's one window whose title matches `title`.
    pub fn window_titled(&self, title: impl Into<TextMatch>) -> Window {
        Window::new(&self.scope, WindowSelector::Title(title.into()))
    }

    /// Lists the program's windows, oldest first.
    pub fn windows(&self) -> Result<Vec<WindowInfo>> {
        perform_typed(&self.scope, SurfaceAction::Windows)
    }

    define_locator_methods!();

    /// Returns whether the program is running. An attached program counts as running while it has
    /// a window.
    pub fn is_running(&self) -> Result<bool> {
        match &self.process.job {
            Some(job) => Ok(job.exit_reason().is_none()),
            None => Ok(!self.windows()?.is_empty()),
        }
    }

    /// Waits until the program has exited. Returns its exit code, unless it is an attached program.
    pub fn wait_for_exit(&self) -> Result<Option<u32>> {
        let operation = || format!("for {} to exit", self.process.name);
        self.scope.start_deadline().retry(operation, || {
            if self.is_running()? { retry_with_reason("the program is running") } else { Ok(()) }
        })?;
        match self.process.job.as_ref().and_then(|job| job.exit_reason()) {
            Some(ExitReason::Exited(exit_code)) => Ok(Some(exit_code)),
            Some(ExitReason::ConnectionLost) => Err(connection_lost_error()),
            None => Ok(None),
        }
    }

    /// Terminates the program and its descendants. [`Window::close`] closes a window gracefully.
    pub fn close(&self) -> Result<()> {
        terminate_application(&self.scope, &self.process)?;
        self.leave_running();
        Ok(())
    }

    /// Prevents `dispose` from terminating the program, which then runs until the desktop stops.
    pub fn leave_running(&self) {
        let mut processes = self.scope.session.launched_applications.lock();
        processes.retain(|process| !Arc::ptr_eq(process, &self.process));
    }
}

pub fn terminate_application(scope: &Scope, process: &ApplicationProcess) -> Result<()> {
    tracing::debug!(name = process.name, root_pid = process.root_pid, "terminating application");
    let Some(job) = &process.job else { return terminate_through_driver(scope, process) };
    let job_result = job.terminate();
    if let Ok(ExitReason::Exited(_)) = job_result {
        return Ok(());
    }
    match scope.session.provider.terminate_application(process.root_pid) {
        Some(provider_result) => provider_result,
        // A lost connection counts as success, because there is nothing else to try.
        None => job_result.map(|_| ()),
    }
}

fn terminate_through_driver(scope: &Scope, process: &ApplicationProcess) -> Result<()> {
    let deadline = scope.start_deadline();
    deadline.retry(
        || format!("for {} to terminate", process.name),
        || {
            let windows = scope.driver().list_windows(deadline)?.windows;
            // If the process has no window, another program may have reused its id.
            let Some(window) = windows.iter().find(|window| process.owns_window(window)) else {
                return Ok(());
            };
            scope.driver().terminate_process(process.root_pid, deadline)?;
            retry_with_reason(format!("{} is open", window.short_description()))
        },
    )
}

/// Waits until exactly one program with a window matches `target`.
pub fn find_application(
    desktop_scope: &Scope,
    target: &Target,
    deadline: Deadline,
) -> Result<Application> {
    let description = match target {
        Target::Pid(pid) => format!("process {pid}"),
        Target::Program(name) => format!("the program {name:?}"),
        Target::Title(title) => format!("the program with a window titled {title}"),
    };
    let title_matcher = match target {
        Target::Title(title) => Some(title.compile()?),
        _ => None,
    };
    let get_matching_pid = |window: &WindowInfo| match (target, &title_matcher) {
        (Target::Pid(pid), _) if window.lineage.contains(pid) => Some(*pid),
        (Target::Program(name), _) if is_same_program(name, &window.program) => window.pid(),
        (_, Some(matcher)) if matcher.matches(&window.title) => window.pid(),
        _ => None,
    };

    let process = deadline.retry(
        || format!("for {description}"),
        || {
            let window_list = desktop_scope.driver().list_windows(deadline)?;
            let mut candidates = Vec::new();
            for window in desktop_scope.select_windows(&window_list)? {
                if let Some(pid) = get_matching_pid(window) {
                    candidates.push((pid, window));
                }
            }
            candidates.sort_by_key(|(pid, _)| *pid);
            candidates.dedup_by_key(|(pid, _)| *pid);
            match candidates[..] {
                [] => retry_with_reason(desktop_scope.explain_missing_window(&window_list)),
                [(pid, window)] => {
                    let name = escape_for_display(&window.program).to_string();
                    Ok(ApplicationProcess::external(name, pid))
                }
                _ => {
                    let descriptions = candidates.iter().map(|(pid, window)| {
                        format!("process {pid}, {}", window.short_description())
                    });
                    Err(ambiguity_error(&description, descriptions).into())
                }
            }
        },
    )?;
    tracing::debug!(name = process.name, pid = process.pid, "attached to application");
    Ok(Application::new(desktop_scope, process))
}

/// Compares file names case-insensitively, ignoring `.exe`.
fn is_same_program(left: &str, right: &str) -> bool {
    left.to_lowercase().trim_end_matches(".exe") == right.to_lowercase().trim_end_matches(".exe")
}

//! The handle to a desktop, and its lifecycle.

use std::sync::Arc;

use belljar_common::LogError;
use parking_lot::Mutex;
use serde::Serialize;

use super::action::{Action, ActionOutput, perform_action, perform_typed};
use super::application::{Application, find_application, terminate_application};
use super::devices::{Keyboard, Mouse};
use super::driver_client::{DriverClient, DriverLauncher};
use super::driver_process::GuestDriverProcess;
use super::helper_jobs::HelperLauncher;
use super::launch::launch_application;
use super::locator::{
    LocatorSuggestion, define_locator_methods, suggest_for_focus, suggest_for_point,
};
use super::ocr::PixelText;
use super::run::{Output, RunOptions, run_command};
use super::scope::{DesktopSession, Scope, WindowSelector};
use super::surface::SurfaceAction;
use super::window::Window;
use crate::driver_event::{DriverEvent, DriverEventHandler};
use crate::error::{Error, Result};
use crate::launch_options::{LaunchOptions, Target};
use crate::options::{DesktopOptions, Runtime};
use crate::protocol::{Point, Screenshot, WindowId, WindowInfo};
use crate::providers::open_provider;
use crate::providers::provider::{DesktopProvider, IfNotRunning};
use crate::text_match::TextMatch;

/// A desktop to run programs on. Dropping the handle calls [`Self::dispose`].
///
/// The handles of a desktop can be used from several threads, but share one mouse and keyboard.
pub struct Desktop {
    scope: Scope,
}

impl Desktop {
    /// Starts a desktop, or connects to the one that `options` selects.
    pub fn create(options: impl Into<DesktopOptions>) -> Result<Self> {
        Self::open(options.into(), IfNotRunning::Start)
    }

    /// Connects to the project's shared desktop, or to the one with the given `sandbox_id`. This
    /// never starts a desktop.
    pub fn connect(options: impl Into<DesktopOptions>) -> Result<Self> {
        Self::open(DesktopOptions { shared: true, ..options.into() }, IfNotRunning::Fail)
    }

    fn open(options: DesktopOptions, if_not_running: IfNotRunning) -> Result<Self> {
        let uses_windows_sandbox = cfg!(windows) && options.runtime == Runtime::Sandbox;
        if options.needs_windows_sandbox() && !uses_windows_sandbox {
            return Err(Error::Invalid(
                "an option of Windows Sandbox is set, but another runtime is selected".into(),
            ));
        }
        let provider = open_provider(&options, if_not_running)?;
        let info = provider.info();
        tracing::info!(info.backend_name, info.id, info.is_owned, "opened desktop");

        let event_handler = build_event_handler(&provider, options.on_traffic.clone());
        let launcher = build_driver_launcher(Arc::clone(&provider), Arc::clone(&event_handler));
        Ok(Self::from_parts(provider, DriverClient::new(launcher, event_handler), options))
    }

    pub(super) fn from_parts(
        provider: Arc<dyn DesktopProvider>,
        driver: DriverClient,
        options: DesktopOptions,
    ) -> Self {
        let timeout = options.timeout;
        let session =
            DesktopSession { provider, driver, options, launched_applications: Mutex::default() };
        let scope = Scope {
            session: Arc::new(session),
            application: None,
            window_selector: WindowSelector::All,
            timeout,
        };
        Self { scope }
    }

    /// Returns where the desktop's programs run.
    pub fn runtime(&self) -> Runtime {
        self.scope.session.options.runtime
    }

    /// Returns the names of the driver and the runtime, such as `atspi@sandbox`.
    pub fn backend_name(&self) -> &str {
        self.scope.session.provider.info().backend_name
    }

    /// Returns the id with which [`DesktopOptions::sandbox_id`] selects this desktop.
    pub fn sandbox_id(&self) -> &str {
        &self.scope.session.provider.info().id
    }

    /// Returns whether the call of [`Self::create`] that returned this handle started the desktop.
    pub fn owns_sandbox(&self) -> bool {
        self.scope.session.provider.info().is_owned
    }

    /// Returns the launcher for helper jobs on the desktop.
    pub fn guest_helper(&self) -> HelperLauncher {
        HelperLauncher(Arc::clone(&self.scope.session))
    }

    /// Starts a program, and waits for its first window.
    pub fn launch(&self, options: impl Into<LaunchOptions>) -> Result<Application> {
        launch_application(&self.scope, &options.into())
    }

    /// Waits for a program that was started elsewhere. [`Self::dispose`] does not terminate it.
    pub fn attach(&self, target: Target) -> Result<Application> {
        find_application(&self.scope, &target, self.scope.start_deadline())
    }

    /// Runs a command on the desktop, and waits until it exits.
    pub fn run(&self, options: impl Into<RunOptions>) -> Result<Output> {
        run_command(&self.scope.session, options.into())
    }

    /// Performs `action`, with points in screen coordinates.
    pub fn perform_surface_action(&self, action: &SurfaceAction) -> Result<ActionOutput> {
        perform_action(&self.scope, action)
    }

    /// Lists the windows of all programs, oldest first.
    pub fn windows(&self) -> Result<Vec<WindowInfo>> {
        perform_typed(&self.scope, SurfaceAction::Windows)
    }

    /// Returns the one window, of any program, whose title matches `title`.
    pub fn window_titled(&self, title: impl Into<TextMatch>) -> Window {
        Window::new(&self.scope, WindowSelector::Title(title.into()))
    }

    /// Returns the window with an `id` from [`Self::windows`].
    pub fn window_by_id(&self, id: WindowId) -> Window {
        Window::new(&self.scope, WindowSelector::Id(id))
    }

    define_locator_methods!();

    /// Returns the mouse, with points in screen coordinates.
    pub fn mouse(&self) -> Mouse {
        Mouse(self.scope.clone())
    }

    /// Returns the keyboard, which sends its input to the focused window.
    pub fn keyboard(&self) -> Keyboard {
        Keyboard(self.scope.clone())
    }

    /// Takes a screenshot of the whole screen.
    pub fn screenshot(&self) -> Result<Screenshot> {
        perform_typed(&self.scope, SurfaceAction::Screenshot)
    }

    /// Takes a screenshot of the area that was redrawn since the previous call, if there is one.
    ///
    /// On a platform without damage tracking, that area is always the whole screen.
    pub fn screenshot_of_changes(&self) -> Result<Option<Screenshot>> {
        let driver = self.scope.driver();
        let deadline = self.scope.start_deadline();
        let operation = || "to capture the desktop".into();
        let Some(area) = deadline.retry(operation, || driver.take_damage(deadline))? else {
            return Ok(None);
        };
        deadline.retry(operation, || driver.capture_screenshot(Some(area), deadline)).map(Some)
    }

    /// Recognizes the lines of text in a screenshot of the whole screen. Requires tesseract.
    pub fn read_text(&self) -> Result<Vec<PixelText>> {
        perform_typed(&self.scope, SurfaceAction::ReadText)
    }

    /// Returns the control at `point` on the screen, with a selector for it.
    pub fn control_at(&self, point: impl Into<Point>) -> Result<Option<LocatorSuggestion>> {
        suggest_for_point(&self.scope, point.into())
    }

    /// Returns the control that has the keyboard focus, with a selector for it.
    pub fn focused_control(&self) -> Result<Option<LocatorSuggestion>> {
        suggest_for_focus(&self.scope)
    }

    /// Focuses the window at `point`, as a click there would.
    pub fn focus_window_at(&self, point: impl Into<Point>) -> Result<()> {
        perform_typed(&self.scope, FocusWindowAt(point.into()))
    }

    /// Terminates the launched programs. Then stops the desktop, if this handle started it and
    /// `keep_running` is not set.
    ///
    /// Every step is attempted, even after a failure. A second call does nothing.
    pub fn dispose(&self) -> Result<()> {
        self.clean_up(self.owns_sandbox() && !self.scope.session.options.keep_running)
    }

    /// Like [`Self::dispose`], but always stops the desktop.
    pub fn stop(&self) -> Result<()> {
        self.clean_up(true)
    }

    fn clean_up(&self, should_stop: bool) -> Result<()> {
        let session = &self.scope.session;
        let mut errors = Vec::new();
        let processes = std::mem::take(&mut *session.launched_applications.lock());
        for process in &processes {
            if let Err(error) = terminate_application(&self.scope, process) {
                errors.push(error);
            }
        }
        let was_open = session.driver.close();
        if was_open && should_stop {
            tracing::info!(id = self.sandbox_id(), "stopping desktop");
            if let Err(error) = session.provider.stop() {
                errors.push(error);
            }
        }
        if errors.is_empty() { Ok(()) } else { Err(Error::Aggregate(errors)) }
    }
}

impl Drop for Desktop {
    fn drop(&mut self) {
        self.dispose().log_error("dispose of the desktop");
    }
}

/// Returns a handler that passes each event to the provider, and then to `user_handler`.
fn build_event_handler(
    provider: &Arc<dyn DesktopProvider>,
    user_handler: Option<DriverEventHandler>,
) -> DriverEventHandler {
    // The thread of the driver's job holds the handler, and must not keep the provider alive.
    let weak_provider = Arc::downgrade(provider);
    Arc::new(move |event: &DriverEvent| {
        if let Some(provider) = weak_provider.upgrade() {
            provider.on_driver_event(event);
        }
        if let Some(user_handler) = &user_handler {
            user_handler(event);
        }
    })
}

fn build_driver_launcher(
    provider: Arc<dyn DesktopProvider>,
    event_handler: DriverEventHandler,
) -> DriverLauncher {
    Box::new(move || {
        Ok(Box::new(GuestDriverProcess::start(&provider, Arc::clone(&event_handler))?))
    })
}

#[derive(Serialize)]
struct FocusWindowAt(Point);

impl Action for FocusWindowAt {
    type Subject = Scope;

    fn name(&self) -> &'static str {
        "focusWindowAt"
    }

    fn execute(&self, scope: &Scope) -> Result<ActionOutput> {
        let deadline = scope.start_deadline();
        deadline.retry(
            || "to focus a window".into(),
            || {
                let window_list = scope.driver().list_windows(deadline)?;
                // A click would not focus a window that a modal dialog blocks either.
                if let Some(window) = window_list.find_window_at(self.0)
                    && window.is_top_level()
                    && window_list.find_modal_dialog(window).is_none()
                {
                    scope.ensure_window_active(window, &window_list, deadline)?;
                }
                Ok(ActionOutput::None)
            },
        )
    }
}

//! The set of windows that a handle refers to. The set is resolved again on each use.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::driver_client::DriverClient;
use super::process::ApplicationProcess;
use crate::deadline::{Deadline, RetryResult, retry_with_reason};
use crate::error::{Error, Result};
use crate::options::DesktopOptions;
use crate::protocol::{
    InputEvent, WindowCommand, WindowId, WindowInfo, WindowKind, WindowList, quote_text,
};
use crate::providers::provider::DesktopProvider;
use crate::text_match::TextMatch;

/// The maximum number of matches that an error message lists.
const MAX_LISTED_CANDIDATES: usize = 10;
/// The time that a program gets for each key press and wheel notch, on top of the call's timeout.
const TIMEOUT_PER_EVENT: Duration = Duration::from_millis(10);

/// The state that all handles of one desktop share.
pub struct DesktopSession {
    pub provider: Arc<dyn DesktopProvider>,
    pub driver: DriverClient,
    pub options: DesktopOptions,
    /// The applications that `dispose` terminates.
    pub launched_applications: Mutex<Vec<Arc<ApplicationProcess>>>,
}

#[derive(Clone)]
pub struct Scope {
    pub session: Arc<DesktopSession>,
    /// If set, the scope contains only this application's windows.
    pub application: Option<Arc<ApplicationProcess>>,
    pub window_selector: WindowSelector,
    pub timeout: Duration,
}

#[derive(Clone, PartialEq)]
pub enum WindowSelector {
    All,
    /// The oldest normal window, or else the oldest dialog.
    Main,
    Title(TextMatch),
    Id(WindowId),
}

impl Scope {
    pub fn driver(&self) -> &DriverClient {
        &self.session.driver
    }

    /// Returns the deadline for a call that starts now.
    pub fn start_deadline(&self) -> Deadline {
        Deadline::after(self.timeout)
    }

    pub fn with_window_selector(&self, window_selector: WindowSelector) -> Self {
        Self { window_selector, ..self.clone() }
    }

    pub fn with_timeout(&self, timeout: Duration) -> Self {
        Self { timeout, ..self.clone() }
    }

    pub fn is_single_window(&self) -> bool {
        self.window_selector != WindowSelector::All
    }

    /// Returns the top-level windows in this scope. If the scope is a single window and several
    /// match, this fails.
    pub fn select_windows<'a>(&self, window_list: &'a WindowList) -> Result<Vec<&'a WindowInfo>> {
        let mut windows = self.select_candidate_windows(window_list);
        match &self.window_selector {
            WindowSelector::All => return Ok(windows),
            WindowSelector::Main => {
                windows.sort_by_key(|window| window.kind != WindowKind::Normal);
                windows.truncate(1);
            }
            WindowSelector::Title(title) => {
                let matcher = title.compile()?;
                windows.retain(|window| matcher.matches(&window.title));
            }
            WindowSelector::Id(id) => windows.retain(|window| window.id == *id),
        }
        if windows.len() > 1 {
            let descriptions = windows.iter().map(|window| window.short_description());
            return Err(ambiguity_error(self, descriptions));
        }
        Ok(windows)
    }

    /// Returns the windows that the window selector is applied to.
    fn select_candidate_windows<'a>(&self, window_list: &'a WindowList) -> Vec<&'a WindowInfo> {
        let mut windows: Vec<_> =
            window_list.windows.iter().filter(|window| window.is_top_level()).collect();
        if let Some(application) = &self.application {
            windows.retain(|window| application.owns_window(window));
        }
        windows
    }

    /// Returns the scope's window, with the list that it was found in.
    pub fn resolve_window(&self, deadline: Deadline) -> RetryResult<(WindowInfo, WindowList)> {
        let window_list = self.driver().list_windows(deadline)?;
        match self.select_windows(&window_list)?.first() {
            Some(&window) => Ok((window.clone(), window_list)),
            None => retry_with_reason(self.explain_missing_window(&window_list)),
        }
    }

    /// Returns the call log entry for a scope that matches no window.
    pub fn explain_missing_window(&self, window_list: &WindowList) -> String {
        if let Some(application) = &self.application
            && let Some(exit_description) = application.exit_description()
        {
            return exit_description;
        }
        let titles: Vec<_> = self
            .select_candidate_windows(window_list)
            .iter()
            .take(MAX_LISTED_CANDIDATES)
            .map(|window| quote_text(&window.title))
            .collect();
        if titles.is_empty() {
            return "there is no window".into();
        }
        format!("there is no such window, only {}", titles.join(", "))
    }

    /// Succeeds if `window` can receive input. Otherwise this focuses the window and fails the
    /// attempt, because everything that the attempt has read is then stale.
    pub fn ensure_window_active(
        &self,
        window: &WindowInfo,
        window_list: &WindowList,
        deadline: Deadline,
    ) -> RetryResult<()> {
        check_no_modal_dialog(window, window_list)?;
        // Moving the focus would close an open menu.
        if !window.is_minimized && (window.is_active || window_list.has_open_menu(window)) {
            return Ok(());
        }
        tracing::debug!(window = window.id.0, "raising window");
        self.driver().apply_window_command(window.id, WindowCommand::Focus, deadline)?;
        retry_with_reason(format!("{} had to be raised", window.short_description()))
    }

    /// Sends `events` exactly once. The result of `describe_operation` completes "waited 5s ...".
    pub fn send_input(
        &self,
        window: Option<WindowId>,
        events: Vec<InputEvent>,
        deadline: Deadline,
        describe_operation: impl FnOnce() -> String,
    ) -> Result<()> {
        let deadline = extend_for_events(deadline, &events);
        let result = self.driver().send_input(window, events, deadline);
        deadline.without_retry(describe_operation, result)
    }
}

impl fmt::Display for Scope {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.window_selector, &self.application) {
            (WindowSelector::All, None) => formatter.write_str("the desktop"),
            (WindowSelector::All, Some(application)) => formatter.write_str(&application.name),
            (WindowSelector::Main, None) => formatter.write_str("the first window"),
            (WindowSelector::Main, Some(application)) => {
                write!(formatter, "the window of {}", application.name)
            }
            (WindowSelector::Title(title), _) => write!(formatter, "the window titled {title}"),
            (WindowSelector::Id(id), _) => write!(formatter, "window {}", id.0),
        }
    }
}

/// Adds the time that sending `events` is allowed to take.
pub fn extend_for_events(deadline: Deadline, events: &[InputEvent]) -> Deadline {
    let get_allowance = |event: &InputEvent| match event {
        InputEvent::Pause(duration) => *duration,
        InputEvent::Wheel(notches) => {
            TIMEOUT_PER_EVENT * notches.x.unsigned_abs().max(notches.y.unsigned_abs())
        }
        InputEvent::Key { down: true, .. } => TIMEOUT_PER_EVENT,
        _ => Duration::ZERO,
    };
    deadline.extended_by(events.iter().map(get_allowance).sum())
}

pub fn check_no_modal_dialog(window: &WindowInfo, window_list: &WindowList) -> RetryResult<()> {
    match window_list.find_modal_dialog(window) {
        Some(dialog) => {
            retry_with_reason(format!("the modal {} is open", dialog.short_description()))
        }
        None => Ok(()),
    }
}

pub fn ambiguity_error(
    locator: impl fmt::Display,
    match_descriptions: impl ExactSizeIterator<Item = String>,
) -> Error {
    Error::Ambiguous {
        locator: locator.to_string(),
        count: match_descriptions.len(),
        candidates: match_descriptions.take(MAX_LISTED_CANDIDATES).collect(),
    }
}

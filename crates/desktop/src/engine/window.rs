//! A handle to one window, which is resolved again on each use.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::action::{Action, ActionOutput, perform_action, perform_typed};
use super::devices::{Keyboard, Mouse, Pen, Touchscreen};
use super::locator::define_locator_methods;
use super::ocr::PixelText;
use super::scope::{Scope, WindowSelector};
use super::surface::SurfaceAction;
use crate::deadline::{Deadline, retry_with_reason};
use crate::error::Result;
use crate::protocol::{Point, Rect, Screenshot, WindowCommand, WindowInfo};

/// A width and a height, in pixels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Size {
    /// The width.
    pub width: u16,
    /// The height.
    pub height: u16,
}

/// An action on a window.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::IntoStaticStr)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[strum(serialize_all = "camelCase")]
pub enum WindowAction {
    /// Waits until the window exists, and returns its description.
    WaitFor,
    /// Waits until no window matches.
    WaitForClose,
    /// Raises and focuses the window.
    Focus,
    /// Moves the top left corner to the point.
    MoveTo(Point),
    /// Resizes the window.
    Resize(Size),
    /// Requests that the window close, and waits until it has closed or has opened a dialog.
    Close,
}

/// A window, which need not exist yet. Each call waits for it.
#[derive(Clone)]
pub struct Window {
    scope: Scope,
}

impl Window {
    pub(super) fn new(parent_scope: &Scope, selector: WindowSelector) -> Self {
        Self { scope: parent_scope.with_window_selector(selector) }
    }

    /// Returns a handle to the same window with a different timeout for each call.
    pub fn timeout(&self, timeout: Duration) -> Self {
        Self { scope: self.scope.with_timeout(timeout) }
    }

    define_locator_methods!();

    /// Performs `action`, as the method of the same name does.
    pub fn perform_action(&self, action: &WindowAction) -> Result<ActionOutput> {
        perform_action(&self.scope, action)
    }

    /// Performs `action`, with points relative to the window's top left corner.
    pub fn perform_surface_action(&self, action: &SurfaceAction) -> Result<ActionOutput> {
        perform_action(&self.scope, action)
    }

    /// Waits until the window exists, and returns its description.
    pub fn wait_for(&self) -> Result<WindowInfo> {
        perform_typed(&self.scope, WindowAction::WaitFor)
    }

    /// Waits until no window matches.
    pub fn wait_for_close(&self) -> Result<()> {
        perform_typed(&self.scope, WindowAction::WaitForClose)
    }

    /// Returns the title.
    pub fn title(&self) -> Result<String> {
        Ok(self.wait_for()?.title)
    }

    /// Returns the position and size on the screen.
    pub fn bounds(&self) -> Result<Rect> {
        Ok(self.wait_for()?.bounds)
    }

    /// Raises and focuses the window.
    pub fn focus(&self) -> Result<()> {
        perform_typed(&self.scope, WindowAction::Focus)
    }

    /// Moves the top left corner to `corner`.
    pub fn move_to(&self, corner: impl Into<Point>) -> Result<()> {
        perform_typed(&self.scope, WindowAction::MoveTo(corner.into()))
    }

    /// Resizes the window. Fails if the program enforces a different size.
    pub fn resize(&self, width: u16, height: u16) -> Result<()> {
        perform_typed(&self.scope, WindowAction::Resize(Size { width, height }))
    }

    /// Requests that the window close, and waits until it has closed or has opened a dialog.
    pub fn close(&self) -> Result<()> {
        perform_typed(&self.scope, WindowAction::Close)
    }

    /// Takes a screenshot of the window, after raising it if another window covers it.
    pub fn screenshot(&self) -> Result<Screenshot> {
        perform_typed(&self.scope, SurfaceAction::Screenshot)
    }

    /// Recognizes the lines of text in a screenshot of the window. Requires tesseract.
    pub fn read_text(&self) -> Result<Vec<PixelText>> {
        perform_typed(&self.scope, SurfaceAction::ReadText)
    }

    /// Returns the mouse, with points relative to the window's top left corner.
    pub fn mouse(&self) -> Mouse {
        Mouse(self.scope.clone())
    }

    /// Returns the keyboard, which sends its input to this window.
    pub fn keyboard(&self) -> Keyboard {
        Keyboard(self.scope.clone())
    }

    /// Returns the touchscreen, with points relative to the window's top left corner.
    pub fn touchscreen(&self) -> Touchscreen {
        Touchscreen(self.scope.clone())
    }

    /// Returns the pen, with points relative to the window's top left corner.
    pub fn pen(&self) -> Pen {
        Pen(self.scope.clone())
    }
}

impl Action for WindowAction {
    type Subject = Scope;

    fn name(&self) -> &'static str {
        self.into()
    }

    fn execute(&self, scope: &Scope) -> Result<ActionOutput> {
        let deadline = scope.start_deadline();
        match *self {
            Self::WaitFor => return wait_for_window(scope, deadline).map(ActionOutput::Window),
            Self::WaitForClose => wait_for_close(scope, deadline),
            Self::Focus => focus_window(scope, deadline),
            Self::MoveTo(corner) => {
                let command = WindowCommand::Move(corner);
                change_bounds(scope, "move", command, deadline, |bounds| bounds.origin() == corner)
            }
            Self::Resize(Size { width, height }) => {
                let command = WindowCommand::Resize { width, height };
                change_bounds(scope, "resize", command, deadline, |bounds| {
                    bounds.width == i32::from(width) && bounds.height == i32::from(height)
                })
            }
            Self::Close => close_window(scope, deadline),
        }?;
        Ok(ActionOutput::None)
    }
}

fn wait_for_window(scope: &Scope, deadline: Deadline) -> Result<WindowInfo> {
    let (window, _) =
        deadline.retry(|| format!("for {scope}"), || scope.resolve_window(deadline))?;
    Ok(window)
}

fn wait_for_close(scope: &Scope, deadline: Deadline) -> Result<()> {
    deadline.retry(
        || format!("for {scope} to close"),
        || {
            let window_list = scope.driver().list_windows(deadline)?;
            match scope.select_windows(&window_list)?.first() {
                Some(window) => {
                    retry_with_reason(format!("{} is open", window.short_description()))
                }
                None => Ok(()),
            }
        },
    )
}

fn focus_window(scope: &Scope, deadline: Deadline) -> Result<()> {
    deadline.retry(
        || format!("to focus {scope}"),
        || {
            let (window, window_list) = scope.resolve_window(deadline)?;
            scope.ensure_window_active(&window, &window_list, deadline)
        },
    )
}

/// Sends `command` once, and waits until the window's bounds satisfy `is_applied`.
fn change_bounds(
    scope: &Scope,
    verb: &str,
    command: WindowCommand,
    deadline: Deadline,
    is_applied: impl Fn(Rect) -> bool,
) -> Result<()> {
    let operation = || format!("to {verb} {scope}");
    let window_id = wait_for_window(scope, deadline)?.id;
    let result = scope.driver().apply_window_command(window_id, command, deadline);
    deadline.without_retry(operation, result)?;

    let pinned_scope = scope.with_window_selector(WindowSelector::Id(window_id));
    deadline.retry(operation, || {
        let (window, _) = pinned_scope.resolve_window(deadline)?;
        if is_applied(window.bounds) {
            return Ok(());
        }
        let Rect { x, y, width, height } = window.bounds;
        retry_with_reason(format!("the window is {width} by {height}, at {x}, {y}"))
    })
}

fn close_window(scope: &Scope, deadline: Deadline) -> Result<()> {
    let operation = || format!("to close {scope}");
    let driver = scope.driver();
    let window_id = wait_for_window(scope, deadline)?.id;
    let initial_windows = deadline.retry(operation, || driver.list_windows(deadline))?.windows;
    let result = driver.apply_window_command(window_id, WindowCommand::Close, deadline);
    deadline.without_retry(operation, result)?;

    let is_new_dialog = |window: &WindowInfo| {
        window.owner == Some(window_id)
            && initial_windows.iter().all(|initial| initial.id != window.id)
    };
    deadline.retry(operation, || {
        let windows = driver.list_windows(deadline)?.windows;
        let is_open = windows.iter().any(|window| window.id == window_id);
        if is_open && !windows.iter().any(is_new_dialog) {
            return retry_with_reason("the window is still open");
        }
        Ok(())
    })
}

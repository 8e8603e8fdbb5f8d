//! The windows of a desktop.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::geometry::{Point, Rect};
use super::text::quote_text;

/// Identifies a window for its lifetime.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct WindowId(pub u64);

/// A snapshot of one window.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct WindowInfo {
    /// The window's id.
    pub id: WindowId,
    /// The window's title.
    pub title: String,
    /// The window's type.
    pub kind: WindowKind,
    /// The position and size on the screen.
    pub bounds: Rect,
    /// The ids, on the desktop, of the window's process and then of that process's ancestors.
    pub lineage: Vec<u32>,
    /// The file name of the process's executable.
    pub program: String,
    /// The owner window, such as the parent of a dialog.
    pub owner: Option<WindowId>,
    /// The position in the stacking order. A window with a higher layer is in front.
    pub layer: u32,
    /// Whether the window has the keyboard focus.
    pub is_active: bool,
    /// Whether the window blocks input to its owner.
    pub is_modal: bool,
    /// Whether the window is minimized.
    pub is_minimized: bool,
}

/// The type of a window.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum WindowKind {
    /// A regular top-level window.
    Normal,
    /// A dialog.
    Dialog,
    /// An open menu or drop-down list, which receives the next click at any position.
    Menu,
    /// Any other transient window, such as a splash screen.
    Popup,
}

impl WindowInfo {
    /// Returns the id of the window's process.
    pub fn pid(&self) -> Option<u32> {
        self.lineage.first().copied()
    }

    /// Lists the windows that closed or opened between `before` and `after`. Each entry starts
    /// with a line break.
    pub fn format_window_changes(before: &[Self], after: &[Self]) -> String {
        let mut text = String::new();
        for (verb, windows, other_windows) in [("closed", before, after), ("opened", after, before)]
        {
            for window in windows {
                if other_windows.iter().all(|other| other.id != window.id) {
                    text += &format!("\n{verb} {window}");
                }
            }
        }
        text
    }

    /// Returns whether the window is a normal window or a dialog, and so not transient.
    pub(crate) fn is_top_level(&self) -> bool {
        matches!(self.kind, WindowKind::Normal | WindowKind::Dialog)
    }

    /// Returns `window "TITLE"`, for messages.
    pub(crate) fn short_description(&self) -> String {
        format!("window {}", quote_text(&self.title))
    }
}

/// Displays the title, states, program and bounds, with control characters escaped.
impl fmt::Display for WindowInfo {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.short_description())?;
        let states = [
            (self.is_active, "active"),
            (self.is_modal, "modal"),
            (self.is_minimized, "minimized"),
        ];
        for (is_set, state_name) in states {
            if is_set {
                write!(formatter, " [{state_name}]")?;
            }
        }
        let Rect { x, y, width, height } = self.bounds;
        write!(formatter, " of {}, {width}x{height} at {x},{y}", self.program.escape_debug())
    }
}

/// A snapshot of the screen and of all windows on it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct WindowList {
    pub screen: Rect,
    pub pointer: Point,
    /// Oldest first.
    pub windows: Vec<WindowInfo>,
}

impl WindowList {
    /// Returns the window that would receive a click at `point`.
    pub fn find_window_at(&self, point: Point) -> Option<&WindowInfo> {
        self.windows
            .iter()
            .filter(|window| !window.is_minimized && window.bounds.contains(point))
            .max_by_key(|window| (window.kind == WindowKind::Menu, window.layer))
    }

    /// Returns whether the process of `window` has an open menu.
    pub fn has_open_menu(&self, window: &WindowInfo) -> bool {
        self.windows
            .iter()
            .any(|other| other.kind == WindowKind::Menu && other.pid() == window.pid())
    }

    /// Returns a modal dialog that blocks input to `window`.
    pub fn find_modal_dialog(&self, window: &WindowInfo) -> Option<&WindowInfo> {
        self.windows.iter().find(|other| other.is_modal && other.owner == Some(window.id))
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum WindowCommand {
    /// Restores, raises and focuses the window.
    Focus,
    Move(Point),
    Resize {
        width: u16,
        height: u16,
    },
    /// Sends the same request as the window's close button.
    Close,
}

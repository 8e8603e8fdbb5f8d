//! Mouse, keyboard, touch and pen events.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::geometry::Point;
use super::keys::Key;

/// A mouse button.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[expect(missing_docs, reason = "the variant names are self-explanatory")]
pub enum Button {
    #[default]
    Left,
    Middle,
    Right,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum InputEvent {
    Move(Point),
    Button {
        button: Button,
        down: bool,
    },
    /// Wheel notches to the right (`x`) and down (`y`).
    Wheel(Point),
    /// For a character, the driver adds Shift if the keyboard layout requires it.
    Key {
        key: Key,
        down: bool,
    },
    /// Every finger on the screen. Each finger has the same index throughout a gesture.
    Touch(Vec<Contact>),
    Pen(Contact),
    Pause(Duration),
}

/// The state of a finger or a pen in one frame.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Contact {
    pub phase: ContactPhase,
    pub position: Point,
    /// From 0 to 1.
    pub pressure: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ContactPhase {
    Down,
    Move,
    Up,
}

//! The statements of a recorded test.

use belljar_desktop::{ClickOptions, Point, Selector};

#[derive(Clone, PartialEq)]
pub enum RecordedAction {
    /// Launches a program with its arguments.
    Launch(Vec<String>),
    Click(Selector, ClickOptions),
    SetChecked(Selector, bool),
    DragTo {
        source: Selector,
        target: Selector,
    },
    /// A drag within one control, in screen coordinates.
    Drag {
        from: Point,
        to: Point,
    },
    /// Types into `field`, or into the focused control if `field` is `None`.
    Type {
        field: Option<Selector>,
        text: String,
    },
    /// Presses keys in `field`, or in the focused control if `field` is `None`.
    Press {
        field: Option<Selector>,
        keys: String,
    },
    /// Fills a password field from the environment variable `SECRET_{secret_number}`.
    FillSecret {
        field: Selector,
        secret_number: usize,
    },
    ExpectVisible(Selector),
    ExpectValue(Selector, String),
    ExpectChecked(Selector, bool),
}

/// Returns the name of the environment variable from which a recorded test reads a password.
pub fn format_secret_variable(secret_number: usize) -> String {
    format!("SECRET_{secret_number}")
}

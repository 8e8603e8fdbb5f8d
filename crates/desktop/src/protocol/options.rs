//! The options that configure a driver.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Configures the driver.
#[derive(Clone, Debug)]
pub struct DriverOptions {
    /// The maximum depth, below a window, of the controls that are read.
    pub inspect_depth: u16,
    /// How key events are sent on Windows.
    pub keyboard: KeyboardMode,
    /// How windows are captured on Windows.
    pub capture_mode: CaptureMode,
}

impl Default for DriverOptions {
    fn default() -> Self {
        Self {
            inspect_depth: 1000,
            keyboard: KeyboardMode::default(),
            capture_mode: CaptureMode::default(),
        }
    }
}

/// How key events are sent on Windows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum KeyboardMode {
    /// As real input if the session accepts it, and otherwise as posted messages.
    #[default]
    Auto,
    /// As messages posted to the focused control. Chords with Alt or Meta are sent as real input.
    Posted,
    /// Always as real input.
    Real,
}

/// How windows are captured on Windows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum CaptureMode {
    /// Copy from the screen, including the window's open menus.
    #[default]
    Screen,
    /// Have the window render itself, without overlapping windows. If it renders nothing, copy
    /// from the screen.
    Window,
}

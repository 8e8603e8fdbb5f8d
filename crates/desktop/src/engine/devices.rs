//! The mouse, keyboard, touchscreen and pen, for input that does not target a control.

use std::time::Duration;

use super::action::perform_typed;
use super::gestures::ClickOptions;
use super::scope::Scope;
use super::surface::SurfaceAction;
use crate::error::Result;
use crate::protocol::{Button, Point};

/// The mouse.
#[derive(Clone)]
pub struct Mouse(pub(super) Scope);

/// The keyboard. Keys have Playwright's names, such as `Enter` and `Control+Shift+s`.
#[derive(Clone)]
pub struct Keyboard(pub(super) Scope);

/// The touchscreen. On Linux it requires the desktop option `touch`.
#[derive(Clone)]
pub struct Touchscreen(pub(super) Scope);

/// The pen. On Linux it requires the desktop option `touch`.
#[derive(Clone)]
pub struct Pen(pub(super) Scope);

impl Mouse {
    /// Moves the pointer to `point`.
    pub fn move_to(&self, point: impl Into<Point>) -> Result<()> {
        perform_typed(&self.0, SurfaceAction::MouseMove(point.into()))
    }

    /// Clicks at `point`.
    pub fn click(&self, point: impl Into<Point>, options: &ClickOptions) -> Result<()> {
        let action = SurfaceAction::MouseClick { position: point.into(), options: options.clone() };
        perform_typed(&self.0, action)
    }

    /// Presses `button` without releasing it.
    pub fn down(&self, button: Button) -> Result<()> {
        perform_typed(&self.0, SurfaceAction::MouseDown(button))
    }

    /// Releases `button`.
    pub fn up(&self, button: Button) -> Result<()> {
        perform_typed(&self.0, SurfaceAction::MouseUp(button))
    }

    /// Drags from one point to another, with the left button.
    pub fn drag(&self, from: impl Into<Point>, to: impl Into<Point>) -> Result<()> {
        perform_typed(&self.0, SurfaceAction::MouseDrag { from: from.into(), to: to.into() })
    }

    /// Turns the wheel by the given numbers of notches.
    pub fn wheel(&self, right: i32, down: i32) -> Result<()> {
        perform_typed(&self.0, SurfaceAction::MouseWheel { right, down })
    }
}

impl Keyboard {
    /// Presses and releases a key or a chord.
    pub fn press(&self, keys: &str) -> Result<()> {
        perform_typed(&self.0, SurfaceAction::Press(keys.into()))
    }

    /// Types `text`, one key at a time.
    pub fn type_text(&self, text: &str) -> Result<()> {
        perform_typed(&self.0, SurfaceAction::Type(text.into()))
    }

    /// Presses `key` without releasing it.
    pub fn down(&self, key: &str) -> Result<()> {
        perform_typed(&self.0, SurfaceAction::KeyDown(key.into()))
    }

    /// Releases `key`.
    pub fn up(&self, key: &str) -> Result<()> {
        perform_typed(&self.0, SurfaceAction::KeyUp(key.into()))
    }
}

impl Touchscreen {
    /// Taps at `point`.
    pub fn tap(&self, point: impl Into<Point>) -> Result<()> {
        perform_typed(&self.0, SurfaceAction::Tap(point.into()))
    }

    /// Touches `point` for `duration`.
    pub fn hold(&self, point: impl Into<Point>, duration: Duration) -> Result<()> {
        perform_typed(&self.0, SurfaceAction::Hold { position: point.into(), duration })
    }

    /// Moves one finger from one point to another.
    pub fn swipe(&self, from: impl Into<Point>, to: impl Into<Point>) -> Result<()> {
        perform_typed(&self.0, SurfaceAction::Swipe { from: from.into(), to: to.into() })
    }

    /// Changes the distance between two fingers around `centre`, in pixels.
    pub fn pinch(&self, centre: impl Into<Point>, from: u16, to: u16) -> Result<()> {
        perform_typed(&self.0, SurfaceAction::Pinch { centre: centre.into(), from, to })
    }

    /// Moves one finger along each of `paths` simultaneously, over `duration`.
    pub fn gesture(&self, paths: &[Vec<Point>], duration: Duration) -> Result<()> {
        perform_typed(&self.0, SurfaceAction::Gesture { paths: paths.to_vec(), duration })
    }
}

impl Pen {
    /// Taps at `point`.
    pub fn tap(&self, point: impl Into<Point>) -> Result<()> {
        perform_typed(&self.0, SurfaceAction::PenTap(point.into()))
    }

    /// Draws through `points`, one in each frame. Each has a pressure from 0 to 1.
    pub fn stroke(&self, points: &[(Point, f64)]) -> Result<()> {
        perform_typed(&self.0, SurfaceAction::PenStroke(points.to_vec()))
    }
}

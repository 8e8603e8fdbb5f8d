//! Actions that use coordinates instead of controls, on the whole screen or on one window.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::action::{Action, ActionOutput};
use super::capture::capture_window_area;
use super::gestures::{
    ClickOptions, DEFAULT_PRESSURE, SWIPE_DURATION, TAP_DURATION, build_click_events,
    build_drag_events, build_pen_events, build_touch_events, build_wheel_event, check_pen_samples,
};
use super::scope::Scope;
use crate::error::{Error, Result};
use crate::protocol::{
    Button, InputEvent, Key, Point, Screenshot, WindowInfo, build_chord_events, build_typing_events,
};

/// An action on a desktop or on a window. On a window, points are relative to its top left corner.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::IntoStaticStr)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[strum(serialize_all = "camelCase")]
pub enum SurfaceAction {
    /// Lists the top-level windows, oldest first.
    Windows,
    /// Takes a screenshot.
    Screenshot,
    /// Recognizes the lines of text in a screenshot.
    ReadText,
    /// Moves the mouse to the point.
    MouseMove(Point),
    /// Moves the mouse and clicks.
    MouseClick {
        /// The point to click.
        #[serde(rename = "at")]
        position: Point,
        /// The button, count and modifiers.
        #[serde(rename = "click")]
        options: ClickOptions,
    },
    /// Presses a mouse button without releasing it.
    MouseDown(Button),
    /// Releases a mouse button.
    MouseUp(Button),
    /// Drags with the left button.
    MouseDrag {
        /// The start point.
        from: Point,
        /// The end point.
        to: Point,
    },
    /// Turns the mouse wheel.
    MouseWheel {
        /// The number of notches to the right.
        right: i32,
        /// The number of notches down.
        down: i32,
    },
    /// Presses and releases a key or a chord.
    Press(String),
    /// Types text, one key at a time.
    Type(String),
    /// Presses a key without releasing it.
    KeyDown(String),
    /// Releases a key.
    KeyUp(String),
    /// Taps with one finger.
    Tap(Point),
    /// Touches one point for a duration.
    Hold {
        /// The point to touch.
        #[serde(rename = "at")]
        position: Point,
        /// The duration, serialized in milliseconds.
        #[serde(with = "milliseconds")]
        #[schemars(with = "u64")]
        duration: Duration,
    },
    /// Moves one finger in a straight line.
    Swipe {
        /// The start point.
        from: Point,
        /// The end point.
        to: Point,
    },
    /// Moves two fingers horizontally, towards or away from each other.
    Pinch {
        /// The point halfway between the fingers.
        centre: Point,
        /// The initial distance between the fingers.
        from: u16,
        /// The final distance between the fingers.
        to: u16,
    },
    /// Moves several fingers simultaneously.
    Gesture {
        /// The path of each finger.
        paths: Vec<Vec<Point>>,
        /// The duration, serialized in milliseconds.
        #[serde(with = "milliseconds")]
        #[schemars(with = "u64")]
        duration: Duration,
    },
    /// Taps with the pen.
    PenTap(Point),
    /// Moves the pen through one point in each frame. Each has a pressure from 0 to 1.
    PenStroke(Vec<(Point, f64)>),
}

impl SurfaceAction {
    /// Returns whether the action is invalid on a whole desktop, as touch and pen actions are.
    pub fn requires_window(&self) -> bool {
        use SurfaceAction::*;
        matches!(
            self,
            Tap(_)
                | Hold { .. }
                | Swipe { .. }
                | Pinch { .. }
                | Gesture { .. }
                | PenTap(_)
                | PenStroke(_)
        )
    }
}

impl Action for SurfaceAction {
    type Subject = Scope;

    fn name(&self) -> &'static str {
        self.into()
    }

    fn execute(&self, scope: &Scope) -> Result<ActionOutput> {
        if self.requires_window() && !scope.is_single_window() {
            return Err(Error::Invalid(format!("the action {} requires a window", self.name())));
        }
        match self {
            Self::Windows => return list_windows(scope).map(ActionOutput::Windows),
            Self::Screenshot => return take_screenshot(scope).map(ActionOutput::Screenshot),
            Self::ReadText => {
                let screenshot = take_screenshot(scope)?;
                return screenshot.read_text(scope.timeout).map(ActionOutput::PixelTexts);
            }
            Self::MouseMove(point) => send_events(scope, "move the mouse", |origin| {
                Ok(vec![InputEvent::Move(origin.plus(*point))])
            }),
            Self::MouseClick { position, options } => send_events(scope, "click", |origin| {
                Ok(build_click_events(origin.plus(*position), options))
            }),
            &Self::MouseDown(button) => send_events(scope, "press a button", |_| {
                Ok(vec![InputEvent::Button { button, down: true }])
            }),
            &Self::MouseUp(button) => send_events(scope, "release a button", |_| {
                Ok(vec![InputEvent::Button { button, down: false }])
            }),
            &Self::MouseDrag { from, to } => send_events(scope, "drag", |origin| {
                Ok(build_drag_events(origin.plus(from), origin.plus(to)))
            }),
            &Self::MouseWheel { right, down } => {
                send_events(scope, "scroll", |_| Ok(vec![build_wheel_event(right, down)?]))
            }
            Self::Press(chord) => send_events(scope, "press a key", |_| build_chord_events(chord)),
            Self::Type(text) => send_events(scope, "type", |_| build_typing_events(text)),
            Self::KeyDown(name) => send_events(scope, "press a key", |_| {
                Ok(vec![InputEvent::Key { key: Key::from_name(name)?, down: true }])
            }),
            Self::KeyUp(name) => send_events(scope, "release a key", |_| {
                Ok(vec![InputEvent::Key { key: Key::from_name(name)?, down: false }])
            }),
            &Self::Tap(point) => send_gesture(scope, &[vec![point]], TAP_DURATION),
            &Self::Hold { position, duration } => send_gesture(scope, &[vec![position]], duration),
            &Self::Swipe { from, to } => send_gesture(scope, &[vec![from, to]], SWIPE_DURATION),
            &Self::Pinch { centre, from, to } => {
                send_gesture(scope, &build_pinch_paths(centre, from, to), SWIPE_DURATION)
            }
            Self::Gesture { paths, duration } => send_gesture(scope, paths, *duration),
            &Self::PenTap(point) => send_stroke(scope, &[(point, DEFAULT_PRESSURE)]),
            Self::PenStroke(samples) => send_stroke(scope, samples),
        }?;
        Ok(ActionOutput::None)
    }
}

fn list_windows(scope: &Scope) -> Result<Vec<WindowInfo>> {
    let deadline = scope.start_deadline();
    let window_list = deadline
        .retry(|| "to list the windows".into(), || scope.driver().list_windows(deadline))?;
    Ok(scope.select_windows(&window_list)?.into_iter().cloned().collect())
}

fn take_screenshot(scope: &Scope) -> Result<Screenshot> {
    let deadline = scope.start_deadline();
    deadline.retry(
        || format!("to capture {scope}"),
        || {
            if !scope.is_single_window() {
                return scope.driver().capture_screenshot(None, deadline);
            }
            let (window, window_list) = scope.resolve_window(deadline)?;
            capture_window_area(scope.driver(), &window, window.bounds, &window_list, deadline)
        },
    )
}

/// Activates the scope's window, if it has one, and sends input. `build_events` receives the
/// screen position of the scope's origin.
fn send_events(
    scope: &Scope,
    verb: &str,
    build_events: impl FnOnce(Point) -> Result<Vec<InputEvent>>,
) -> Result<()> {
    let deadline = scope.start_deadline();
    let operation = || format!("to {verb} in {scope}");
    if !scope.is_single_window() {
        return scope.send_input(None, build_events(Point::default())?, deadline, operation);
    }
    let window = deadline.retry(operation, || {
        let (window, window_list) = scope.resolve_window(deadline)?;
        scope.ensure_window_active(&window, &window_list, deadline)?;
        Ok(window)
    })?;
    scope.send_input(Some(window.id), build_events(window.bounds.origin())?, deadline, operation)
}

fn send_gesture(scope: &Scope, paths: &[Vec<Point>], duration: Duration) -> Result<()> {
    send_events(scope, "touch", |origin| {
        let screen_paths: Vec<Vec<_>> = paths
            .iter()
            .map(|path| path.iter().map(|&point| origin.plus(point)).collect())
            .collect();
        build_touch_events(&screen_paths, duration)
    })
}

fn send_stroke(scope: &Scope, samples: &[(Point, f64)]) -> Result<()> {
    check_pen_samples(samples)?;
    send_events(scope, "draw", |origin| Ok(build_pen_events(origin, samples)))
}

fn build_pinch_paths(centre: Point, start_distance: u16, end_distance: u16) -> [Vec<Point>; 2] {
    [-1, 1].map(|direction| {
        let get_position =
            |distance: u16| centre.plus(Point { x: direction * i32::from(distance) / 2, y: 0 });
        vec![get_position(start_distance), get_position(end_distance)]
    })
}

/// Serializes a `Duration` as a number of milliseconds.
mod milliseconds {
    use std::time::Duration;

    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(duration: &Duration, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_u64(duration.as_millis().try_into().unwrap_or(u64::MAX))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
        u64::deserialize(deserializer).map(Duration::from_millis)
    }
}

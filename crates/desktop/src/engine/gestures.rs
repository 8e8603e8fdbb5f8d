//! Builds the input events for clicks, drags, touch gestures and pen strokes.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::protocol::{
    Button, Contact, ContactPhase, InputEvent, Key, Modifier, Point, with_keys_held,
};

pub const TAP_DURATION: Duration = Duration::from_millis(32);
/// The duration of a swipe or a pinch.
pub const SWIPE_DURATION: Duration = Duration::from_millis(240);
pub const DEFAULT_PRESSURE: f64 = 0.5;

/// A gesture sends one event for each frame of a 60 Hz screen.
const FRAME_INTERVAL: Duration = Duration::from_millis(16);
const MAX_GESTURE_DURATION: Duration = Duration::from_secs(600);
const MAX_FINGERS: usize = 10;
const MAX_WHEEL_NOTCHES: u32 = 10_000;
const DRAG_STEP_COUNT: u32 = 12;

/// The options of a click.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ClickOptions {
    /// The mouse button.
    pub button: Button,
    /// The number of clicks.
    pub count: u8,
    /// The modifier keys that are held during the clicks.
    pub modifiers: Vec<Modifier>,
    /// The offset from the control's top left corner. The default is the centre of the control's
    /// visible part.
    pub position: Option<Point>,
}

impl Default for ClickOptions {
    fn default() -> Self {
        Self { button: Button::Left, count: 1, modifiers: Vec::new(), position: None }
    }
}

/// Clicks at `point`. The caller has already applied `options.position`.
pub fn build_click_events(point: Point, options: &ClickOptions) -> Vec<InputEvent> {
    let held_keys: Vec<_> = options.modifiers.iter().copied().map(Key::Modifier).collect();
    let click = [true, false].map(|down| InputEvent::Button { button: options.button, down });
    let clicks = std::iter::repeat_n(click, options.count.into()).flatten();
    let mut events = vec![InputEvent::Move(point)];
    events.extend(with_keys_held(&held_keys, clicks));
    events
}

pub fn build_wheel_event(right: i32, down: i32) -> Result<InputEvent> {
    if right.unsigned_abs().max(down.unsigned_abs()) > MAX_WHEEL_NOTCHES {
        return Err(Error::Invalid(format!(
            "one call can turn the wheel by at most {MAX_WHEEL_NOTCHES} notches"
        )));
    }
    Ok(InputEvent::Wheel(Point { x: right, y: down }))
}

/// Toolkits start a drag only after some pointer motion, and accept a drop only after more motion
/// over the target.
pub fn build_drag_events(from: Point, to: Point) -> Vec<InputEvent> {
    let mut events =
        vec![InputEvent::Move(from), InputEvent::Button { button: Button::Left, down: true }];
    for step in 1..=DRAG_STEP_COUNT {
        events.push(InputEvent::Move(from.interpolate(to, step, DRAG_STEP_COUNT)));
    }
    events.extend([to.plus(Point { x: 1, y: 0 }), to, to].map(InputEvent::Move));
    events.push(InputEvent::Button { button: Button::Left, down: false });
    insert_frame_pauses(events)
}

/// Moves one finger along each of `paths` simultaneously.
///
/// A stationary finger is also reported in every frame, because Windows lifts it otherwise.
pub fn build_touch_events(paths: &[Vec<Point>], duration: Duration) -> Result<Vec<InputEvent>> {
    if !(1..=MAX_FINGERS).contains(&paths.len())
        || paths.iter().any(Vec::is_empty)
        || duration > MAX_GESTURE_DURATION
    {
        return Err(Error::Invalid(format!(
            "a gesture needs 1 to {MAX_FINGERS} non-empty paths, and a duration of at most \
             {MAX_GESTURE_DURATION:?}"
        )));
    }
    let frame_count = duration.as_millis() / FRAME_INTERVAL.as_millis();
    let last_frame = u32::try_from(frame_count).unwrap_or(0).max(2) - 1;
    let build_frame = |phase, frame_index| {
        let contacts = paths.iter().map(|path| Contact {
            phase,
            position: interpolate_path(path, frame_index, last_frame),
            pressure: DEFAULT_PRESSURE,
        });
        InputEvent::Touch(contacts.collect())
    };
    let mut events = vec![build_frame(ContactPhase::Down, 0)];
    for frame_index in 1..=last_frame {
        events.push(build_frame(ContactPhase::Move, frame_index));
    }
    events.push(build_frame(ContactPhase::Up, last_frame));
    Ok(insert_frame_pauses(events))
}

/// Fails unless `samples` is non-empty and each pressure is valid.
pub fn check_pen_samples(samples: &[(Point, f64)]) -> Result<()> {
    if samples.is_empty() {
        return Err(Error::Invalid("a stroke needs at least one point".into()));
    }
    for (_, pressure) in samples {
        if !(0.0..=1.0).contains(pressure) {
            return Err(Error::Invalid(format!("a pressure must be from 0 to 1, not {pressure}")));
        }
    }
    Ok(())
}

/// Moves the pen through one `(position, pressure)` sample in each frame, relative to `origin`.
pub fn build_pen_events(origin: Point, samples: &[(Point, f64)]) -> Vec<InputEvent> {
    let build_event = |phase, &(position, pressure): &(Point, f64)| {
        InputEvent::Pen(Contact { phase, position: origin.plus(position), pressure })
    };
    let mut events = Vec::new();
    for (index, sample) in samples.iter().enumerate() {
        let phase = if index == 0 { ContactPhase::Down } else { ContactPhase::Move };
        events.push(build_event(phase, sample));
    }
    if let Some(last_sample) = samples.last() {
        events.push(build_event(ContactPhase::Up, last_sample));
    }
    insert_frame_pauses(events)
}

/// Returns the point at the fraction `step / step_count` of `path`. Each segment takes the same
/// time, regardless of its length.
fn interpolate_path(path: &[Point], step: u32, step_count: u32) -> Point {
    let progress = step as usize * (path.len() - 1);
    let segment_index = progress / step_count as usize;
    let segment_step = u32::try_from(progress % step_count as usize).unwrap_or(step_count);
    let segment_start = path[segment_index];
    let segment_end = path.get(segment_index + 1).copied().unwrap_or(segment_start);
    segment_start.interpolate(segment_end, segment_step, step_count)
}

fn insert_frame_pauses(events: Vec<InputEvent>) -> Vec<InputEvent> {
    let mut paced_events = Vec::with_capacity(events.len() * 2);
    for event in events {
        if !paced_events.is_empty() {
            paced_events.push(InputEvent::Pause(FRAME_INTERVAL));
        }
        paced_events.push(event);
    }
    paced_events
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finger_passes_through_each_point_of_its_path() {
        use ContactPhase::*;
        let path = [(0, 0), (10, 0), (10, 20)].map(Point::from).to_vec();
        let mut contacts = Vec::new();
        let mut pause_count = 0;
        for event in build_touch_events(&[path], FRAME_INTERVAL * 5).unwrap() {
            if let InputEvent::Touch(fingers) = event {
                contacts.push((fingers[0].phase, fingers[0].position.x, fingers[0].position.y));
            } else {
                assert_eq!(event, InputEvent::Pause(FRAME_INTERVAL));
                pause_count += 1;
            }
        }
        let expected = [
            (Down, 0, 0),
            (Move, 5, 0),
            (Move, 10, 0),
            (Move, 10, 10),
            (Move, 10, 20),
            (Up, 10, 20),
        ];
        assert_eq!(contacts, expected);
        assert_eq!(pause_count, 5);
    }

    #[test]
    fn gesture_without_points_is_rejected() {
        assert!(build_touch_events(&[], FRAME_INTERVAL).is_err());
        assert!(build_touch_events(&[Vec::new()], FRAME_INTERVAL).is_err());
        assert!(build_touch_events(&[vec![Point::default()]], FRAME_INTERVAL).is_ok());
    }
}

//! Synthesizes input events. Keyboard and mouse events use the XTEST extension.

use std::time::{Duration, Instant};

use x11rb::CURRENT_TIME;
use x11rb::protocol::xproto::{
    BUTTON_PRESS_EVENT, BUTTON_RELEASE_EVENT, MOTION_NOTIFY_EVENT, Window,
};
use x11rb::protocol::xtest::ConnectionExt as _;
use x11rb::wrapper::ConnectionExt as _;

use super::display::{WindowManagerKind, XDisplay};
use super::keyboard::VirtualKeyboard;
use super::ping::wait_for_input_processed;
use super::touch::TouchDevices;
use crate::protocol::{Button, DriverResult, InputEvent, Point};

// An external window manager grabs and replays each click, and menus then miss a click that has
// no delays.
const DELAY_AFTER_MOVE: Duration = Duration::from_millis(100);
const DELAY_AFTER_BUTTON_PRESS: Duration = Duration::from_millis(50);

const LEFT_BUTTON: u8 = 1;
const MIDDLE_BUTTON: u8 = 2;
const RIGHT_BUTTON: u8 = 3;
const WHEEL_UP_BUTTON: u8 = 4;
const WHEEL_DOWN_BUTTON: u8 = 5;
const WHEEL_LEFT_BUTTON: u8 = 6;
const WHEEL_RIGHT_BUTTON: u8 = 7;

/// Sends `events`, and waits until `window`, or else the active window, has processed them.
pub fn send_input(
    display: &XDisplay,
    window: Option<Window>,
    events: &[InputEvent],
    deadline: Instant,
) -> DriverResult<()> {
    let window = window.or_else(|| display.read_active_window());
    let needs_delays = display.detect_window_manager() == WindowManagerKind::External;
    let mut keyboard = None;
    let mut touch_devices = TouchDevices::default();
    for (index, event) in events.iter().enumerate() {
        match event {
            InputEvent::Move(position) => {
                move_pointer(display, *position)?;
                if needs_delays && !matches!(events.get(index + 1), Some(InputEvent::Pause(_))) {
                    sync_and_sleep(display, DELAY_AFTER_MOVE)?;
                }
            }
            InputEvent::Button { button, down } => {
                let event_type = if *down { BUTTON_PRESS_EVENT } else { BUTTON_RELEASE_EVENT };
                display.send_fake_event(event_type, to_button_number(*button))?;
                if needs_delays && *down {
                    sync_and_sleep(display, DELAY_AFTER_BUTTON_PRESS)?;
                }
            }
            InputEvent::Wheel(notches) => {
                turn_wheel(display, notches.y, WHEEL_UP_BUTTON, WHEEL_DOWN_BUTTON)?;
                turn_wheel(display, notches.x, WHEEL_LEFT_BUTTON, WHEEL_RIGHT_BUTTON)?;
            }
            InputEvent::Key { key, down } => {
                let keyboard = match &mut keyboard {
                    Some(keyboard) => keyboard,
                    slot @ None => slot.insert(VirtualKeyboard::new(display, window, deadline)?),
                };
                keyboard.send_key(*key, *down, &events[index..])?;
            }
            InputEvent::Touch(contacts) => touch_devices.send_touch(contacts, display.screen)?,
            InputEvent::Pen(contact) => touch_devices.send_pen(contact, display.screen)?,
            InputEvent::Pause(duration) => sync_and_sleep(display, *duration)?,
        }
    }
    // Dropping the keyboard restores Caps Lock, which must precede the wait.
    drop(keyboard);
    display.connection.sync()?;
    if let Some(window) = window {
        wait_for_input_processed(display, window, deadline)?;
    }
    Ok(())
}

fn move_pointer(display: &XDisplay, position: Point) -> DriverResult<()> {
    let to_coordinate =
        |value: i32| i16::try_from(value).unwrap_or(if value < 0 { 0 } else { i16::MAX });
    let x = to_coordinate(position.x);
    let y = to_coordinate(position.y);
    let root = display.root;
    display.connection.xtest_fake_input(MOTION_NOTIFY_EVENT, 0, CURRENT_TIME, root, x, y, 0)?;
    Ok(())
}

fn to_button_number(button: Button) -> u8 {
    match button {
        Button::Left => LEFT_BUTTON,
        Button::Middle => MIDDLE_BUTTON,
        Button::Right => RIGHT_BUTTON,
    }
}

/// X represents each notch as a click of the button for its direction.
fn turn_wheel(
    display: &XDisplay,
    notches: i32,
    negative_button: u8,
    positive_button: u8,
) -> DriverResult<()> {
    let button = if notches > 0 { positive_button } else { negative_button };
    for _ in 0..notches.unsigned_abs() {
        display.send_fake_event(BUTTON_PRESS_EVENT, button)?;
        display.send_fake_event(BUTTON_RELEASE_EVENT, button)?;
    }
    Ok(())
}

fn sync_and_sleep(display: &XDisplay, duration: Duration) -> DriverResult<()> {
    display.connection.sync()?;
    std::thread::sleep(duration);
    Ok(())
}

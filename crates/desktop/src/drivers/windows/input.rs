//! Sends input as device events, or posts keys as window messages.

use std::io;
use std::time::{Duration, Instant};

use belljar_sys::windows::input::{self, Digitizer};
use belljar_sys::windows::message::WindowMessage;
use belljar_sys::windows::session;
use belljar_sys::windows::window::{InputAttachment, WindowHandle};

use super::conversions::get_screen_rect;
use super::model::keyboard::{
    KeyEncoder, Keystroke, VK_CONTROL, VK_SHIFT, can_post_events, encode_key_lparam,
    is_extended_key,
};
use super::model::pointer;
use crate::protocol::{Contact, InputEvent, Key, KeyboardMode};

const KEYEVENTF_EXTENDEDKEY: u32 = 0x1;
const KEYEVENTF_KEYUP: u32 = 0x2;
const KEYEVENTF_UNICODE: u32 = 0x4;
/// Windows routes input asynchronously, and does not report when a program has processed it.
const INPUT_ROUTING_DELAY: Duration = Duration::from_millis(15);
const PING_TIMEOUT: Duration = Duration::from_millis(100);

#[derive(Default)]
pub struct InputSender {
    key_encoder: KeyEncoder,
    /// Each synthetic device is created on first use.
    touchscreen: Option<Digitizer>,
    pen: Option<Digitizer>,
}

/// Limits the input rate to that at which a window processes messages.
struct InputThrottle {
    /// `None` once the window has failed to respond within [`PING_TIMEOUT`].
    window: Option<WindowHandle>,
}

impl InputThrottle {
    fn ping_window(&mut self) {
        if let Some(window) = self.window
            && let Err(error) =
                window.send_message(WindowMessage::Null, 0, 0, Instant::now() + PING_TIMEOUT)
        {
            tracing::debug!(?window, %error, "input is no longer throttled");
            self.window = None;
        }
    }

    fn wait_for_input_processed(&mut self) {
        self.ping_window();
        std::thread::sleep(INPUT_ROUTING_DELAY);
        self.ping_window();
    }
}

impl InputSender {
    pub fn send_events(
        &mut self,
        window: Option<WindowHandle>,
        events: &[InputEvent],
        keyboard_mode: KeyboardMode,
    ) -> io::Result<()> {
        let accepts_real_input = session::is_input_desktop();
        let prefers_posting = match keyboard_mode {
            KeyboardMode::Auto => !accepts_real_input,
            KeyboardMode::Posted => true,
            KeyboardMode::Real => false,
        };
        let mut throttle = InputThrottle { window };
        match window {
            Some(window) if prefers_posting && can_post_events(events) => {
                self.post_events(window, events, &mut throttle)?;
            }
            _ if accepts_real_input => {
                for event in events {
                    self.inject_event(event, &mut throttle)?;
                }
            }
            _ => return Err(io::Error::other("the session does not accept real input")),
        }
        throttle.wait_for_input_processed();
        Ok(())
    }

    fn inject_event(&mut self, event: &InputEvent, throttle: &mut InputThrottle) -> io::Result<()> {
        match *event {
            InputEvent::Move(point) => {
                let position = pointer::normalize_position(point, get_screen_rect());
                input::send_mouse_event(pointer::ABSOLUTE_MOVE_FLAGS, position, 0)?;
                input::set_cursor_position(point.x, point.y)?;
            }
            InputEvent::Button { button, down } => {
                let flags = pointer::encode_button(button, down, input::are_buttons_swapped());
                input::send_mouse_event(flags, (0, 0), 0)?;
            }
            InputEvent::Wheel(notches) => {
                for (flags, delta) in pointer::encode_wheel(notches) {
                    input::send_mouse_event(flags, (0, 0), delta)?;
                }
            }
            InputEvent::Key { key, down } => {
                // With Caps Lock on, the key of a letter would type the opposite case.
                let uses_layout = self.key_encoder.has_held_modifier() || !input::is_caps_lock_on();
                for keystroke in self.encode_key(key, down, uses_layout) {
                    inject_keystroke(keystroke)?;
                }
                throttle.ping_window();
            }
            InputEvent::Touch(ref contacts) => self.inject_contacts(false, contacts)?,
            InputEvent::Pen(contact) => self.inject_contacts(true, &[contact])?,
            InputEvent::Pause(duration) => std::thread::sleep(duration),
        }
        Ok(())
    }

    fn inject_contacts(&mut self, is_pen: bool, contacts: &[Contact]) -> io::Result<()> {
        let (slot, device_name) =
            if is_pen { (&mut self.pen, "pen") } else { (&mut self.touchscreen, "touchscreen") };
        let device = match slot {
            Some(device) => device,
            None => {
                let device = Digitizer::new(is_pen)
                    .map_err(|error| io::Error::other(format!("no {device_name}: {error}")))?;
                slot.insert(device)
            }
        };
        device.inject_contacts(&pointer::encode_contacts(contacts, get_screen_rect()))
    }

    fn post_events(
        &mut self,
        window: WindowHandle,
        events: &[InputEvent],
        throttle: &mut InputThrottle,
    ) -> io::Result<()> {
        let mut attachment = None;
        for event in events {
            let &InputEvent::Key { key, down } = event else {
                self.inject_event(event, throttle)?;
                continue;
            };
            // Text is posted as characters, so the program cannot see Shift too early or too late.
            let uses_layout = self.key_encoder.has_held_modifier();
            for keystroke in self.encode_key(key, down, uses_layout) {
                post_keystroke(window, keystroke, &mut attachment, throttle)?;
                throttle.ping_window();
            }
        }
        Ok(())
    }

    /// Without `uses_layout`, a character is sent as code units unless it is part of a shortcut.
    fn encode_key(&mut self, key: Key, is_down: bool, uses_layout: bool) -> Vec<Keystroke> {
        self.key_encoder.encode_key(key, is_down, |unit| {
            if uses_layout { input::find_virtual_key(unit) } else { None }
        })
    }
}

fn inject_keystroke(keystroke: Keystroke) -> io::Result<()> {
    let direction_flag = |is_down| if is_down { 0 } else { KEYEVENTF_KEYUP };
    match keystroke {
        Keystroke::CodeUnit { unit, is_down } => {
            input::send_key_event(KEYEVENTF_UNICODE | direction_flag(is_down), 0, unit)
        }
        Keystroke::VirtualKey { code, is_down } => {
            let extended_flag = if is_extended_key(code) { KEYEVENTF_EXTENDEDKEY } else { 0 };
            let scan_code = input::get_scan_code(code).into();
            input::send_key_event(extended_flag | direction_flag(is_down), code, scan_code)
        }
    }
}

/// Posts `keystroke` to the focused control of `window`. The first modifier sets `attachment`.
fn post_keystroke(
    window: WindowHandle,
    keystroke: Keystroke,
    attachment: &mut Option<InputAttachment>,
    throttle: &mut InputThrottle,
) -> io::Result<()> {
    let target = window.focused_control().unwrap_or(window);
    match keystroke {
        Keystroke::CodeUnit { unit, is_down: true } => {
            target.post_message(WindowMessage::Character, unit.into(), 1)?;
        }
        Keystroke::CodeUnit { is_down: false, .. } => {}
        Keystroke::VirtualKey { code, is_down } => {
            // A program queries the modifier state when it processes a key, not when the key is posted.
            if matches!(code, VK_SHIFT | VK_CONTROL) {
                throttle.wait_for_input_processed();
                if attachment.is_none() {
                    *attachment = window.attach_input();
                }
                if let Some(attachment) = attachment {
                    attachment.set_key_state(code, is_down);
                }
            }
            let message = if is_down { WindowMessage::KeyDown } else { WindowMessage::KeyUp };
            let lparam = encode_key_lparam(code, input::get_scan_code(code), is_down);
            target.post_message(message, code.into(), lparam)?;
            // The key's character is queued only when the key is processed, which may move the focus.
            if is_down {
                throttle.wait_for_input_processed();
            }
        }
    }
    Ok(())
}

//! Encodes mouse, touch and pen input for `SendInput` and `InjectSyntheticPointerInput`.

use super::numbers::round_to_integer;
use crate::protocol::{Button, Contact, ContactPhase, Point, Rect};

const MOUSEEVENTF_MOVE: u32 = 0x1;
const MOUSEEVENTF_LEFTDOWN: u32 = 0x2;
const MOUSEEVENTF_RIGHTDOWN: u32 = 0x8;
const MOUSEEVENTF_MIDDLEDOWN: u32 = 0x20;
const MOUSEEVENTF_WHEEL: u32 = 0x800;
const MOUSEEVENTF_HWHEEL: u32 = 0x1000;
const MOUSEEVENTF_VIRTUALDESK: u32 = 0x4000;
const MOUSEEVENTF_ABSOLUTE: u32 = 0x8000;
/// The flags of a move to the coordinates that [`normalize_position`] returns.
pub const ABSOLUTE_MOVE_FLAGS: u32 =
    MOUSEEVENTF_MOVE | MOUSEEVENTF_ABSOLUTE | MOUSEEVENTF_VIRTUALDESK;
/// The wheel movement of one notch.
const WHEEL_DELTA: i32 = 120;

const POINTER_FLAG_INRANGE: u32 = 0x2;
const POINTER_FLAG_INCONTACT: u32 = 0x4;
const POINTER_FLAG_DOWN: u32 = 0x1_0000;
const POINTER_FLAG_UPDATE: u32 = 0x2_0000;
const POINTER_FLAG_UP: u32 = 0x4_0000;
const MAX_PRESSURE: u32 = 1024;

/// Returns the center of the pixel at `point`, on a scale of 65,536 steps across `screen`.
pub fn normalize_position(point: Point, screen: Rect) -> (i32, i32) {
    (
        normalize_coordinate(point.x, screen.x, screen.width),
        normalize_coordinate(point.y, screen.y, screen.height),
    )
}

fn normalize_coordinate(coordinate: i32, origin: i32, length: i32) -> i32 {
    let half_pixels = (i64::from(coordinate) - i64::from(origin)) * 2 + 1;
    let steps = half_pixels * 0x8000 / i64::from(length.max(1));
    i32::try_from(steps.clamp(0, 0xFFFF)).unwrap_or(0)
}

/// Returns the flag of a button event. Flags name physical buttons, which the user may have swapped.
pub fn encode_button(button: Button, is_down: bool, are_buttons_swapped: bool) -> u32 {
    let down_flag = match (button, are_buttons_swapped) {
        (Button::Left, false) | (Button::Right, true) => MOUSEEVENTF_LEFTDOWN,
        (Button::Right, false) | (Button::Left, true) => MOUSEEVENTF_RIGHTDOWN,
        (Button::Middle, _) => MOUSEEVENTF_MIDDLEDOWN,
    };
    // Each release flag is the bit after the press flag.
    if is_down { down_flag } else { down_flag << 1 }
}

/// Returns the flag and the delta of each notch. A rotation towards the user is negative.
pub fn encode_wheel(notches: Point) -> impl Iterator<Item = (u32, i32)> {
    let repeat_notch = |flag, count: i32| {
        std::iter::repeat_n((flag, count.signum() * WHEEL_DELTA), count.unsigned_abs() as usize)
    };
    repeat_notch(MOUSEEVENTF_HWHEEL, notches.x)
        .chain(repeat_notch(MOUSEEVENTF_WHEEL, notches.y.saturating_neg()))
}

/// Returns the flags, the position relative to `screen` and the pressure of each contact.
pub fn encode_contacts(contacts: &[Contact], screen: Rect) -> Vec<(u32, (i32, i32), u32)> {
    let encode_contact = |contact: &Contact| {
        let flags = match contact.phase {
            ContactPhase::Down => POINTER_FLAG_INRANGE | POINTER_FLAG_INCONTACT | POINTER_FLAG_DOWN,
            ContactPhase::Move => {
                POINTER_FLAG_INRANGE | POINTER_FLAG_INCONTACT | POINTER_FLAG_UPDATE
            }
            ContactPhase::Up => POINTER_FLAG_UP,
        };
        let x = contact.position.x.saturating_sub(screen.x);
        let y = contact.position.y.saturating_sub(screen.y);
        let pressure = round_to_integer(contact.pressure * f64::from(MAX_PRESSURE));
        (flags, (x, y), u32::try_from(pressure).unwrap_or(0).min(MAX_PRESSURE))
    };
    contacts.iter().map(encode_contact).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A second monitor is to the left of the primary monitor.
    const SCREEN: Rect = Rect { x: -1280, y: 0, width: 3200, height: 1080 };

    #[test]
    fn every_pixel_round_trips_through_normalization() {
        for x in SCREEN.x..SCREEN.x + SCREEN.width {
            let (steps, _) = normalize_position((x, 0).into(), SCREEN);
            assert_eq!(SCREEN.x + steps * SCREEN.width / 0x1_0000, x);
        }
    }

    #[test]
    fn position_outside_the_screen_is_clamped() {
        assert_eq!(normalize_position((i32::MIN, i32::MAX).into(), SCREEN), (0, 0xFFFF));
    }

    #[test]
    fn contact_position_is_relative_to_the_virtual_screen() {
        let contacts =
            [(ContactPhase::Down, 0.5), (ContactPhase::Move, 1.0), (ContactPhase::Up, 0.0)]
                .map(|(phase, pressure)| Contact { phase, position: (10, 20).into(), pressure });
        let expected = [(0x1_0006, 512), (0x2_0006, 1024), (0x4_0000, 0)]
            .map(|(flags, pressure)| (flags, (1290, 20), pressure));
        assert_eq!(encode_contacts(&contacts, SCREEN), expected);
    }

    #[test]
    fn swapped_buttons_are_compensated() {
        assert_eq!(encode_button(Button::Left, false, false), 0x4);
        assert_eq!(encode_button(Button::Left, false, true), 0x10);
    }

    #[test]
    fn wheel_sends_one_event_for_each_notch() {
        let events: Vec<_> = encode_wheel((1, 2).into()).collect();
        assert_eq!(
            events,
            [(MOUSEEVENTF_HWHEEL, 120), (MOUSEEVENTF_WHEEL, -120), (MOUSEEVENTF_WHEEL, -120)]
        );
    }
}

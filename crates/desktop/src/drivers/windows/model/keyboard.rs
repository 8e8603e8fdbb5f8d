//! Encodes keys as Windows virtual keys and UTF-16 code units.

use crate::protocol::{InputEvent, Key, Modifier};

pub const VK_SHIFT: u8 = 0x10;
pub const VK_CONTROL: u8 = 0x11;
pub const VK_SPACE: u8 = 0x20;
const VK_F1: u8 = 0x70;

/// The shift states that `VkKeyScanW` returns. Higher values require Control or Alt, as AltGr does.
const SHIFT_STATE_NONE: u8 = 0;
const SHIFT_STATE_SHIFT: u8 = 1;

/// One keyboard event.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Keystroke {
    VirtualKey {
        code: u8,
        is_down: bool,
    },
    /// A UTF-16 code unit, which requires no key in the keyboard layout.
    CodeUnit {
        unit: u16,
        is_down: bool,
    },
}

/// Converts key events to keystrokes, and tracks the held modifiers.
#[derive(Default)]
pub struct KeyEncoder {
    held_modifiers: Vec<Modifier>,
}

impl KeyEncoder {
    /// Returns the keystrokes that press or release `key`.
    ///
    /// `find_in_layout` returns the virtual key and the shift state that type a code unit.
    pub fn encode_key(
        &mut self,
        key: Key,
        is_down: bool,
        find_in_layout: impl Fn(u16) -> Option<(u8, u8)>,
    ) -> Vec<Keystroke> {
        match key {
            Key::Character(character) => {
                return self.encode_character(character, is_down, find_in_layout);
            }
            Key::Modifier(modifier) => {
                self.held_modifiers.retain(|&held| held != modifier);
                if is_down {
                    self.held_modifiers.push(modifier);
                }
            }
            _ => {}
        }
        vec![Keystroke::VirtualKey { code: get_virtual_key(key), is_down }]
    }

    pub fn has_held_modifier(&self) -> bool {
        !self.held_modifiers.is_empty()
    }

    fn encode_character(
        &self,
        character: char,
        is_down: bool,
        find_in_layout: impl Fn(u16) -> Option<(u8, u8)>,
    ) -> Vec<Keystroke> {
        let Some((code, shift_state)) = self.find_key_for_character(character, find_in_layout)
        else {
            let mut buffer = [0; 2];
            let code_units = character.encode_utf16(&mut buffer);
            return code_units.iter().map(|&unit| Keystroke::CodeUnit { unit, is_down }).collect();
        };
        let keystroke = Keystroke::VirtualKey { code, is_down };
        if is_down
            && shift_state == SHIFT_STATE_SHIFT
            && !self.held_modifiers.contains(&Modifier::Shift)
        {
            let shift = |is_down| Keystroke::VirtualKey { code: VK_SHIFT, is_down };
            return vec![shift(true), keystroke, shift(false)];
        }
        vec![keystroke]
    }

    /// Returns the virtual key and the shift state for `character`, unless it requires AltGr.
    ///
    /// A shortcut uses the virtual key of its Latin letter or digit in every layout. That holds
    /// even if typing the digit requires Shift, as it does in the French layout.
    fn find_key_for_character(
        &self,
        character: char,
        find_in_layout: impl Fn(u16) -> Option<(u8, u8)>,
    ) -> Option<(u8, u8)> {
        let is_shortcut =
            self.has_held_modifier() && (character.is_ascii_alphanumeric() || character == ' ');
        let is_digit_shortcut = is_shortcut && character.is_ascii_digit();
        if !is_digit_shortcut
            && let Ok(unit) = u16::try_from(character)
            && let Some((code, shift_state)) = find_in_layout(unit)
            && shift_state <= SHIFT_STATE_SHIFT
        {
            return Some((code, shift_state));
        }
        if !is_shortcut {
            return None;
        }
        Some((u8::try_from(character.to_ascii_uppercase()).ok()?, SHIFT_STATE_NONE))
    }
}

/// Returns whether window messages can replace `events`. The system itself handles Alt and Meta.
pub fn can_post_events(events: &[InputEvent]) -> bool {
    events.iter().all(|event| match event {
        InputEvent::Key { key, .. } => {
            !matches!(key, Key::Modifier(Modifier::Alt | Modifier::Meta))
        }
        other => matches!(other, InputEvent::Pause(_)),
    })
}

/// Returns whether `code` needs the extended-key flag, which distinguishes it from the numeric keypad.
pub fn is_extended_key(code: u8) -> bool {
    matches!(code, 0x21..=0x28 | 0x2C..=0x2E | 0x5B | 0x5D)
}

/// Returns the `lParam` of `WM_KEYDOWN` or `WM_KEYUP`.
pub fn encode_key_lparam(code: u8, scan_code: u8, is_down: bool) -> isize {
    // A release has the previous-state bit and the transition bit.
    let release_bits = if is_down { 0 } else { 0xC0 };
    let flags = u8::from(is_extended_key(code)) | release_bits;
    // The low word is the repeat count.
    i32::from_le_bytes([1, 0, scan_code, flags]) as isize
}

fn get_virtual_key(key: Key) -> u8 {
    match key {
        Key::Character(_) => 0,
        Key::Modifier(Modifier::Shift) => VK_SHIFT,
        Key::Modifier(Modifier::Control) => VK_CONTROL,
        Key::Modifier(Modifier::Alt) => 0x12,
        Key::Modifier(Modifier::Meta) => 0x5B,
        Key::Function(number) => VK_F1 - 1 + number,
        Key::Backspace => 0x08,
        Key::Tab => 0x09,
        Key::Enter => 0x0D,
        Key::Pause => 0x13,
        Key::CapsLock => 0x14,
        Key::Escape => 0x1B,
        Key::PageUp => 0x21,
        Key::PageDown => 0x22,
        Key::End => 0x23,
        Key::Home => 0x24,
        Key::ArrowLeft => 0x25,
        Key::ArrowUp => 0x26,
        Key::ArrowRight => 0x27,
        Key::ArrowDown => 0x28,
        Key::PrintScreen => 0x2C,
        Key::Insert => 0x2D,
        Key::Delete => 0x2E,
        Key::ContextMenu => 0x5D,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::{build_chord_events, build_typing_events};

    /// A layout that has only `a`, with Shift `A` and `1`, and with AltGr `@`.
    fn find_in_fake_layout(unit: u16) -> Option<(u8, u8)> {
        match u8::try_from(unit).ok()? {
            b'a' => Some((0x41, 0)),
            b'A' => Some((0x41, 1)),
            b'1' => Some((0x31, 1)),
            b'@' => Some((0x51, 6)),
            _ => None,
        }
    }

    /// Formats each keystroke as `+` or `-`, `u` for a code unit, and a hexadecimal number.
    fn format_keystrokes(events: Vec<InputEvent>) -> String {
        let format_direction = |is_down| if is_down { '+' } else { '-' };
        let mut encoder = KeyEncoder::default();
        let mut tokens = Vec::new();
        for event in events {
            let InputEvent::Key { key, down } = event else { continue };
            for keystroke in encoder.encode_key(key, down, find_in_fake_layout) {
                tokens.push(match keystroke {
                    Keystroke::VirtualKey { code, is_down } => {
                        format!("{}{code:X}", format_direction(is_down))
                    }
                    Keystroke::CodeUnit { unit, is_down } => {
                        format!("{}u{unit:X}", format_direction(is_down))
                    }
                });
            }
        }
        tokens.join(" ")
    }

    fn format_typing(text: &str) -> String {
        format_keystrokes(build_typing_events(text).unwrap())
    }

    fn format_chord(chord: &str) -> String {
        format_keystrokes(build_chord_events(chord).unwrap())
    }

    #[test]
    fn character_uses_its_key_if_the_layout_has_one() {
        assert_eq!(format_typing("aA@"), "+41 -41 +10 +41 -10 -41 +u40 -u40");
        assert_eq!(format_typing("😀"), "+uD83D +uDE00 -uD83D -uDE00");
    }

    #[test]
    fn chord_uses_virtual_keys() {
        assert_eq!(format_chord("Control+s"), "+11 +53 -53 -11");
        assert_eq!(format_chord("Shift+F12"), "+10 +7B -7B -10");
    }

    #[test]
    fn digit_uses_shift_only_when_typed() {
        assert_eq!(format_typing("1"), "+10 +31 -10 -31");
        assert_eq!(format_chord("Control+1"), "+11 +31 -31 -11");
    }

    #[test]
    fn only_keys_without_system_modifiers_can_be_posted() {
        assert!(can_post_events(&build_chord_events("Control+End").unwrap()));
        assert!(!can_post_events(&build_chord_events("Alt+F4").unwrap()));
        assert!(!can_post_events(&[InputEvent::Move((0, 0).into())]));
    }

    #[test]
    fn lparam_has_the_documented_layout() {
        assert_eq!(encode_key_lparam(0x23, 0x4F, true), 0x014F_0001);
        assert_eq!(encode_key_lparam(0x41, 0x1E, false) & 0x7FFF_FFFF, 0x401E_0001);
    }
}

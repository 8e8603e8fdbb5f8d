//! Parses Playwright's key names, such as `Control+Shift+s`, into key events.

use std::ops::RangeInclusive;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::EnumString;

use super::input::InputEvent;
use crate::error::{Error, Result};

const FUNCTION_KEY_NUMBERS: RangeInclusive<u8> = 1..=24;

/// A modifier key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, EnumString)]
#[strum(ascii_case_insensitive)]
pub enum Modifier {
    /// Shift.
    Shift,
    /// Ctrl.
    #[strum(serialize = "Control", serialize = "Ctrl", serialize = "ControlOrMeta")]
    Control,
    /// Alt.
    Alt,
    /// The Windows or Super key.
    #[strum(serialize = "Meta", serialize = "Super")]
    Meta,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, EnumString)]
#[strum(ascii_case_insensitive)]
pub enum Key {
    #[strum(disabled)]
    Character(char),
    #[strum(disabled)]
    Modifier(Modifier),
    /// F1 to F24.
    #[strum(disabled)]
    Function(u8),
    #[strum(serialize = "ArrowDown", serialize = "Down")]
    ArrowDown,
    #[strum(serialize = "ArrowLeft", serialize = "Left")]
    ArrowLeft,
    #[strum(serialize = "ArrowRight", serialize = "Right")]
    ArrowRight,
    #[strum(serialize = "ArrowUp", serialize = "Up")]
    ArrowUp,
    Backspace,
    CapsLock,
    ContextMenu,
    Delete,
    End,
    #[strum(serialize = "Enter", serialize = "Return")]
    Enter,
    #[strum(serialize = "Escape", serialize = "Esc")]
    Escape,
    Home,
    Insert,
    PageDown,
    PageUp,
    Pause,
    PrintScreen,
    Tab,
}

impl Key {
    pub fn from_name(name: &str) -> Result<Self> {
        if let Some(character) = parse_character_key(name) {
            return Ok(Self::Character(character));
        }
        if let Some(digits) = name.strip_prefix(['F', 'f'])
            && let Ok(number) = digits.parse()
            && FUNCTION_KEY_NUMBERS.contains(&number)
        {
            return Ok(Self::Function(number));
        }
        if let Ok(modifier) = name.parse() {
            return Ok(Self::Modifier(modifier));
        }
        name.parse().map_err(|_| {
            Error::Invalid(format!(
                "{name:?} is not a key; expected a single character, or a name such as Enter, \
                 ArrowUp, F5 or Control"
            ))
        })
    }

    fn from_typed_character(character: char) -> Result<Self> {
        match character {
            '\n' => Ok(Self::Enter),
            '\t' => Ok(Self::Tab),
            _ if character.is_control() => {
                Err(Error::Invalid(format!("the control character {character:?} cannot be typed")))
            }
            _ => Ok(Self::Character(character)),
        }
    }
}

/// Parses a printable character, `Space`, or a key code such as `KeyA` or `Digit1`.
fn parse_character_key(name: &str) -> Option<char> {
    if name.eq_ignore_ascii_case("Space") {
        return Some(' ');
    }
    let character: char = match name.strip_prefix("Key").or(name.strip_prefix("Digit")) {
        Some(code) => code.to_lowercase().parse().ok()?,
        None => name.parse().ok()?,
    };
    (!character.is_control()).then_some(character)
}

/// Presses the keys of a chord such as `Control+Shift+s` in order, and releases them in reverse.
pub fn build_chord_events(chord: &str) -> Result<Vec<InputEvent>> {
    let names: Vec<_> = match chord.strip_suffix("++") {
        _ if chord == "+" => vec![chord],
        Some(prefix) => prefix.split('+').chain(["+"]).collect(),
        None => chord.split('+').collect(),
    };
    let mut keys = names.into_iter().map(Key::from_name).collect::<Result<Vec<_>>>()?;
    // Menus display "Ctrl+S" for a shortcut that is typed without Shift.
    if let [_, .., Key::Character(letter)] = &mut keys[..] {
        letter.make_ascii_lowercase();
    }
    Ok(with_keys_held(&keys, []))
}

/// Wraps `inner_events` in the presses and releases of `keys`.
pub fn with_keys_held(
    keys: &[Key],
    inner_events: impl IntoIterator<Item = InputEvent>,
) -> Vec<InputEvent> {
    let mut events: Vec<_> = keys.iter().map(|&key| InputEvent::Key { key, down: true }).collect();
    events.extend(inner_events);
    events.extend(keys.iter().rev().map(|&key| InputEvent::Key { key, down: false }));
    events
}

/// Types each character of `text`. A line break is typed as Enter.
pub fn build_typing_events(text: &str) -> Result<Vec<InputEvent>> {
    let mut events = Vec::new();
    for character in text.replace("\r\n", "\n").chars() {
        let key = Key::from_typed_character(character)?;
        events.push(InputEvent::Key { key, down: true });
        events.push(InputEvent::Key { key, down: false });
    }
    Ok(events)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn get_pressed_keys(chord: &str) -> Vec<Key> {
        let mut keys = Vec::new();
        for event in build_chord_events(chord).unwrap() {
            if let InputEvent::Key { key, down: true } = event {
                keys.push(key);
            }
        }
        keys
    }

    #[test]
    fn chords_accept_common_spellings() {
        let control = Key::Modifier(Modifier::Control);
        assert_eq!(get_pressed_keys("ctrl+S"), [control, Key::Character('s')]);
        assert_eq!(get_pressed_keys("Control++"), [control, Key::Character('+')]);
        assert_eq!(get_pressed_keys("Control+KeyA"), [control, Key::Character('a')]);
        assert_eq!(get_pressed_keys("S"), [Key::Character('S')]);
        assert_eq!(
            get_pressed_keys("f+F12+enter"),
            [Key::Character('f'), Key::Function(12), Key::Enter]
        );
    }

    #[test]
    fn unknown_key_names_are_rejected() {
        for chord in ["", "Control+", "Entr", "F25", "\u{1b}"] {
            let message = build_chord_events(chord).unwrap_err().to_string();
            assert!(message.contains("is not a key"), "{chord}");
        }
    }

    /// Generates a valid key name with the key that it denotes. Upper-case ASCII letters are
    /// excluded because a chord converts them, and `+` because it is only valid as the last key.
    fn named_key() -> impl Strategy<Value = (String, Key)> {
        let character = any::<char>().prop_filter("not a plain character", |character| {
            !character.is_control() && !character.is_ascii_uppercase() && *character != '+'
        });
        prop_oneof![
            Just(("Shift".to_owned(), Key::Modifier(Modifier::Shift))),
            Just(("alt".to_owned(), Key::Modifier(Modifier::Alt))),
            Just(("Tab".to_owned(), Key::Tab)),
            FUNCTION_KEY_NUMBERS.prop_map(|number| (format!("F{number}"), Key::Function(number))),
            character.prop_map(|character| (character.to_string(), Key::Character(character))),
        ]
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn chord_releases_its_keys_in_reverse_order(
            mut named_keys in prop::collection::vec(named_key(), 1..5),
            ends_with_plus: bool,
        ) {
            if ends_with_plus {
                named_keys.push(("+".to_owned(), Key::Character('+')));
            }
            let (names, keys): (Vec<_>, Vec<_>) = named_keys.into_iter().unzip();
            let presses = keys.iter().map(|&key| InputEvent::Key { key, down: true });
            let releases = keys.iter().rev().map(|&key| InputEvent::Key { key, down: false });
            let expected: Vec<_> = presses.chain(releases).collect();
            prop_assert_eq!(build_chord_events(&names.join("+")), Ok(expected));
        }
    }
}

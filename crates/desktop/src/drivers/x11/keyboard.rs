//! Presses any key, including keys that the keyboard layout lacks.
//!
//! A missing keysym is bound to an unused keycode and stays bound, because a program translates a
//! keycode only when it processes the event. For the same reason, a keycode is rebound only after
//! the program has processed all of its events.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use x11rb::NO_SYMBOL;
use x11rb::connection::Connection;
use x11rb::protocol::xproto::{
    AtomEnum, ConnectionExt, KEY_PRESS_EVENT, KEY_RELEASE_EVENT, KeyButMask, Keycode, PropMode,
    Window,
};
use x11rb::wrapper::ConnectionExt as _;
use xkeysym::Keysym;

use super::display::XDisplay;
use super::ping::{PingResult, ping_window};
use crate::drivers::linux_processes;
use crate::protocol::{DriverError, DriverResult, InputEvent, Key, Modifier};

/// The minimum time that a program without ping support gets to process its events.
const MIN_IDLE_WAIT: Duration = Duration::from_millis(200);
/// Some programs are never idle.
const MAX_IDLE_WAIT: Duration = Duration::from_secs(5);
/// The number of consecutive polls in which a program must be idle.
const REQUIRED_IDLE_POLLS: u32 = 5;
const IDLE_POLL_INTERVAL: Duration = Duration::from_millis(10);
/// The bits of the keyboard state that hold the index of the active layout.
const LAYOUT_INDEX_MASK: u16 = 0b11 << 13;

#[derive(Clone, Copy)]
struct KeyBinding {
    keycode: Keycode,
    needs_shift: bool,
}

pub struct VirtualKeyboard<'a> {
    display: &'a XDisplay,
    /// The window that receives the key events.
    window: Option<Window>,
    deadline: Instant,
    bindings_by_keysym: HashMap<u32, KeyBinding>,
    unused_keycodes: Vec<Keycode>,
    /// The keycodes that any driver process has bound. `_BELLJAR_KEYCODES` stores the list.
    remapped_keycodes: Vec<u32>,
    /// Caps Lock is disabled for the lifetime of this value.
    should_restore_caps_lock: bool,
}

impl<'a> VirtualKeyboard<'a> {
    pub fn new(
        display: &'a XDisplay,
        window: Option<Window>,
        deadline: Instant,
    ) -> DriverResult<Self> {
        let XDisplay { connection, root, atoms, .. } = display;
        let min_keycode = connection.setup().min_keycode;
        let max_keycode = connection.setup().max_keycode;
        let mapping =
            connection.get_keyboard_mapping(min_keycode, max_keycode - min_keycode + 1)?;
        let pointer = connection.query_pointer(*root)?;
        let mut remapped_keycodes = display.read_list_property(*root, atoms._BELLJAR_KEYCODES);
        let mapping = mapping.reply()?;
        let keyboard_state = pointer.reply()?.mask;

        let keysyms = mapping.keysyms.chunks(usize::from(mapping.keysyms_per_keycode).max(1));
        let keymap: Vec<_> = (min_keycode..=max_keycode).zip(keysyms).collect();
        let is_first_layout = u16::from(keyboard_state) & LAYOUT_INDEX_MASK == 0;
        let bindings_by_keysym = index_keymap(&keymap, is_first_layout, &remapped_keycodes);
        // Toolkits treat the lowest keycode, 8, as no key.
        let unused_keycodes = keymap
            .iter()
            .skip(1)
            .filter(|(_, keysyms)| keysyms.iter().all(|keysym| *keysym == NO_SYMBOL))
            .map(|(keycode, _)| *keycode)
            .collect();
        // Loading a layout resets the remapped keycodes, and can assign them other keysyms.
        remapped_keycodes.retain(|remapped| {
            keymap.iter().any(|(keycode, keysyms)| {
                u32::from(*keycode) == *remapped
                    && matches!(keysyms, [first, second, ..] if *first != NO_SYMBOL && first == second)
            })
        });

        let mut keyboard = Self {
            display,
            window,
            deadline,
            bindings_by_keysym,
            unused_keycodes,
            remapped_keycodes,
            should_restore_caps_lock: false,
        };
        if keyboard_state.contains(KeyButMask::LOCK) {
            keyboard.toggle_caps_lock()?;
            keyboard.should_restore_caps_lock = true;
        }
        Ok(keyboard)
    }

    /// Presses or releases `key`. The first of `remaining_events` is the event for `key`.
    pub fn send_key(
        &mut self,
        key: Key,
        is_press: bool,
        remaining_events: &[InputEvent],
    ) -> DriverResult<()> {
        let keysym = to_keysym(key);
        if !self.bindings_by_keysym.contains_key(&keysym) {
            self.bind_missing_keysyms(remaining_events)?;
        }
        let Some(binding) = self.bindings_by_keysym.get(&keysym) else {
            return Err(DriverError::failed(
                "cannot type a character that the keyboard layout lacks: no keycode is unused",
            ));
        };
        let shift = if binding.needs_shift { self.find_keycode(Keysym::Shift_L) } else { None };
        let (event_type, keycodes) = if is_press {
            (KEY_PRESS_EVENT, [shift, Some(binding.keycode)])
        } else {
            (KEY_RELEASE_EVENT, [Some(binding.keycode), shift])
        };
        for keycode in keycodes.into_iter().flatten() {
            self.display.send_fake_event(event_type, keycode)?;
        }
        Ok(())
    }

    fn find_keycode(&self, keysym: Keysym) -> Option<Keycode> {
        Some(self.bindings_by_keysym.get(&keysym.raw())?.keycode)
    }

    /// Binds the missing keysyms of `events`, in order, until no keycode is unused.
    fn bind_missing_keysyms(&mut self, events: &[InputEvent]) -> DriverResult<()> {
        if self.unused_keycodes.is_empty() {
            self.reclaim_keycodes()?;
        }
        let XDisplay { connection, root, atoms, .. } = self.display;
        for event in events {
            let InputEvent::Key { key, .. } = event else { continue };
            let keysym = to_keysym(*key);
            if self.bindings_by_keysym.contains_key(&keysym) {
                continue;
            }
            let Some(keycode) = self.unused_keycodes.pop() else { break };
            // A keycode with only one keysym would type an uppercase letter in lowercase.
            connection.change_keyboard_mapping(1, keycode, 2, &[keysym; 2])?;
            self.bindings_by_keysym.insert(keysym, KeyBinding { keycode, needs_shift: false });
            self.remapped_keycodes.push(keycode.into());
        }
        connection.change_property32(
            PropMode::REPLACE,
            *root,
            atoms._BELLJAR_KEYCODES,
            AtomEnum::CARDINAL,
            &self.remapped_keycodes,
        )?;
        Ok(())
    }

    /// Waits until the program has processed its events, and marks the remapped keycodes as unused.
    fn reclaim_keycodes(&mut self) -> DriverResult<()> {
        let ping_result = match self.window {
            Some(window) => ping_window(self.display, window, self.deadline)?,
            None => PingResult::Unsupported,
        };
        tracing::debug!(?ping_result, "reclaiming the remapped keycodes");
        match ping_result {
            PingResult::Processed => {}
            PingResult::TimedOut => return Err(DriverError::NoResponse),
            PingResult::Unsupported => {
                self.display.connection.sync()?;
                self.wait_until_idle();
            }
        }
        let keycodes = self.remapped_keycodes.drain(..);
        self.unused_keycodes = keycodes.filter_map(|keycode| keycode.try_into().ok()).collect();
        self.bindings_by_keysym
            .retain(|_, binding| !self.unused_keycodes.contains(&binding.keycode));
        Ok(())
    }

    /// Waits until all threads of the program sleep, which implies that no event is pending.
    fn wait_until_idle(&self) {
        let deadline = self.deadline.min(Instant::now() + MAX_IDLE_WAIT);
        std::thread::sleep(MIN_IDLE_WAIT);
        let Some(pid) = self.window.and_then(|window| self.display.read_window_pid(window)) else {
            return;
        };
        let mut idle_poll_count = 0;
        while idle_poll_count < REQUIRED_IDLE_POLLS && Instant::now() < deadline {
            if linux_processes::has_busy_thread(pid) {
                idle_poll_count = 0;
            } else {
                idle_poll_count += 1;
            }
            std::thread::sleep(IDLE_POLL_INTERVAL);
        }
    }

    fn toggle_caps_lock(&self) -> DriverResult<()> {
        let Some(keycode) = self.find_keycode(Keysym::Caps_Lock) else { return Ok(()) };
        self.display.send_fake_event(KEY_PRESS_EVENT, keycode)?;
        self.display.send_fake_event(KEY_RELEASE_EVENT, keycode)
    }
}

impl Drop for VirtualKeyboard<'_> {
    fn drop(&mut self) {
        if self.should_restore_caps_lock
            && let Err(error) = self.toggle_caps_lock()
        {
            tracing::debug!(?error, "cannot restore Caps Lock");
        }
    }
}

/// Maps each keysym that `keymap` can currently produce to a key, preferably one without Shift.
fn index_keymap(
    keymap: &[(Keycode, &[u32])],
    is_first_layout: bool,
    remapped_keycodes: &[u32],
) -> HashMap<u32, KeyBinding> {
    let mut bindings = HashMap::new();
    for (level, needs_shift) in [(0, false), (1, true)] {
        for &(keycode, keysyms) in keymap {
            let Some(&keysym) = keysyms.get(level) else { continue };
            // In other layouts, the character keys have other keysyms. A remapped keycode has the
            // same keysym in every layout.
            let is_usable = is_first_layout
                || remapped_keycodes.contains(&keycode.into())
                || Keysym::new(keysym).key_char().is_none_or(char::is_control);
            if is_usable {
                bindings.entry(keysym).or_insert(KeyBinding { keycode, needs_shift });
            }
        }
    }
    bindings
}

fn to_keysym(key: Key) -> u32 {
    const UNICODE_KEYSYM_OFFSET: u32 = 0x0100_0000;
    let keysym = match key {
        Key::Character(latin1 @ ..='\u{ff}') => Keysym::new(latin1.into()),
        // Not every toolkit knows the legacy keysyms of other scripts.
        Key::Character(character) => Keysym::new(UNICODE_KEYSYM_OFFSET | u32::from(character)),
        Key::Function(number) => Keysym::new(Keysym::F1.raw() + u32::from(number) - 1),
        Key::Modifier(Modifier::Shift) => Keysym::Shift_L,
        Key::Modifier(Modifier::Control) => Keysym::Control_L,
        Key::Modifier(Modifier::Alt) => Keysym::Alt_L,
        Key::Modifier(Modifier::Meta) => Keysym::Super_L,
        Key::ArrowDown => Keysym::Down,
        Key::ArrowLeft => Keysym::Left,
        Key::ArrowRight => Keysym::Right,
        Key::ArrowUp => Keysym::Up,
        Key::Backspace => Keysym::BackSpace,
        Key::CapsLock => Keysym::Caps_Lock,
        Key::ContextMenu => Keysym::Menu,
        Key::Delete => Keysym::Delete,
        Key::End => Keysym::End,
        Key::Enter => Keysym::Return,
        Key::Escape => Keysym::Escape,
        Key::Home => Keysym::Home,
        Key::Insert => Keysym::Insert,
        Key::PageDown => Keysym::Page_Down,
        Key::PageUp => Keysym::Page_Up,
        Key::Pause => Keysym::Pause,
        Key::PrintScreen => Keysym::Print,
        Key::Tab => Keysym::Tab,
    };
    keysym.raw()
}

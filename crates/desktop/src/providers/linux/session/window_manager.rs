//! A minimal window manager, which only maps, stacks and focuses windows.
//!
//! It draws no frames and grabs no buttons, because both make a click without delays miss.

use std::collections::HashMap;
use std::io;

use belljar_common::{Context, LogError};
use x11rb::connection::Connection;
use x11rb::errors::{ConnectionError, ReplyOrIdError};
use x11rb::properties::{WmHints, WmSizeHints};
use x11rb::protocol::Event;
use x11rb::protocol::xproto::{
    Atom, AtomEnum, CONFIGURE_NOTIFY_EVENT, ChangeWindowAttributesAux, ClientMessageEvent,
    ConfigureNotifyEvent, ConfigureRequestEvent, ConfigureWindowAux, ConnectionExt,
    CreateWindowAux, EventMask, InputFocus, PropMode, StackMode, Window, WindowClass,
};
use x11rb::rust_connection::RustConnection;
use x11rb::wrapper::ConnectionExt as _;
use x11rb::{CURRENT_TIME, NONE};

use super::daemon::spawn_critical_thread;
use crate::drivers::x11::XDisplay;
use crate::drivers::x11::private_session::BUILTIN_WINDOW_MANAGER_NAME;

type XResult<T = ()> = Result<T, ReplyOrIdError>;

// Values of ICCCM's `WM_STATE`.
const WITHDRAWN_STATE: u32 = 0;
const NORMAL_STATE: u32 = 1;

/// Starts the window manager on a new thread.
///
/// It also publishes `bus_address` on the root window, where Qt 5 and Java look for the
/// accessibility bus.
pub fn start_window_manager(
    connection: RustConnection,
    bus_address: &str,
) -> belljar_common::Result<()> {
    let mut manager = WindowManager::new(connection, bus_address)
        .map_err(io::Error::other)
        .context("start the desktop's window manager")?;
    spawn_critical_thread(move || {
        loop {
            if let Err(error) = manager.handle_next_event() {
                return format!("the connection to the X server failed: {error}");
            }
        }
    })
}

struct WindowManager {
    display: XDisplay,
    /// The managed windows, oldest first.
    clients: Vec<Window>,
    /// The managed windows, from bottom to top.
    stacking_order: Vec<Window>,
    focused: Window,
    /// The geometry that each maximized or fullscreen window had before.
    saved_geometries: HashMap<Window, ConfigureWindowAux>,
}

impl WindowManager {
    fn new(connection: RustConnection, bus_address: &str) -> XResult<Self> {
        let manager = Self {
            display: XDisplay::new(connection, 0)?,
            clients: Vec::new(),
            stacking_order: Vec::new(),
            focused: NONE,
            saved_geometries: HashMap::new(),
        };
        let XDisplay { connection, root, atoms, .. } = &manager.display;
        let events = EventMask::SUBSTRUCTURE_REDIRECT | EventMask::SUBSTRUCTURE_NOTIFY;
        let attributes = ChangeWindowAttributesAux::new().event_mask(events);
        connection.change_window_attributes(*root, &attributes)?;
        manager.set_text_property(*root, atoms.AT_SPI_BUS, AtomEnum::STRING, bus_address)?;
        manager.advertise_ewmh_support()?;
        manager.publish_client_lists()?;
        connection.sync()?;
        Ok(manager)
    }

    fn advertise_ewmh_support(&self) -> XResult {
        let XDisplay { connection, root, atoms, .. } = &self.display;
        let check_window = connection.generate_id()?;
        let class = WindowClass::INPUT_ONLY;
        let attributes = CreateWindowAux::new();
        connection.create_window(0, check_window, *root, -1, -1, 1, 1, 0, class, 0, &attributes)?;
        let name = BUILTIN_WINDOW_MANAGER_NAME;
        self.set_text_property(check_window, atoms._NET_WM_NAME, atoms.UTF8_STRING, name)?;
        for window in [check_window, *root] {
            let property = atoms._NET_SUPPORTING_WM_CHECK;
            self.set_list_property(window, property, AtomEnum::WINDOW, &[check_window])?;
        }
        #[rustfmt::skip]
        let supported = [
            atoms._NET_ACTIVE_WINDOW, atoms._NET_CLIENT_LIST, atoms._NET_CLIENT_LIST_STACKING,
            atoms._NET_FRAME_EXTENTS, atoms._NET_SUPPORTING_WM_CHECK, atoms._NET_WM_NAME,
            atoms._NET_WM_PING, atoms._NET_WM_STATE, atoms._NET_WM_STATE_FULLSCREEN,
            atoms._NET_WM_STATE_MAXIMIZED_HORZ, atoms._NET_WM_STATE_MAXIMIZED_VERT,
            atoms._NET_WM_STATE_MODAL, atoms._NET_WM_WINDOW_TYPE,
        ];
        self.set_list_property(*root, atoms._NET_SUPPORTED, AtomEnum::ATOM, &supported)
    }

    fn handle_next_event(&mut self) -> Result<(), ConnectionError> {
        self.display.connection.flush()?;
        let result = match self.display.connection.wait_for_event()? {
            Event::MapRequest(request) => self.manage_window(request.window),
            Event::ConfigureRequest(request) => self.handle_configure_request(&request),
            Event::UnmapNotify(event) => self.unmanage_window(event.window),
            Event::DestroyNotify(event) => self.unmanage_window(event.window),
            Event::ClientMessage(message) => self.handle_client_message(&message),
            _ => Ok(()),
        };
        // A window can be destroyed at any time, after which requests about that window fail.
        result.log_error("handle an X event");
        Ok(())
    }

    fn manage_window(&mut self, window: Window) -> XResult {
        tracing::debug!(window, "managing a window");
        let atoms = self.display.atoms;
        let position = self.compute_initial_position(window)?;
        self.display.connection.configure_window(window, &position.border_width(0))?;
        self.set_list_property(window, atoms._NET_FRAME_EXTENTS, AtomEnum::CARDINAL, &[0; 4])?;
        self.set_list_property(window, atoms.WM_STATE, atoms.WM_STATE, &[NORMAL_STATE, NONE])?;
        if !self.clients.contains(&window) {
            self.clients.push(window);
        }
        self.apply_maximized_state(window)?;
        self.display.connection.map_window(window)?;
        self.send_configure_notify(window)?;
        self.activate_window(window)
    }

    /// Centers a dialog on its owner unless it requests a position, and keeps it on the screen.
    fn compute_initial_position(&self, window: Window) -> XResult<ConfigureWindowAux> {
        let XDisplay { connection, screen, .. } = &self.display;
        let geometry = connection.get_geometry(window)?.reply()?;
        let mut x = i32::from(geometry.x);
        let mut y = i32::from(geometry.y);
        let width = i32::from(geometry.width);
        let height = i32::from(geometry.height);
        let has_position = self.read_size_hints(window)?.position.is_some() && (x != 0 || y != 0);
        if !has_position && let Some(owner) = self.read_owner(window) {
            let owner = connection.get_geometry(owner)?.reply()?;
            x = i32::from(owner.x) + i32::from(owner.width) / 2 - width / 2;
            y = i32::from(owner.y) + i32::from(owner.height) / 2 - height / 2;
        }
        Ok(ConfigureWindowAux::new()
            .x(x.min(screen.width - width).max(0))
            .y(y.min(screen.height - height).max(0)))
    }

    fn unmanage_window(&mut self, window: Window) -> XResult {
        if !self.clients.contains(&window) {
            return Ok(());
        }
        tracing::debug!(window, "unmanaging a window");
        self.clients.retain(|client| *client != window);
        self.stacking_order.retain(|client| *client != window);
        self.saved_geometries.remove(&window);
        let wm_state = self.display.atoms.WM_STATE;
        self.set_list_property(window, wm_state, wm_state, &[WITHDRAWN_STATE, NONE])?;
        match self.stacking_order.last() {
            Some(&topmost) if self.focused == window => self.activate_window(topmost),
            _ => self.publish_client_lists(),
        }
    }

    /// Applies the requested geometry, limited by the window's size hints.
    fn handle_configure_request(&self, request: &ConfigureRequestEvent) -> XResult {
        let hints = self.read_size_hints(request.window)?;
        let (min_width, min_height) = hints.min_size.unwrap_or_default();
        let (max_width, max_height) = hints.max_size.unwrap_or_default();
        let mut changes =
            ConfigureWindowAux::from_configure_request(request).sibling(None).stack_mode(None);
        changes.width = changes.width.map(|width| limit_length(width, min_width, max_width));
        changes.height = changes.height.map(|height| limit_length(height, min_height, max_height));
        self.display.connection.configure_window(request.window, &changes)?;
        self.send_configure_notify(request.window)
    }

    fn handle_client_message(&mut self, message: &ClientMessageEvent) -> XResult {
        let atoms = self.display.atoms;
        if !self.clients.contains(&message.window) {
            Ok(())
        } else if message.type_ == atoms._NET_ACTIVE_WINDOW {
            self.activate_window(message.window)
        } else if message.type_ == atoms._NET_WM_STATE {
            let [action, first_state, second_state, ..] = message.data.as_data32();
            self.change_states(message.window, action, [first_state, second_state])
        } else {
            Ok(())
        }
    }

    /// Handles a `_NET_WM_STATE` request.
    fn change_states(&mut self, window: Window, action: u32, changed_states: [Atom; 2]) -> XResult {
        const REMOVE: u32 = 0;
        const TOGGLE: u32 = 2;
        let mut states = self.read_states(window);
        for state in changed_states.into_iter().filter(|state| *state != NONE) {
            let should_add = match action {
                REMOVE => false,
                TOGGLE => !states.contains(&state),
                _ => true,
            };
            states.retain(|existing| *existing != state);
            if should_add {
                states.push(state);
            }
        }
        self.set_list_property(window, self.display.atoms._NET_WM_STATE, AtomEnum::ATOM, &states)?;
        self.apply_maximized_state(window)
    }

    /// Makes a maximized or fullscreen window fill the screen, and restores any other window.
    fn apply_maximized_state(&mut self, window: Window) -> XResult {
        let states = self.read_states(window);
        let XDisplay { connection, atoms, screen, .. } = &self.display;
        let fills_screen = states.contains(&atoms._NET_WM_STATE_FULLSCREEN)
            || states.contains(&atoms._NET_WM_STATE_MAXIMIZED_VERT);
        if fills_screen {
            let geometry = connection.get_geometry(window)?.reply()?;
            let current = ConfigureWindowAux::new()
                .x(i32::from(geometry.x))
                .y(i32::from(geometry.y))
                .width(u32::from(geometry.width))
                .height(u32::from(geometry.height));
            self.saved_geometries.entry(window).or_insert(current);
            let maximized = ConfigureWindowAux::new()
                .x(0)
                .y(0)
                .width(screen.width.unsigned_abs())
                .height(screen.height.unsigned_abs());
            connection.configure_window(window, &maximized)?;
        } else if let Some(saved) = self.saved_geometries.remove(&window) {
            connection.configure_window(window, &saved)?;
        }
        Ok(())
    }

    /// Raises `window` and its dialogs, and focuses the topmost modal dialog or else `window`.
    fn activate_window(&mut self, window: Window) -> XResult {
        let mut group = vec![window];
        for &client in &self.stacking_order {
            if client != window
                && self.read_owner(client).is_some_and(|owner| group.contains(&owner))
            {
                group.push(client);
            }
        }
        let XDisplay { connection, atoms, .. } = &self.display;
        let raise = ConfigureWindowAux::new().stack_mode(StackMode::ABOVE);
        for &member in &group {
            connection.configure_window(member, &raise)?;
        }
        let is_modal =
            |member: &Window| self.read_states(*member).contains(&atoms._NET_WM_STATE_MODAL);
        let focused = group.iter().copied().rfind(is_modal).unwrap_or(window);
        self.stacking_order.retain(|client| !group.contains(client));
        self.stacking_order.extend(group);

        let hints = WmHints::get(connection, focused)?.reply().log_error("read WM_HINTS").flatten();
        if hints.is_none_or(|hints| hints.input != Some(false)) {
            connection.set_input_focus(InputFocus::POINTER_ROOT, focused, CURRENT_TIME)?;
        }
        self.display.send_protocol_message(focused, atoms.WM_TAKE_FOCUS, CURRENT_TIME)?;
        self.focused = focused;
        self.publish_client_lists()
    }

    /// Reports the geometry of `window` to its client, which acknowledges the client's request.
    fn send_configure_notify(&self, window: Window) -> XResult {
        let geometry = self.display.connection.get_geometry(window)?.reply()?;
        let event = ConfigureNotifyEvent {
            response_type: CONFIGURE_NOTIFY_EVENT,
            event: window,
            window,
            x: geometry.x,
            y: geometry.y,
            width: geometry.width,
            height: geometry.height,
            border_width: geometry.border_width,
            ..Default::default()
        };
        self.display.connection.send_event(false, window, EventMask::STRUCTURE_NOTIFY, event)?;
        Ok(())
    }

    fn publish_client_lists(&self) -> XResult {
        let XDisplay { root, atoms, .. } = &self.display;
        for (property, windows) in [
            (atoms._NET_ACTIVE_WINDOW, [self.focused].as_slice()),
            (atoms._NET_CLIENT_LIST_STACKING, &self.stacking_order),
            (atoms._NET_CLIENT_LIST, &self.clients),
        ] {
            self.set_list_property(*root, property, AtomEnum::WINDOW, windows)?;
        }
        Ok(())
    }

    /// Returns the managed window for which `window` is transient.
    fn read_owner(&self, window: Window) -> Option<Window> {
        let owners = self.display.read_list_property(window, AtomEnum::WM_TRANSIENT_FOR.into());
        owners.first().copied().filter(|owner| self.clients.contains(owner))
    }

    fn read_states(&self, window: Window) -> Vec<Atom> {
        self.display.read_list_property(window, self.display.atoms._NET_WM_STATE)
    }

    fn read_size_hints(&self, window: Window) -> XResult<WmSizeHints> {
        let reply = WmSizeHints::get_normal_hints(&self.display.connection, window)?.reply();
        Ok(reply.log_error("read WM_NORMAL_HINTS").flatten().unwrap_or_default())
    }

    fn set_list_property(
        &self,
        window: Window,
        property: Atom,
        value_type: impl Into<Atom>,
        values: &[u32],
    ) -> XResult {
        let connection = &self.display.connection;
        connection.change_property32(PropMode::REPLACE, window, property, value_type, values)?;
        Ok(())
    }

    fn set_text_property(
        &self,
        window: Window,
        property: Atom,
        value_type: impl Into<Atom>,
        text: &str,
    ) -> XResult {
        let connection = &self.display.connection;
        let bytes = text.as_bytes();
        connection.change_property8(PropMode::REPLACE, window, property, value_type, bytes)?;
        Ok(())
    }
}

/// Limits a width or a height to a window's size hints. A `max` that is not positive is no limit.
fn limit_length(length: u32, min: i32, max: i32) -> u32 {
    let max = if max > 0 { max.unsigned_abs() } else { u32::MAX };
    let min = min.max(1).unsigned_abs();
    length.min(max).max(min)
}

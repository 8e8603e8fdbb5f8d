//! Lists the windows of a display, with or without a window manager.

use std::collections::HashMap;

use x11rb::cookie::Cookie;
use x11rb::protocol::xproto::{
    Atom, AtomEnum, ConnectionExt, GetWindowAttributesReply, MapState, Window, WindowClass,
};
use x11rb::rust_connection::RustConnection;

use super::display::{Atoms, PendingBounds, PendingProperty, XDisplay, unless_destroyed};
use crate::drivers::linux_processes;
use crate::protocol::{DriverResult, Point, Rect, WindowId, WindowInfo, WindowKind, WindowList};

#[derive(Default)]
pub struct WindowLister {
    /// The process of each window in the previous list.
    process_cache: HashMap<Window, WindowProcess>,
}

#[derive(Default)]
struct WindowProcess {
    lineage: Vec<u32>,
    program: String,
}

impl WindowProcess {
    fn read(display: &XDisplay, window: Window) -> Self {
        display.read_window_pid(window).map_or_default(|pid| Self {
            lineage: linux_processes::read_lineage(pid),
            program: linux_processes::read_program_name(pid),
        })
    }
}

impl WindowLister {
    pub fn list_windows(&mut self, display: &XDisplay) -> DriverResult<WindowList> {
        let pointer = display.connection.query_pointer(display.root)?;
        let root_geometry = display.connection.get_geometry(display.root)?;
        let top_levels = TopLevelWindows::read(display)?;

        let mut pending_windows = Vec::new();
        for (windows, is_popup) in [(&top_levels.clients, false), (&top_levels.popups, true)] {
            for &window in windows {
                pending_windows.push(PendingWindowInfo::request(display, window, is_popup)?);
            }
        }
        let mut previous_cache = std::mem::take(&mut self.process_cache);
        let mut windows = Vec::new();
        for pending in pending_windows {
            let window = pending.window;
            let Some(info) = pending.into_info(display) else { continue };
            let process = previous_cache
                .remove(&window)
                .unwrap_or_else(|| WindowProcess::read(display, window));
            windows.push(WindowInfo {
                lineage: process.lineage.clone(),
                program: process.program.clone(),
                layer: top_levels.get_layer(window),
                is_active: top_levels.active == Some(window),
                ..info
            });
            self.process_cache.insert(window, process);
        }

        let pointer = pointer.reply()?;
        let root_geometry = root_geometry.reply()?;
        Ok(WindowList {
            screen: Rect {
                width: root_geometry.width.into(),
                height: root_geometry.height.into(),
                ..display.screen
            },
            pointer: Point { x: pointer.root_x.into(), y: pointer.root_y.into() },
            windows,
        })
    }
}

struct TopLevelWindows {
    /// The windows that a window manager manages or would manage, oldest first.
    clients: Vec<Window>,
    /// The viewable override-redirect windows, from bottom to top.
    popups: Vec<Window>,
    /// `clients` from bottom to top, followed by `popups`.
    stacking_order: Vec<Window>,
    active: Option<Window>,
}

impl TopLevelWindows {
    fn read(display: &XDisplay) -> DriverResult<Self> {
        let XDisplay { connection, root, atoms, .. } = display;
        let check_window = display.request_property(*root, atoms._NET_SUPPORTING_WM_CHECK);
        let clients = display.request_property(*root, atoms._NET_CLIENT_LIST);
        let stacking_order = display.request_property(*root, atoms._NET_CLIENT_LIST_STACKING);
        let active = display.request_property(*root, atoms._NET_ACTIVE_WINDOW);
        let input_focus = connection.get_input_focus()?;
        let root_children = connection.query_tree(*root)?.reply()?.children;

        let has_window_manager = !check_window.into_list().is_empty();
        let mut windows = Self {
            clients: clients.into_list(),
            popups: Vec::new(),
            stacking_order: stacking_order.into_list(),
            active: active.into_list().first().copied(),
        };
        let cookies: Vec<_> =
            root_children.iter().map(|&child| connection.get_window_attributes(child)).collect();
        for (child, cookie) in root_children.into_iter().zip(cookies) {
            let Some(attributes) = unless_destroyed(cookie?.reply()) else { continue };
            if attributes.map_state != MapState::VIEWABLE
                || attributes.class == WindowClass::INPUT_ONLY
            {
                continue;
            }
            if attributes.override_redirect {
                windows.popups.push(child);
            } else if !has_window_manager {
                windows.stacking_order.push(child);
            }
        }
        if !has_window_manager {
            windows.clients.clone_from(&windows.stacking_order);
            windows.clients.sort_unstable();
            windows.active = Some(input_focus.reply()?.focus);
        }
        windows.stacking_order.extend(&windows.popups);
        Ok(windows)
    }

    /// Returns the 1-based position of `window` in the stacking order, or 0 if it has none.
    fn get_layer(&self, window: Window) -> u32 {
        let mut layers = (1..).zip(&self.stacking_order);
        layers.find(|(_, other)| **other == window).map_or(0, |(layer, _)| layer)
    }
}

/// The requests that describe one window, whose replies have not been read.
struct PendingWindowInfo<'a> {
    window: Window,
    is_popup: bool,
    attributes: Cookie<'a, RustConnection, GetWindowAttributesReply>,
    bounds: PendingBounds<'a>,
    title: PendingProperty<'a>,
    legacy_title: PendingProperty<'a>,
    states: PendingProperty<'a>,
    window_types: PendingProperty<'a>,
    transient_for: PendingProperty<'a>,
}

impl<'a> PendingWindowInfo<'a> {
    fn request(display: &'a XDisplay, window: Window, is_popup: bool) -> DriverResult<Self> {
        Ok(Self {
            window,
            is_popup,
            attributes: display.connection.get_window_attributes(window)?,
            bounds: display.request_window_bounds(window)?,
            title: display.request_property(window, display.atoms._NET_WM_NAME),
            legacy_title: display.request_property(window, AtomEnum::WM_NAME),
            states: display.request_property(window, display.atoms._NET_WM_STATE),
            window_types: display.request_property(window, display.atoms._NET_WM_WINDOW_TYPE),
            transient_for: display.request_property(window, AtomEnum::WM_TRANSIENT_FOR),
        })
    }

    /// Returns the description, without the window's process, layer and focus.
    ///
    /// Returns `None` if the window has been destroyed or is not a target for input.
    fn into_info(self, display: &XDisplay) -> Option<WindowInfo> {
        let atoms = &display.atoms;
        let map_state = unless_destroyed(self.attributes.reply())?.map_state;
        let bounds = self.bounds.into_rect()?;
        if self.is_popup && (bounds.width <= 1 || bounds.intersection(display.screen).is_none()) {
            return None;
        }
        let title = self.title.into_text().or_else(|| self.legacy_title.into_text());
        let states = self.states.into_list();
        let window_types = self.window_types.into_list();
        let owner = self.transient_for.into_list().first().map(|&owner| WindowId(owner.into()));
        Some(WindowInfo {
            id: WindowId(self.window.into()),
            title: title.unwrap_or_default(),
            kind: classify_window(atoms, &window_types, self.is_popup, owner.is_some())?,
            bounds,
            lineage: Vec::new(),
            program: String::new(),
            owner,
            layer: 0,
            is_active: false,
            is_modal: states.contains(&atoms._NET_WM_STATE_MODAL),
            is_minimized: map_state != MapState::VIEWABLE
                || states.contains(&atoms._NET_WM_STATE_HIDDEN),
        })
    }
}

/// Returns `None` for a type of window that is not a target for input, such as a tooltip.
fn classify_window(
    atoms: &Atoms,
    window_types: &[Atom],
    is_popup: bool,
    has_owner: bool,
) -> Option<WindowKind> {
    let has_any_type = |types: &[Atom]| types.iter().any(|atom| window_types.contains(atom));
    let ignored_types = [
        atoms._NET_WM_WINDOW_TYPE_TOOLTIP,
        atoms._NET_WM_WINDOW_TYPE_DND,
        atoms._NET_WM_WINDOW_TYPE_DESKTOP,
    ];
    let menu_types = [
        atoms._NET_WM_WINDOW_TYPE_POPUP_MENU,
        atoms._NET_WM_WINDOW_TYPE_DROPDOWN_MENU,
        atoms._NET_WM_WINDOW_TYPE_COMBO,
        atoms._NET_WM_WINDOW_TYPE_MENU,
    ];
    let popup_types = [atoms._NET_WM_WINDOW_TYPE_SPLASH, atoms._NET_WM_WINDOW_TYPE_DOCK];
    if has_any_type(&ignored_types) {
        None
    } else if is_popup && has_any_type(&menu_types) {
        Some(WindowKind::Menu)
    } else if is_popup || has_any_type(&popup_types) {
        Some(WindowKind::Popup)
    } else if has_owner || has_any_type(&[atoms._NET_WM_WINDOW_TYPE_DIALOG]) {
        Some(WindowKind::Dialog)
    } else {
        Some(WindowKind::Normal)
    }
}

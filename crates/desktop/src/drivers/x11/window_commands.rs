//! Focuses, moves, resizes and closes windows, with or without a window manager.

use std::time::{Duration, Instant};

use belljar_common::poll::poll_until;
use x11rb::CURRENT_TIME;
use x11rb::protocol::xproto::{
    Atom, ClientMessageEvent, ConfigureWindowAux, ConnectionExt, EventMask, InputFocus, StackMode,
    Window,
};
use x11rb::wrapper::ConnectionExt as _;

use super::display::{WindowManagerKind, XDisplay};
use super::ping::wait_for_input_processed;
use crate::protocol::{DriverError, DriverResult, Point, Rect, WindowCommand};

/// How long to wait for the window manager to move the focus. A timeout is not an error.
const FOCUS_TIMEOUT: Duration = Duration::from_millis(200);
const FOCUS_POLL_INTERVAL: Duration = Duration::from_millis(1);
/// The EWMH source indication of a request that the user made directly.
const SOURCE_PAGER: u32 = 2;

pub fn apply_window_command(
    display: &XDisplay,
    window: Window,
    command: WindowCommand,
    deadline: Instant,
) -> DriverResult<()> {
    tracing::debug!(window, ?command, "applying a window command");
    let outer_bounds = read_bounds_with_shadow(display, window)?;
    let bounds = display.read_window_bounds(window)?;
    match command {
        WindowCommand::Focus => focus_window(display, window, deadline)?,
        WindowCommand::Move(position) => {
            let shadow_offset =
                Point { x: outer_bounds.x - bounds.x, y: outer_bounds.y - bounds.y };
            move_window(display, window, position.plus(shadow_offset))?;
        }
        WindowCommand::Resize { width, height } => {
            let size = ConfigureWindowAux::new()
                .width(u32::from(width) + outer_bounds.width.abs_diff(bounds.width))
                .height(u32::from(height) + outer_bounds.height.abs_diff(bounds.height));
            display.connection.configure_window(window, &size)?;
        }
        WindowCommand::Close => close_window(display, window)?,
    }
    display.connection.sync()?;
    wait_for_input_processed(display, window, deadline)
}

fn read_bounds_with_shadow(display: &XDisplay, window: Window) -> DriverResult<Rect> {
    let geometry = display.connection.get_geometry(window)?.reply()?;
    let origin = display.connection.translate_coordinates(window, display.root, 0, 0)?.reply()?;
    Ok(Rect {
        x: origin.dst_x.into(),
        y: origin.dst_y.into(),
        width: geometry.width.into(),
        height: geometry.height.into(),
    })
}

fn focus_window(display: &XDisplay, window: Window, deadline: Instant) -> DriverResult<()> {
    if display.detect_window_manager() == WindowManagerKind::Absent {
        let raise = ConfigureWindowAux::new().stack_mode(StackMode::ABOVE);
        display.connection.configure_window(window, &raise)?;
        display.connection.set_input_focus(InputFocus::POINTER_ROOT, window, CURRENT_TIME)?;
        return Ok(());
    }
    let data = [SOURCE_PAGER, CURRENT_TIME, 0, 0, 0];
    send_to_window_manager(display, window, display.atoms._NET_ACTIVE_WINDOW, data)?;
    let timeout = FOCUS_TIMEOUT.min(deadline.saturating_duration_since(Instant::now()));
    let focused = poll_until(timeout, FOCUS_POLL_INTERVAL, || {
        DriverResult::Ok(display.read_active_window().filter(|active| *active == window))
    })?;
    if focused.is_none() {
        tracing::debug!(window, "the window manager has not focused the window");
    }
    Ok(())
}

fn move_window(display: &XDisplay, window: Window, Point { x, y }: Point) -> DriverResult<()> {
    /// Positions the client window, and not the frame around it.
    const STATIC_GRAVITY: u32 = 10;
    const HAS_X_AND_Y: u32 = 0b11 << 8;
    if display.detect_window_manager() == WindowManagerKind::External {
        let flags = STATIC_GRAVITY | HAS_X_AND_Y | SOURCE_PAGER << 12;
        let data = [flags, x.cast_unsigned(), y.cast_unsigned(), 0, 0];
        return send_to_window_manager(display, window, display.atoms._NET_MOVERESIZE_WINDOW, data);
    }
    display.connection.configure_window(window, &ConfigureWindowAux::new().x(x).y(y))?;
    Ok(())
}

fn close_window(display: &XDisplay, window: Window) -> DriverResult<()> {
    if display.send_protocol_message(window, display.atoms.WM_DELETE_WINDOW, CURRENT_TIME)? {
        return Ok(());
    }
    Err(DriverError::Failed {
        cause: "cannot close the window: it does not support WM_DELETE_WINDOW".into(),
        hint: Some("close its application instead".into()),
    })
}

fn send_to_window_manager(
    display: &XDisplay,
    window: Window,
    message_type: Atom,
    data: [u32; 5],
) -> DriverResult<()> {
    let event_mask = EventMask::SUBSTRUCTURE_REDIRECT | EventMask::SUBSTRUCTURE_NOTIFY;
    let message = ClientMessageEvent::new(32, window, message_type, data);
    display.connection.send_event(false, display.root, event_mask, message)?;
    Ok(())
}

//! Waits until a window has processed its events, through `_NET_WM_PING`.
//!
//! A ping is appended to the program's event queue, so its reply follows all earlier events.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use belljar_common::LogError;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use x11rb::connection::Connection;
use x11rb::protocol::Event;
use x11rb::protocol::xproto::{
    ChangeWindowAttributesAux, ConnectionExt, EventMask, MapState, Window,
};
use x11rb::wrapper::ConnectionExt as _;

use super::display::{XDisplay, unless_destroyed};
use crate::protocol::DriverResult;

const INPUT_PROCESSING_TIMEOUT: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PingResult {
    /// The window has processed all of its events, or is no longer viewable.
    Processed,
    TimedOut,
    /// The window does not support `_NET_WM_PING`.
    Unsupported,
}

/// Waits at most [`INPUT_PROCESSING_TIMEOUT`] for `window` to process its events.
///
/// A timeout is not an error.
pub fn wait_for_input_processed(
    display: &XDisplay,
    window: Window,
    deadline: Instant,
) -> DriverResult<()> {
    let deadline = deadline.min(Instant::now() + INPUT_PROCESSING_TIMEOUT);
    let result = ping_window(display, window, deadline)?;
    tracing::trace!(window, ?result, "pinged a window after input");
    Ok(())
}

pub fn ping_window(
    display: &XDisplay,
    window: Window,
    deadline: Instant,
) -> DriverResult<PingResult> {
    let connection = &display.connection;
    // Qt sends the reply to the root window with `STRUCTURE_NOTIFY`, and the other toolkits send
    // it with `SUBSTRUCTURE_NOTIFY`.
    let root_events = EventMask::STRUCTURE_NOTIFY | EventMask::SUBSTRUCTURE_NOTIFY;
    select_events(display, display.root, root_events)?;
    select_events(display, window, EventMask::STRUCTURE_NOTIFY)?;

    let attributes = unless_destroyed(connection.get_window_attributes(window)?.reply());
    let ping_id = generate_ping_id();
    let result = if attributes.is_none_or(|attributes| attributes.map_state != MapState::VIEWABLE) {
        PingResult::Processed
    } else if display.send_protocol_message(window, display.atoms._NET_WM_PING, ping_id)? {
        connection.flush()?;
        wait_for_reply(display, window, ping_id, deadline)?
    } else {
        PingResult::Unsupported
    };

    select_events(display, display.root, EventMask::NO_EVENT)?;
    select_events(display, window, EventMask::NO_EVENT)?;
    connection.sync()?;
    display.discard_events()?;
    Ok(result)
}

/// Returns a value for the timestamp field of a ping, which the reply repeats.
fn generate_ping_id() -> u32 {
    static PING_COUNT: AtomicU32 = AtomicU32::new(0);
    (std::process::id() << 12).wrapping_add(PING_COUNT.fetch_add(1, Ordering::Relaxed))
}

fn select_events(display: &XDisplay, window: Window, events: EventMask) -> DriverResult<()> {
    let attributes = ChangeWindowAttributesAux::new().event_mask(events);
    display.connection.change_window_attributes(window, &attributes)?;
    Ok(())
}

fn wait_for_reply(
    display: &XDisplay,
    window: Window,
    ping_id: u32,
    deadline: Instant,
) -> DriverResult<PingResult> {
    let expected_data = [display.atoms._NET_WM_PING, ping_id];
    while let Some(remaining) = deadline.checked_duration_since(Instant::now()) {
        match display.connection.poll_for_event()? {
            Some(Event::ClientMessage(reply)) if reply.data.as_data32()[..2] == expected_data => {
                return Ok(PingResult::Processed);
            }
            Some(Event::UnmapNotify(event)) if event.window == window => {
                return Ok(PingResult::Processed);
            }
            Some(_) => {}
            None => {
                let mut descriptors = [PollFd::new(display.connection.stream(), PollFlags::IN)];
                let timeout = Timespec::try_from(remaining).ok();
                poll(&mut descriptors, timeout.as_ref()).log_error("poll the X connection");
            }
        }
    }
    Ok(PingResult::TimedOut)
}

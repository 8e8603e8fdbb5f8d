//! Sends touch and pen events, which XTEST does not support, to Xorg's `inputtest` driver.
//!
//! xf86-input-inputtest-protocol.h defines the layout of each event.

use std::io::Write;
use std::os::unix::net::UnixStream;

use belljar_common::LogError;

use super::inputtest::{InputDevice, MessageType, encode_message, read_message};
use crate::protocol::{Contact, ContactPhase, DriverError, DriverResult, Rect};

const XI_TOUCH_BEGIN: u32 = 18;
const XI_TOUCH_UPDATE: u32 = 19;
const XI_TOUCH_END: u32 = 20;

const AXIS_COUNT: usize = 64;
const X_AXIS: usize = 0;
const Y_AXIS: usize = 1;
const PRESSURE_AXIS: usize = 4;
const MAX_POSITION_VALUE: f64 = 65535.0;
const MAX_PRESSURE_VALUE: f64 = 1000.0;

/// Connections to the devices. A driver process holds them for the duration of one gesture.
#[derive(Default)]
pub struct TouchDevices {
    touchscreen: Option<UnixStream>,
    pen: Option<UnixStream>,
}

impl TouchDevices {
    pub fn send_touch(&mut self, contacts: &[Contact], screen: Rect) -> DriverResult<()> {
        let mut events = Vec::new();
        for (touch_id, contact) in (1..).zip(contacts) {
            let touch_type = match contact.phase {
                ContactPhase::Down => XI_TOUCH_BEGIN,
                ContactPhase::Move => XI_TOUCH_UPDATE,
                ContactPhase::Up => XI_TOUCH_END,
            };
            events.push(encode_event(MessageType::Touch, &[touch_id, touch_type], contact, screen));
        }
        send_events(&mut self.touchscreen, InputDevice::Touch, &events)
    }

    pub fn send_pen(&mut self, contact: &Contact, screen: Rect) -> DriverResult<()> {
        const IS_ABSOLUTE: u32 = 1;
        const TIP_BUTTON: u32 = 1;
        let hovering = Contact { pressure: 0.0, ..*contact };
        let encode_proximity = |is_in_range: bool| {
            encode_event(MessageType::Proximity, &[is_in_range.into()], &hovering, screen)
        };
        let encode_motion =
            |contact| encode_event(MessageType::Motion, &[IS_ABSOLUTE], contact, screen);
        let encode_tip = |is_press: bool, contact| {
            let fields = [IS_ABSOLUTE, TIP_BUTTON, is_press.into()];
            encode_event(MessageType::Button, &fields, contact, screen)
        };
        let events = match contact.phase {
            ContactPhase::Down => {
                vec![encode_proximity(true), encode_motion(&hovering), encode_tip(true, contact)]
            }
            ContactPhase::Move => vec![encode_motion(contact)],
            ContactPhase::Up => vec![encode_tip(false, &hovering), encode_proximity(false)],
        };
        send_events(&mut self.pen, InputDevice::Pen, &events)
    }
}

/// Sends `events`, and waits until the server has processed them.
fn send_events(
    connection: &mut Option<UnixStream>,
    device: InputDevice,
    events: &[Vec<u8>],
) -> DriverResult<()> {
    let stream = match connection {
        Some(stream) => stream,
        None => connection.insert(connect_to_device(device)?),
    };
    let mut bytes = events.concat();
    bytes.extend(encode_message(MessageType::WaitForSync, &[]));
    stream.write_all(&bytes).map_err(DriverError::failed)?;
    read_message(stream).map_err(DriverError::failed)?;
    Ok(())
}

fn connect_to_device(device: InputDevice) -> DriverResult<UnixStream> {
    UnixStream::connect(device.relay_socket_path())
        .log_error(format_args!("connect to the {device} device"))
        .ok_or_else(|| DriverError::Failed {
            cause: "this desktop has no touchscreen and no pen".into(),
            hint: Some("start a sandboxed desktop with the `touch` option".into()),
        })
}

/// Encodes `fields`, followed by the axis mask and values, which are aligned to 8 bytes.
fn encode_event(
    message_type: MessageType,
    fields: &[u32],
    contact: &Contact,
    screen: Rect,
) -> Vec<u8> {
    let mut body: Vec<_> = fields.iter().flat_map(|field| field.to_ne_bytes()).collect();
    body.resize(body.len().next_multiple_of(8), 0);

    // The bit mask of the axes that have a value starts after a 32-bit field.
    let mut axis_header = [0; 16];
    axis_header[4] = 1 << X_AXIS | 1 << Y_AXIS | 1 << PRESSURE_AXIS;
    body.extend(axis_header);

    // The second half of the array is for unaccelerated values, which are unused.
    let mut axis_values = [0.0; 2 * AXIS_COUNT];
    axis_values[X_AXIS] = to_position_value(contact.position.x, screen.width);
    axis_values[Y_AXIS] = to_position_value(contact.position.y, screen.height);
    axis_values[PRESSURE_AXIS] = contact.pressure * MAX_PRESSURE_VALUE;
    body.extend(axis_values.iter().flat_map(|value| value.to_ne_bytes()));
    encode_message(message_type, &body)
}

/// Scales the center of a pixel to the range of a position axis.
fn to_position_value(pixel: i32, screen_length: i32) -> f64 {
    let fraction = (f64::from(pixel) + 0.5) / f64::from(screen_length);
    fraction.clamp(0.0, 1.0) * MAX_POSITION_VALUE
}

//! The message framing of Xorg's `inputtest` driver, which provides the touchscreen and the pen.
//!
//! Each message starts with its length and its type. See inputtestdrv(4).

use std::io::{self, Read};

use super::private_session::SESSION_DIRECTORY;

const HEADER_BYTES: usize = 8;
const MAX_MESSAGE_BYTES: usize = 2048;

/// The event types of xf86-input-inputtest-protocol.h.
#[derive(Clone, Copy)]
pub enum MessageType {
    ClientVersion = 0,
    /// The driver responds after the server has processed all earlier events.
    WaitForSync = 1,
    Motion = 2,
    Proximity = 3,
    Button = 4,
    Touch = 6,
}

#[derive(Clone, Copy, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum InputDevice {
    Touch,
    Pen,
}

impl InputDevice {
    /// Returns the path of the socket on which the guest agent accepts events for this device.
    pub fn relay_socket_path(self) -> String {
        format!("{SESSION_DIRECTORY}/{self}")
    }

    /// Returns the path of the socket on which Xorg accepts events for this device.
    pub fn xorg_socket_path(self) -> String {
        format!("{SESSION_DIRECTORY}/{self}-driver")
    }
}

pub fn encode_message(message_type: MessageType, body: &[u8]) -> Vec<u8> {
    let length = u32::try_from(HEADER_BYTES + body.len()).unwrap_or(0);
    [&length.to_ne_bytes(), &(message_type as u32).to_ne_bytes(), body].concat()
}

/// Reads one message, including its header.
pub fn read_message(reader: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut length_field = [0; 4];
    reader.read_exact(&mut length_field)?;
    let length = (u32::from_ne_bytes(length_field) as usize).clamp(HEADER_BYTES, MAX_MESSAGE_BYTES);
    let mut message = length_field.to_vec();
    message.resize(length, 0);
    reader.read_exact(&mut message[length_field.len()..])?;
    Ok(message)
}

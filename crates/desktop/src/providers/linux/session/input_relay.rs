//! Relays touch and pen events from driver processes to Xorg's `inputtest` driver.
//!
//! Each `inputtest` device accepts only one connection in its lifetime. The guest agent therefore
//! holds that connection, and relays for one driver process at a time.

use std::convert::Infallible;
use std::io::{self, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::time::Duration;

use belljar_common::{Context, Error, LogError, Result};

use super::daemon::{SessionDaemon, spawn_critical_thread};
use crate::drivers::x11::inputtest::{InputDevice, MessageType, encode_message, read_message};

const CONNECT_RETRY_INTERVAL: Duration = Duration::from_millis(2);
/// The major and the minor version of the `inputtest` protocol.
const PROTOCOL_VERSION: [u16; 2] = [1, 1];

/// Connects to each device of `xorg`, and starts a relay thread for the device.
///
/// During its start-up, Xorg creates each socket in turn and blocks until a client connects.
pub fn start_input_relays(xorg: &mut SessionDaemon) -> Result<()> {
    for device in [InputDevice::Touch, InputDevice::Pen] {
        let mut xorg_stream = connect_to_device(xorg, device)?;
        let relay_path = device.relay_socket_path();
        let listener =
            UnixListener::bind(&relay_path).context(format_args!("bind {relay_path}"))?;
        spawn_critical_thread(move || {
            let Err(error) = relay_events(&mut xorg_stream, &listener);
            Error::io(format_args!("relay {device} events"), error)
        })?;
    }
    Ok(())
}

fn connect_to_device(xorg: &mut SessionDaemon, device: InputDevice) -> Result<UnixStream> {
    loop {
        match UnixStream::connect(device.xorg_socket_path()) {
            Ok(stream) => return Ok(stream),
            Err(error) => tracing::trace!(%device, %error, "the input device is not ready"),
        }
        xorg.check_running()?;
        std::thread::sleep(CONNECT_RETRY_INTERVAL);
    }
}

fn relay_events(xorg: &mut UnixStream, listener: &UnixListener) -> io::Result<Infallible> {
    let version = PROTOCOL_VERSION.map(u16::to_ne_bytes);
    xorg.write_all(&encode_message(MessageType::ClientVersion, version.as_flattened()))?;
    read_message(xorg)?;

    let sync_request = encode_message(MessageType::WaitForSync, &[]);
    loop {
        let Some((mut client, _)) = listener.accept().log_error("accept a driver process") else {
            continue;
        };
        // The read fails when the driver process disconnects after its gesture.
        while let Ok(message) = read_message(&mut client) {
            xorg.write_all(&message)?;
            if message == sync_request {
                let response = read_message(xorg)?;
                client.write_all(&response).log_error("respond to a driver process");
            }
        }
    }
}

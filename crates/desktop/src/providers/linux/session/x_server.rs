//! The session's X server: Xvfb, or Xorg if the screen has a touchscreen and a pen.

use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::Command;
use std::{fs, io};

use belljar_agent::generate_random_bytes;
use belljar_common::{Context, Error, ErrorKind, LogError, Result};
use rustix::net::{self, AddressFamily, SocketAddrUnix, SocketFlags, SocketType};
use x11rb::rust_connection::{DefaultStream, RustConnection};

use super::daemon::SessionDaemon;
use super::input_relay::start_input_relays;
use super::screen::ScreenConfig;
use crate::drivers::x11::inputtest::InputDevice;
use crate::drivers::x11::private_session::SESSION_DIRECTORY;

pub const AUTHORITY_PATH: &str = "/run/belljar-desktop/authority";
const AUTH_PROTOCOL: &[u8] = b"MIT-MAGIC-COOKIE-1";

pub struct XServer {
    daemon: SessionDaemon,
    display_number: u16,
    cookie: [u8; 16],
    has_touch: bool,
}

impl XServer {
    pub fn spawn(server_path: &Path, screen: &ScreenConfig) -> Result<Self> {
        let display_number = reserve_display_number()?;
        let cookie = generate_random_bytes().context("generate an X authorization cookie")?;
        fs::write(AUTHORITY_PATH, encode_authority_entry(display_number, &cookie))
            .context(format_args!("write {AUTHORITY_PATH}"))?;

        let mut command = Command::new(server_path);
        command.arg(format!(":{display_number}"));
        command.args(["-displayfd", "1", "-auth", AUTHORITY_PATH]);
        // "local" is the abstract socket, which any process in the network namespace could reach.
        command.args(["-nolisten", "tcp", "-nolisten", "local"]);
        command.args(["-noreset", "-s", "0"]);
        let (width, height) = screen.size;
        if screen.has_touch {
            let config_path = format!("{SESSION_DIRECTORY}/xorg.conf");
            fs::write(&config_path, build_xorg_config(width, height))
                .context(format_args!("write {config_path}"))?;
            command.args(["-config", &config_path, "-configdir", "/dev/null"]);
            command.args(["-logfile", &format!("{SESSION_DIRECTORY}/xorg.log")]);
        } else {
            command.args(["-screen", "0", &format!("{width}x{height}x24")]);
        }
        let daemon = SessionDaemon::spawn(&mut command)?;
        Ok(Self { daemon, display_number, cookie, has_touch: screen.has_touch })
    }

    /// Returns the value for `DISPLAY`.
    pub fn display_name(&self) -> String {
        format!(":{}", self.display_number)
    }

    pub fn connect_when_ready(mut self) -> Result<RustConnection> {
        if self.has_touch {
            start_input_relays(&mut self.daemon)?;
        }
        self.daemon.wait_until_ready()?;
        self.daemon.supervise()?;
        connect(self.display_number, &self.cookie).context("connect to the desktop's X server")
    }
}

fn connect(display_number: u16, cookie: &[u8]) -> io::Result<RustConnection> {
    let socket = UnixStream::connect(get_socket_path(display_number))?;
    let (stream, _) = DefaultStream::from_unix_stream(socket)?;
    RustConnection::connect_to_stream_with_auth_info(stream, 0, AUTH_PROTOCOL.into(), cookie.into())
        .map_err(io::Error::other)
}

fn get_socket_path(display_number: u16) -> String {
    format!("/tmp/.X11-unix/X{display_number}")
}

/// Chooses a display number, and binds its abstract socket for the lifetime of this process.
///
/// X clients try the abstract socket first. Holding that name without listening on it prevents
/// another server from receiving their connections.
fn reserve_display_number() -> Result<u16> {
    let random = u16::from_ne_bytes(generate_random_bytes().context("choose a display number")?);
    let first_number = 1000 + random % 40_000;
    let candidates = first_number..first_number + 10_000;
    for display_number in candidates.clone() {
        if let Some(socket) = bind_abstract_socket(display_number).log_error("reserve a display") {
            std::mem::forget(socket);
            return Ok(display_number);
        }
    }
    Err(Error::new(ErrorKind::Io, format!("no X display number in {candidates:?} is available")))
}

fn bind_abstract_socket(display_number: u16) -> io::Result<OwnedFd> {
    let address = SocketAddrUnix::new_abstract_name(get_socket_path(display_number).as_bytes())?;
    let socket =
        net::socket_with(AddressFamily::UNIX, SocketType::STREAM, SocketFlags::CLOEXEC, None)?;
    net::bind(&socket, &address)?;
    Ok(socket)
}

/// Encodes an Xauthority entry for any host: an address family, then four length-prefixed fields.
fn encode_authority_entry(display_number: u16, cookie: &[u8]) -> Vec<u8> {
    const FAMILY_WILD: u16 = 0xffff;
    const HOST_ADDRESS: &[u8] = b"";
    let mut entry = FAMILY_WILD.to_be_bytes().to_vec();
    for field in [HOST_ADDRESS, display_number.to_string().as_bytes(), AUTH_PROTOCOL, cookie] {
        let length = u16::try_from(field.len()).expect("every field is short");
        entry.extend(length.to_be_bytes());
        entry.extend(field);
    }
    entry
}

fn build_xorg_config(width: u16, height: u16) -> String {
    let video_ram_kilobytes = u32::from(width) * u32::from(height) * 4 / 1024 + 1024;
    let touch_socket = InputDevice::Touch.xorg_socket_path();
    let pen_socket = InputDevice::Pen.xorg_socket_path();
    let format_timings =
        |pixels: u16| format!("{pixels} {} {} {}", pixels + 8, pixels + 16, pixels + 24);
    let horizontal_timings = format_timings(width);
    let vertical_timings = format_timings(height);
    // Toolkits recognize a pen by the word "stylus" in its name.
    format!(
        r#"Section "ServerFlags"
  Option "AutoAddDevices" "off"
  Option "AutoAddGPU" "off"
EndSection
Section "Device"
  Identifier "card"
  Driver "dummy"
  VideoRam {video_ram_kilobytes}
EndSection
Section "Monitor"
  Identifier "monitor"
  HorizSync 1-1000
  VertRefresh 1-1000
  Modeline "only" 100 {horizontal_timings} {vertical_timings}
  Option "PreferredMode" "only"
EndSection
Section "Screen"
  Identifier "screen"
  Device "card"
  Monitor "monitor"
  DefaultDepth 24
  SubSection "Display"
    Depth 24
    Modes "only"
    Virtual {width} {height}
  EndSubSection
EndSection
Section "InputDevice"
  Identifier "touchscreen"
  Driver "inputtest"
  Option "DeviceType" "Touch"
  Option "TouchCount" "10"
  Option "SocketPath" "{touch_socket}"
EndSection
Section "InputDevice"
  Identifier "pen stylus"
  Driver "inputtest"
  Option "DeviceType" "PointerAbsoluteProximity"
  Option "PointerHasPressure" "on"
  Option "SocketPath" "{pen_socket}"
EndSection
Section "ServerLayout"
  Identifier "layout"
  Screen "screen"
  InputDevice "touchscreen"
  InputDevice "pen stylus"
EndSection
"#,
    )
}

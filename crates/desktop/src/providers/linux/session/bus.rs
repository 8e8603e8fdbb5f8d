//! The session bus, which is also the accessibility bus.
//!
//! The bus activates no services. The guest agent implements `org.a11y.Bus`, which saves starting
//! the AT-SPI bus launcher and a second bus.

use std::collections::HashMap;
use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use belljar_common::poll::poll_until;
use belljar_common::{Context, Error, ErrorKind, LogError, Result};
use zbus::message::Type as MessageType;
use zbus::{Message, Variant};

use super::daemon::{SessionDaemon, spawn_critical_thread};
use crate::drivers::dbus::{BusConnection, build_bus_call, parse_body};
use crate::drivers::x11::private_session::SESSION_DIRECTORY;
use crate::protocol::DriverError;
use crate::providers::linux::environment::Environment;

pub const BUS_ADDRESS: &str = "unix:path=/run/belljar-desktop/bus";
const START_TIMEOUT: Duration = Duration::from_secs(30);
const REGISTRY_POLL_INTERVAL: Duration = Duration::from_millis(1);

pub struct SessionBus {
    connection: BusConnection,
}

impl SessionBus {
    pub fn start(daemon_path: &Path) -> Result<Self> {
        let config_path = format!("{SESSION_DIRECTORY}/bus.conf");
        fs::write(&config_path, build_bus_config()).context(format_args!("write {config_path}"))?;
        let mut command = Command::new(daemon_path);
        command.args(["--nofork", "--nosyslog", "--print-address", "--config-file", &config_path]);
        let mut daemon = SessionDaemon::spawn(&mut command)?;
        daemon.wait_until_ready()?;
        daemon.supervise()?;

        let deadline = Instant::now() + START_TIMEOUT;
        let connect = || BusConnection::connect(BUS_ADDRESS, deadline).map_err(to_bus_error);
        let mut service_connection = connect()?;
        let request_name = build_bus_call("RequestName", &("org.a11y.Bus", 0_u32));
        service_connection.call(request_name, deadline).map_err(to_bus_error)?;
        spawn_critical_thread(move || serve_accessibility_bus_calls(&mut service_connection))?;
        Ok(Self { connection: connect()? })
    }

    /// Waits until `registry` owns its bus name. A program that starts earlier never registers.
    pub fn wait_for_registry(mut self, mut registry: SessionDaemon) -> Result<()> {
        let deadline = Instant::now() + START_TIMEOUT;
        let registered = poll_until(START_TIMEOUT, REGISTRY_POLL_INTERVAL, || {
            let call = build_bus_call("NameHasOwner", &"org.a11y.atspi.Registry");
            let reply = self.connection.call(call, deadline).map_err(to_bus_error)?;
            if parse_body(&reply) == Some(true) {
                return Ok(Some(()));
            }
            registry.check_running()?;
            Result::Ok(None)
        })?;
        registered.ok_or_else(|| to_bus_error(DriverError::NoResponse))?;
        registry.supervise()
    }
}

pub fn spawn_registry(registry_path: &Path, environment: &Environment) -> Result<SessionDaemon> {
    let mut command = Command::new(registry_path);
    command.env_clear().envs(environment.iter().cloned()).env("AT_SPI_BUS_ADDRESS", BUS_ADDRESS);
    SessionDaemon::spawn(&mut command)
}

fn to_bus_error(error: DriverError) -> Error {
    if error == DriverError::NoResponse {
        let message = format!("the desktop's session bus was not ready within {START_TIMEOUT:?}");
        return Error::new(ErrorKind::TimedOut, message);
    }
    Error::new(ErrorKind::Io, "the connection to the desktop's session bus failed")
}

/// Implements `org.a11y.Bus` until `connection` fails.
fn serve_accessibility_bus_calls(connection: &mut BusConnection) -> Error {
    loop {
        let message = match connection.receive_message() {
            Ok(message) => message,
            Err(error) => return to_bus_error(error),
        };
        if message.message_type() == MessageType::MethodCall
            && let Some(reply) = build_reply(&message).log_error("build a D-Bus reply")
        {
            connection.queue_message(&reply);
        }
    }
}

fn build_reply(call: &Message) -> zbus::Result<Message> {
    // Some programs behave differently if a screen reader is enabled.
    let properties = HashMap::from([
        ("IsEnabled", Variant::from(true)),
        ("ScreenReaderEnabled", Variant::from(false)),
    ]);
    let header = call.header();
    let reply = Message::method_return(&header);
    match header.member().map(|member| member.as_str()) {
        Some("GetAddress") => reply.build(&BUS_ADDRESS),
        Some("Get")
            if let Ok((_interface, name)) = call.body().deserialize::<(String, String)>()
                && let Some(value) = properties.get(name.as_str()) =>
        {
            reply.build(value)
        }
        Some("GetAll") => reply.build(&properties),
        Some("Set" | "Ping") => reply.build(&()),
        _ => Message::error(&header, "org.freedesktop.DBus.Error.UnknownMethod")
            .build(&"no such method"),
    }
}

/// The limits are those of a standard accessibility bus. The defaults allow few calls in flight.
fn build_bus_config() -> String {
    // The daemon rejects a user whose account it cannot look up. Anonymous access is safe, because
    // only the processes of this run can reach the socket.
    let authentication = if has_passwd_entry() {
        "<auth>EXTERNAL</auth>"
    } else {
        "<auth>ANONYMOUS</auth><allow_anonymous/>"
    };
    format!(
        r#"<busconfig>
  <type>session</type>
  <listen>{BUS_ADDRESS}</listen>
  {authentication}
  <policy context="default">
    <allow send_destination="*" eavesdrop="true"/>
    <allow eavesdrop="true"/>
    <allow own="*"/>
  </policy>
  <limit name="max_incoming_bytes">1000000000</limit>
  <limit name="max_outgoing_bytes">1000000000</limit>
  <limit name="max_message_size">134217728</limit>
  <limit name="max_connections_per_user">100000</limit>
  <limit name="max_match_rules_per_connection">50000</limit>
  <limit name="max_replies_per_connection">50000</limit>
</busconfig>
"#
    )
}

fn has_passwd_entry() -> bool {
    const UID_FIELD_INDEX: usize = 2;
    let uid = rustix::process::getuid().as_raw().to_string();
    let passwd = fs::read("/etc/passwd").log_error("read /etc/passwd").unwrap_or_default();
    passwd
        .split(|&byte| byte == b'\n')
        .any(|line| line.split(|&byte| byte == b':').nth(UID_FIELD_INDEX) == Some(uid.as_bytes()))
}

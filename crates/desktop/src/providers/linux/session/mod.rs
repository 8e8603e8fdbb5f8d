//! The private session of a sandboxed desktop: an X server, a bus, and the services on them that
//! programs expect.

mod bus;
mod daemon;
mod input_relay;
mod screen;
mod window_manager;
mod x_server;

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;

use belljar_common::{Context, Result};

use self::bus::{BUS_ADDRESS, SessionBus};
pub use self::screen::ScreenConfig;
use self::window_manager::start_window_manager;
use self::x_server::{AUTHORITY_PATH, XServer};
use super::dependencies::{
    ATSPI_REGISTRY, DBUS_DAEMON, XORG, XORG_DUMMY_DRIVER, XORG_INPUTTEST_DRIVER, XVFB,
    find_dependencies,
};
use super::environment::{Environment, get_variable, remove_variables, set_variable};
use crate::drivers::x11::private_session::SESSION_DIRECTORY;

/// The environment variables that refer to the host's session or describe that session.
#[rustfmt::skip]
const HOST_SESSION_VARIABLES: &[&str] = &[
    "WAYLAND_DISPLAY", "WAYLAND_SOCKET", "SESSION_MANAGER", "DESKTOP_SESSION", "DESKTOP_STARTUP_ID",
    "XDG_CURRENT_DESKTOP", "XDG_SESSION_DESKTOP", "XDG_ACTIVATION_TOKEN", "KDE_FULL_SESSION",
    "GNOME_DESKTOP_SESSION_ID", "GTK_IM_MODULE", "QT_IM_MODULE", "QT_IM_MODULES", "XMODIFIERS",
    "GTK_MODULES", "GTK3_MODULES", "GTK_USE_PORTAL", "QT_QPA_PLATFORMTHEME", "GDK_SCALE",
    "GDK_DPI_SCALE", "QT_SCALE_FACTOR", "QT_SCREEN_SCALE_FACTORS", "MOZ_ENABLE_WAYLAND",
    "ELECTRON_OZONE_PLATFORM_HINT", "SDL_VIDEODRIVER", "CLUTTER_BACKEND", "WINDOWID",
];
/// Default values that keep programs from waiting for services that the session lacks.
const DEFAULT_VARIABLES: &[(&str, &str)] = &[
    ("GSETTINGS_BACKEND", "memory"),
    ("GIO_USE_VFS", "local"),
    ("GSK_RENDERER", "cairo"),
    ("LANG", "C.UTF-8"),
    ("_JAVA_AWT_WM_NONREPARENTING", "1"),
];

/// Starts the session, and updates `environment` to refer to it.
///
/// This process exits if any service of the session stops.
pub fn start_session(screen: &ScreenConfig, environment: &mut Environment) -> Result<()> {
    let search_path = get_variable(environment, "PATH");
    let [x_server_path, bus_path, registry_path] = if screen.has_touch {
        let dependencies =
            [XORG, XORG_INPUTTEST_DRIVER, XORG_DUMMY_DRIVER, DBUS_DAEMON, ATSPI_REGISTRY];
        let [xorg, _, _, bus, registry] = find_dependencies(dependencies, search_path)?;
        [xorg, bus, registry]
    } else {
        find_dependencies([XVFB, DBUS_DAEMON, ATSPI_REGISTRY], search_path)?
    };
    DirBuilder::new()
        .mode(0o700)
        .create(SESSION_DIRECTORY)
        .context(format_args!("create {SESSION_DIRECTORY}"))?;
    let x_server = XServer::spawn(&x_server_path, screen)?;
    let bus = SessionBus::start(&bus_path)?;
    update_environment(environment, &x_server.display_name());

    let x_connection = x_server.connect_when_ready()?;
    let registry = bus::spawn_registry(&registry_path, environment)?;
    start_window_manager(x_connection, BUS_ADDRESS)?;
    bus.wait_for_registry(registry)
}

fn update_environment(environment: &mut Environment, display_name: &str) {
    remove_variables(environment, HOST_SESSION_VARIABLES);
    for (name, value) in DEFAULT_VARIABLES {
        if get_variable(environment, name).is_none() {
            set_variable(environment, name, value);
        }
    }
    set_variable(environment, "XDG_RUNTIME_DIR", SESSION_DIRECTORY);
    set_variable(environment, "DBUS_SESSION_BUS_ADDRESS", BUS_ADDRESS);
    set_variable(environment, "DISPLAY", display_name);
    set_variable(environment, "XAUTHORITY", AUTHORITY_PATH);
}

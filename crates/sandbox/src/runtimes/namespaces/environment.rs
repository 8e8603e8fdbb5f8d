//! The environment variables that direct programs to the box's services, and away from the host's.

use std::path::Path;

use belljar_policy::{Access, HostEnvironment, NetworkAccess, Plan, Rule};
use belljar_proxy::{Proxy, build_proxy_variables};
use belljar_sys::linux::landlock::has_landlock_scopes;
use bstr::ByteSlice;

use super::url_forwarding::inject_opener_variables;
use super::x11::X11_SOCKET_DIRECTORY;

/// A path that exists in no box.
const UNREACHABLE_SOCKET: &str = "/run/belljar/out-of-reach";
const BUS_ADDRESS_VARIABLES: &[&str] = &["DBUS_SESSION_BUS_ADDRESS", "AT_SPI_BUS_ADDRESS"];
const LOCAL_DISPLAY_PREFIXES: &[&str] = &[":", "unix:", "unix/"];

/// Sets the variables for opening URLs and for the plan's network.
pub fn inject_service_variables(host: &HostEnvironment, plan: &mut Plan) {
    // A desktop has its own browser.
    if !plan.hosts_desktop {
        inject_opener_variables(host, &mut plan.environment);
    }
    match plan.network.access {
        NetworkAccess::Only(_) => {
            for (name, value) in build_proxy_variables(Proxy::ADDRESS) {
                plan.environment.inject(name, value, "the box's proxy");
            }
        }
        NetworkAccess::Open if !has_landlock_scopes() => hide_abstract_sockets(host, plan),
        NetworkAccess::Open | NetworkAccess::Blocked(_) => {}
    }
}

/// Replaces the addresses of the host desktop's abstract sockets. Without Landlock's scopes, a box
/// that shares the host's network can connect to any abstract socket whose name it knows.
fn hide_abstract_sockets(host: &HostEnvironment, plan: &mut Plan) {
    const REASON: &str = "hides the host's abstract sockets";
    let get_value = |name| host.get_variable(name).unwrap_or_default().as_encoded_bytes();

    for name in BUS_ADDRESS_VARIABLES {
        if get_value(name).contains_str("abstract=") {
            plan.environment.inject(name, format!("unix:path={UNREACHABLE_SOCKET}"), REASON);
        }
    }
    let display = get_value("DISPLAY");
    let is_local = LOCAL_DISPLAY_PREFIXES.iter().any(|prefix| display.starts_with_str(prefix));
    if is_local && !plan.rules.iter().any(shares_x11_sockets) {
        plan.environment.inject("DISPLAY", UNREACHABLE_SOCKET, REASON);
    }
}

fn shares_x11_sockets(rule: &Rule) -> bool {
    let socket_directory = Path::new(X11_SOCKET_DIRECTORY);
    rule.access == Access::ReadWrite
        && (rule.path.starts_with(socket_directory) || socket_directory.starts_with(&rule.path))
}

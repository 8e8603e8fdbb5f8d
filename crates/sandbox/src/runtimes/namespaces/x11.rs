//! The path by which X clients find a local server.

/// The directory of the X servers' sockets. If the host has none, a desktop's run creates the
/// directory in the overlay, as a mount point.
pub const X11_SOCKET_DIRECTORY: &str = "/tmp/.X11-unix";

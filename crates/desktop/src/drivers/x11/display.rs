//! A connection to an X server, and the requests that several modules make.

use belljar_common::{Error, ErrorKind, LogError};
use x11rb::connection::Connection;
use x11rb::cookie::Cookie;
use x11rb::errors::{ConnectionError, ReplyError, ReplyOrIdError};
use x11rb::protocol::res::{ClientIdMask, ClientIdSpec, ConnectionExt as _};
use x11rb::protocol::xproto::{
    Atom, AtomEnum, ClientMessageEvent, ConnectionExt, EventMask, GetGeometryReply,
    GetPropertyReply, TranslateCoordinatesReply, Window,
};
use x11rb::protocol::xtest::ConnectionExt as _;
use x11rb::rust_connection::RustConnection;
use x11rb::{CURRENT_TIME, NONE};

use super::private_session::BUILTIN_WINDOW_MANAGER_NAME;
use crate::protocol::{DriverError, DriverResult, Rect, WindowId};

/// In 32-bit words, the unit of `GetProperty`.
const MAX_PROPERTY_WORDS: u32 = 1 << 16;

x11rb::atom_manager! {
    pub Atoms: AtomsCookie {
        AT_SPI_BUS,
        UTF8_STRING,
        WM_DELETE_WINDOW,
        WM_PROTOCOLS,
        WM_STATE,
        WM_TAKE_FOCUS,
        _BELLJAR_KEYCODES,
        _GTK_FRAME_EXTENTS,
        _NET_ACTIVE_WINDOW,
        _NET_CLIENT_LIST,
        _NET_CLIENT_LIST_STACKING,
        _NET_FRAME_EXTENTS,
        _NET_MOVERESIZE_WINDOW,
        _NET_SUPPORTED,
        _NET_SUPPORTING_WM_CHECK,
        _NET_WM_NAME,
        _NET_WM_PID,
        _NET_WM_PING,
        _NET_WM_STATE,
        _NET_WM_STATE_FULLSCREEN,
        _NET_WM_STATE_HIDDEN,
        _NET_WM_STATE_MAXIMIZED_HORZ,
        _NET_WM_STATE_MAXIMIZED_VERT,
        _NET_WM_STATE_MODAL,
        _NET_WM_WINDOW_TYPE,
        _NET_WM_WINDOW_TYPE_COMBO,
        _NET_WM_WINDOW_TYPE_DESKTOP,
        _NET_WM_WINDOW_TYPE_DIALOG,
        _NET_WM_WINDOW_TYPE_DND,
        _NET_WM_WINDOW_TYPE_DOCK,
        _NET_WM_WINDOW_TYPE_DROPDOWN_MENU,
        _NET_WM_WINDOW_TYPE_MENU,
        _NET_WM_WINDOW_TYPE_POPUP_MENU,
        _NET_WM_WINDOW_TYPE_SPLASH,
        _NET_WM_WINDOW_TYPE_TOOLTIP,
    }
}

pub fn to_x_window(id: WindowId) -> DriverResult<Window> {
    id.0.try_into().map_err(|_| DriverError::NotFound)
}

/// The window manager of a display.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WindowManagerKind {
    Absent,
    /// The window manager of a private session.
    Builtin,
    External,
}

pub struct XDisplay {
    pub connection: RustConnection,
    pub root: Window,
    /// The bounds of the screen when the connection was established.
    pub screen: Rect,
    pub atoms: Atoms,
}

impl XDisplay {
    /// Connects to the display that the `DISPLAY` environment variable names.
    pub fn open() -> belljar_common::Result<Self> {
        fn connect_error(error: impl std::fmt::Display) -> Error {
            Error::new(ErrorKind::Io, format!("cannot connect to the X display: {error}"))
        }
        let (connection, screen_index) = RustConnection::connect(None).map_err(connect_error)?;
        Self::new(connection, screen_index).map_err(connect_error)
    }

    pub fn new(connection: RustConnection, screen_index: usize) -> Result<Self, ReplyOrIdError> {
        let atoms = Atoms::new(&connection)?.reply()?;
        let setup = &connection.setup().roots[screen_index];
        let root = setup.root;
        let width = setup.width_in_pixels.into();
        let height = setup.height_in_pixels.into();
        Ok(Self { connection, root, screen: Rect { x: 0, y: 0, width, height }, atoms })
    }

    /// Sends a request for a property without waiting for the reply.
    pub(super) fn request_property(
        &self,
        window: Window,
        property: impl Into<Atom>,
    ) -> PendingProperty<'_> {
        let cookie = self.connection.get_property(
            false,
            window,
            property,
            AtomEnum::ANY,
            0,
            MAX_PROPERTY_WORDS,
        );
        PendingProperty(cookie)
    }

    /// Reads a list of atoms, windows or cardinals. A missing property is an empty list.
    pub fn read_list_property(&self, window: Window, property: Atom) -> Vec<u32> {
        self.request_property(window, property).into_list()
    }

    /// Reads the address of the accessibility bus that the session publishes on the root window.
    pub fn read_accessibility_bus_address(&self) -> Option<String> {
        self.request_property(self.root, self.atoms.AT_SPI_BUS).into_text()
    }

    pub(super) fn read_active_window(&self) -> Option<Window> {
        self.read_list_property(self.root, self.atoms._NET_ACTIVE_WINDOW).first().copied()
    }

    pub(super) fn detect_window_manager(&self) -> WindowManagerKind {
        let check_windows = self.read_list_property(self.root, self.atoms._NET_SUPPORTING_WM_CHECK);
        let Some(&check_window) = check_windows.first() else { return WindowManagerKind::Absent };
        match self.request_property(check_window, self.atoms._NET_WM_NAME).into_text().as_deref() {
            None => WindowManagerKind::Absent,
            Some(BUILTIN_WINDOW_MANAGER_NAME) => WindowManagerKind::Builtin,
            Some(_) => WindowManagerKind::External,
        }
    }

    /// Returns the id of the process that created `window`.
    ///
    /// The server knows the process of each local client, even if the window has no `_NET_WM_PID`.
    pub(super) fn read_window_pid(&self, window: Window) -> Option<u32> {
        let client = ClientIdSpec { client: window, mask: ClientIdMask::LOCAL_CLIENT_PID };
        let cookie = self.connection.res_query_client_ids(&[client]).map_err(ReplyError::from);
        let reply = cookie.and_then(Cookie::reply).log_error("query the process of an X client");
        reply
            .and_then(|reply| reply.ids.first()?.value.first().copied())
            .or_else(|| self.read_list_property(window, self.atoms._NET_WM_PID).first().copied())
    }

    /// Sends the requests of [`Self::read_window_bounds`] without waiting for the replies.
    pub(super) fn request_window_bounds(&self, window: Window) -> DriverResult<PendingBounds<'_>> {
        Ok(PendingBounds {
            geometry: self.connection.get_geometry(window)?,
            origin: self.connection.translate_coordinates(window, self.root, 0, 0)?,
            shadow_extents: self.request_property(window, self.atoms._GTK_FRAME_EXTENTS),
        })
    }

    /// Returns the screen bounds of `window`, excluding the shadow that its client draws.
    pub fn read_window_bounds(&self, window: Window) -> DriverResult<Rect> {
        self.request_window_bounds(window)?.into_rect().ok_or(DriverError::NotFound)
    }

    /// Sends `window` a `WM_PROTOCOLS` message. Returns `false` if the window lacks `protocol`.
    pub fn send_protocol_message(
        &self,
        window: Window,
        protocol: Atom,
        timestamp: u32,
    ) -> Result<bool, ConnectionError> {
        if !self.read_list_property(window, self.atoms.WM_PROTOCOLS).contains(&protocol) {
            return Ok(false);
        }
        let data = [protocol, timestamp, window, 0, 0];
        let message = ClientMessageEvent::new(32, window, self.atoms.WM_PROTOCOLS, data);
        self.connection.send_event(false, window, EventMask::NO_EVENT, message)?;
        Ok(true)
    }

    /// Synthesizes a key or button event through XTEST. `detail` is the keycode or button number.
    pub(super) fn send_fake_event(&self, event_type: u8, detail: u8) -> DriverResult<()> {
        self.connection.xtest_fake_input(event_type, detail, CURRENT_TIME, NONE, 0, 0, 0)?;
        Ok(())
    }

    /// Empties the queue of received events.
    pub(super) fn discard_events(&self) -> DriverResult<()> {
        while self.connection.poll_for_event()?.is_some() {}
        Ok(())
    }
}

/// A `GetProperty` request whose reply has not been read.
pub struct PendingProperty<'a>(
    Result<Cookie<'a, RustConnection, GetPropertyReply>, ConnectionError>,
);

impl PendingProperty<'_> {
    /// Returns a list of atoms, windows or cardinals. A missing property is an empty list.
    pub fn into_list(self) -> Vec<u32> {
        let Some(reply) = self.into_reply() else { return Vec::new() };
        reply.value32().map_or_default(Iterator::collect)
    }

    pub fn into_text(self) -> Option<String> {
        let reply = self.into_reply().filter(|reply| reply.format == 8)?;
        let is_latin1 = reply.type_ == u32::from(AtomEnum::STRING);
        if is_latin1 {
            Some(reply.value.into_iter().map(char::from).collect())
        } else {
            Some(String::from_utf8_lossy(&reply.value).into())
        }
    }

    fn into_reply(self) -> Option<GetPropertyReply> {
        unless_destroyed(self.0.log_error("request a window property")?.reply())
    }
}

/// The requests for the bounds of a window, whose replies have not been read.
pub struct PendingBounds<'a> {
    geometry: Cookie<'a, RustConnection, GetGeometryReply>,
    origin: Cookie<'a, RustConnection, TranslateCoordinatesReply>,
    shadow_extents: PendingProperty<'a>,
}

impl PendingBounds<'_> {
    /// Returns `None` if the window has been destroyed.
    pub fn into_rect(self) -> Option<Rect> {
        let geometry = unless_destroyed(self.geometry.reply())?;
        let origin = unless_destroyed(self.origin.reply())?;
        let extents: [u32; 4] = self.shadow_extents.into_list().try_into().unwrap_or_default();
        let [left, right, top, bottom] =
            extents.map(|extent| i32::from(u16::try_from(extent).unwrap_or(0)));
        Some(Rect {
            x: i32::from(origin.dst_x) + left,
            y: i32::from(origin.dst_y) + top,
            width: i32::from(geometry.width) - left - right,
            height: i32::from(geometry.height) - top - bottom,
        })
    }
}

/// Returns the reply to a request about a window. Errors are logged, except those of the server,
/// which mean that the window has been destroyed.
pub fn unless_destroyed<T>(result: Result<T, ReplyError>) -> Option<T> {
    match result {
        Err(ReplyError::X11Error(_)) => None,
        result => result.log_error("receive a reply from the X server"),
    }
}

impl From<ConnectionError> for DriverError {
    fn from(error: ConnectionError) -> Self {
        Self::failed(format!("the connection to the X server failed: {error}"))
    }
}

/// The server rejects a request of this driver only if the request's window has been destroyed.
impl From<ReplyError> for DriverError {
    fn from(error: ReplyError) -> Self {
        match error {
            ReplyError::ConnectionError(error) => error.into(),
            ReplyError::X11Error(_) => Self::NotFound,
        }
    }
}

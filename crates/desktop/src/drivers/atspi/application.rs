//! An application on the accessibility bus, and the fastest connection to it.

use std::time::Instant;

use super::accessible::{Accessible, interface, parse_property};
use crate::drivers::dbus::{BusConnection, MethodCall, MethodReply, parse_body};
use crate::protocol::{DriverError, DriverResult};

/// Limits the number of replies that are in memory at one time.
const OBJECTS_PER_BATCH: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Toolkit {
    Gtk3,
    Gtk4,
    Qt,
    Swing,
    Chromium,
    Other,
}

pub struct AccessibleApp {
    pub root: Accessible,
    pub pid: u32,
    /// Valid after the first [`AppConnection::ensure_connected`].
    toolkit: Toolkit,
    /// The address of the application's own D-Bus server, if using that is faster than the bus.
    peer_address: Option<String>,
    peer_connection: Option<BusConnection>,
    is_connected: bool,
}

impl AccessibleApp {
    pub fn new(root: Accessible, pid: u32) -> Self {
        Self {
            root,
            pid,
            toolkit: Toolkit::Other,
            peer_address: None,
            peer_connection: None,
            is_connected: false,
        }
    }

    /// Closes the peer connection until the next [`AppConnection::ensure_connected`].
    pub fn disconnect(&mut self) {
        self.peer_connection = None;
        self.is_connected = false;
    }
}

/// Calls the objects of one application, for the duration of one driver request.
pub struct AppConnection<'a> {
    pub app: &'a mut AccessibleApp,
    pub bus: &'a mut BusConnection,
    pub deadline: Instant,
}

impl AppConnection<'_> {
    pub fn toolkit(&self) -> Toolkit {
        self.app.toolkit
    }

    pub fn has_peer_connection(&self) -> bool {
        self.app.peer_connection.is_some()
    }

    /// Checks that the application responds. The first call also detects the toolkit.
    pub fn ensure_connected(&mut self) -> DriverResult<()> {
        let root = self.app.root.clone();
        if self.app.is_connected {
            self.call(&root, root.role_call())?.ok_or(DriverError::NotFound)?;
            return Ok(());
        }
        self.app.toolkit = self.detect_toolkit()?;
        // A peer connection makes an application fill its cache, which stalls Swing on a long list.
        if matches!(self.app.toolkit, Toolkit::Gtk3 | Toolkit::Chromium) {
            let call = root.method_call(interface::APPLICATION, "GetApplicationBusAddress", &());
            self.app.peer_address = parse_body(&self.bus.call(call, self.deadline)?);
            self.app.peer_connection = self.open_peer_connection()?;
        }
        self.app.is_connected = true;
        tracing::debug!(
            pid = self.app.pid,
            toolkit = ?self.app.toolkit,
            has_peer_connection = self.has_peer_connection(),
            "connected to an application"
        );
        Ok(())
    }

    fn detect_toolkit(&mut self) -> DriverResult<Toolkit> {
        let calls = ["ToolkitName", "Version"]
            .map(|property| self.app.root.property_call(interface::APPLICATION, property));
        let replies = self.bus.call_all(calls, self.deadline)?;
        let name: String = parse_property(&replies[0]).unwrap_or_default();
        let version: String = parse_property(&replies[1]).unwrap_or_default();
        Ok(match name.to_lowercase().as_str() {
            "gtk" if version.starts_with(['2', '3']) => Toolkit::Gtk3,
            "gtk" => Toolkit::Gtk4,
            "qt" => Toolkit::Qt,
            "j2se-access-bridge" => Toolkit::Swing,
            "chromium" => Toolkit::Chromium,
            _ => Toolkit::Other,
        })
    }

    /// Opens a new connection that bypasses the bus. Returns `None` if the application has none.
    pub fn open_peer_connection(&self) -> DriverResult<Option<BusConnection>> {
        let Some(address) = &self.app.peer_address else { return Ok(None) };
        match BusConnection::connect_to_peer(address, self.deadline) {
            Ok(connection) => Ok(Some(connection)),
            Err(DriverError::NoResponse) => Err(DriverError::NoResponse),
            Err(error) => {
                tracing::debug!(pid = self.app.pid, ?error, "cannot open a peer connection");
                Ok(None)
            }
        }
    }

    /// Sends `call`, which is addressed to `object`, and waits for the reply.
    pub fn call(&mut self, object: &Accessible, call: MethodCall) -> DriverResult<MethodReply> {
        Ok(self.call_all(&[object], [call])?.pop().flatten())
    }

    /// Sends `calls`, each of which is addressed to one of `objects`, and waits for the replies.
    pub fn call_all(
        &mut self,
        objects: &[&Accessible],
        calls: impl IntoIterator<Item = MethodCall>,
    ) -> DriverResult<Vec<MethodReply>> {
        // A tree can continue in another process, as the tree of a web view does.
        let is_same_process =
            objects.iter().all(|object| object.bus_name == self.app.root.bus_name);
        match &mut self.app.peer_connection {
            Some(peer) if is_same_process => peer.call_all(calls, self.deadline),
            _ => self.bus.call_all(calls, self.deadline),
        }
    }

    /// Sends `N` calls to each of `objects`, and passes its index and replies to `on_replies`.
    pub fn call_each<const N: usize>(
        &mut self,
        objects: &[&Accessible],
        build_calls: impl Fn(&Accessible) -> [MethodCall; N],
        mut on_replies: impl FnMut(usize, &[MethodReply; N]),
    ) -> DriverResult<()> {
        for (batch_index, batch) in objects.chunks(OBJECTS_PER_BATCH).enumerate() {
            let replies =
                self.call_all(batch, batch.iter().flat_map(|object| build_calls(object)))?;
            let (replies_by_object, _) = replies.as_chunks();
            for (index_in_batch, object_replies) in replies_by_object.iter().enumerate() {
                on_replies(batch_index * OBJECTS_PER_BATCH + index_in_batch, object_replies);
            }
        }
        Ok(())
    }
}

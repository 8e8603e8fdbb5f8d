//! Tracks the applications on the accessibility bus, and the objects behind the nodes of each window.

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;
use std::time::{Duration, Instant};

use belljar_common::LogError;

use super::accessible::Accessible;
use super::application::{AccessibleApp, AppConnection, Toolkit};
use super::large_containers::LargeContainers;
use super::window_trees::{CachedElement, WindowTree, read_window_trees};
use crate::drivers::dbus::{
    BusConnection, MethodCall, MethodReply, build_bus_call, build_call, parse_body,
};
use crate::protocol::{
    DriverError, DriverResult, Node, NodeId, Role, States, TreeQuery, WindowId, WindowInfo,
};

/// How long an unresponsive application can delay a request that also covers other applications.
const FIRST_REPLY_TIMEOUT: Duration = Duration::from_secs(1);

pub struct AtspiClient {
    /// The address of the accessibility bus that the root window publishes.
    bus_address: Option<String>,
    bus: Option<BusConnection>,
    apps: Vec<TrackedApp>,
    /// The elements of the latest tree of each window.
    elements_by_window: HashMap<WindowId, HashMap<NodeId, CachedElement>>,
    deadline: Instant,
}

impl AtspiClient {
    pub fn new(bus_address: Option<String>) -> Self {
        Self {
            bus_address,
            bus: None,
            apps: Vec::new(),
            elements_by_window: HashMap::new(),
            deadline: Instant::now(),
        }
    }

    pub fn set_deadline(&mut self, deadline: Instant) {
        self.deadline = deadline;
    }

    /// Returns the tree of each window in `query`. `windows` are all windows on the desktop.
    pub fn read_trees(
        &mut self,
        query: &TreeQuery,
        windows: &[WindowInfo],
    ) -> DriverResult<Vec<DriverResult<Vec<Node>>>> {
        let find_window = |id: &WindowId| windows.iter().find(|window| window.id == *id);
        self.elements_by_window.retain(|id, _| find_window(id).is_some());
        let pids: BTreeSet<_> =
            query.windows.iter().filter_map(|id| find_window(id)?.pid()).collect();
        let is_tracked = |pid: &u32| self.apps.iter().any(|tracked| tracked.app.pid == *pid);
        if !pids.iter().all(is_tracked) {
            self.refresh_apps()?;
        }

        let mut results = self.read_trees_of_processes(&pids, query, windows);
        let trees = query.windows.iter().map(|id| {
            let window = find_window(id).ok_or(DriverError::NotFound)?;
            results.remove(id).unwrap_or_else(|| Ok(vec![build_opaque_node(window)]))
        });
        Ok(trees.collect())
    }

    /// Reads the requested windows of the applications whose process ids are in `pids`.
    fn read_trees_of_processes(
        &mut self,
        pids: &BTreeSet<u32>,
        query: &TreeQuery,
        windows: &[WindowInfo],
    ) -> HashMap<WindowId, DriverResult<Vec<Node>>> {
        let mut results = HashMap::new();
        let Some(bus) = &mut self.bus else { return results };
        let mut missing_roots = Vec::new();
        for tracked in &mut self.apps {
            let pid = tracked.app.pid;
            let app_windows: Vec<_> =
                windows.iter().filter(|window| window.pid() == Some(pid)).collect();
            if app_windows.is_empty() {
                tracked.release_resources();
            }
            if !pids.contains(&pid) {
                continue;
            }
            let first_reply_deadline = match pids.len() {
                1 => self.deadline,
                _ => self.deadline.min(Instant::now() + FIRST_REPLY_TIMEOUT),
            };
            match tracked.read_trees(bus, &app_windows, query, first_reply_deadline, self.deadline)
            {
                Ok(trees) => {
                    for WindowTree { window, nodes, elements } in trees {
                        self.elements_by_window.insert(window, elements);
                        results.insert(window, Ok(nodes));
                    }
                }
                Err(DriverError::NotFound) => missing_roots.push(tracked.app.root.clone()),
                Err(error) => {
                    tracing::debug!(pid, ?error, "cannot read the trees of an application");
                    for window in app_windows {
                        results.insert(window.id, Err(error.clone()));
                    }
                }
            }
        }
        // An application that has left the bus can register again with another bus name.
        self.apps.retain(|tracked| !missing_roots.contains(&tracked.app.root));
        results
    }

    /// Synchronizes `apps` with the registry. A session without accessibility has no applications.
    fn refresh_apps(&mut self) -> DriverResult<()> {
        if self.bus.is_none() {
            self.bus = self.connect_to_accessibility_bus();
        }
        let Some(bus) = &mut self.bus else { return Ok(()) };
        let registry = Accessible::registry();
        let mut roots =
            registry.parse_references(&bus.call(registry.children_call(), self.deadline)?);
        self.apps.retain(|tracked| roots.contains(&tracked.app.root));
        roots.retain(|root| self.apps.iter().all(|tracked| tracked.app.root != *root));

        let calls =
            roots.iter().map(|root| build_bus_call("GetConnectionUnixProcessID", &&*root.bus_name));
        let replies = bus.call_all(calls, self.deadline)?;
        for (root, reply) in roots.into_iter().zip(replies) {
            let Some(pid) = parse_body(&reply) else { continue };
            tracing::debug!(pid, bus_name = ?root.bus_name, "found an accessible application");
            self.apps
                .push(TrackedApp { app: AccessibleApp::new(root, pid), large_containers: None });
        }
        Ok(())
    }

    fn connect_to_accessibility_bus(&self) -> Option<BusConnection> {
        if let Some(address) = &self.bus_address
            && let Some(bus) = try_connect(address, self.deadline)
        {
            return Some(bus);
        }
        try_connect(&query_accessibility_bus_address(self.deadline)?, self.deadline)
    }

    pub(super) fn find_element(&self, id: NodeId) -> Option<&CachedElement> {
        self.elements_by_window.values().find_map(|elements| elements.get(&id))
    }

    pub(super) fn get_element(&self, id: NodeId) -> DriverResult<CachedElement> {
        self.find_element(id).cloned().ok_or(DriverError::NotFound)
    }

    /// Returns a connection to the application whose window contains `element`.
    pub(super) fn get_connection(
        &mut self,
        element: &CachedElement,
    ) -> DriverResult<AppConnection<'_>> {
        let mut apps = self.apps.iter_mut().map(|tracked| &mut tracked.app);
        let app = apps.find(|app| app.root.bus_name == element.frame.bus_name);
        let (app, bus) = app.zip(self.bus.as_mut()).ok_or(DriverError::NotFound)?;
        Ok(AppConnection { app, bus, deadline: self.deadline })
    }

    /// Sends `N` calls to each node, and parses its replies. The result for an unknown id is `None`.
    pub(super) fn query_nodes<const N: usize, T>(
        &mut self,
        ids: &[NodeId],
        build_calls: impl Fn(&Accessible, Toolkit) -> [MethodCall; N],
        parse_replies: impl Fn(&[MethodReply; N]) -> Option<T>,
    ) -> DriverResult<Vec<Option<T>>> {
        fn get_app_name(element: &Option<CachedElement>) -> Option<&str> {
            Some(&element.as_ref()?.frame.bus_name)
        }
        let elements: Vec<_> = ids.iter().map(|id| self.find_element(*id).cloned()).collect();
        let mut results = Vec::with_capacity(ids.len());
        for group in elements.chunk_by(|left, right| get_app_name(left) == get_app_name(right)) {
            let Some(first_element) = &group[0] else {
                results.resize_with(results.len() + group.len(), || None);
                continue;
            };
            let objects: Vec<_> = group.iter().flatten().map(|element| &element.object).collect();
            let mut connection = self.get_connection(first_element)?;
            let toolkit = connection.toolkit();
            connection.call_each(
                &objects,
                |object| build_calls(object, toolkit),
                |_, replies| results.push(parse_replies(replies)),
            )?;
        }
        Ok(results)
    }
}

struct TrackedApp {
    app: AccessibleApp,
    large_containers: Option<Rc<LargeContainers>>,
}

impl TrackedApp {
    fn read_trees(
        &mut self,
        bus: &mut BusConnection,
        windows: &[&WindowInfo],
        query: &TreeQuery,
        first_reply_deadline: Instant,
        deadline: Instant,
    ) -> DriverResult<Vec<WindowTree>> {
        let mut connection =
            AppConnection { app: &mut self.app, bus, deadline: first_reply_deadline };
        connection.ensure_connected()?;
        connection.deadline = deadline;
        read_window_trees(&mut connection, &mut self.large_containers, windows, query)
    }

    /// Frees the state that the next [`Self::read_trees`] can recreate.
    fn release_resources(&mut self) {
        self.app.disconnect();
        self.large_containers = None;
    }
}

/// Builds the only node of a window that has no accessibility tree.
fn build_opaque_node(window: &WindowInfo) -> Node {
    Node::new(NodeId::from_key(window.id), 0, Role::Window, window.title.clone(), States::OPAQUE)
}

fn try_connect(address: &str, deadline: Instant) -> Option<BusConnection> {
    BusConnection::connect(address, deadline)
        .inspect_err(|error| tracing::debug!(?address, ?error, "cannot connect to a bus"))
        .ok()
}

/// Requests the address of the accessibility bus from the session bus.
fn query_accessibility_bus_address(deadline: Instant) -> Option<String> {
    let session_address = zbus::Address::session().log_error("find the session bus")?;
    let mut session_bus = try_connect(&session_address.to_string(), deadline)?;
    let call = build_call("org.a11y.Bus", "/org/a11y/bus", "org.a11y.Bus", "GetAddress", &());
    let reply = session_bus
        .call(call, deadline)
        .inspect_err(|error| tracing::debug!(?error, "cannot find the accessibility bus"));
    parse_body(&reply.ok()?)
}

//! Selects the accessibility API for each window, and caches the controls that were read.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use belljar_common::LogError;
use belljar_sys::windows::automation::AutomationClient;
use belljar_sys::windows::window::WindowHandle;

use super::control::{CachedControl, Control, ReadContext};
use super::conversions::to_window_handle;
use super::java::tree_reader::JavaTreeReader;
use super::model::automation_ids::property;
use super::settings::DriverSettings;
use super::timeouts::time_until;
use super::{automation, handle_controls};
use crate::protocol::{
    DriverError, DriverResult, Node, NodeId, Point, Role, States, TreeQuery, WindowId, WindowInfo,
    WindowKind,
};

/// Limits the time spent on one hung window, so that the other windows can still be read.
const PING_TIMEOUT: Duration = Duration::from_secs(2);

pub struct TreeReader {
    /// `None` if the system does not support UI Automation cache requests.
    automation_client: Option<AutomationClient>,
    java_reader: JavaTreeReader,
    cached_windows: HashMap<WindowId, CachedWindow>,
}

struct CachedWindow {
    api: AccessibilityApi,
    controls: HashMap<NodeId, CachedControl>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum AccessibilityApi {
    Automation,
    WindowHandles,
    JavaAccessBridge,
}

impl TreeReader {
    pub fn new(settings: DriverSettings) -> Self {
        Self {
            automation_client: AutomationClient::new(property::CACHED)
                .log_error("create the UI Automation client"),
            java_reader: JavaTreeReader::new(settings),
            cached_windows: HashMap::new(),
        }
    }

    /// Reads the tree of each window in `query`. `all_windows` is the current window list.
    pub fn read_trees(
        &mut self,
        query: &TreeQuery,
        all_windows: &[WindowInfo],
        deadline: Instant,
    ) -> Vec<DriverResult<Vec<Node>>> {
        self.cached_windows.retain(|id, _| all_windows.iter().any(|window| window.id == *id));
        let top_level_windows: HashSet<_> = all_windows
            .iter()
            .filter(|window| window.is_top_level())
            .map(|window| window.id)
            .collect();
        let read_tree = |&id: &WindowId| {
            let context = ReadContext::new(query, deadline, &top_level_windows);
            self.read_window_with_popups(id, all_windows, context)
        };
        query.windows.iter().map(read_tree).collect()
    }

    /// Returns a control of an earlier tree, and limits UI Automation calls to `deadline`.
    pub fn get_control(&self, id: NodeId, deadline: Instant) -> DriverResult<&dyn Control> {
        self.set_automation_deadline(deadline);
        let (_, cached) = self.find_cached_control(id).ok_or(DriverError::NotFound)?;
        Ok(&*cached.control)
    }

    /// Calls `read` for each control in `ids`. The result for a destroyed control is `None`.
    pub fn read_each<T>(
        &self,
        ids: &[NodeId],
        deadline: Instant,
        read: impl Fn(&dyn Control, Instant) -> DriverResult<Option<T>>,
    ) -> DriverResult<Vec<Option<T>>> {
        let mut values = Vec::with_capacity(ids.len());
        for &id in ids {
            match self.get_control(id, deadline).and_then(|control| read(control, deadline)) {
                Err(DriverError::NotFound) => values.push(None),
                result => values.push(result?),
            }
        }
        Ok(values)
    }

    /// Returns the control that would receive a click at `point`, using the API of `nearby_node`.
    pub fn hit_test(&self, nearby_node: NodeId, point: Point, deadline: Instant) -> Option<NodeId> {
        self.set_automation_deadline(deadline);
        let (api, _) = self.find_cached_control(nearby_node)?;
        let id = match api {
            AccessibilityApi::Automation => {
                automation::find_node_at(self.automation_client.as_ref()?, point)?
            }
            AccessibilityApi::WindowHandles => {
                handle_controls::get_node_id(WindowHandle::from_point(point.x, point.y)?, None)
            }
            AccessibilityApi::JavaAccessBridge => return None,
        };
        let (_, cached) = self.find_cached_control(id)?;
        // These controls overlap their siblings, and pass clicks through.
        let is_click_through = matches!(
            cached.role,
            Role::Group | Role::Generic | Role::TabList | Role::Text | Role::Img
        );
        (!is_click_through).then_some(id)
    }

    fn read_window_with_popups(
        &mut self,
        id: WindowId,
        all_windows: &[WindowInfo],
        mut context: ReadContext<'_>,
    ) -> DriverResult<Vec<Node>> {
        let window =
            all_windows.iter().find(|window| window.id == id).ok_or(DriverError::NotFound)?;
        let (api, mut nodes) = self.read_window(window, &mut context)?;
        for popup in all_windows.iter().filter(|popup| is_popup_of(popup, window, all_windows)) {
            match self.read_with_api(api, to_window_handle(popup.id)?, &mut context) {
                Ok(mut popup_nodes) => {
                    if let Some(root) = popup_nodes.first_mut() {
                        root.states |= States::FLOATS;
                    }
                    nodes.append(&mut popup_nodes);
                }
                Err(error) => tracing::debug!(popup = ?popup.id, ?error, "cannot read a popup"),
            }
        }
        tracing::trace!(window = ?id, ?api, node_count = nodes.len(), "read a tree");
        self.cached_windows.insert(id, CachedWindow { api, controls: context.controls });
        Ok(nodes)
    }

    fn read_window(
        &mut self,
        info: &WindowInfo,
        context: &mut ReadContext<'_>,
    ) -> DriverResult<(AccessibilityApi, Vec<Node>)> {
        let window = to_window_handle(info.id)?;
        handle_controls::check_responsive(
            window,
            context.deadline.min(Instant::now() + PING_TIMEOUT),
        )?;

        // Even a query for only the root must report whether the root has children.
        let query =
            TreeQuery { max_depth: context.query.max_depth.max(1), ..context.query.clone() };
        let mut deeper_context =
            ReadContext::new(&query, context.deadline, context.top_level_windows);
        let (api, mut nodes) = self.read_with_fallback(window, &mut deeper_context)?;
        context.controls = deeper_context.controls;
        context.visited_java_menus = deeper_context.visited_java_menus;

        let is_opaque = nodes.len() == 1;
        nodes.retain(|node| node.depth <= context.query.max_depth);
        let root = nodes.first_mut().ok_or(DriverError::NotFound)?;
        root.role = if info.kind == WindowKind::Dialog { Role::Dialog } else { Role::Window };
        root.name.clone_from(&info.title);
        root.states.set(States::OPAQUE, is_opaque);
        Ok((api, nodes))
    }

    /// Reads `window` through its preferred API, or through window handles if that finds no children.
    fn read_with_fallback(
        &mut self,
        window: WindowHandle,
        context: &mut ReadContext<'_>,
    ) -> DriverResult<(AccessibilityApi, Vec<Node>)> {
        let is_java = window.class_name().starts_with("SunAwt");
        let api =
            if is_java { AccessibilityApi::JavaAccessBridge } else { AccessibilityApi::Automation };
        match self.read_with_api(api, window, context) {
            Ok(nodes) if nodes.len() > 1 => return Ok((api, nodes)),
            Ok(_) => {}
            Err(error) if is_java || error == DriverError::NoResponse => return Err(error),
            Err(error) => {
                tracing::debug!(?window, ?error, "cannot read a window through UI Automation");
            }
        }
        context.controls.clear();
        Ok((AccessibilityApi::WindowHandles, handle_controls::read_tree(window, context)?))
    }

    fn read_with_api(
        &mut self,
        api: AccessibilityApi,
        window: WindowHandle,
        context: &mut ReadContext<'_>,
    ) -> DriverResult<Vec<Node>> {
        match api {
            AccessibilityApi::Automation => match &self.automation_client {
                Some(client) => automation::read_tree(client, window, context),
                None => Ok(Vec::new()),
            },
            AccessibilityApi::WindowHandles => handle_controls::read_tree(window, context),
            AccessibilityApi::JavaAccessBridge => self.java_reader.read_tree(window, context),
        }
    }

    fn find_cached_control(&self, id: NodeId) -> Option<(AccessibilityApi, &CachedControl)> {
        self.cached_windows
            .values()
            .find_map(|window| Some((window.api, window.controls.get(&id)?)))
    }

    fn set_automation_deadline(&self, deadline: Instant) {
        if let Some(client) = &self.automation_client {
            client.set_timeout(time_until(deadline));
        }
    }
}

/// A popup without an owner belongs to the frontmost top-level window of its process.
fn is_popup_of(popup: &WindowInfo, window: &WindowInfo, all_windows: &[WindowInfo]) -> bool {
    if popup.is_top_level() {
        return false;
    }
    let candidates =
        all_windows.iter().filter(|other| other.is_top_level() && other.pid() == popup.pid());
    let declared_owner = candidates.clone().find(|candidate| Some(candidate.id) == popup.owner);
    let owner = declared_owner.or_else(|| candidates.max_by_key(|candidate| candidate.layer));
    owner.is_some_and(|owner| owner.id == window.id)
}

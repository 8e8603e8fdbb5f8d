//! Reads controls through the Java Access Bridge, which is loaded from the first JVM's runtime.

use std::collections::HashSet;
use std::io;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use belljar_common::LogError;
use belljar_common::poll::poll_until;
use belljar_sys::windows::access_bridge::{AccessBridge, AccessibleObject};
use belljar_sys::windows::message::WindowMessage;
use belljar_sys::windows::process::{ProcessHandle, find_loaded_library};
use belljar_sys::windows::window::WindowHandle;

use super::bridge_32::Bridge32Process;
use super::role_mapping::map_role_and_states;
use crate::drivers::windows::control::{Control, ReadContext};
use crate::drivers::windows::conversions::{to_nonempty_rect, to_window_id};
use crate::drivers::windows::model::keyboard::{VK_SPACE, encode_key_lparam};
use crate::drivers::windows::model::tree_walk::{
    flatten_tree, name_fields_from_labels, select_rows,
};
use crate::drivers::windows::settings::DriverSettings;
use crate::drivers::windows::timeouts::{run_possibly_modal_action, wait_briefly_until};
use crate::protocol::{
    DriverError, DriverResult, Node, NodeAction, NodeId, Range, Rect, Role, States,
};

/// How long a JVM may take to connect to a newly loaded bridge.
const JVM_CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
const JVM_POLL_INTERVAL: Duration = Duration::from_millis(10);
const SPACE_SCAN_CODE: u8 = 0x39;

pub struct JavaTreeReader {
    settings: DriverSettings,
    bridge: Option<&'static AccessBridge>,
    bridge_32: Option<Rc<Bridge32Process>>,
    /// The JVMs that have connected, or have exceeded [`JVM_CONNECT_TIMEOUT`].
    awaited_pids: HashSet<u32>,
}

struct JavaControl {
    object: Arc<AccessibleObject>,
    window: WindowHandle,
    role: Role,
}

/// An object that the tree walk has not visited yet.
struct PendingObject {
    object: AccessibleObject,
    /// Derived from the parent's id and the object's position, because objects have no stable id.
    position_id: NodeId,
    parent_role: Option<Role>,
    skipped_row_count: u32,
}

impl JavaTreeReader {
    pub fn new(settings: DriverSettings) -> Self {
        Self { settings, bridge: None, bridge_32: None, awaited_pids: HashSet::new() }
    }

    /// Returns no nodes if the JVM's Access Bridge is missing or disabled.
    pub fn read_tree(
        &mut self,
        window: WindowHandle,
        context: &mut ReadContext<'_>,
    ) -> DriverResult<Vec<Node>> {
        let (_, pid) = window.thread_and_process_ids().ok_or(DriverError::NotFound)?;
        if usize::BITS == 64 && ProcessHandle::open(pid).is_ok_and(|process| process.is_32_bit()) {
            return self.read_32_bit_tree(window, context);
        }
        if self.bridge.is_none() {
            self.bridge = load_bridge(pid).log_error("load the Java Access Bridge");
        }
        let Some(bridge) = self.bridge else { return Ok(Vec::new()) };
        let timeout =
            if self.awaited_pids.contains(&pid) { Duration::ZERO } else { JVM_CONNECT_TIMEOUT };
        let root =
            poll_until(timeout, JVM_POLL_INTERVAL, || match bridge.get_root_object(window) {
                None if Instant::now() >= context.deadline => Err(DriverError::NoResponse),
                root => Ok(root),
            })?;
        self.awaited_pids.insert(pid);
        match root {
            Some(root) => read_object_tree(root, window, context),
            None => Ok(Vec::new()),
        }
    }

    fn read_32_bit_tree(
        &mut self,
        window: WindowHandle,
        context: &mut ReadContext<'_>,
    ) -> DriverResult<Vec<Node>> {
        // The 32-bit driver includes a popup in the tree of the popup's owner.
        if !context.top_level_windows.contains(&to_window_id(window)) {
            return Ok(Vec::new());
        }
        if self.bridge_32.as_ref().is_none_or(|process| process.has_exited()) {
            self.bridge_32 =
                Bridge32Process::spawn(&self.settings).log_error("start the 32-bit driver");
        }
        match &self.bridge_32 {
            Some(process) => process.read_tree(window, context),
            None => Ok(Vec::new()),
        }
    }
}

/// Loads the bridge from the runtime of the JVM `pid`.
fn load_bridge(pid: u32) -> io::Result<&'static AccessBridge> {
    let runtime_directory = find_loaded_library(pid, "java.dll")?.with_file_name("");
    tracing::debug!(?runtime_directory, "loading the Java Access Bridge");
    AccessBridge::load(&runtime_directory)
}

fn read_object_tree(
    root: AccessibleObject,
    window: WindowHandle,
    context: &mut ReadContext<'_>,
) -> DriverResult<Vec<Node>> {
    let root = PendingObject {
        object: root,
        position_id: NodeId::from_key(window),
        parent_role: None,
        skipped_row_count: 0,
    };
    let mut nodes = flatten_tree(root, context.query.max_depth, |pending| {
        visit_object(pending, window, context)
    })?;
    set_combo_box_selections(&mut nodes);
    name_fields_from_labels(&mut nodes);
    Ok(nodes)
}

fn visit_object(
    pending: PendingObject,
    window: WindowHandle,
    context: &mut ReadContext<'_>,
) -> DriverResult<Option<(Node, Vec<PendingObject>)>> {
    if Instant::now() > context.deadline {
        return Err(DriverError::NoResponse);
    }
    let PendingObject { object, position_id, parent_role, skipped_row_count } = pending;
    let info = object.get_info()?;
    let (role, states) = map_role_and_states(&info.role, &info.states, parent_role);
    // An open popup occurs twice: below the control that opened it, and where it is drawn.
    let may_occur_twice =
        (role == Role::Menu || role.is_menu_item()) && !states.contains(States::HIDDEN);
    if may_occur_twice && !context.visited_java_menus.insert((info.role.clone(), info.bounds)) {
        return Ok(None);
    }
    let mut node =
        Node::new(NodeId::from_key((position_id, &info.role)), 0, role, info.name, states);
    node.unread_before = skipped_row_count;

    // The children of a text field are its text runs.
    let child_count = if role == Role::Textbox { 0 } else { info.child_count };
    let max_rows = if role.has_rows() { context.query.max_rows } else { child_count };
    let mut children = Vec::new();
    // The bridge does not report which rows are visible.
    for (position, skipped_row_count) in select_rows(child_count, max_rows, 0) {
        // Popups are inserted before a window's content, whose position must stay the same.
        let index = if info.role == "layered pane" { child_count - 1 - position } else { position };
        if let Some(child) = object.get_child(index) {
            children.push(PendingObject {
                object: child,
                position_id: NodeId::from_key((node.id, position)),
                parent_role: Some(role),
                skipped_row_count,
            });
        }
    }
    context.register_control(&node, JavaControl { object: Arc::new(object), window, role });
    Ok(Some((node, children)))
}

/// Sets the selected text of each combo box to the name of its first selected descendant.
fn set_combo_box_selections(nodes: &mut [Node]) {
    for index in 0..nodes.len() {
        let [node, following @ ..] = &mut nodes[index..] else { continue };
        if node.role == Role::Combobox {
            let mut descendants = following.iter().take_while(|other| other.depth > node.depth);
            let selected = descendants.find(|descendant| descendant.is(States::SELECTED));
            node.selected_text = selected.map(|option| option.name.clone());
        }
    }
}

impl JavaControl {
    /// Presses a button with the space key, and returns whether that was possible.
    ///
    /// The bridge does not respond while an action waits for a modal dialog, but a key does not wait.
    fn press_with_space_key(&self, deadline: Instant) -> DriverResult<bool> {
        if self.role != Role::Button || !self.object.request_focus() {
            return Ok(false);
        }
        let has_focus = || self.object.get_info().is_ok_and(|info| info.states.contains("focused"));
        if !wait_briefly_until(deadline, has_focus) {
            return Ok(false);
        }
        let target = self.window.focused_control().unwrap_or(self.window);
        for (message, is_down) in [(WindowMessage::KeyDown, true), (WindowMessage::KeyUp, false)] {
            let lparam = encode_key_lparam(VK_SPACE, SPACE_SCAN_CODE, is_down);
            target.post_message(message, VK_SPACE.into(), lparam)?;
        }
        Ok(true)
    }
}

impl Control for JavaControl {
    fn read_bounds(&self, _: Instant) -> DriverResult<Option<Rect>> {
        Ok(to_nonempty_rect(self.object.get_info()?.bounds))
    }

    fn read_text(&self, _: Instant) -> DriverResult<Option<String>> {
        Ok(self.object.get_text())
    }

    fn read_range(&self, _: Instant) -> DriverResult<Option<Range>> {
        Ok(Range::from_parts(self.object.get_value_and_range().map(|text| text?.parse().ok())))
    }

    fn perform_node_action(&self, action: &NodeAction, deadline: Instant) -> DriverResult<bool> {
        match action {
            NodeAction::Focus => Ok(self.object.request_focus()),
            NodeAction::SetText(text) => Ok(self.object.set_text(text)),
            NodeAction::Invoke => {
                if self.press_with_space_key(deadline)? {
                    return Ok(true);
                }
                let object = Arc::clone(&self.object);
                run_possibly_modal_action(deadline, move || Ok(object.perform_first_action()))
            }
            NodeAction::SetValue(_) | NodeAction::ScrollIntoView => Ok(false),
        }
    }
}

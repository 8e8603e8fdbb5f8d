//! The interface that the controls of every accessibility API implement.

use std::collections::{HashMap, HashSet};
use std::time::Instant;

use belljar_sys::windows::window::Bounds;

use crate::protocol::{
    DriverResult, Node, NodeAction, NodeId, Range, Rect, Role, TreeQuery, WindowId,
};

/// The operations on a control whose tree has been read.
pub trait Control {
    fn read_bounds(&self, deadline: Instant) -> DriverResult<Option<Rect>>;
    fn read_text(&self, deadline: Instant) -> DriverResult<Option<String>>;
    fn read_range(&self, deadline: Instant) -> DriverResult<Option<Range>>;
    /// Returns whether the control supports `action`.
    fn perform_node_action(&self, action: &NodeAction, deadline: Instant) -> DriverResult<bool>;
}

pub struct CachedControl {
    pub role: Role,
    pub control: Box<dyn Control>,
}

/// The state for reading the tree of one window and its popups.
pub struct ReadContext<'a> {
    pub query: &'a TreeQuery,
    pub deadline: Instant,
    /// The windows that have their own trees.
    pub top_level_windows: &'a HashSet<WindowId>,
    /// The Java role and the bounds of each Java menu and menu item that has been read.
    pub visited_java_menus: HashSet<(String, Bounds)>,
    /// The controls that have been read.
    pub controls: HashMap<NodeId, CachedControl>,
}

impl<'a> ReadContext<'a> {
    pub fn new(
        query: &'a TreeQuery,
        deadline: Instant,
        top_level_windows: &'a HashSet<WindowId>,
    ) -> Self {
        Self {
            query,
            deadline,
            top_level_windows,
            visited_java_menus: HashSet::new(),
            controls: HashMap::new(),
        }
    }

    /// Stores the `control` of `node`, and returns whether this is the node's first occurrence.
    pub fn register_control(&mut self, node: &Node, control: impl Control + 'static) -> bool {
        let cached = CachedControl { role: node.role, control: Box::new(control) };
        self.controls.insert(node.id, cached).is_none()
    }
}

//! The operations that each platform implements.

use std::time::Instant;

use super::activation::{ActivationRequest, ActivationResult};
use super::error::DriverResult;
use super::geometry::{Point, Rect};
use super::input::InputEvent;
use super::node::{Node, NodeAction, NodeId, Range};
use super::screenshot::Screenshot;
use super::tree_query::TreeQuery;
use super::window::{WindowCommand, WindowId, WindowList};

/// Reads accessibility trees, sends input and captures screenshots.
///
/// A driver runs in its own process on the desktop. It makes no decisions and never waits for a
/// control. A [`NodeId`] is valid only after this driver has read the tree that contains it; any
/// other id is reported as not found.
pub trait Driver {
    /// Sets the time by which the response to the next request is due.
    fn set_deadline(&mut self, deadline: Instant);

    fn list_windows(&mut self) -> DriverResult<WindowList>;

    fn apply_window_command(
        &mut self,
        window: WindowId,
        command: WindowCommand,
    ) -> DriverResult<()>;

    /// Returns the nodes of each queried window and of its open menus. Roots have depth 0.
    fn read_trees(&mut self, query: &TreeQuery) -> DriverResult<Vec<DriverResult<Vec<Node>>>>;

    fn read_bounds(&mut self, nodes: &[NodeId]) -> DriverResult<Vec<Option<Rect>>>;

    fn read_texts(&mut self, nodes: &[NodeId]) -> DriverResult<Vec<Option<String>>>;

    fn read_ranges(&mut self, nodes: &[NodeId]) -> DriverResult<Vec<Option<Range>>>;

    /// Returns the node that a click at `point` would reach in the window of `nearby_node`, or
    /// `None` if the toolkit's hit test is unreliable.
    fn hit_test(&mut self, nearby_node: NodeId, point: Point) -> DriverResult<Option<NodeId>>;

    /// Returns whether `node` supports `action`.
    fn perform_node_action(&mut self, node: NodeId, action: &NodeAction) -> DriverResult<bool>;

    /// Returns after `window` has dequeued `events`, as far as the platform can confirm that.
    fn send_input(&mut self, window: Option<WindowId>, events: &[InputEvent]) -> DriverResult<()>;

    /// Captures `area`, or the whole screen.
    fn capture_screenshot(&mut self, area: Option<Rect>) -> DriverResult<Screenshot>;

    /// Returns the area that was redrawn since the previous call. A driver without damage
    /// tracking returns the whole screen.
    fn take_damage(&mut self) -> DriverResult<Option<Rect>> {
        Ok(Some(self.list_windows()?.screen))
    }

    fn activate_application(
        &mut self,
        request: &ActivationRequest,
    ) -> DriverResult<ActivationResult>;

    /// Terminates the process `pid` and its descendants.
    fn terminate_process(&mut self, pid: u32) -> DriverResult<()>;
}

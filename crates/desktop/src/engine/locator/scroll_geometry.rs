//! Finds the scroll bars that move a control, and measures the distance to scroll.

use std::cmp::Ordering;

use super::tree_snapshot::TreeSnapshot;
use crate::protocol::{NodeId, Rect, Role, States, Tree};

/// A control may protrude from its pane by this much and still count as aligned.
const ALIGNMENT_TOLERANCE_PIXELS: f64 = 2.0;

/// A scroll bar, and the pane whose contents it moves. For a list that exposes no scroll bar, both
/// ids are the list's.
#[derive(Clone, Copy)]
pub struct ScrollBar {
    pub id: NodeId,
    pub pane_id: NodeId,
    pub is_horizontal: bool,
}

impl ScrollBar {
    pub fn is_list_without_scroll_bar(self) -> bool {
        self.id == self.pane_id
    }
}

/// The position of a control relative to the visible part of a pane, along one axis.
#[derive(Clone, Copy, PartialEq)]
pub struct RelativePosition {
    /// `Less` if the control is above or to the left, and `Equal` if it is aligned with the pane.
    pub direction: Ordering,
    /// The signed distance: in nodes if `pane_node_count` is set, and otherwise in pixels.
    pub distance: f64,
    /// The number of nodes in the pane, including unread rows.
    pub pane_node_count: Option<f64>,
}

impl RelativePosition {
    pub fn from_bounds(control: Rect, pane: Rect, is_horizontal: bool) -> Self {
        let project = |bounds: Rect| {
            let centre = bounds.centre();
            if is_horizontal { (centre.x, bounds.width) } else { (centre.y, bounds.height) }
        };
        let (control_centre, control_length) = project(control);
        let (pane_centre, pane_length) = project(pane);
        let distance = f64::from(control_centre) - f64::from(pane_centre);
        let max_offset = f64::from(pane_length.abs_diff(control_length)) / 2.0;
        let is_aligned = distance.abs() <= max_offset + ALIGNMENT_TOLERANCE_PIXELS;
        let direction = if is_aligned { Ordering::Equal } else { distance.total_cmp(&0.0) };
        Self { direction, distance, pane_node_count: None }
    }

    pub fn is_aligned(self) -> bool {
        self.direction == Ordering::Equal
    }
}

/// A control's position estimated from document order. GTK 3 reports no bounds for a control that
/// is out of view, but lays out controls roughly in that order.
pub struct OrderEstimate {
    /// The number of nodes from the middle one of those in view to the control.
    pub distance: f64,
    pub pane_node_count: f64,
    /// The indices of the first and the last node in view. Empty if no node is in view.
    pub outermost_in_view: Vec<usize>,
}

impl OrderEstimate {
    pub fn new(tree: &Tree, control_index: usize, pane_index: usize) -> Self {
        let min_content_depth = tree[control_index].depth.min(tree[pane_index].depth + 2);
        let mut rank = 0.0;
        let mut control_rank = 0.0;
        let mut ranks_in_view = Vec::new();
        let mut indices_in_view = Vec::new();
        for index in tree.descendants(pane_index) {
            let node = &tree[index];
            rank += 1.0 + f64::from(node.unread_before);
            let is_content = node.depth >= min_content_depth
                && tree.descendants(index).is_empty()
                && !matches!(node.role, Role::ScrollBar | Role::ColumnHeader);
            if index == control_index {
                control_rank = rank;
            } else if is_content && !node.is(States::HIDDEN | States::OFFSCREEN) {
                ranks_in_view.push(rank);
                indices_in_view.push(index);
            }
        }
        let (Some(&first_index), Some(&last_index)) =
            (indices_in_view.first(), indices_in_view.last())
        else {
            return Self { distance: 1.0, pane_node_count: rank, outermost_in_view: Vec::new() };
        };
        Self {
            distance: control_rank - ranks_in_view[ranks_in_view.len() / 2],
            pane_node_count: rank,
            outermost_in_view: vec![first_index, last_index],
        }
    }
}

/// Returns the scroll bars that move the node at `index`: the vertical ones first, and within each
/// orientation the outermost first.
pub fn find_scroll_bars(snapshot: &TreeSnapshot, index: usize) -> Vec<ScrollBar> {
    let tree = &snapshot.tree;
    let mut scroll_bars = Vec::new();
    for pane_index in snapshot.get_clipping_ancestors(index) {
        let mut bar_indices = find_pane_scroll_bars(tree, pane_index, index);
        if bar_indices.is_empty() && tree[pane_index].role.has_rows() {
            bar_indices.push(pane_index);
        }
        for bar_index in bar_indices {
            scroll_bars.push(ScrollBar {
                id: tree[bar_index].id,
                pane_id: tree[pane_index].id,
                is_horizontal: tree[bar_index].is(States::HORIZONTAL),
            });
        }
    }
    scroll_bars.reverse();
    scroll_bars.sort_by_key(|scroll_bar| scroll_bar.is_horizontal);
    scroll_bars
}

/// Returns the indices of a pane's visible scroll bars, ignoring the child that has the control.
fn find_pane_scroll_bars(tree: &Tree, pane_index: usize, control_index: usize) -> Vec<usize> {
    let mut bar_indices = Vec::new();
    for child in tree.children(pane_index) {
        if tree.subtree(child).contains(&control_index) {
            continue;
        }
        // Qt wraps each scroll bar in a generic node.
        let candidate = match tree[child].role {
            Role::Generic => tree.children(child).next().unwrap_or(child),
            _ => child,
        };
        if tree[candidate].role == Role::ScrollBar && !tree[candidate].is(States::HIDDEN) {
            bar_indices.push(candidate);
        }
    }
    bar_indices
}

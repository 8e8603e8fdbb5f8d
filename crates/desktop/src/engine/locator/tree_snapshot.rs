//! Reads the windows of a scope together with their accessibility trees.

use crate::deadline::{Deadline, RetryError, RetryResult, retry_with_reason};
use crate::engine::driver_client::to_retry_error;
use crate::engine::scope::Scope;
use crate::protocol::{
    DriverError, MAX_READABLE_ROWS, States, Tree, TreeQuery, WindowId, WindowInfo, WindowList,
};

/// The state of the desktop during one attempt.
pub struct TreeSnapshot {
    pub window_list: WindowList,
    pub tree: Tree,
    /// Describes a window whose program did not respond, and whose nodes are therefore missing.
    pub unresponsive_window: Option<String>,
}

impl TreeSnapshot {
    /// `scope` determines the `windows` and the `max_depth` of `query`.
    pub fn read(scope: &Scope, query: TreeQuery, deadline: Deadline) -> RetryResult<Self> {
        let mut window_list = scope.driver().list_windows(deadline)?;
        let windows = scope.select_windows(&window_list)?;
        let query = TreeQuery {
            windows: windows.iter().map(|window| window.id).collect(),
            max_depth: scope.session.options.driver.inspect_depth,
            ..query
        };
        let responses = scope.driver().read_trees(query, deadline)?;

        let mut trees = Vec::new();
        let mut unresponsive_window = None;
        for (window, response) in windows.into_iter().zip(responses) {
            match response {
                Ok(nodes) => trees.push((window.id, nodes)),
                // The window was closed after it had been listed.
                Err(DriverError::NotFound) => {}
                Err(DriverError::NoResponse) => {
                    tracing::debug!(window = window.id.0, "window's program did not respond");
                    unresponsive_window =
                        Some(format!("{} does not respond", window.short_description()));
                }
                Err(error) => return Err(to_retry_error(error)),
            }
        }
        for (window_id, nodes) in &trees {
            if nodes.first().is_some_and(|root| root.is(States::BLOCKED)) {
                mark_newest_dialog_modal(&mut window_list, *window_id);
            }
        }
        Ok(Self { window_list, tree: Tree::new(trees), unresponsive_window })
    }

    /// Fails the attempt if the nodes of any window are missing.
    pub fn check_complete(&self) -> RetryResult<()> {
        match &self.unresponsive_window {
            Some(description) => Err(RetryError::NoResponse(description.clone())),
            None => Ok(()),
        }
    }

    /// Returns the window that contains the node at `index`.
    pub fn get_window(&self, index: usize) -> RetryResult<&WindowInfo> {
        let window_id = self.tree.window_of(index);
        match self.window_list.windows.iter().find(|window| window.id == window_id) {
            Some(window) => Ok(window),
            None => retry_with_reason("the control's window was closed"),
        }
    }

    /// Returns whether a partially read list is short enough to be read completely.
    pub fn can_read_more_rows(&self) -> bool {
        let tree = &self.tree;
        let count_rows = |list: usize| -> u64 {
            tree.children(list).map(|row| 1 + u64::from(tree[row].unread_before)).sum()
        };
        (0..tree.nodes().len())
            .filter(|&index| tree[index].unread_before > 0)
            .filter_map(|row| tree.parent(row))
            .any(|list| count_rows(list) <= u64::from(MAX_READABLE_ROWS))
    }

    /// Returns whether the nodes at `match_indices`, or their descendants, may be in a stale order.
    pub fn may_have_stale_order(&self, match_indices: &[usize]) -> bool {
        let nodes = self.tree.nodes();
        let relevant_nodes = match *match_indices {
            [] => &[],
            [only_match] => &nodes[self.tree.subtree(only_match)],
            _ => nodes,
        };
        relevant_nodes.iter().any(|node| node.is(States::UNSORTED))
    }

    /// Returns `index` and then its ancestors, up to the root of the surface that it is drawn on:
    /// a floating node such as a menu, or else the window.
    pub fn get_surface_path(&self, index: usize) -> Vec<usize> {
        let mut path = Vec::new();
        for ancestor in std::iter::once(index).chain(self.tree.ancestors(index)) {
            path.push(ancestor);
            if self.tree[ancestor].is(States::FLOATS) {
                break;
            }
        }
        path
    }

    /// Returns the ancestors on the same surface that clip the node at `index`, nearest first.
    pub fn get_clipping_ancestors(&self, index: usize) -> Vec<usize> {
        let mut ancestors = self.get_surface_path(index);
        ancestors.retain(|&ancestor| ancestor != index && self.tree[ancestor].is(States::CLIPS));
        ancestors
    }

    /// Returns whether the node at `index` is drawn on a floating surface.
    pub fn is_floating(&self, index: usize) -> bool {
        let mut path = std::iter::once(index).chain(self.tree.ancestors(index));
        path.any(|ancestor| self.tree[ancestor].is(States::FLOATS))
    }
}

/// Some toolkits report modality only as a state of the blocked window.
fn mark_newest_dialog_modal(window_list: &mut WindowList, blocked_window: WindowId) {
    let newest_dialog = window_list
        .windows
        .iter_mut()
        .rfind(|window| window.owner == Some(blocked_window) && window.is_top_level());
    if let Some(dialog) = newest_dialog {
        dialog.is_modal = true;
    }
}

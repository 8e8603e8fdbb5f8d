//! Reads the trees of one application's windows.

use std::collections::HashMap;
use std::rc::Rc;

use super::accessible::{Accessible, AtspiStates};
use super::application::{AppConnection, Toolkit};
use super::cache::{CacheItems, ObjectCache, fetch_items};
use super::frames::{FrameMatches, list_frames, match_frames};
use super::large_containers::LargeContainers;
use super::layout::{PositionAnchor, TreeLayout};
use super::nodes::build_nodes;
use super::walk::{TreeElement, walk_trees};
use super::{labels, password_fields};
use crate::protocol::{DriverResult, Node, NodeId, States, TreeQuery, WindowId, WindowInfo};

pub struct WindowTree {
    pub window: WindowId,
    pub nodes: Vec<Node>,
    pub elements: HashMap<NodeId, CachedElement>,
}

/// The information about a node that later requests need.
#[derive(Clone)]
pub struct CachedElement {
    pub object: Accessible,
    /// The frame of the node's window. Unlike `object`, it always belongs to the window's process.
    pub frame: Rc<Accessible>,
    pub anchor: Option<Rc<PositionAnchor>>,
}

/// Reads the trees that `query` requests. A window that has no frame is omitted.
///
/// `windows` are all windows of the application. `large_containers` persists between requests.
pub fn read_window_trees(
    connection: &mut AppConnection<'_>,
    large_containers: &mut Option<Rc<LargeContainers>>,
    windows: &[&WindowInfo],
    query: &TreeQuery,
) -> DriverResult<Vec<WindowTree>> {
    let app_root = connection.app.root.clone();
    let items_body;
    let cache = if query.allow_stale_order
        && let Some(containers) = large_containers.clone()
        && let Some(verified_children) = containers.verify_children(connection)?
    {
        ObjectCache::LargeContainers { containers, verified_children }
    } else if let Some(body) = fetch_items(connection)? {
        items_body = body;
        let items = CacheItems::parse(&items_body, &app_root);
        if connection.toolkit() == Toolkit::Gtk3 {
            *large_containers = items.find_large_containers().map(Rc::new);
        }
        ObjectCache::AllObjects(items)
    } else {
        ObjectCache::Empty
    };

    let (top_levels, popups): (Vec<_>, Vec<_>) =
        windows.iter().copied().partition(|window| window.is_top_level());
    let frames = list_frames(connection, &cache)?;
    let FrameMatches { matched, unmatched_frames: mut popup_frames } =
        match_frames(connection, frames, &top_levels)?;
    popup_frames.retain(|frame| {
        !popups.is_empty() && frame.properties.states.contains(AtspiStates::SHOWING)
    });
    let frontmost = top_levels.iter().max_by_key(|window| (window.is_active, window.layer));
    // Swing does not report to the window manager that a dialog is modal.
    let blocked_windows: Vec<_> = matched
        .iter()
        .filter(|(_, frame)| frame.properties.states.contains(AtspiStates::MODAL))
        .filter_map(|(dialog, _)| dialog.owner)
        .collect();

    let mut trees = Vec::new();
    for (window, frame) in matched {
        if !query.windows.contains(&window.id) {
            continue;
        }
        let mut roots = vec![frame];
        if frontmost.is_some_and(|frontmost| frontmost.id == window.id) {
            roots.append(&mut popup_frames);
        }
        let elements = walk_trees(connection, &cache, roots, query)?;
        // With this many other objects, querying each object is no longer faster than `GetItems`.
        large_containers.take_if(|containers| elements.len() > 2 * containers.object_count);

        let layout = TreeLayout::read(connection, &elements, window, &popups)?;
        let mut tree = build_window_tree(connection, &cache, window.id, &elements, &layout, query)?;
        tree.nodes[0].states.set(States::BLOCKED, blocked_windows.contains(&window.id));
        trees.push(tree);
    }
    Ok(trees)
}

/// The first of `elements` is the frame of `window`.
fn build_window_tree(
    connection: &mut AppConnection<'_>,
    cache: &ObjectCache<'_>,
    window: WindowId,
    elements: &[TreeElement],
    layout: &TreeLayout,
    query: &TreeQuery,
) -> DriverResult<WindowTree> {
    let (mut nodes, element_indices) = build_nodes(elements, connection.toolkit(), layout);
    let objects: Vec<_> = element_indices.iter().map(|&index| &elements[index].object).collect();
    for (node, object) in nodes.iter_mut().zip(&objects) {
        node.states.set(States::UNSORTED, cache.has_stale_child_order(object));
    }
    labels::apply_labels(connection, &mut nodes, &objects)?;
    if connection.toolkit() == Toolkit::Gtk4 {
        password_fields::mark_password_fields(connection, &mut nodes, &objects)?;
    }
    if query.include_test_ids {
        labels::add_test_ids(connection, &mut nodes, &objects)?;
    }

    let frame = Rc::new(elements[0].object.clone());
    let mut cached_elements = HashMap::with_capacity(nodes.len());
    for (node, index) in nodes.iter().zip(element_indices) {
        let element = CachedElement {
            object: elements[index].object.clone(),
            frame: Rc::clone(&frame),
            anchor: layout.get_anchor(index).cloned(),
        };
        cached_elements.insert(node.id, element);
    }
    Ok(WindowTree { window, nodes, elements: cached_elements })
}

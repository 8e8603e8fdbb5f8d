//! Reads a tree breadth-first, with all calls for one level in flight at the same time.

use std::collections::HashSet;
use std::ops::Range;

use super::accessible::{Accessible, AccessibleProperties, AtspiStates, interface, parse_property};
use super::application::{AppConnection, Toolkit};
use super::cache::ObjectCache;
use super::roles::{atspi_role, map_role};
use super::rows::sample_rows;
use crate::protocol::{DriverResult, TreeQuery, check_node_count};

/// An object in a tree. `parent` and `children` are indices into the tree's list of elements.
pub struct TreeElement {
    pub object: Accessible,
    pub properties: AccessibleProperties,
    pub parent: Option<usize>,
    pub children: Vec<usize>,
    /// The number of directly preceding siblings that were not read.
    pub skipped_before: u32,
}

impl TreeElement {
    pub fn new_root(object: Accessible, properties: AccessibleProperties) -> Self {
        Self { object, properties, parent: None, children: Vec::new(), skipped_before: 0 }
    }
}

/// Returns the properties of each of `objects`, or `None` for an object that no longer exists.
pub fn read_properties(
    connection: &mut AppConnection<'_>,
    cache: &ObjectCache<'_>,
    objects: &[&Accessible],
) -> DriverResult<Vec<Option<AccessibleProperties>>> {
    let mut results: Vec<_> = objects.iter().map(|object| cache.get_properties(object)).collect();
    let uncached_indices: Vec<_> =
        (0..objects.len()).filter(|&index| results[index].is_none()).collect();
    let uncached_objects: Vec<_> = uncached_indices.iter().map(|&index| objects[index]).collect();
    let build_calls = |object: &Accessible| {
        let name_call = object.property_call(interface::ACCESSIBLE, "Name");
        [object.role_call(), object.state_call(), name_call]
    };
    connection.call_each(&uncached_objects, build_calls, |index, [role, state, name]| {
        let name = parse_property(name).unwrap_or_default();
        results[uncached_indices[index]] = AccessibleProperties::parse(role, state, name);
    })?;
    for result in &mut results {
        result.take_if(|properties| properties.states.contains(AtspiStates::DEFUNCT));
    }
    Ok(results)
}

/// Returns `roots` and their descendants. A parent precedes its children.
///
/// An open menu can be a descendant of both its window and a popup. It then belongs to the earlier
/// root. A root other than the first is omitted if it has no children.
pub fn walk_trees(
    connection: &mut AppConnection<'_>,
    cache: &ObjectCache<'_>,
    roots: Vec<TreeElement>,
    query: &TreeQuery,
) -> DriverResult<Vec<TreeElement>> {
    let mut walker =
        TreeWalker { connection, cache, query, elements: Vec::new(), visited: HashSet::new() };
    for root in roots {
        if !walker.visited.insert(root.object.clone()) {
            continue;
        }
        let root_index = walker.elements.len();
        walker.elements.push(root);
        walker.add_descendants(root_index)?;
        if root_index > 0 && walker.elements[root_index].children.is_empty() {
            walker.elements.pop();
        }
    }
    Ok(walker.elements)
}

struct TreeWalker<'a, 'b> {
    connection: &'a mut AppConnection<'b>,
    cache: &'a ObjectCache<'a>,
    query: &'a TreeQuery,
    elements: Vec<TreeElement>,
    visited: HashSet<Accessible>,
}

/// A child whose properties have not been read.
struct PendingChild {
    parent: usize,
    object: Accessible,
    skipped_before: u32,
}

impl TreeWalker<'_, '_> {
    /// Appends the unvisited descendants of the last element, whose index is `root_index`.
    fn add_descendants(&mut self, root_index: usize) -> DriverResult<()> {
        let mut level = root_index..self.elements.len();
        for _ in 0..self.query.max_depth {
            let mut children = self.list_children(level.clone())?;
            children.retain(|child| self.visited.insert(child.object.clone()));
            check_node_count(self.elements.len() + children.len())?;

            let objects: Vec<_> = children.iter().map(|child| &child.object).collect();
            let all_properties = read_properties(self.connection, self.cache, &objects)?;
            for (child, properties) in children.into_iter().zip(all_properties) {
                let Some(properties) = properties else { continue };
                let index = self.elements.len();
                self.elements[child.parent].children.push(index);
                self.elements.push(TreeElement {
                    object: child.object,
                    properties,
                    parent: Some(child.parent),
                    children: Vec::new(),
                    skipped_before: child.skipped_before,
                });
            }
            level = level.end..self.elements.len();
            if level.is_empty() {
                break;
            }
        }
        Ok(())
    }

    /// Lists the children of the elements whose indices are in `level`.
    fn list_children(&mut self, level: Range<usize>) -> DriverResult<Vec<PendingChild>> {
        let Self { connection, cache, query, elements, .. } = self;
        let get_objects = |indices: &[usize]| -> Vec<_> {
            indices.iter().map(|&index| &elements[index].object).collect()
        };
        let mut children = Vec::new();
        let mut lists = Vec::new();
        let mut uncached_parents = Vec::new();
        for index in level {
            let TreeElement { object, properties, .. } = &elements[index];
            match cache.get_children(object) {
                Some(objects) => append_children(&mut children, index, objects),
                None if should_skip_children(connection.toolkit(), properties) => {}
                None if map_role(properties.role).has_rows() => lists.push(index),
                None => uncached_parents.push(index),
            }
        }

        let mut long_lists = Vec::new();
        connection.call_each(
            &get_objects(&lists),
            |list| [list.child_count_call()],
            |index, [reply]| match parse_property::<i32>(reply).map(u32::try_from) {
                Some(Ok(row_count)) if row_count > query.max_rows => {
                    long_lists.push((lists[index], row_count));
                }
                _ => uncached_parents.push(lists[index]),
            },
        )?;
        for (list_index, row_count) in long_lists {
            let list = &elements[list_index];
            let list_parent = list.parent.map(|parent| &elements[parent].object);
            for row in sample_rows(connection, &list.object, list_parent, row_count)? {
                children.push(PendingChild {
                    parent: list_index,
                    object: row.object,
                    skipped_before: row.skipped_before,
                });
            }
        }

        connection.call_each(
            &get_objects(&uncached_parents),
            |parent| [parent.children_call()],
            |index, [reply]| {
                let parent = uncached_parents[index];
                let objects = elements[parent].object.parse_references(reply);
                append_children(&mut children, parent, objects);
            },
        )?;
        Ok(children)
    }
}

fn append_children(children: &mut Vec<PendingChild>, parent: usize, objects: Vec<Accessible>) {
    children.extend(objects.into_iter().map(|object| PendingChild {
        parent,
        object,
        skipped_before: 0,
    }));
}

fn should_skip_children(toolkit: Toolkit, properties: &AccessibleProperties) -> bool {
    use atspi_role::{CHECK_BOX, LABEL, MENU, PUSH_BUTTON, RADIO_BUTTON, SEPARATOR};
    match toolkit {
        // These objects are leaves. Every call to Qt passes through the bus daemon, and is slow.
        Toolkit::Qt => {
            matches!(properties.role, LABEL | CHECK_BOX | RADIO_BUTTON | SEPARATOR | PUSH_BUTTON)
                && !properties.states.contains(AtspiStates::HAS_POPUP)
        }
        // The items of an open menu are also in a popup, from which their positions are computed.
        Toolkit::Swing => {
            properties.role == MENU && properties.states.contains(AtspiStates::CHECKED)
        }
        _ => false,
    }
}

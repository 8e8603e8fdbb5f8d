//! Reads all objects of an application with one `GetItems` call, if the application supports that.
//!
//! The reply omits the rows of lists, and can include objects that were removed from the tree. The
//! children of an object are therefore taken from the reply only if their number equals the
//! object's child count.

use std::collections::HashMap;
use std::rc::Rc;

use belljar_common::LogError;
use serde::Deserialize;
use zbus::message::Body;
use zbus::{Message, Type};

use super::accessible::{
    Accessible, AccessibleProperties, AtspiStates, ObjectReference, interface,
};
use super::application::AppConnection;
use super::large_containers::{LargeContainers, VerifiedChild};
use crate::protocol::DriverResult;

/// Querying one object takes as long as GTK 3 needs to copy this many elements of a child list.
const LIST_STEPS_PER_QUERY: usize = 2000;

/// The information about an application's objects that is available without calling each object.
pub enum ObjectCache<'a> {
    Empty,
    AllObjects(CacheItems<'a>),
    LargeContainers {
        containers: Rc<LargeContainers>,
        verified_children: HashMap<Accessible, VerifiedChild>,
    },
}

impl ObjectCache<'_> {
    pub fn get_properties(&self, object: &Accessible) -> Option<AccessibleProperties> {
        match self {
            Self::Empty => None,
            Self::AllObjects(items) => Some(items.get_properties(items.find_index(object)?)),
            Self::LargeContainers { verified_children, .. } => {
                Some(verified_children.get(object)?.properties.clone())
            }
        }
    }

    pub fn get_children(&self, object: &Accessible) -> Option<Vec<Accessible>> {
        match self {
            Self::Empty => None,
            Self::AllObjects(items) => items.get_children(items.find_index(object)?),
            Self::LargeContainers { containers, verified_children } => {
                if verified_children.get(object).is_some_and(|child| !child.has_children) {
                    return Some(Vec::new());
                }
                containers.children_by_container.get(object).cloned()
            }
        }
    }

    /// Returns whether [`Self::get_children`] returns the order of an earlier request.
    pub fn has_stale_child_order(&self, object: &Accessible) -> bool {
        match self {
            Self::Empty | Self::AllObjects(_) => false,
            Self::LargeContainers { containers, .. } => {
                containers.children_by_container.contains_key(object)
            }
        }
    }
}

/// Returns the body of the `GetItems` reply. The call is made only over a peer connection.
pub fn fetch_items(connection: &mut AppConnection<'_>) -> DriverResult<Option<Body>> {
    if !connection.has_peer_connection() {
        return Ok(None);
    }
    let bus_name = Rc::clone(&connection.app.root.bus_name);
    let cache = Accessible { bus_name, path: "/org/a11y/atspi/cache".into() };
    let reply = connection.call(&cache, cache.method_call(interface::CACHE, "GetItems", &()))?;
    Ok(reply.as_ref().map(Message::body))
}

#[derive(Deserialize, Type)]
struct CacheItem<'a> {
    #[serde(borrow)]
    object: ObjectReference<'a>,
    #[serde(borrow)]
    _application: ObjectReference<'a>,
    #[serde(borrow)]
    parent: ObjectReference<'a>,
    index_in_parent: i32,
    child_count: i32,
    #[serde(borrow)]
    _interfaces: Vec<&'a str>,
    name: &'a str,
    role: u32,
    _description: &'a str,
    states: Vec<u32>,
}

/// An indexed `GetItems` reply.
pub struct CacheItems<'a> {
    items: Vec<CacheItem<'a>>,
    index_by_path: HashMap<String, usize>,
    /// For each item, the indices of the items whose parent it is, sorted by `index_in_parent`.
    child_indices: Vec<Vec<usize>>,
    app_root: &'a Accessible,
}

impl<'a> CacheItems<'a> {
    pub fn parse(body: &'a Body, app_root: &'a Accessible) -> Self {
        let items: Vec<CacheItem<'_>> =
            body.deserialize().log_error("parse the AT-SPI cache").unwrap_or_default();
        let mut index_by_path = HashMap::with_capacity(items.len());
        for (index, CacheItem { object: (_, path), .. }) in items.iter().enumerate() {
            index_by_path.insert(path.to_string(), index);
        }
        let mut child_indices = vec![Vec::new(); items.len()];
        for (index, CacheItem { parent: (_, parent_path), .. }) in items.iter().enumerate() {
            if let Some(&parent_index) = index_by_path.get(parent_path.as_str()) {
                child_indices[parent_index].push(index);
            }
        }
        for siblings in &mut child_indices {
            siblings.sort_by_key(|&index| items[index].index_in_parent);
        }
        Self { items, index_by_path, child_indices, app_root }
    }

    /// Returns the large containers, if they make `GetItems` slower than querying each object.
    pub fn find_large_containers(&self) -> Option<LargeContainers> {
        let object_count = self.items.len();
        let container_indices: Vec<_> = (0..object_count)
            .filter(|&index| self.child_indices[index].len() > LIST_STEPS_PER_QUERY / 2)
            .collect();
        let list_step_count: usize =
            container_indices.iter().map(|&index| self.child_indices[index].len().pow(2)).sum();
        if list_step_count <= object_count * LIST_STEPS_PER_QUERY {
            return None;
        }
        let children_by_container: HashMap<_, _> = container_indices
            .into_iter()
            .filter_map(|index| self.get_object(index).zip(self.get_children(index)))
            .collect();
        if children_by_container.is_empty() {
            return None;
        }
        Some(LargeContainers { children_by_container, object_count })
    }

    fn find_index(&self, object: &Accessible) -> Option<usize> {
        if object.bus_name != self.app_root.bus_name {
            return None;
        }
        self.index_by_path.get(&*object.path).copied()
    }

    fn get_object(&self, index: usize) -> Option<Accessible> {
        self.app_root.resolve_reference(&self.items[index].object)
    }

    fn get_properties(&self, index: usize) -> AccessibleProperties {
        let item = &self.items[index];
        AccessibleProperties {
            role: item.role,
            name: item.name.into(),
            states: AtspiStates::from_words(&item.states),
        }
    }

    /// Returns `None` unless the reply has exactly one child at each index of the parent.
    fn get_children(&self, index: usize) -> Option<Vec<Accessible>> {
        let child_count = self.items[index].child_count;
        let child_indices = &self.child_indices[index];
        let positions = child_indices.iter().map(|&child| self.items[child].index_in_parent);
        if child_count < 0 || !positions.eq(0..child_count) {
            return None;
        }
        Some(child_indices.iter().filter_map(|&child| self.get_object(child)).collect())
    }
}

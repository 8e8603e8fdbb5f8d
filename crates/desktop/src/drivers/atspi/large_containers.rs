//! Rereads GTK 3 containers that have thousands of children in linear time.
//!
//! GTK copies a container's whole child list to find the index of a child, or the child at an
//! index. Reading the order of the children therefore takes quadratic time. Verifying that the set
//! of children is unchanged takes linear time: the count is the same, and the parent of each child
//! is still the container.

use std::collections::HashMap;

use serde::Deserialize;
use zbus::{OwnedObjectPath, Type, as_variant};

use super::accessible::{Accessible, AccessibleProperties, interface, parse_property};
use super::application::AppConnection;
use crate::drivers::dbus::{MethodCall, MethodReply, parse_body};
use crate::protocol::DriverResult;

/// The large containers of an application, as of its latest `GetItems` reply.
pub struct LargeContainers {
    pub children_by_container: HashMap<Accessible, Vec<Accessible>>,
    /// The number of objects in the whole application.
    pub object_count: usize,
}

/// The current state of a child of a large container.
pub struct VerifiedChild {
    pub properties: AccessibleProperties,
    pub has_children: bool,
}

impl LargeContainers {
    /// Reads the children of all containers. Returns `None` if any child was added or removed.
    pub fn verify_children(
        &self,
        connection: &mut AppConnection<'_>,
    ) -> DriverResult<Option<HashMap<Accessible, VerifiedChild>>> {
        let mut verified = HashMap::with_capacity(self.object_count);
        for (container, children) in &self.children_by_container {
            let child_count = connection.call(container, container.child_count_call())?;
            if parse_property::<i32>(&child_count) != children.len().try_into().ok() {
                return Ok(None);
            }
            let expected_length = verified.len() + children.len();
            let objects: Vec<_> = children.iter().collect();
            connection.call_each(&objects, build_child_calls, |index, replies| {
                if let Some(child) = parse_child(container, replies) {
                    verified.insert(children[index].clone(), child);
                }
            })?;
            if verified.len() != expected_length {
                return Ok(None);
            }
        }
        Ok(Some(verified))
    }
}

/// The reply to `GetAll` for the `Accessible` interface.
#[derive(Deserialize, Type)]
#[serde(rename_all = "PascalCase")]
#[zbus(signature = "a{sv}")]
struct GetAllReply {
    #[serde(with = "as_variant")]
    name: String,
    #[serde(with = "as_variant")]
    parent: (String, OwnedObjectPath),
    #[serde(with = "as_variant")]
    child_count: i32,
}

fn build_child_calls(child: &Accessible) -> [MethodCall; 3] {
    let get_all = child.method_call(interface::PROPERTIES, "GetAll", &interface::ACCESSIBLE);
    [child.role_call(), child.state_call(), get_all]
}

/// Parses the replies to [`build_child_calls`]. Returns `None` if the parent is not `container`.
fn parse_child(
    container: &Accessible,
    [role_reply, state_reply, get_all_reply]: &[MethodReply; 3],
) -> Option<VerifiedChild> {
    let GetAllReply { name, parent: (_, parent_path), child_count } = parse_body(get_all_reply)?;
    if parent_path.as_str() != &*container.path {
        return None;
    }
    let properties = AccessibleProperties::parse(role_reply, state_reply, name)?;
    Some(VerifiedChild { properties, has_children: child_count != 0 })
}

//! Adds labels, selected options and test ids to nodes.
//!
//! In each function, `objects[index]` is the object of `nodes[index]`.

use std::collections::{HashMap, HashSet};

use zbus::Message;

use super::accessible::{Accessible, ObjectReference, interface, parse_property};
use super::application::{AppConnection, Toolkit};
use crate::drivers::dbus::parse_body;
use crate::protocol::{DriverResult, Node, NodeId, Role, States};

// Values of `AtspiRelationType`.
const LABEL_FOR: u32 = 1;
const LABELLED_BY: u32 = 2;

struct Relation {
    source_index: usize,
    relation_type: u32,
    target: NodeId,
}

/// Sets the selected text of each combo box, and gives each field the text of its label.
pub fn apply_labels(
    connection: &mut AppConnection<'_>,
    nodes: &mut [Node],
    objects: &[&Accessible],
) -> DriverResult<()> {
    let relations = read_relations(connection, nodes, objects)?;
    for index in 0..nodes.len() {
        nodes[index].selected_text = find_selected_text(&nodes[index..], connection.toolkit());
    }

    let target_ids: HashSet<_> = relations.iter().map(|relation| relation.target).collect();
    let index_by_target: HashMap<_, _> = (0..nodes.len())
        .map(|index| (nodes[index].id, index))
        .filter(|(id, _)| target_ids.contains(id))
        .collect();
    for Relation { source_index, relation_type, target } in relations {
        let Some(&target_index) = index_by_target.get(&target) else { continue };
        let (label_index, field_index) = match relation_type {
            LABELLED_BY => (target_index, source_index),
            LABEL_FOR => (source_index, target_index),
            _ => continue,
        };
        let label_text = nodes[label_index].name.clone();
        set_label(&mut nodes[field_index], label_text);
    }
    Ok(())
}

/// The label becomes the name of `field`, unless `field` has a name other than its selected text.
fn set_label(field: &mut Node, label_text: String) {
    if label_text.is_empty() || label_text == field.name {
        return;
    }
    if field.name.is_empty() || field.selected_text.as_ref() == Some(&field.name) {
        field.name = label_text;
    } else {
        field.label = Some(label_text);
    }
}

fn read_relations(
    connection: &mut AppConnection<'_>,
    nodes: &[Node],
    objects: &[&Accessible],
) -> DriverResult<Vec<Relation>> {
    let toolkit = connection.toolkit();
    let source_indices: Vec<_> =
        (0..nodes.len()).filter(|&index| should_read_relations(&nodes[index], toolkit)).collect();
    let sources: Vec<_> = source_indices.iter().map(|&index| objects[index]).collect();
    let mut relations = Vec::new();
    connection.call_each(
        &sources,
        |source| [source.relations_call()],
        |index, [reply]| {
            let Some(body) = reply.as_ref().map(Message::body) else { return };
            let relation_set: Vec<(u32, Vec<ObjectReference<'_>>)> =
                body.deserialize().unwrap_or_default();
            let source_index = source_indices[index];
            for (relation_type, references) in relation_set {
                for reference in references {
                    let Some(target) = sources[index].resolve_reference(&reference) else {
                        continue;
                    };
                    relations.push(Relation {
                        source_index,
                        relation_type,
                        target: target.node_id(),
                    });
                }
            }
        },
    )?;
    Ok(relations)
}

fn should_read_relations(node: &Node, toolkit: Toolkit) -> bool {
    match toolkit {
        // Chromium already includes the label in the name.
        Toolkit::Chromium => false,
        // Swing exposes the relation only on the label.
        Toolkit::Swing => node.role == Role::Text && !node.is(States::HIDDEN),
        _ => {
            node.role.is_labelable()
                && node.role != Role::ScrollBar
                && (node.name.is_empty() || !node.role.is_named_by_content())
        }
    }
}

/// If the first of `nodes` is a combo box, returns the text that the combo box shows.
fn find_selected_text(nodes: &[Node], toolkit: Toolkit) -> Option<String> {
    let (combobox, following_nodes) = nodes.split_first()?;
    if combobox.role != Role::Combobox {
        return None;
    }
    match toolkit {
        Toolkit::Gtk3 | Toolkit::Qt | Toolkit::Swing => Some(combobox.name.clone()),
        Toolkit::Gtk4 => following_nodes
            .iter()
            .take_while(|node| node.depth > combobox.depth && !node.is(States::FLOATS))
            .find(|node| node.role == Role::Text && !node.is(States::HIDDEN))
            .map(|node| node.name.clone()),
        Toolkit::Chromium | Toolkit::Other => None,
    }
}

pub fn add_test_ids(
    connection: &mut AppConnection<'_>,
    nodes: &mut [Node],
    objects: &[&Accessible],
) -> DriverResult<()> {
    let toolkit = connection.toolkit();
    if toolkit == Toolkit::Chromium {
        return connection.call_each(
            objects,
            |object| [object.attributes_call()],
            |index, [reply]| {
                let mut attributes: HashMap<String, String> = parse_body(reply).unwrap_or_default();
                nodes[index].test_id = attributes.remove("id");
            },
        );
    }
    connection.call_each(
        objects,
        |object| [object.property_call(interface::ACCESSIBLE, "AccessibleId")],
        |index, [reply]| {
            let accessible_id: String = parse_property(reply).unwrap_or_default();
            // Qt's id is the names of the object's ancestors and of the object, joined with dots.
            let test_id = match accessible_id.rsplit_once('.') {
                Some((_, object_name)) if toolkit == Toolkit::Qt => object_name,
                _ => &accessible_id,
            };
            if !test_id.is_empty() {
                nodes[index].test_id = Some(test_id.into());
            }
        },
    )
}

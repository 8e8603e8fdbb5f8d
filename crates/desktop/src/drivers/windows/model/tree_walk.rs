//! Flattens the control tree of any toolkit into a list in document order.

use crate::protocol::{
    DriverError, DriverResult, Node, Role, States, check_node_count, with_skipped_counts,
};

/// The number of rows that are read at each end of a long list.
const END_ROW_COUNT: u32 = 20;
/// The number of rows of a long list that are read from the first visible row.
const VIEWPORT_ROW_COUNT: u32 = 120;

/// Walks the tree below `root` depth first, down to `max_depth`.
///
/// `visit` returns a control's node and children, or `None` to omit the whole subtree.
pub fn flatten_tree<T>(
    root: T,
    max_depth: u16,
    mut visit: impl FnMut(T) -> DriverResult<Option<(Node, Vec<T>)>>,
) -> DriverResult<Vec<Node>> {
    let mut nodes = Vec::new();
    let mut stack = vec![(root, 0)];
    while let Some((control, depth)) = stack.pop() {
        let (node, children) = match visit(control) {
            Ok(Some(visited)) => visited,
            Ok(None) => continue,
            Err(DriverError::NotFound) if depth > 0 => continue,
            Err(error) => return Err(error),
        };
        nodes.push(Node { depth, ..node });
        if depth < max_depth {
            stack.extend(children.into_iter().rev().map(|child| (child, depth + 1)));
        }
        check_node_count(nodes.len() + stack.len())?;
    }
    Ok(nodes)
}

/// Names each unnamed field after the text that precedes it, which is the convention in dialogs.
pub fn name_fields_from_labels(nodes: &mut [Node]) {
    for index in 1..nodes.len() {
        let [.., label, field] = &mut nodes[..=index] else { continue };
        let is_label =
            label.role == Role::Text && label.depth == field.depth && !label.is(States::HIDDEN);
        if is_label && field.role.is_labelable() && field.name.is_empty() {
            field.name.clone_from(&label.name);
        }
    }
}

/// Returns the index of each row to read, with the number of rows that are skipped before it.
pub fn select_rows(row_count: u32, max_rows: u32, first_visible_row: u32) -> Vec<(u32, u32)> {
    if row_count <= max_rows {
        return with_skipped_counts(0..row_count).collect();
    }
    let first_rows = 0..END_ROW_COUNT;
    let viewport_rows = first_visible_row..first_visible_row.saturating_add(VIEWPORT_ROW_COUNT);
    let last_rows = row_count.saturating_sub(END_ROW_COUNT)..row_count;
    let mut rows: Vec<_> =
        first_rows.chain(viewport_rows).chain(last_rows).filter(|&row| row < row_count).collect();
    rows.sort_unstable();
    rows.dedup();
    with_skipped_counts(rows).collect()
}

#[cfg(test)]
mod tests {
    use std::assert_matches;

    use super::*;
    use crate::protocol::NodeId;

    fn make_node(role: Role, name: &str) -> Node {
        Node::new(NodeId::from_key(name), 0, role, name.into(), States::empty())
    }

    /// Flattens an infinite binary tree, in which `ab` has been destroyed and `ba` is omitted.
    fn flatten_infinite_tree(max_depth: u16) -> DriverResult<Vec<Node>> {
        flatten_tree(String::new(), max_depth, |name| match name.as_str() {
            "ab" => Err(DriverError::NotFound),
            "ba" => Ok(None),
            _ => Ok(Some((
                make_node(Role::Group, &name),
                vec![format!("{name}a"), format!("{name}b")],
            ))),
        })
    }

    #[test]
    fn existing_controls_are_listed_in_document_order() {
        let nodes = flatten_infinite_tree(2).unwrap();
        let outline: Vec<_> =
            nodes.iter().map(|node| format!("{}{}", node.depth, node.name)).collect();
        assert_eq!(outline, ["0", "1a", "2aa", "1b", "2bb"]);
    }

    #[test]
    fn oversized_tree_is_an_error() {
        assert_matches!(flatten_infinite_tree(1000), Err(DriverError::Failed { .. }));
    }

    #[test]
    fn destroyed_root_is_an_error() {
        assert_eq!(
            flatten_tree((), 1, |()| Err(DriverError::NotFound)),
            Err(DriverError::NotFound)
        );
    }

    #[test]
    fn only_an_unnamed_field_is_named_after_the_preceding_text() {
        let mut nodes = [
            make_node(Role::Text, "Name:"),
            make_node(Role::Textbox, ""),
            make_node(Role::Textbox, ""),
            make_node(Role::Text, "Or"),
            make_node(Role::Checkbox, "Own"),
        ];
        name_fields_from_labels(&mut nodes);
        assert_eq!(nodes.map(|node| node.name), ["Name:", "Name:", "", "Or", "Own"]);
    }

    #[test]
    fn short_list_is_read_completely() {
        assert_eq!(select_rows(3, 300, 1), [(0, 0), (1, 0), (2, 0)]);
    }

    #[test]
    fn every_row_of_a_long_list_is_either_read_or_counted() {
        for first_visible_row in [0, 5000, 9990] {
            let rows = select_rows(10_000, 300, first_visible_row);
            assert!(rows.len() <= 160);
            assert!(rows.iter().any(|&(row, _)| row == first_visible_row));
            assert_eq!(
                rows.iter().map(|(_, skipped_count)| skipped_count + 1).sum::<u32>(),
                10_000
            );
        }
    }
}

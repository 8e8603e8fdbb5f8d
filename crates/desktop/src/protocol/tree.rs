//! A snapshot of the accessibility trees of one or more windows.

use std::iter;
use std::ops::{Index, Range};

use super::node::{Node, NodeId, States};
use super::role::Role;
use super::text::collapse_whitespace;
use super::window::WindowId;

/// Controls in document order, in which each node precedes its descendants. Nodes are addressed
/// by index.
#[derive(Clone, Debug, Default)]
pub struct Tree {
    nodes: Vec<Node>,
    links: Vec<NodeLinks>,
}

#[derive(Clone, Copy, Debug)]
struct NodeLinks {
    window: WindowId,
    parent: Option<usize>,
    /// The index after the last descendant.
    subtree_end: usize,
}

impl Tree {
    /// Links the nodes that a driver has read, propagates [`States::HIDDEN`] to descendants, and
    /// computes the names that derive from content.
    pub(crate) fn new(windows: impl IntoIterator<Item = (WindowId, Vec<Node>)>) -> Self {
        let mut tree = Self::default();
        for (window, nodes) in windows {
            let mut ancestor_stack: Vec<usize> = Vec::new();
            for mut node in nodes {
                let index = tree.nodes.len();
                ancestor_stack.truncate(node.depth.into());
                let parent = ancestor_stack.last().copied();
                if let Some(parent) = parent {
                    node.states |= tree[parent].states & States::HIDDEN;
                }
                ancestor_stack.push(index);
                tree.nodes.push(node);
                tree.links.push(NodeLinks { window, parent, subtree_end: index + 1 });
            }
        }
        for index in (0..tree.nodes.len()).rev() {
            if let NodeLinks { parent: Some(parent), subtree_end, .. } = tree.links[index] {
                let parent_links = &mut tree.links[parent];
                parent_links.subtree_end = parent_links.subtree_end.max(subtree_end);
            }
            if tree.needs_name_from_content(index) {
                tree.nodes[index].name = tree.text_content(index);
            }
        }
        tree
    }

    fn needs_name_from_content(&self, index: usize) -> bool {
        if !self[index].name.is_empty() {
            return false;
        }
        match self[index].role {
            Role::Text | Role::Paragraph | Role::Status => self
                .children(index)
                .all(|child| matches!(self[child].role, Role::Text | Role::Link)),
            role => role.is_named_by_content(),
        }
    }

    /// Returns the text that the descendants of the node at `index` display.
    pub(crate) fn text_content(&self, index: usize) -> String {
        // The descendants of a hidden node are all hidden, and must not be skipped for that.
        let skipped_states = States::HIDDEN - self[index].states;
        let mut text = String::new();
        let mut cursor = index + 1;
        while cursor < self.links[index].subtree_end {
            let node = &self[cursor];
            let is_skipped = node.is(skipped_states);
            let displays_name = node.role.is_named_by_content() && !node.name.is_empty();
            if displays_name && !is_skipped {
                text.push_str(&node.name);
                text.push(' ');
            }
            // The children of a tab are its page, whose text is not part of the tab's name.
            let name_covers_subtree = displays_name && node.role != Role::Tab;
            if is_skipped || name_covers_subtree {
                cursor = self.links[cursor].subtree_end;
            } else {
                cursor += 1;
            }
        }
        collapse_whitespace(&text).into_owned()
    }

    /// Returns all nodes, in document order.
    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    /// Returns the indices of the descendants of the node at `index`.
    pub fn descendants(&self, index: usize) -> Range<usize> {
        index + 1..self.links[index].subtree_end
    }

    /// Returns the indices of the children of the node at `index`.
    pub fn children(&self, index: usize) -> impl Iterator<Item = usize> {
        self.siblings_in(self.descendants(index))
    }

    /// Returns the indices of the windows and of their open menus.
    pub fn roots(&self) -> impl Iterator<Item = usize> {
        self.siblings_in(0..self.nodes.len())
    }

    /// Returns the indices of the ancestors of the node at `index`, nearest first.
    pub fn ancestors(&self, index: usize) -> impl Iterator<Item = usize> {
        iter::successors(self.parent(index), |&ancestor| self.parent(ancestor))
    }

    /// Returns the window that contains the node at `index`.
    pub fn window_of(&self, index: usize) -> WindowId {
        self.links[index].window
    }

    pub(crate) fn parent(&self, index: usize) -> Option<usize> {
        self.links[index].parent
    }

    /// Returns the indices of the node at `index` and of its descendants.
    pub(crate) fn subtree(&self, index: usize) -> Range<usize> {
        index..self.links[index].subtree_end
    }

    pub(crate) fn find_index(&self, id: NodeId) -> Option<usize> {
        self.nodes.iter().position(|node| node.id == id)
    }

    fn siblings_in(&self, range: Range<usize>) -> impl Iterator<Item = usize> {
        let next_sibling = |&index: &usize| Some(self.links.get(index)?.subtree_end);
        iter::successors(Some(range.start), next_sibling)
            .take_while(move |&index| index < range.end)
    }
}

impl Index<usize> for Tree {
    type Output = Node;

    fn index(&self, index: usize) -> &Node {
        &self.nodes[index]
    }
}

#[cfg(any(fuzzing, test))]
impl Tree {
    /// Parses lines of the form `ROLE [NAME] [!STATE]`, indented by one space for each level.
    pub(crate) fn from_outline(outline: &str) -> Self {
        let mut nodes = Vec::new();
        for (line_index, line) in outline.lines().enumerate() {
            let (text, state_name) = line.split_once(" !").unwrap_or((line, ""));
            let (role, name) = text.trim().split_once(' ').unwrap_or((text.trim(), ""));
            let depth = (line.len() - line.trim_start().len()).try_into().unwrap();
            let states = States::from_name(state_name).unwrap_or_default();
            let id = NodeId::from_key(line_index);
            nodes.push(Node::new(id, depth, role.parse().unwrap(), name.into(), states));
        }
        Self::new([(WindowId(1), nodes)])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const OUTLINE: &str = "window
 button
  generic
   text Save
   text old !HIDDEN
  text  all
 menu !HIDDEN
  menuitem Quit";

    #[test]
    fn unnamed_button_is_named_by_its_visible_text() {
        let tree = Tree::from_outline(OUTLINE);
        assert_eq!(tree[1].name, "Save all");
        assert_eq!(tree[2].name, "");
    }

    #[test]
    fn hidden_state_propagates_to_descendants() {
        let tree = Tree::from_outline(OUTLINE);
        assert!(tree[7].is(States::HIDDEN));
        assert!(!tree[5].is(States::HIDDEN));
    }

    #[test]
    fn links_follow_from_depths() {
        let tree = Tree::from_outline(OUTLINE);
        assert_eq!(tree.children(0).collect::<Vec<_>>(), [1, 6]);
        assert_eq!(tree.ancestors(3).collect::<Vec<_>>(), [2, 1, 0]);
    }
}

//! Summarizes a tree within a size budget, without hidden and layout-only nodes.

use std::collections::HashMap;
use std::fmt;

use schemars::JsonSchema;
use serde::Serialize;

use crate::protocol::{MAX_QUOTED_CHARS, Role, States, Tree, quote_truncated};

/// A lower bound on the length of a line, which bounds the number of lines within a budget.
const MIN_LINE_BYTES: usize = 16;
/// Deeper controls are listed at this depth, which keeps the size linear in the number of lines.
const MAX_DEPTH: usize = 64;
/// Added to the rank of a control that is scrolled out of view, so that it is omitted first.
const OFFSCREEN_RANK_PENALTY: usize = 1000;

/// One control of an outline.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Control {
    /// The kind of control.
    pub role: Role,
    /// The accessible name.
    pub name: String,
    /// The ref, for `get_by_ref`.
    pub r#ref: String,
    /// The names of the states, such as `disabled`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub states: Vec<String>,
    /// The text or number that the control contains.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
    /// The child controls.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub children: Vec<Control>,
    /// The number of descendants that exceeded the budget, or are unread rows.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub omitted: usize,
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}

pub struct Outline<'a> {
    tree: &'a Tree,
    /// In document order.
    lines: Vec<OutlineLine>,
    /// Indices into `lines`, most important first. A line always comes after its parent.
    lines_by_priority: Vec<usize>,
    values_by_node_index: HashMap<usize, String>,
    footnote: Option<&'a str>,
}

struct OutlineLine {
    node_index: usize,
    parent_line: Option<usize>,
    depth: usize,
    /// The line's rank among its siblings, or an ancestor's rank if that is higher.
    rank: usize,
    child_count: usize,
    unread_row_count: usize,
}

impl<'a> Outline<'a> {
    /// Outlines the subtree at `root_index`, or the whole tree. `footnote` becomes the last line.
    pub fn new(tree: &'a Tree, root_index: Option<usize>, footnote: Option<&'a str>) -> Self {
        let node_indices = root_index.map_or(0..tree.nodes().len(), |root| tree.subtree(root));
        let mut lines: Vec<OutlineLine> = Vec::new();
        let mut ancestor_lines: Vec<usize> = Vec::new();
        for node_index in node_indices {
            while let Some(&line_index) = ancestor_lines.last()
                && !tree.descendants(lines[line_index].node_index).contains(&node_index)
            {
                ancestor_lines.pop();
            }
            let node = &tree[node_index];
            let parent_line = ancestor_lines.last().copied();
            if let Some(parent_line) = parent_line {
                lines[parent_line].unread_row_count += node.unread_before as usize;
            }
            let parent_node_index = parent_line.map(|line_index| lines[line_index].node_index);
            if Some(node_index) != root_index && !is_listed(tree, node_index, parent_node_index) {
                continue;
            }

            let mut rank = 0;
            if let Some(parent_line) = parent_line {
                let parent = &mut lines[parent_line];
                parent.child_count += 1;
                let penalty = if node.is(States::OFFSCREEN) { OFFSCREEN_RANK_PENALTY } else { 0 };
                rank = parent.rank.max(parent.child_count + penalty);
            }
            let depth = ancestor_lines.len();
            if depth < MAX_DEPTH {
                ancestor_lines.push(lines.len());
            }
            lines.push(OutlineLine {
                node_index,
                parent_line,
                depth,
                rank,
                child_count: 0,
                unread_row_count: 0,
            });
        }
        let mut lines_by_priority: Vec<_> = (0..lines.len()).collect();
        lines_by_priority.sort_by_key(|&index| (lines[index].rank, lines[index].depth));
        Self { tree, lines, lines_by_priority, values_by_node_index: HashMap::new(), footnote }
    }

    /// Returns the indices of the nodes whose values could appear within `budget` bytes.
    pub fn find_nodes_with_values(&self, budget: Option<usize>) -> Vec<usize> {
        let mut node_indices = Vec::new();
        for &line_index in &self.lines_by_priority[..self.max_line_count(budget)] {
            let node_index = self.lines[line_index].node_index;
            let node = &self.tree[node_index];
            if (node.role.has_text() || node.role.has_range()) && !node.is(States::PASSWORD) {
                node_indices.push(node_index);
            }
        }
        node_indices
    }

    pub fn set_value(&mut self, node_index: usize, value: String) {
        self.values_by_node_index.insert(node_index, value);
    }

    pub fn to_text(&self, budget: Option<usize>) -> String {
        let max_chars = if budget.is_some() { MAX_QUOTED_CHARS } else { usize::MAX };
        self.render_text(self.count_fitting_lines(budget), max_chars)
    }

    pub fn to_controls(&self, budget: Option<usize>) -> Vec<Control> {
        self.build_controls(self.count_fitting_lines(budget))
    }

    /// Returns an upper bound on the number of lines that fit into `budget` bytes.
    fn max_line_count(&self, budget: Option<usize>) -> usize {
        match budget {
            Some(budget) => self.lines.len().min(budget / MIN_LINE_BYTES + 1),
            None => self.lines.len(),
        }
    }

    /// Returns the number of lines that fit into `budget` bytes. The first line always fits.
    fn count_fitting_lines(&self, budget: Option<usize>) -> usize {
        let max_count = self.max_line_count(budget);
        let Some(budget) = budget else { return max_count };
        let fits = |count: usize| self.render_text(count, MAX_QUOTED_CHARS).len() <= budget;
        // The complete outline has no notices of omissions, so it can fit when a prefix does not.
        if max_count > 0 && fits(max_count) {
            return max_count;
        }
        let counts: Vec<_> = (1..=max_count).collect();
        counts.partition_point(|&count| fits(count)).max(1)
    }

    /// Returns the `line_count` most important lines as a forest.
    fn build_controls(&self, line_count: usize) -> Vec<Control> {
        let mut controls: Vec<Option<Control>> = vec![None; self.lines.len()];
        for &line_index in self.lines_by_priority.iter().take(line_count) {
            controls[line_index] = Some(self.build_control(self.lines[line_index].node_index));
        }
        let mut roots = Vec::new();
        let mut omitted_counts = vec![0; self.lines.len()];
        for (line_index, line) in self.lines.iter().enumerate().rev() {
            let omitted_count = omitted_counts[line_index] + line.unread_row_count;
            let Some(mut control) = controls[line_index].take() else {
                if let Some(parent_line) = line.parent_line {
                    omitted_counts[parent_line] += omitted_count + 1;
                }
                continue;
            };
            control.omitted = omitted_count;
            control.children.reverse();
            match line.parent_line.and_then(|parent_line| controls[parent_line].as_mut()) {
                Some(parent) => parent.children.push(control),
                None => roots.push(control),
            }
        }
        roots.reverse();
        roots
    }

    fn build_control(&self, node_index: usize) -> Control {
        let node = &self.tree[node_index];
        let states = node.states & (States::REPORTED - States::EDITABLE);
        Control {
            role: node.role,
            name: node.name.clone(),
            r#ref: node.id.to_string(),
            states: states.iter().map(|state| state.to_string()).collect(),
            value: self.values_by_node_index.get(&node_index).cloned(),
            children: Vec::new(),
            omitted: 0,
        }
    }

    /// Names and values are truncated to `max_chars`.
    fn render_text(&self, line_count: usize, max_chars: usize) -> String {
        let text = fmt::from_fn(|formatter| {
            for control in &self.build_controls(line_count) {
                write_control(formatter, control, 0, max_chars)?;
            }
            let total_count = self.lines.len();
            if line_count < total_count {
                writeln!(
                    formatter,
                    "({} of {total_count} controls were cut; the tree of a ref shows more of it)",
                    total_count - line_count
                )?;
            }
            if let Some(footnote) = self.footnote {
                writeln!(formatter, "({footnote})")?;
            }
            Ok(())
        });
        text.to_string()
    }
}

fn write_control(
    formatter: &mut fmt::Formatter<'_>,
    control: &Control,
    depth: usize,
    max_chars: usize,
) -> fmt::Result {
    let Control { role, name, r#ref, states, value, children, omitted } = control;
    let indent = depth * 2;
    write!(formatter, "{:indent$}- {role}", "")?;
    if !name.is_empty() {
        write!(formatter, " {}", quote_truncated(name, max_chars))?;
    }
    for state in states {
        write!(formatter, " [{state}]")?;
    }
    write!(formatter, " [ref={ref}]")?;
    if let Some(value) = value
        && !value.is_empty()
    {
        write!(formatter, ": {}", quote_truncated(value, max_chars))?;
    }
    writeln!(formatter)?;
    for child in children {
        write_control(formatter, child, depth + 1, max_chars)?;
    }
    if *omitted > 0 {
        writeln!(formatter, "{:indent$}  - ... {omitted} more in {ref}", "")?;
    }
    Ok(())
}

/// Returns whether the node at `index` gets a line. `listed_ancestor` is the nearest ancestor that
/// has one.
fn is_listed(tree: &Tree, index: usize, listed_ancestor: Option<usize>) -> bool {
    let node = &tree[index];
    if node.is(States::HIDDEN) {
        return false;
    }
    let Some(listed_ancestor) = listed_ancestor else { return true };
    let ancestor = &tree[listed_ancestor];
    let is_layout_only = match node.role {
        Role::ScrollBar | Role::Separator => true,
        Role::Generic | Role::Group | Role::Img | Role::Paragraph | Role::Text => {
            node.name.trim().is_empty()
        }
        _ => false,
    };
    let repeats_ancestor_name = node.role == Role::Text
        && ancestor.role.is_named_by_content()
        && ancestor.name.contains(node.name.trim());
    let is_range_part =
        matches!(ancestor.role, Role::Slider | Role::SpinButton) && node.name.is_empty();
    let is_scroll_bar_part =
        tree.parent(index).is_some_and(|parent| tree[parent].role == Role::ScrollBar);
    !(is_layout_only || repeats_ancestor_name || is_range_part || is_scroll_bar_part)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn remove_refs(text: &str) -> String {
        let pattern = regex_lite::Regex::new(r" \[ref=\w{6}\]| in \w{6}").unwrap();
        pattern.replace_all(text, "").into()
    }

    fn render_without_refs(outline: &str) -> String {
        remove_refs(&Outline::new(&Tree::from_outline(outline), None, None).to_text(None))
    }

    #[test]
    fn only_visible_content_is_listed() {
        let outline = "window W\n generic\n  button !DISABLED\n   text Save\n  scrollbar\n  button Gone !HIDDEN";
        assert_eq!(
            render_without_refs(outline),
            "- window \"W\"\n  - button \"Save\" [disabled]\n"
        );
    }

    #[test]
    fn control_characters_are_escaped() {
        assert_eq!(render_without_refs("button\n text \u{1b}[2J"), "- button \"\\u{1b}[2J\"\n");
    }

    #[test]
    fn long_list_is_truncated_before_its_later_siblings() {
        let rows = "  listitem Row\n".repeat(5000);
        let tree = Tree::from_outline(&format!("window W\n list\n{rows} button Save"));
        let outline = Outline::new(&tree, None, None);
        let text = outline.to_text(Some(270));
        assert!(text.len() <= 270, "{text}");
        let expected_prefix = r#"- window "W"
  - list
    - listitem "Row"
    - listitem "Row"
    - ... 4998 more
  - button "Save"
(4998 of 5003"#;
        assert!(remove_refs(&text).starts_with(expected_prefix), "{text}");
        assert_eq!(outline.to_controls(None)[0].children[0].children.len(), 5000);
    }
}

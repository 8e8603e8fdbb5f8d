//! Evaluates a selector on a tree, and tracks the unread rows that could contain more matches.

use std::ops::Range;

use super::selector::{Filter, SelectorStep};
use crate::error::{Error, Result};
use crate::protocol::{Node, States, Tree};

/// A run of rows that the driver skipped in a long list.
#[derive(Clone)]
struct UnreadRows {
    /// The indices of the list's descendants that were read.
    read_nodes: Range<usize>,
    /// The unread rows come before the node at `start` at the earliest, and before the node at
    /// `end` at the latest.
    location: Range<usize>,
}

impl UnreadRows {
    /// Returns whether any of the ascending `indices` is in the same list.
    fn shares_list_with(&self, indices: &[usize]) -> bool {
        let first_candidate = indices.partition_point(|&index| index < self.read_nodes.start);
        indices.get(first_candidate).is_some_and(|index| self.read_nodes.contains(index))
    }
}

#[derive(Default)]
pub struct SearchResult {
    /// The indices of the matches, in document order.
    pub indices: Vec<usize>,
    /// The unread rows that could contain more matches.
    unread_rows: Vec<UnreadRows>,
    /// Whether an `Nth` step counted across unread rows, and so may have selected the wrong match.
    pub is_nth_unreliable: bool,
}

impl SearchResult {
    /// Returns whether unread rows could contain matches.
    pub fn is_partial(&self) -> bool {
        !self.unread_rows.is_empty()
    }

    /// Returns whether a match is in a list whose unread rows could match too.
    pub fn may_have_duplicates(&self) -> bool {
        self.unread_rows.iter().any(|rows| rows.shares_list_with(&self.indices))
    }

    fn from_indices(indices: Vec<usize>) -> Self {
        Self { indices, ..Self::default() }
    }

    fn select_nth(&mut self, nth: i32) {
        let Some(match_index) = resolve_nth(nth, self.indices.len()) else {
            self.indices.clear();
            return;
        };
        let selected = self.indices[match_index];
        let counts_from_end = nth < 0;
        let counted_indices = if counts_from_end {
            &self.indices[match_index..]
        } else {
            &self.indices[..=match_index]
        };
        for rows in self.unread_rows.drain(..) {
            let is_crossed = if counts_from_end {
                rows.location.end > selected
            } else {
                rows.location.start <= selected
            };
            if is_crossed && rows.shares_list_with(counted_indices) {
                self.is_nth_unreliable = true;
            }
        }
        self.indices = vec![selected];
    }
}

pub struct TreeSearch<'a> {
    tree: &'a Tree,
    include_hidden: bool,
    unread_rows: Vec<UnreadRows>,
}

impl<'a> TreeSearch<'a> {
    pub fn new(tree: &'a Tree, include_hidden: bool) -> Self {
        let mut unread_rows = Vec::new();
        for (index, node) in tree.nodes().iter().enumerate() {
            let (list, location) = if node.is(States::PARTIAL) {
                (index, tree.descendants(index))
            } else if node.unread_before > 0
                && let Some(parent) = tree.parent(index)
            {
                (parent, index..index)
            } else {
                continue;
            };
            if include_hidden || !tree[list].is(States::HIDDEN) {
                unread_rows.push(UnreadRows { read_nodes: tree.descendants(list), location });
            }
        }
        Self { tree, include_hidden, unread_rows }
    }

    pub fn run(&self, steps: &[SelectorStep]) -> Result<SearchResult> {
        self.apply_steps(steps, None)
    }

    /// Returns only the matches. Invalid steps match nothing.
    pub fn find_indices(&self, steps: &[SelectorStep]) -> Vec<usize> {
        self.run(steps).map_or_default(|result| result.indices)
    }

    /// Applies `steps` to the `current` matches, or to the whole tree if `current` is `None`.
    fn apply_steps(
        &self,
        steps: &[SelectorStep],
        mut current: Option<SearchResult>,
    ) -> Result<SearchResult> {
        for step in steps {
            current = Some(self.apply_step(step, current)?);
        }
        Ok(self.get_matches_or_roots(current))
    }

    fn apply_step(
        &self,
        step: &SelectorStep,
        current: Option<SearchResult>,
    ) -> Result<SearchResult> {
        let result = match step {
            SelectorStep::Role(role) => {
                let has_role = |node: &Node| node.role == *role;
                self.search_descendants(current, has_role, |read_nodes| {
                    role.is_row_content() || read_nodes.iter().any(has_role)
                })
            }
            SelectorStep::Text(text) => {
                let matcher = text.compile()?;
                let displays_text =
                    |node: &Node| node.role.is_named_by_content() && matcher.matches(&node.name);
                let mut result = self.search_descendants(current, displays_text, |_| true);
                result.indices = keep_innermost(self.tree, &result.indices);
                result
            }
            SelectorStep::Label(text) => {
                let matcher = text.compile()?;
                let has_label = |node: &Node| {
                    let mut names = node.label.iter().chain([&node.name]);
                    node.role.is_labelable() && names.any(|name| matcher.matches(name))
                };
                self.search_descendants(current, has_label, |read_nodes| {
                    read_nodes.iter().any(|node| node.role.is_labelable())
                })
            }
            SelectorStep::TestId(test_id) => {
                let has_test_id = |node: &Node| node.test_id.as_ref() == Some(test_id);
                self.search_descendants(current, has_test_id, |read_nodes| {
                    read_nodes.iter().any(|node| node.test_id.is_some())
                })
            }
            SelectorStep::Ref(element_ref) => {
                let has_ref = |node: &Node| node.id.to_ref() == element_ref.as_bytes();
                let mut result = self.search_descendants(current, has_ref, |_| true);
                // A ref is unique, so unread rows cannot contain a second match.
                if !result.indices.is_empty() {
                    result.unread_rows.clear();
                }
                result
            }
            SelectorStep::Filter(filter) => {
                self.apply_filter(filter, self.get_matches_or_roots(current))?
            }
            SelectorStep::Nth(nth) => {
                let mut result = self.get_matches_or_roots(current);
                result.select_nth(*nth);
                result
            }
            SelectorStep::PixelText(_) => return Err(step_after_pixel_text_error()),
        };
        Ok(result)
    }

    fn get_matches_or_roots(&self, current: Option<SearchResult>) -> SearchResult {
        current.unwrap_or_else(|| SearchResult::from_indices(self.tree.roots().collect()))
    }

    /// `unread_rows_may_match` receives the nodes that were read of a partially read list, and
    /// estimates from them whether the other rows could satisfy `predicate`.
    fn search_descendants(
        &self,
        current: Option<SearchResult>,
        predicate: impl Fn(&Node) -> bool,
        unread_rows_may_match: impl Fn(&[Node]) -> bool,
    ) -> SearchResult {
        let nodes = self.tree.nodes();
        let mut ranges: Vec<Range<usize>> = Vec::new();
        if current.is_none() {
            ranges.push(0..nodes.len());
        }
        let mut result = current.unwrap_or_default();
        for index in std::mem::take(&mut result.indices) {
            let is_nested = ranges.last().is_some_and(|previous| previous.contains(&index));
            if !is_nested {
                ranges.push(self.tree.descendants(index));
            }
        }

        for range in ranges {
            result.unread_rows.extend(self.find_unread_rows(range.clone()));
            for index in range {
                let node = &nodes[index];
                if (self.include_hidden || !node.is(States::HIDDEN)) && predicate(node) {
                    result.indices.push(index);
                }
            }
        }
        result.unread_rows.retain(|rows| unread_rows_may_match(&nodes[rows.read_nodes.clone()]));
        result
    }

    fn find_unread_rows(&self, range: Range<usize>) -> impl Iterator<Item = UnreadRows> {
        self.unread_rows.iter().filter(move |rows| range.contains(&rows.read_nodes.start)).cloned()
    }

    fn apply_filter(&self, filter: &Filter, mut result: SearchResult) -> Result<SearchResult> {
        let tree = self.tree;
        match filter {
            Filter::Name(name) => {
                let matcher = name.compile()?;
                result.indices.retain(|&index| matcher.matches(&tree[index].name));
            }
            Filter::HasText(text) => {
                let matcher = text.compile()?;
                for index in std::mem::take(&mut result.indices) {
                    if matcher.matches(&tree[index].name)
                        || matcher.matches(&tree.text_content(index))
                    {
                        result.indices.push(index);
                    } else {
                        result.unread_rows.extend(self.find_unread_rows(tree.descendants(index)));
                    }
                }
            }
            Filter::Is(states) => {
                result.indices.retain(|&index| tree[index].states.contains(*states));
            }
            Filter::Has(inner_selector) => {
                for index in std::mem::take(&mut result.indices) {
                    let start = SearchResult::from_indices(vec![index]);
                    let inner_result = self.apply_steps(&inner_selector.0, Some(start))?;
                    result.is_nth_unreliable |= inner_result.is_nth_unreliable;
                    if inner_result.indices.is_empty() {
                        result.unread_rows.extend(inner_result.unread_rows);
                    } else {
                        result.indices.push(index);
                    }
                }
            }
            Filter::Not(inner_filter) => {
                let mut indices = result.indices.clone();
                result = self.apply_filter(inner_filter, result)?;
                indices.retain(|index| result.indices.binary_search(index).is_err());
                result.indices = indices;
                if *filter == Filter::in_view() {
                    result.unread_rows.clear();
                }
            }
        }
        Ok(result)
    }
}

/// Converts the argument of [`SelectorStep::Nth`] to an index below `count`.
pub fn resolve_nth(nth: i32, count: usize) -> Option<usize> {
    let offset = nth.unsigned_abs() as usize;
    if nth < 0 { count.checked_sub(offset) } else { (offset < count).then_some(offset) }
}

pub fn step_after_pixel_text_error() -> Error {
    Error::Invalid("only nth can follow a pixel text step".into())
}

/// Removes each match whose name derives from the next match, which is its descendant.
fn keep_innermost(tree: &Tree, indices: &[usize]) -> Vec<usize> {
    let mut innermost_indices = Vec::new();
    for (match_index, &index) in indices.iter().enumerate() {
        let wraps_next_match = indices.get(match_index + 1).is_some_and(|&next| {
            tree.descendants(index).contains(&next)
                && tree[index].name.contains(tree[next].name.trim())
        });
        if !wraps_next_match {
            innermost_indices.push(index);
        }
    }
    innermost_indices
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::selector::Selector;
    use crate::engine::selector::SelectorStep::{Label, Nth, Ref, Text};
    use crate::protocol::Role::{Button, Group, Link, List, ListItem};
    use crate::protocol::{Role, WindowId};
    use crate::text_match::TextMatch;

    const FORM_OUTLINE: &str = "window Form
 group Billing
  textbox Name
  button Save
   text Save
 group Shipping
  group Inner
   textbox Name !FOCUSED
   button Save  all
  button Save !HIDDEN";

    fn by_role(role: Role) -> SelectorStep {
        SelectorStep::Role(role)
    }

    fn by_name(name: impl Into<TextMatch>) -> SelectorStep {
        SelectorStep::Filter(Filter::Name(name.into()))
    }

    fn by_filter(filter: Filter) -> SelectorStep {
        SelectorStep::Filter(filter)
    }

    /// Builds a tree with a list that has 500 unread rows before its item `c`.
    fn build_partial_tree() -> Tree {
        let outline =
            "button A\nlist\n listitem a\n listitem b\n  link\n listitem c\ngroup\n text B";
        let mut nodes = Tree::from_outline(outline).nodes().to_vec();
        nodes[5].unread_before = 500;
        Tree::new([(WindowId(1), nodes)])
    }

    #[test]
    fn each_step_selects_the_expected_nodes() {
        let tree = Tree::from_outline(FORM_OUTLINE);
        let focused_field =
            Selector(vec![Label("name".into()), by_filter(Filter::Is(States::FOCUSED))]);
        for (steps, expected) in [
            (vec![by_role(Button), by_name("SAVE")], &[3, 8][..]),
            (vec![by_role(Button), by_name(TextMatch::exact("Save"))], &[3]),
            (vec![by_role(Button), by_name(TextMatch::regex("^Save all$"))], &[8]),
            (vec![by_role(Group), by_role(Button)], &[3, 8]),
            (vec![by_role(Group), by_name("ship"), Label("Name".into())], &[7]),
            (vec![Text("save".into())], &[4, 8]),
            (vec![by_role(Group), by_filter(Filter::HasText("all".into()))], &[5, 6]),
            (vec![by_role(Group), by_filter(!Filter::Has(focused_field))], &[1]),
            (vec![by_role(Group), Nth(-1)], &[6]),
            (vec![by_role(Group), Nth(3)], &[]),
            (vec![Ref(tree[7].id.to_string())], &[7]),
        ] {
            let indices = TreeSearch::new(&tree, false).find_indices(&steps);
            assert_eq!(indices, expected, "{}", Selector(steps));
        }
    }

    #[test]
    fn nth_is_unreliable_only_across_unread_rows() {
        let tree = build_partial_tree();
        for (steps, expected) in [
            (vec![by_role(ListItem), Nth(2)], true),
            (vec![by_role(ListItem), Nth(-2)], true),
            (vec![by_role(Link), Nth(-1)], true),
            (vec![by_role(ListItem), by_name("c"), Nth(0)], true),
            (vec![by_role(ListItem), Nth(1)], false),
            (vec![by_role(ListItem), Nth(-1)], false),
            (vec![by_role(Button), Nth(0)], false),
        ] {
            let result = TreeSearch::new(&tree, false).run(&steps).unwrap();
            assert_eq!(result.is_nth_unreliable, expected, "{}", Selector(steps));
        }
    }

    #[test]
    fn result_is_partial_only_if_unread_rows_could_match() {
        let tree = build_partial_tree();
        let has_link = Filter::Has(Selector(vec![by_role(Link), by_name("z")]));
        for (steps, is_partial, may_have_duplicates) in [
            (vec![by_role(ListItem), by_name("a")], true, true),
            (vec![by_role(ListItem), by_name("z")], true, false),
            (vec![by_role(ListItem), by_filter(Filter::in_view())], false, false),
            (vec![by_role(Link)], true, true),
            (vec![by_role(Button)], false, false),
            (vec![by_role(Group), Text("z".into())], false, false),
            (vec![by_role(List), by_filter(Filter::HasText("z".into()))], true, false),
            (vec![by_role(List), by_filter(has_link)], true, false),
            (vec![Ref(tree[2].id.to_string())], false, false),
        ] {
            let result = TreeSearch::new(&tree, false).run(&steps).unwrap();
            let selector = Selector(steps);
            assert_eq!(result.is_partial(), is_partial, "{selector}");
            assert_eq!(result.may_have_duplicates(), may_have_duplicates, "{selector}");
        }
    }
}

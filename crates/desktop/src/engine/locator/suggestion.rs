//! Generates a selector for a given control, for inspectors and recorders.

use std::cmp::Reverse;

use super::handle::Locator;
use super::tree_snapshot::TreeSnapshot;
use crate::deadline::{Deadline, RetryResult, retry_with_reason};
use crate::engine::scope::{Scope, WindowSelector};
use crate::engine::search::TreeSearch;
use crate::engine::selector::{Filter, Selector, SelectorStep};
use crate::error::Result;
use crate::protocol::{Node, Point, Rect, Role, States, Tree, TreeQuery, collapse_whitespace};
use crate::text_match::TextMatch;

/// A longer name is more likely content than a caption, and so more likely to change.
const MAX_NAME_BYTES: usize = 80;
/// The number of a node's candidate selectors that are combined with those of its ancestors.
const MAX_NESTED_CANDIDATES: usize = 3;

/// A control, with the most robust selector for it.
#[derive(Clone, Debug)]
pub struct LocatorSuggestion {
    /// The control.
    pub node: Node,
    /// A selector that matches only this control on the whole desktop.
    pub selector: Selector,
    /// The position and size on the screen, if the toolkit reports them.
    pub bounds: Option<Rect>,
}

impl Locator {
    /// Suggests a selector for this locator's single match. The selector does not use a ref.
    pub fn suggest_locator(&self) -> Result<LocatorSuggestion> {
        let deadline = self.scope.start_deadline();
        deadline.retry(
            || self.describe_operation("describe"),
            || {
                let node_id = self.resolve_element(deadline)?.require_control()?.id;
                let find_node = |snapshot: &TreeSnapshot| Ok(snapshot.tree.find_index(node_id));
                match self.build_suggestion(find_node, deadline)? {
                    Some(suggestion) => Ok(suggestion),
                    None => retry_with_reason("the control no longer exists"),
                }
            },
        )
    }

    /// Reads the whole desktop, and builds a suggestion for the index that `find_node` returns.
    fn build_suggestion(
        &self,
        find_node: impl Fn(&TreeSnapshot) -> RetryResult<Option<usize>>,
        deadline: Deadline,
    ) -> RetryResult<Option<LocatorSuggestion>> {
        let desktop_scope =
            Scope { application: None, window_selector: WindowSelector::All, ..self.scope.clone() };
        let query = TreeQuery { include_test_ids: true, ..TreeQuery::default() };
        let snapshot = TreeSnapshot::read(&desktop_scope, query, deadline)?;
        let Some(index) = find_node(&snapshot)? else { return Ok(None) };
        let bounds = self.fetch_node_bounds(&snapshot, index, deadline)?;
        let selector = generate_selector(&snapshot.tree, index);
        Ok(Some(LocatorSuggestion { node: snapshot.tree[index].clone(), selector, bounds }))
    }

    fn find_node_at(
        &self,
        snapshot: &TreeSnapshot,
        point: Point,
        deadline: Deadline,
    ) -> RetryResult<Option<usize>> {
        let tree = &snapshot.tree;
        let Some(topmost) = snapshot.window_list.find_window_at(point) else { return Ok(None) };
        let is_displayed = |&index: &usize| {
            let is_in_topmost = tree.window_of(index) == topmost.id
                || (!topmost.is_top_level() && snapshot.is_floating(index));
            is_in_topmost && !tree[index].is(States::HIDDEN | States::OFFSCREEN)
        };
        let indices: Vec<_> = (0..tree.nodes().len()).filter(is_displayed).collect();

        let mut candidates = Vec::new();
        for (&index, bounds) in indices.iter().zip(self.fetch_bounds(snapshot, &indices, deadline)?)
        {
            if let Some(bounds) = bounds
                && bounds.contains(point)
            {
                candidates.push((index, bounds));
            }
        }
        // Floating nodes are in front. Among the others, the smallest is the innermost.
        candidates.sort_by_key(|&(index, bounds)| {
            (!snapshot.is_floating(index), bounds.pixel_count(), Reverse(index))
        });
        for (index, _) in candidates {
            let visible_area = self.fetch_placement(snapshot, index, deadline)?.visible_area();
            if visible_area.is_some_and(|area| area.contains(point)) {
                return Ok(Some(find_enclosing_control(tree, index)));
            }
        }
        Ok(None)
    }
}

/// Suggests a selector for the control at `point` on the screen.
pub fn suggest_for_point(scope: &Scope, point: Point) -> Result<Option<LocatorSuggestion>> {
    let locator = Locator::new(scope.clone(), Selector::default());
    let deadline = scope.start_deadline();
    let find_node = |snapshot: &TreeSnapshot| locator.find_node_at(snapshot, point, deadline);
    deadline.retry(
        || format!("to find the control at {}, {}", point.x, point.y),
        || locator.build_suggestion(find_node, deadline),
    )
}

/// Suggests a selector for the focused control of the active window.
pub fn suggest_for_focus(scope: &Scope) -> Result<Option<LocatorSuggestion>> {
    let locator = Locator::new(scope.clone(), Selector::default());
    let deadline = scope.start_deadline();
    deadline.retry(
        || "to find the focused control".into(),
        || locator.build_suggestion(|snapshot| Ok(find_focused_node(snapshot)), deadline),
    )
}

fn find_focused_node(snapshot: &TreeSnapshot) -> Option<usize> {
    (0..snapshot.tree.nodes().len()).rfind(|&index| {
        let node = &snapshot.tree[index];
        node.is(States::FOCUSED)
            && !node.is(States::HIDDEN)
            && snapshot.get_window(index).is_ok_and(|window| window.is_active)
    })
}

/// Maps a part of a control, such as the text or the icon of a button, to that control.
fn find_enclosing_control(tree: &Tree, index: usize) -> usize {
    let is_part = |index: usize| matches!(tree[index].role, Role::Text | Role::Img | Role::Generic);
    let mut path = std::iter::once(index).chain(tree.ancestors(index));
    let Some(control_index) = path.find(|&ancestor| !is_part(ancestor)) else { return index };
    let Node { role, name, .. } = &tree[control_index];
    let is_field = role.is_labelable() && !role.has_rows();
    let is_named_by_part = role.is_named_by_content() && name.contains(tree[index].name.trim());
    if is_field || is_named_by_part { control_index } else { index }
}

/// Returns the first unique selector among: a test id, a role with a name, those nested in a named
/// ancestor, and those with an index.
fn generate_selector(tree: &Tree, index: usize) -> Selector {
    let search = TreeSearch::new(tree, false);
    let is_unique = |steps: &[SelectorStep]| search.find_indices(steps) == [index];

    let mut candidates = list_candidate_steps(&tree[index]);
    // In a partially read list, only the rows in view are known to have no duplicate.
    for steps in &mut candidates {
        if search.run(steps).is_ok_and(|result| result.may_have_duplicates()) {
            steps.push(SelectorStep::Filter(Filter::in_view()));
        }
    }
    if let Some(steps) = candidates.iter().find(|steps| is_unique(steps)) {
        return Selector(steps.clone());
    }

    for ancestor in tree.ancestors(index).filter(|&ancestor| !tree[ancestor].name.is_empty()) {
        for ancestor_steps in list_candidate_steps(&tree[ancestor]) {
            for own_steps in candidates.iter().take(MAX_NESTED_CANDIDATES) {
                let steps = [&ancestor_steps[..], own_steps].concat();
                if is_unique(&steps) {
                    return Selector(steps);
                }
            }
        }
    }

    let mut steps = candidates
        .into_iter()
        .find(|steps| !matches!(steps[..], [SelectorStep::TestId(_)]))
        .unwrap_or_default();
    let match_index = search.find_indices(&steps).iter().position(|&other| other == index);
    steps.push(SelectorStep::Nth(i32::try_from(match_index.unwrap_or(0)).unwrap_or(0)));
    Selector(steps)
}

/// Returns selectors that match `node`, most robust first. The last one has only the role.
fn list_candidate_steps(node: &Node) -> Vec<Vec<SelectorStep>> {
    let mut candidates = Vec::new();
    if let Some(test_id) = &node.test_id {
        candidates.push(vec![SelectorStep::TestId(test_id.clone())]);
    }
    let name = collapse_whitespace(&node.name);
    let is_named_by_selection = node.selected_text.as_ref() == Some(&node.name);
    if (1..=MAX_NAME_BYTES).contains(&name.len()) && !is_named_by_selection {
        for text in [TextMatch::Contains(name.to_string()), TextMatch::exact(name)] {
            candidates.push(match node.role {
                Role::Text | Role::Paragraph => vec![SelectorStep::Text(text)],
                role => vec![SelectorStep::Role(role), SelectorStep::Filter(Filter::Name(text))],
            });
        }
    }
    candidates.push(vec![SelectorStep::Role(node.role)]);
    candidates
}

#[cfg(test)]
mod tests {
    use super::*;

    const OUTLINE: &str = "window W
 button Save
  text Save
 button Save all
 group Billing
  textbox Name
 group Shipping
  textbox Name
 button Same
 button Same
 slider";

    #[test]
    fn simplest_unique_selector_is_generated() {
        let tree = Tree::from_outline(OUTLINE);
        for (index, expected) in [
            (2, r#"button named exactly "Save""#),
            (3, r#"button named "Save all""#),
            (7, r#"group named "Shipping" > textbox named "Name""#),
            (9, r#"button named "Same" nth(1)"#),
            (10, "slider"),
        ] {
            let selector = generate_selector(&tree, find_enclosing_control(&tree, index));
            assert_eq!(selector.to_string(), expected);
        }
    }
}

//! Reads the text, value, bounds and outline of a locator's matches.

use super::handle::Locator;
use super::resolve::{MatchRequirement, Resolution, ResolvedElement};
use super::tree_snapshot::TreeSnapshot;
use crate::deadline::{Deadline, RetryResult, retry_with_reason};
use crate::engine::capture::capture_window_area;
use crate::engine::outline::Outline;
use crate::error::{Error, Result};
use crate::protocol::{
    DEFAULT_MAX_ROWS, MAX_READABLE_ROWS, Node, Rect, Role, Screenshot, States, Tree, TreeQuery,
};

impl Locator {
    /// Returns the bounds of each current match, if the toolkit reports them.
    pub fn all_bounds(&self) -> Result<Vec<Option<Rect>>> {
        let deadline = self.scope.start_deadline();
        self.retry_query("read", deadline, || {
            let match_set = self.find_matches(MatchRequirement::Exhaustive, deadline)?;
            let mut all_bounds =
                self.fetch_bounds(&match_set.snapshot, &match_set.node_indices(), deadline)?;
            for (element, bounds) in match_set.matches.iter().zip(&mut all_bounds) {
                if let Some(pixel_text) = &element.pixel_text {
                    *bounds = Some(pixel_text.bounds);
                }
            }
            Ok(all_bounds)
        })
    }

    /// Returns the trees of all windows in the scope, regardless of the selector.
    pub(crate) fn read_scope_tree(&self) -> Result<Tree> {
        let deadline = self.scope.start_deadline();
        self.retry_query("read", deadline, || {
            let snapshot = self.fetch_scope_snapshot(DEFAULT_MAX_ROWS, deadline)?;
            snapshot.check_complete()?;
            Ok(snapshot.tree)
        })
    }

    pub(super) fn read_count(&self, deadline: Deadline) -> Result<usize> {
        self.retry_query("count", deadline, || Ok(self.resolve_all(deadline)?.matches.len()))
    }

    pub(super) fn read_visibility(&self, deadline: Deadline) -> Result<bool> {
        self.retry_query("find", deadline, || {
            match self.resolve_strictly(MatchRequirement::UniqueOrAbsent, deadline)? {
                Resolution::Found(element) => Ok(!element.node().is(States::HIDDEN)),
                Resolution::Missing(_) => Ok(false),
            }
        })
    }

    pub(super) fn read_node(&self, deadline: Deadline) -> Result<Node> {
        self.retry_query("read", deadline, || {
            self.resolve_element(deadline)?.require_control().cloned()
        })
    }

    pub(super) fn read_own_text(&self, deadline: Deadline) -> Result<String> {
        self.retry_query("read", deadline, || {
            self.fetch_text(&self.resolve_element(deadline)?, deadline)
        })
    }

    pub(super) fn read_all_texts(&self, deadline: Deadline) -> Result<Vec<String>> {
        self.retry_query("read", deadline, || {
            let match_set = self.resolve_all(deadline)?;
            let mut texts =
                self.fetch_texts(&match_set.snapshot.tree, &match_set.node_indices(), deadline)?;
            for (element, text) in match_set.matches.into_iter().zip(&mut texts) {
                if let Some(pixel_text) = element.pixel_text {
                    *text = pixel_text.text;
                }
            }
            Ok(texts)
        })
    }

    pub(super) fn read_own_value(&self, deadline: Deadline) -> Result<String> {
        self.retry_query("read", deadline, || {
            let element = self.resolve_element(deadline)?;
            match self.fetch_value(&element, deadline)? {
                Some(value) => Ok(value),
                None => Err(Error::Invalid(format!("{} reports no value", element.node())).into()),
            }
        })
    }

    pub(super) fn read_own_bounds(&self, deadline: Deadline) -> Result<Option<Rect>> {
        self.retry_query("read", deadline, || {
            let ResolvedElement { snapshot, index, pixel_text } = self.resolve_element(deadline)?;
            match pixel_text {
                Some(pixel_text) => Ok(Some(pixel_text.bounds)),
                None => self.fetch_node_bounds(&snapshot, index, deadline),
            }
        })
    }

    pub(super) fn execute_screenshot(&self, deadline: Deadline) -> Result<Screenshot> {
        self.retry_query("capture", deadline, || {
            let element = self.resolve_element(deadline)?;
            let area = match &element.pixel_text {
                Some(pixel_text) => Some(pixel_text.bounds),
                None => self.ensure_in_view(&element, deadline)?.visible_area(),
            };
            let Some(area) = area else {
                return retry_with_reason(format!("{} is out of view", element.node()));
            };
            let window_list = &element.snapshot.window_list;
            capture_window_area(self.driver(), element.get_window()?, area, window_list, deadline)
        })
    }

    /// Builds the outline of the control, or of the scope if the selector is empty, and passes it
    /// to `render`.
    pub(super) fn read_outline<T>(
        &self,
        budget: Option<usize>,
        deadline: Deadline,
        render: impl Fn(&Outline<'_>) -> T,
    ) -> Result<T> {
        let max_rows = if budget.is_some() { DEFAULT_MAX_ROWS } else { MAX_READABLE_ROWS };
        self.retry_query("read", deadline, || {
            let (snapshot, root_index) = self.fetch_outline_root(max_rows, deadline)?;
            let tree = &snapshot.tree;
            let mut outline =
                Outline::new(tree, root_index, snapshot.unresponsive_window.as_deref());
            let indices = outline.find_nodes_with_values(budget);
            for (&index, value) in indices.iter().zip(self.fetch_values(tree, &indices, deadline)?)
            {
                if let Some(value) = value {
                    outline.set_value(index, value);
                }
            }
            Ok(render(&outline))
        })
    }

    /// Returns a snapshot, and the index of the control in it unless the selector is empty.
    fn fetch_outline_root(
        &self,
        max_rows: u32,
        deadline: Deadline,
    ) -> RetryResult<(TreeSnapshot, Option<usize>)> {
        if self.selector.0.is_empty() {
            return Ok((self.fetch_scope_snapshot(max_rows, deadline)?, None));
        }
        let element = self.resolve_element(deadline)?;
        let node_id = element.require_control()?.id;
        let mut snapshot = element.snapshot;
        if max_rows > DEFAULT_MAX_ROWS && snapshot.can_read_more_rows() {
            snapshot = self.fetch_scope_snapshot(max_rows, deadline)?;
        }
        match snapshot.tree.find_index(node_id) {
            Some(index) => Ok((snapshot, Some(index))),
            None => retry_with_reason("the control no longer exists"),
        }
    }

    /// Fails the attempt if the scope is a single window that does not exist yet.
    fn fetch_scope_snapshot(&self, max_rows: u32, deadline: Deadline) -> RetryResult<TreeSnapshot> {
        let query = TreeQuery { max_rows, ..TreeQuery::default() };
        let snapshot = TreeSnapshot::read(&self.scope, query, deadline)?;
        if snapshot.tree.nodes().is_empty() {
            snapshot.check_complete()?;
            if self.scope.is_single_window() {
                return retry_with_reason(self.scope.explain_missing_window(&snapshot.window_list));
            }
        }
        Ok(snapshot)
    }

    fn retry_query<T>(
        &self,
        verb: &str,
        deadline: Deadline,
        attempt: impl FnMut() -> RetryResult<T>,
    ) -> Result<T> {
        deadline.retry(|| self.describe_operation(verb), attempt)
    }

    pub(super) fn fetch_text(
        &self,
        element: &ResolvedElement,
        deadline: Deadline,
    ) -> RetryResult<String> {
        match &element.pixel_text {
            Some(pixel_text) => Ok(pixel_text.text.clone()),
            None => {
                Ok(self.fetch_texts(&element.snapshot.tree, &[element.index], deadline)?.concat())
            }
        }
    }

    fn fetch_texts(
        &self,
        tree: &Tree,
        indices: &[usize],
        deadline: Deadline,
    ) -> RetryResult<Vec<String>> {
        let mut texts = Vec::with_capacity(indices.len());
        for (&index, value) in indices.iter().zip(self.fetch_values(tree, indices, deadline)?) {
            let node = &tree[index];
            texts.push(match node.role {
                role if role.has_text() => value.unwrap_or_default(),
                role if role.is_named_by_content() => node.name.clone(),
                _ => tree.text_content(index),
            });
        }
        Ok(texts)
    }

    pub(super) fn fetch_value(
        &self,
        element: &ResolvedElement,
        deadline: Deadline,
    ) -> RetryResult<Option<String>> {
        element.require_control()?;
        Ok(self.fetch_values(&element.snapshot.tree, &[element.index], deadline)?.pop().flatten())
    }

    /// Returns the value of each node at `indices`, using at most two requests.
    fn fetch_values(
        &self,
        tree: &Tree,
        indices: &[usize],
        deadline: Deadline,
    ) -> RetryResult<Vec<Option<String>>> {
        let collect_ids = |has_value: fn(Role) -> bool| {
            let nodes = indices.iter().map(|&index| &tree[index]);
            nodes.filter(|node| has_value(node.role)).map(|node| node.id).collect()
        };
        let driver = self.driver();
        let mut texts = driver.read_texts(collect_ids(Role::has_text), deadline)?.into_iter();
        let mut ranges = driver.read_ranges(collect_ids(Role::has_range), deadline)?.into_iter();

        let mut values = Vec::with_capacity(indices.len());
        for &index in indices {
            let role = tree[index].role;
            let text = if role.has_text() { texts.next().flatten() } else { None };
            let range = if role.has_range() { ranges.next().flatten() } else { None };
            values.push(match role {
                Role::Combobox => get_combo_box_value(tree, index, text),
                _ => text.or_else(|| range.map(|range| range.value.to_string())),
            });
        }
        Ok(values)
    }
}

/// `text` is what the driver has read from the combo box at `index`.
fn get_combo_box_value(tree: &Tree, index: usize, text: Option<String>) -> Option<String> {
    let node = &tree[index];
    if let Some(text) = text
        && (!text.is_empty() || node.is(States::EDITABLE))
    {
        return Some(text);
    }
    if let Some(selected_text) = &node.selected_text {
        return Some(selected_text.clone());
    }
    let selected_option = tree.nodes()[tree.descendants(index)]
        .iter()
        .find(|descendant| descendant.role == Role::Option && descendant.is(States::SELECTED))?;
    Some(selected_option.name.clone())
}

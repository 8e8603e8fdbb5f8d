//! Resolves a locator to its matches, in a single attempt.

use super::handle::Locator;
use super::tree_snapshot::TreeSnapshot;
use crate::deadline::{Deadline, RetryError, RetryResult, retry_with_reason};
use crate::engine::ocr::PixelText;
use crate::engine::scope::ambiguity_error;
use crate::engine::search::{SearchResult, TreeSearch};
use crate::engine::selector::{Selector, SelectorStep};
use crate::error::Error;
use crate::protocol::{
    MAX_READABLE_ROWS, Node, NodeId, Rect, Role, States, Tree, TreeQuery, WindowInfo, quote_text,
};

/// The maximum number of names that the explanation of a missing match lists.
const MAX_LISTED_NAMES: usize = 8;

/// What a result must guarantee, even if some rows of a long list were not read.
#[derive(Clone, Copy, PartialEq)]
pub enum MatchRequirement {
    /// A single match is unique. An empty result may be wrong, because the caller retries.
    Unique,
    /// A single match is unique, and an empty result is correct.
    UniqueOrAbsent,
    /// The result has every match.
    Exhaustive,
}

impl MatchRequirement {
    fn is_met_by(self, result: &SearchResult) -> bool {
        if result.is_nth_unreliable {
            return false;
        }
        match (self, result.indices.len()) {
            (Self::Exhaustive, _) | (Self::UniqueOrAbsent, 0) => !result.is_partial(),
            (_, 1) => !result.may_have_duplicates(),
            _ => true,
        }
    }
}

pub struct MatchSet {
    pub snapshot: TreeSnapshot,
    pub matches: Vec<ElementMatch>,
    /// Whether unread rows could contain more matches.
    pub is_partial: bool,
}

impl MatchSet {
    pub fn node_indices(&self) -> Vec<usize> {
        self.matches.iter().map(|element| element.index).collect()
    }
}

#[derive(Clone)]
pub struct ElementMatch {
    /// The index of the node. For pixel text, this is the node in whose area it was recognized.
    pub index: usize,
    pub pixel_text: Option<PixelText>,
}

/// The single match of a locator, with the snapshot that it was found in.
pub struct ResolvedElement {
    pub snapshot: TreeSnapshot,
    pub index: usize,
    pub pixel_text: Option<PixelText>,
}

impl ResolvedElement {
    pub fn node(&self) -> &Node {
        &self.snapshot.tree[self.index]
    }

    pub fn get_window(&self) -> RetryResult<&WindowInfo> {
        self.snapshot.get_window(self.index)
    }

    /// Returns the node, for an operation that does not apply to pixel text.
    pub fn require_control(&self) -> RetryResult<&Node> {
        if self.pixel_text.is_some() {
            let message = "pixel text supports only pointer actions and reading";
            return Err(Error::Invalid(message.into()).into());
        }
        Ok(self.node())
    }

    /// Fails the attempt if the node has any of `states`.
    pub fn check_not_in_states(&self, states: States) -> RetryResult<()> {
        let offending_states = self.node().states & states;
        if offending_states.is_empty() {
            return Ok(());
        }
        retry_with_reason(format!("{} is {offending_states}", self.node()))
    }
}

/// The result of resolving a locator that may have no match.
pub enum Resolution {
    Found(ResolvedElement),
    /// The string explains what there is instead, for the call log.
    Missing(String),
}

impl Resolution {
    pub fn into_element(self) -> RetryResult<ResolvedElement> {
        match self {
            Self::Found(element) => Ok(element),
            Self::Missing(reason) => Err(RetryError::NotReady(reason)),
        }
    }
}

impl Locator {
    /// Returns the single match, or fails the attempt if there is none.
    pub(super) fn resolve_element(&self, deadline: Deadline) -> RetryResult<ResolvedElement> {
        self.resolve_optional(deadline)?.into_element()
    }

    pub(super) fn resolve_optional(&self, deadline: Deadline) -> RetryResult<Resolution> {
        self.resolve_strictly(MatchRequirement::Unique, deadline)
    }

    /// Fails if there are several matches.
    pub(super) fn resolve_strictly(
        &self,
        requirement: MatchRequirement,
        deadline: Deadline,
    ) -> RetryResult<Resolution> {
        let MatchSet { snapshot, mut matches, is_partial } =
            self.find_matches(requirement, deadline)?;
        if matches.len() > 1 {
            let candidates = matches.iter().map(|element| describe_match(&snapshot.tree, element));
            return Err(ambiguity_error(self, candidates).into());
        }
        if let Some(ElementMatch { index, pixel_text }) = matches.pop() {
            return Ok(Resolution::Found(ResolvedElement { snapshot, index, pixel_text }));
        }
        snapshot.check_complete()?;
        Ok(Resolution::Missing(self.explain_no_match(&snapshot, is_partial)))
    }

    /// Returns every match, or fails the attempt if any window's program did not respond.
    pub(super) fn resolve_all(&self, deadline: Deadline) -> RetryResult<MatchSet> {
        let match_set = self.find_matches(MatchRequirement::Exhaustive, deadline)?;
        match_set.snapshot.check_complete()?;
        Ok(match_set)
    }

    /// Starts with the cheapest tree query, and repeats it with more rows or in the current order
    /// if the result does not meet `requirement`.
    pub(super) fn find_matches(
        &self,
        requirement: MatchRequirement,
        deadline: Deadline,
    ) -> RetryResult<MatchSet> {
        let steps = &self.selector.0;
        let first_pixel_step =
            steps.iter().position(|step| matches!(step, SelectorStep::PixelText(_)));
        let (tree_steps, pixel_steps) = steps.split_at(first_pixel_step.unwrap_or(steps.len()));
        let mut query = TreeQuery {
            include_test_ids: self.selector.uses_test_ids(),
            allow_stale_order: requirement != MatchRequirement::Exhaustive
                && !self.selector.depends_on_order(),
            ..TreeQuery::default()
        };
        loop {
            let snapshot = TreeSnapshot::read(&self.scope, query.clone(), deadline)?;
            let result = TreeSearch::new(&snapshot.tree, self.include_hidden).run(tree_steps)?;
            let is_partial = result.is_partial();
            let is_sufficient = requirement.is_met_by(&result);

            let needs_more_rows = !is_sufficient || (is_partial && result.indices.is_empty());
            if needs_more_rows
                && query.max_rows < MAX_READABLE_ROWS
                && snapshot.can_read_more_rows()
            {
                tracing::debug!(locator = %self, "reading all rows of long lists");
                query.max_rows = MAX_READABLE_ROWS;
                continue;
            }
            if query.allow_stale_order && snapshot.may_have_stale_order(&result.indices) {
                query.allow_stale_order = false;
                continue;
            }
            if !is_sufficient {
                return Err(self.unreadable_rows_error().into());
            }

            let matches = match pixel_steps {
                [SelectorStep::PixelText(text), later_steps @ ..] => {
                    self.find_pixel_text(&snapshot, &result.indices, text, later_steps, deadline)?
                }
                _ => result
                    .indices
                    .iter()
                    .map(|&index| ElementMatch { index, pixel_text: None })
                    .collect(),
            };
            return Ok(MatchSet { snapshot, matches, is_partial });
        }
    }

    /// Returns a locator for the control `id`, which matches even after its name or state changes.
    pub(super) fn pin_to_node(&self, id: NodeId) -> Self {
        Self::new(self.scope.clone(), Selector(vec![SelectorStep::Ref(id.to_string())]))
    }

    /// Returns the screen bounds of each node at `indices`, if the toolkit reports them.
    pub(super) fn fetch_bounds(
        &self,
        snapshot: &TreeSnapshot,
        indices: &[usize],
        deadline: Deadline,
    ) -> RetryResult<Vec<Option<Rect>>> {
        let ids = indices.iter().map(|&index| snapshot.tree[index].id).collect();
        let mut all_bounds = self.driver().read_bounds(ids, deadline)?;
        all_bounds.resize(indices.len(), None);
        for (&index, bounds) in indices.iter().zip(&mut all_bounds) {
            let node = &snapshot.tree[index];
            let is_window = node.depth == 0 && !node.is(States::FLOATS);
            if is_window {
                *bounds = Some(snapshot.get_window(index)?.bounds);
            }
        }
        Ok(all_bounds)
    }

    pub(super) fn fetch_node_bounds(
        &self,
        snapshot: &TreeSnapshot,
        index: usize,
        deadline: Deadline,
    ) -> RetryResult<Option<Rect>> {
        Ok(self.fetch_bounds(snapshot, &[index], deadline)?[0])
    }

    /// Calls `Scope::ensure_window_active` for the window of `element`.
    pub(super) fn ensure_window_active(
        &self,
        element: &ResolvedElement,
        deadline: Deadline,
    ) -> RetryResult<()> {
        let window = element.get_window()?;
        self.scope.ensure_window_active(window, &element.snapshot.window_list, deadline)
    }

    fn unreadable_rows_error(&self) -> Error {
        Error::Invalid(format!(
            "cannot determine how many controls {self} matches: a list has rows out of view that \
             cannot be read\n  fix: search only in view (--in-view, in_view or inView), or inside \
             a control that does not contain the list"
        ))
    }

    fn explain_no_match(&self, snapshot: &TreeSnapshot, is_partial: bool) -> String {
        let tree = &snapshot.tree;
        let steps = &self.selector.0[..];
        if tree.nodes().is_empty() {
            return self.scope.explain_missing_window(&snapshot.window_list);
        }
        if steps.iter().any(|step| matches!(step, SelectorStep::PixelText(_))) {
            return "OCR does not recognize that text".into();
        }
        if let Some(&hidden_index) = TreeSearch::new(tree, true).find_indices(steps).first() {
            return explain_hidden_node(tree, hidden_index);
        }
        if tree.nodes().iter().all(|node| node.is(States::OPAQUE)) {
            return "the program exposes no controls; text can be read from its pixels".into();
        }

        let mut reason = String::from("nothing matches");
        if let [earlier_steps @ .., SelectorStep::Filter(_) | SelectorStep::Nth(_)] = steps {
            let partial_matches = TreeSearch::new(tree, false).find_indices(earlier_steps);
            if !partial_matches.is_empty() {
                let names = format_names(tree, &partial_matches);
                reason += &format!(", of these {}: {names}", partial_matches.len());
            }
        }
        if is_partial {
            reason += "; rows that are out of view were not read";
        }
        reason
    }
}

fn explain_hidden_node(tree: &Tree, index: usize) -> String {
    let node = &tree[index];
    let mut ancestors = tree.ancestors(index).map(|ancestor| &tree[ancestor]);
    match ancestors.find(|ancestor| !ancestor.is(States::HIDDEN)) {
        Some(menu) if menu.role.is_menu_item() || menu.role == Role::Combobox => {
            format!("{node} is hidden: {menu} is closed")
        }
        _ => format!("{node} is hidden"),
    }
}

fn format_names(tree: &Tree, indices: &[usize]) -> String {
    let mut names: Vec<_> =
        indices.iter().take(MAX_LISTED_NAMES).map(|&index| quote_text(&tree[index].name)).collect();
    if indices.len() > MAX_LISTED_NAMES {
        names.push("...".into());
    }
    names.join(", ")
}

/// Describes `element` with enough context to distinguish it from other matches.
fn describe_match(tree: &Tree, element: &ElementMatch) -> String {
    if let Some(PixelText { text, bounds }) = &element.pixel_text {
        return format!("{} at {}, {}", quote_text(text), bounds.x, bounds.y);
    }
    let node = &tree[element.index];
    let mut ancestors = tree.ancestors(element.index).map(|ancestor| &tree[ancestor]);
    match ancestors.find(|ancestor| !ancestor.name.is_empty()) {
        Some(ancestor) => format!("{node} in {} {}", ancestor.role, quote_text(&ancestor.name)),
        None => node.to_string(),
    }
}

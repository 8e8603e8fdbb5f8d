//! Actions that check a control or select an entry.

use std::time::Duration;

use super::handle::Locator;
use super::resolve::{Resolution, ResolvedElement};
use crate::deadline::{Deadline, RetryResult, retry_with_reason};
use crate::engine::gestures::ClickOptions;
use crate::engine::selector::Selector;
use crate::error::{Error, Result};
use crate::protocol::{Node, Point, Role, States, quote_text};
use crate::text_match::{TextMatch, TextMatcher};

const CHECK_STATES: States = States::CHECKED.union(States::MIXED);
/// A check box in the mixed state can need two clicks.
const MAX_CHECK_CLICKS: usize = 2;
/// The time that a combo box has to collapse after a selection. Some stay expanded, for further
/// selections.
const COLLAPSE_TIMEOUT: Duration = Duration::from_secs(1);
/// The distance of a combo box's arrow from its right edge.
const ARROW_INSET_PIXELS: i32 = 8;
/// The maximum number of levels between a row and the text in it.
const MAX_ROW_NESTING: usize = 3;

impl Locator {
    pub(super) fn execute_set_checked(&self, checked: bool, deadline: Deadline) -> Result<()> {
        let verb = if checked { "check" } else { "uncheck" };
        let operation = || self.describe_operation(verb);
        let expected_states = if checked { States::CHECKED } else { States::empty() };
        for _ in 0..MAX_CHECK_CLICKS {
            let node = deadline
                .retry(operation, || self.resolve_element(deadline)?.require_control().cloned())?;
            if node.states & CHECK_STATES == expected_states {
                return Ok(());
            }
            check_checkable(&node, checked)?;
            let pinned_locator = self.pin_to_node(node.id);
            pinned_locator.execute_click(&ClickOptions::default(), deadline)?;

            // Clicking a menu item closes the menu, which hides or destroys the item.
            let pinned_locator = pinned_locator.including_hidden();
            let is_done = deadline.retry(operation, || {
                let Resolution::Found(element) = pinned_locator.resolve_optional(deadline)? else {
                    return Ok(true);
                };
                let new_states = element.node().states & CHECK_STATES;
                if new_states == node.states & CHECK_STATES {
                    return retry_with_reason(format!("{node} has not changed since the click"));
                }
                Ok(new_states == expected_states)
            })?;
            if is_done {
                return Ok(());
            }
        }
        Err(Error::backend(format!(
            "cannot {verb} {self}: it is not {verb}ed after {MAX_CHECK_CLICKS} clicks"
        )))
    }

    pub(super) fn execute_select(&self, deadline: Deadline) -> Result<()> {
        let operation = || self.describe_operation("select");
        let initial_element = deadline.retry(operation, || self.resolve_element(deadline))?;
        if deadline.without_retry(operation, get_selection_state(&initial_element))? == Some(true) {
            return Ok(());
        }
        self.execute_click(&ClickOptions::default(), deadline)?;

        // The click can make this locator match another control, so the ref takes precedence. But
        // not every row keeps its ref.
        let pinned_locator = self.pin_to_node(initial_element.node().id);
        deadline.retry(operation, || {
            let element = match pinned_locator.resolve_optional(deadline)? {
                Resolution::Found(element) => element,
                Resolution::Missing(_) => self.resolve_element(deadline)?,
            };
            if get_selection_state(&element)? == Some(false) {
                return retry_with_reason("the control is not selected");
            }
            Ok(())
        })
    }

    pub(super) fn execute_select_option(&self, text: &str, deadline: Deadline) -> Result<()> {
        let operation = || self.describe_operation(&format!("select {text:?} in"));
        let element = deadline.retry(operation, || self.resolve_element(deadline))?;
        let node = deadline.without_retry(operation, element.require_control())?;
        let option_name = TextMatch::exact(text);
        if node.role != Role::Combobox {
            return self.get_by_text(option_name).execute_select(deadline);
        }

        let window = deadline.without_retry(operation, element.get_window())?;
        if !element.snapshot.window_list.has_open_menu(window) && !node.is(States::EXPANDED) {
            // The centre of an editable combo box is its text field, so click its arrow.
            let bounds = deadline.retry(operation, || {
                self.fetch_node_bounds(&element.snapshot, element.index, deadline)
            })?;
            let position = bounds.map(|bounds| Point {
                x: bounds.width - ARROW_INSET_PIXELS.min(bounds.width / 2),
                y: bounds.height / 2,
            });
            self.execute_click(&ClickOptions { position, ..ClickOptions::default() }, deadline)?;
        }

        // The name of a combo box can change with its selection.
        let combo_box = self.pin_to_node(node.id);
        let option =
            deadline.retry(operation, || combo_box.locate_option(&option_name, deadline))?;
        option.execute_click(&ClickOptions::default(), deadline)?;

        let matcher = option_name.compile()?;
        let collapse_deadline = Deadline::after(COLLAPSE_TIMEOUT.min(deadline.remaining() / 2));
        deadline.retry(operation, || {
            combo_box.check_option_selected(&matcher, collapse_deadline, deadline)
        })
    }

    /// Returns a locator for an option of this combo box, whose list may be a separate window.
    fn locate_option(&self, name: &TextMatch, deadline: Deadline) -> RetryResult<Self> {
        let nested_option = self.get_by_role(Role::Option).named(name.clone());
        // Swing moves the list to the window while opening it, possibly during the first read.
        let first_resolution = nested_option.resolve_optional(deadline)?;
        let second_resolution = nested_option.resolve_optional(deadline)?;
        let reason = match (first_resolution, second_resolution) {
            (Resolution::Found(_), Resolution::Found(_)) => return Ok(nested_option),
            (Resolution::Missing(reason), _) | (_, Resolution::Missing(reason)) => reason,
        };

        let all_windows = Self::new(self.scope.clone(), Selector::default());
        let detached_option = all_windows.get_by_role(Role::Option).named(name.clone());
        match detached_option.resolve_optional(deadline)? {
            Resolution::Found(_) => Ok(detached_option),
            Resolution::Missing(_) => retry_with_reason(reason),
        }
    }

    /// Fails the attempt while this combo box's list is open, or its value does not match.
    fn check_option_selected(
        &self,
        matcher: &TextMatcher,
        collapse_deadline: Deadline,
        deadline: Deadline,
    ) -> RetryResult<()> {
        let Resolution::Found(element) = self.resolve_optional(deadline)? else { return Ok(()) };
        let is_collapsing =
            element.require_control()?.is(States::EXPANDED) && !collapse_deadline.is_expired();
        let value = self.fetch_value(&element, deadline)?;
        if is_collapsing || element.snapshot.window_list.has_open_menu(element.get_window()?) {
            return retry_with_reason("the list is still open");
        }
        match value {
            Some(value) if !matcher.matches(&value) => {
                retry_with_reason(format!("the combo box displays {}", quote_text(&value)))
            }
            _ => Ok(()),
        }
    }
}

/// Fails if no click on `node` can give it the state `checked`.
fn check_checkable(node: &Node, checked: bool) -> Result<()> {
    use Role::*;
    match node.role {
        Radio | MenuItemRadio if !checked => Err(Error::Invalid(format!(
            "{node} cannot be unchecked; check another one in its group"
        ))),
        Checkbox | Radio | Switch | Button | Cell | ListItem | TreeItem => Ok(()),
        role if role.is_menu_item() => Ok(()),
        _ => Err(Error::Invalid(format!("{node} is not checkable"))),
    }
}

/// Returns whether `element`, or the row that contains it, is selected. Returns `None` if the
/// toolkit does not report that.
fn get_selection_state(element: &ResolvedElement) -> RetryResult<Option<bool>> {
    let tree = &element.snapshot.tree;
    let node = element.require_control()?;
    let ancestors = tree.ancestors(element.index).take(MAX_ROW_NESTING).map(|index| &tree[index]);
    for candidate in std::iter::once(node).chain(ancestors) {
        // A tab is also the ancestor of its page's controls, which its name does not include.
        let is_enclosing_tab = candidate.role == Role::Tab && !candidate.name.contains(&node.name);
        if candidate.is(States::SELECTABLE) && !is_enclosing_tab {
            return Ok(Some(candidate.is(States::SELECTED)));
        }
    }
    Ok(None)
}

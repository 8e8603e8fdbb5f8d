//! Actions that need the keyboard focus, or that change a control's value.

use super::handle::Locator;
use super::resolve::{Resolution, ResolvedElement};
use crate::deadline::{Deadline, RetryResult, retry_with_reason};
use crate::engine::gestures::{ClickOptions, build_click_events};
use crate::engine::scope::extend_for_events;
use crate::error::{Error, Result};
use crate::protocol::{
    InputEvent, Node, NodeAction, Range, Role, States, build_chord_events, build_typing_events,
    quote_text,
};

/// The number of attempts for which a focus request may stay without effect, before the engine
/// falls back to Tab.
const ATTEMPTS_BEFORE_TABBING: usize = 8;
const MAX_ARROW_PRESSES: u32 = 10_000;
/// The relative error up to which a number counts as set.
const NUMBER_TOLERANCE: f64 = 1e-6;

/// How far the attempts to focus a control have progressed.
#[derive(Clone, Copy, PartialEq)]
enum FocusProgress {
    NotRequested,
    /// The focus was requested, by the accessibility API or by a click, this many attempts ago.
    Requested {
        attempt_count: usize,
    },
    /// Each attempt moves the focus to the next control.
    Tabbing,
}

struct FocusedElement {
    element: ResolvedElement,
    was_already_focused: bool,
}

impl Locator {
    pub(super) fn execute_focus(&self, deadline: Deadline) -> Result<()> {
        self.acquire_focus("focus", deadline)?;
        Ok(())
    }

    pub(super) fn execute_press(&self, keys: &str, deadline: Deadline) -> Result<()> {
        self.focus_and_send("press a key in", build_chord_events(keys)?, deadline)
    }

    pub(super) fn execute_type(&self, text: &str, deadline: Deadline) -> Result<()> {
        self.focus_and_send("type into", build_typing_events(text)?, deadline)
    }

    pub(super) fn execute_fill(&self, value: &str, mut deadline: Deadline) -> Result<()> {
        let operation = || self.describe_operation("fill");
        let element = deadline.retry(operation, || {
            let element = self.resolve_element(deadline)?;
            check_fillable(&element)?;
            self.ensure_window_active(&element, deadline)?;
            Ok(element)
        })?;
        if element.node().role.has_range() && self.try_fill_number(&element, value, deadline)? {
            return Ok(());
        }

        let element = self.acquire_focus("fill", deadline)?.element;
        let action = NodeAction::SetText(value.into());
        let result = self.driver().perform_node_action(element.node().id, action, deadline);
        let is_supported = deadline.without_retry(operation, result)?;
        if !is_supported {
            tracing::debug!(node = %element.node().id, "cannot set the text directly; typing it");
            let events = build_replacement_events(element.node(), value)?;
            let extended_deadline = extend_for_events(deadline, &events);
            self.send_input(&element, "fill", events, deadline)?;
            deadline = extended_deadline;
        }
        deadline.retry(operation, || self.check_text_equals(element.node(), value, deadline))
    }

    /// Returns `false` for a spin button that must be filled as text instead, because `value` is
    /// not a number or the control reports no range.
    fn try_fill_number(
        &self,
        element: &ResolvedElement,
        value: &str,
        deadline: Deadline,
    ) -> Result<bool> {
        let node = element.node();
        let operation = || self.describe_operation("fill");
        let range = deadline.retry(operation, || self.driver().read_range(node.id, deadline))?;
        let (Ok(target_value), Some(range)) = (value.trim().parse::<f64>(), range) else {
            if node.role == Role::SpinButton {
                return Ok(false);
            }
            return Err(Error::Invalid(format!("{node} cannot be set to {}", quote_text(value))));
        };
        let Range { value: initial_value, minimum, maximum } = range;
        if !(minimum..=maximum).contains(&target_value) {
            return Err(Error::Invalid(format!(
                "{node} accepts only values from {minimum} to {maximum}"
            )));
        }

        let action = NodeAction::SetValue(target_value);
        let result = self.driver().perform_node_action(node.id, action, deadline);
        let is_supported = deadline.without_retry(operation, result)?;
        if !is_supported && target_value != initial_value {
            self.step_with_arrow_keys(element, initial_value, target_value, deadline)?;
        }

        let tolerance = target_value.abs() * NUMBER_TOLERANCE;
        deadline.retry(operation, || match self.driver().read_range(node.id, deadline)? {
            Some(Range { value, .. }) if (value - target_value).abs() > tolerance => {
                retry_with_reason(format!("{node} has the value {value}"))
            }
            _ => Ok(true),
        })
    }

    /// Presses an arrow key once to measure the step size, and then as often as remains necessary.
    fn step_with_arrow_keys(
        &self,
        element: &ResolvedElement,
        initial_value: f64,
        target_value: f64,
        deadline: Deadline,
    ) -> Result<()> {
        let node = element.node();
        let arrow_key = if target_value > initial_value { "ArrowUp" } else { "ArrowDown" };
        let press_events = build_chord_events(arrow_key)?;
        self.focus_and_send("fill", press_events.clone(), deadline)?;
        let stepped_value = deadline.retry(
            || self.describe_operation("fill"),
            || match self.driver().read_range(node.id, deadline)? {
                Some(range) if range.value != initial_value => Ok(range.value),
                _ => retry_with_reason(format!("{arrow_key} has not changed {node}")),
            },
        )?;

        let step_size = stepped_value - initial_value;
        let remaining_steps = ((target_value - stepped_value) / step_size).round();
        let events = (1..=MAX_ARROW_PRESSES)
            .take_while(|&step| f64::from(step) <= remaining_steps)
            .flat_map(|_| press_events.clone())
            .collect();
        self.send_input(element, "fill", events, deadline)
    }

    /// Fails the attempt if `node` reports a text other than `expected_text`.
    fn check_text_equals(
        &self,
        node: &Node,
        expected_text: &str,
        deadline: Deadline,
    ) -> RetryResult<()> {
        let texts = self.driver().read_texts(vec![node.id], deadline)?;
        let Some(Some(actual_text)) = texts.first() else { return Ok(()) };
        let actual_text = actual_text.replace("\r\n", "\n");
        let expected_text = expected_text.replace("\r\n", "\n");
        if actual_text == expected_text {
            return Ok(());
        }
        if !self.is_password_field(node, deadline)? {
            return retry_with_reason(format!("{node} contains {}", quote_text(&actual_text)));
        }

        // Toolkits report one bullet for each character, one for each UTF-16 unit, or none.
        let bullet_count = actual_text.chars().count();
        let valid_counts = [expected_text.chars().count(), expected_text.encode_utf16().count(), 0];
        if !valid_counts.contains(&bullet_count) {
            return retry_with_reason(format!("{node} contains {bullet_count} characters"));
        }
        Ok(())
    }

    fn is_password_field(&self, node: &Node, deadline: Deadline) -> RetryResult<bool> {
        if node.is(States::PASSWORD) {
            return Ok(true);
        }
        // A GTK 4 password field is not recognizable while it is empty, so read it again.
        match self.pin_to_node(node.id).resolve_optional(deadline)? {
            Resolution::Found(element) => Ok(element.node().is(States::PASSWORD)),
            Resolution::Missing(_) => Ok(false),
        }
    }

    fn focus_and_send(
        &self,
        verb: &str,
        key_events: Vec<InputEvent>,
        deadline: Deadline,
    ) -> Result<()> {
        let FocusedElement { element, was_already_focused } = self.acquire_focus(verb, deadline)?;
        let mut events = Vec::new();
        // A field often selects its text on receiving the focus. The first key would replace it.
        if element.node().role == Role::Textbox && !was_already_focused {
            events = build_chord_events("Control+End")?;
        }
        events.extend(key_events);
        self.send_input(&element, verb, events, deadline)
    }

    fn acquire_focus(&self, verb: &str, deadline: Deadline) -> Result<FocusedElement> {
        let mut progress = FocusProgress::NotRequested;
        deadline.retry(
            || self.describe_operation(verb),
            || {
                let element = self.resolve_element(deadline)?;
                element.require_control()?;
                element.check_not_in_states(States::HIDDEN | States::DISABLED)?;
                self.ensure_window_active(&element, deadline)?;
                if contains_focus(&element) {
                    let was_already_focused = progress == FocusProgress::NotRequested;
                    return Ok(FocusedElement { element, was_already_focused });
                }
                progress = self.advance_focus(&element, progress, verb, deadline)?;
                retry_with_reason(format!("{} does not have the focus", element.node()))
            },
        )
    }

    /// Takes the next step towards focusing `element`, and returns the new progress.
    fn advance_focus(
        &self,
        element: &ResolvedElement,
        progress: FocusProgress,
        verb: &str,
        deadline: Deadline,
    ) -> RetryResult<FocusProgress> {
        let node = element.node();
        let accepts_text =
            (node.role.has_text() && node.is(States::EDITABLE)) || node.role == Role::Terminal;
        match progress {
            FocusProgress::NotRequested => {
                if self.driver().perform_node_action(node.id, NodeAction::Focus, deadline)? {
                    return Ok(FocusProgress::Requested { attempt_count: 1 });
                }
                if accepts_text {
                    let point = self.compute_click_point(element, None, deadline)?;
                    let events = build_click_events(point, &ClickOptions::default());
                    self.send_input(element, verb, events, deadline)?;
                    return Ok(FocusProgress::Requested { attempt_count: 1 });
                }
            }
            FocusProgress::Requested { attempt_count }
                if accepts_text || attempt_count < ATTEMPTS_BEFORE_TABBING =>
            {
                return Ok(FocusProgress::Requested { attempt_count: attempt_count + 1 });
            }
            FocusProgress::Tabbing if accepts_text => return Ok(progress),
            FocusProgress::Requested { .. } | FocusProgress::Tabbing => {}
        }
        // A text view inserts a plain Tab as a character, and releases the focus on Control+Tab.
        self.send_input(element, verb, build_chord_events("Control+Tab")?, deadline)?;
        Ok(FocusProgress::Tabbing)
    }
}

fn check_fillable(element: &ResolvedElement) -> RetryResult<()> {
    let node = element.require_control()?;
    element.check_not_in_states(States::HIDDEN | States::DISABLED)?;
    match node.role {
        Role::Slider | Role::SpinButton => Ok(()),
        _ if node.is(States::EDITABLE) => Ok(()),
        Role::Textbox => retry_with_reason(format!("{node} is read-only")),
        _ => Err(Error::Invalid(format!("{node} has no text or number to fill")).into()),
    }
}

/// Returns whether `element` is a root, or the focus is on it or on one of its visible descendants.
fn contains_focus(element: &ResolvedElement) -> bool {
    let tree = &element.snapshot.tree;
    let subtree = &tree.nodes()[tree.subtree(element.index)];
    element.node().depth == 0
        || subtree.iter().any(|node| node.is(States::FOCUSED) && !node.is(States::HIDDEN))
}

/// Builds the key events that replace the text of `node` with `value`.
fn build_replacement_events(node: &Node, value: &str) -> Result<Vec<InputEvent>> {
    // These keys would move the focus or submit the form, and the rest of the text would follow.
    if value.contains('\t') || (value.contains('\n') && !node.is(States::MULTILINE)) {
        return Err(Error::Invalid(format!(
            "{node} is filled by typing, so the value cannot contain that tab or line break"
        )));
    }
    let mut events = build_chord_events("Control+a")?;
    events.extend(build_chord_events("Delete")?);
    events.extend(build_typing_events(value)?);
    Ok(events)
}

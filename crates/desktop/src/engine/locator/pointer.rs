//! Mouse and touch actions on a control, and `invoke`.

use super::handle::Locator;
use super::resolve::ResolvedElement;
use crate::deadline::{Deadline, retry_with_reason};
use crate::engine::gestures::{
    ClickOptions, TAP_DURATION, build_click_events, build_drag_events, build_touch_events,
    build_wheel_event,
};
use crate::engine::scope::check_no_modal_dialog;
use crate::error::{Error, Result};
use crate::protocol::{InputEvent, NodeAction, Point, States};

/// The states in which a control cannot be clicked, tapped or dragged.
const UNCLICKABLE_STATES: States = States::HIDDEN.union(States::DISABLED);

impl Locator {
    pub(super) fn execute_click(&self, options: &ClickOptions, deadline: Deadline) -> Result<()> {
        let (element, point) =
            self.wait_for_click_point("click", UNCLICKABLE_STATES, options.position, deadline)?;
        self.send_input(&element, "click", build_click_events(point, options), deadline)
    }

    pub(super) fn execute_hover(&self, deadline: Deadline) -> Result<()> {
        let (element, point) =
            self.wait_for_click_point("hover over", States::HIDDEN, None, deadline)?;
        self.send_input(&element, "hover over", vec![InputEvent::Move(point)], deadline)
    }

    pub(super) fn execute_tap(&self, deadline: Deadline) -> Result<()> {
        let (element, point) =
            self.wait_for_click_point("tap", UNCLICKABLE_STATES, None, deadline)?;
        let events = build_touch_events(&[vec![point]], TAP_DURATION)?;
        self.send_input(&element, "tap", events, deadline)
    }

    pub(super) fn execute_scroll(&self, right: i32, down: i32, deadline: Deadline) -> Result<()> {
        let wheel_event = build_wheel_event(right, down)?;
        let (element, point) =
            self.wait_for_click_point("scroll", States::HIDDEN, None, deadline)?;
        self.send_input(&element, "scroll", vec![InputEvent::Move(point), wheel_event], deadline)
    }

    pub(super) fn execute_scroll_into_view(&self, deadline: Deadline) -> Result<()> {
        self.wait_for_click_point("scroll to", States::HIDDEN, None, deadline)?;
        Ok(())
    }

    pub(super) fn execute_drag(&self, target: &Self, deadline: Deadline) -> Result<()> {
        target.wait_for_click_point("drag onto", States::HIDDEN, None, deadline)?;
        let (source, start_point) =
            self.wait_for_click_point("drag", UNCLICKABLE_STATES, None, deadline)?;
        // Scrolling to the source can have moved the target, which must not be scrolled to again.
        let end_point = deadline.retry(
            || target.describe_operation("drag onto"),
            || {
                let ResolvedElement { snapshot, index, pixel_text } =
                    target.resolve_element(deadline)?;
                let placement = target.fetch_placement(&snapshot, index, deadline)?;
                match pixel_text.map(|pixel_text| pixel_text.bounds).or(placement.visible_area()) {
                    Some(area) => Ok(area.centre()),
                    None => {
                        retry_with_reason("the target is out of view when the source is in view")
                    }
                }
            },
        )?;
        self.send_input(&source, "drag", build_drag_events(start_point, end_point), deadline)
    }

    pub(super) fn execute_invoke(&self, deadline: Deadline) -> Result<()> {
        let operation = || self.describe_operation("invoke");
        let element = deadline.retry(operation, || {
            let element = self.resolve_element(deadline)?;
            element.require_control()?;
            element.check_not_in_states(States::DISABLED)?;
            check_no_modal_dialog(element.get_window()?, &element.snapshot.window_list)?;
            Ok(element)
        })?;
        let node = element.node();
        let result = self.driver().perform_node_action(node.id, NodeAction::Invoke, deadline);
        let is_supported = deadline.without_retry(operation, result)?;
        if !is_supported {
            return Err(Error::Invalid(format!(
                "{node} has no action to invoke; click it instead"
            )));
        }
        Ok(())
    }

    /// Sends `events` to the window of `element`, exactly once.
    pub(super) fn send_input(
        &self,
        element: &ResolvedElement,
        verb: &str,
        events: Vec<InputEvent>,
        deadline: Deadline,
    ) -> Result<()> {
        let window = element.snapshot.tree.window_of(element.index);
        self.scope.send_input(Some(window), events, deadline, || self.describe_operation(verb))
    }

    /// Waits until the control has none of `blocking_states`, and the pointer can reach it.
    fn wait_for_click_point(
        &self,
        verb: &str,
        blocking_states: States,
        offset: Option<Point>,
        deadline: Deadline,
    ) -> Result<(ResolvedElement, Point)> {
        deadline.retry(
            || self.describe_operation(verb),
            || {
                let element = self.resolve_element(deadline)?;
                element.check_not_in_states(blocking_states)?;
                let point = self.compute_click_point(&element, offset, deadline)?;
                Ok((element, point))
            },
        )
    }
}

//! Scrolls a control into view.
//!
//! Few toolkits do that on request. For the others, the engine searches the range of a scroll bar,
//! or turns the wheel over a scroll bar or a list. Anywhere else, the wheel would change each
//! slider that passes under the pointer.

use std::cmp::Ordering;
use std::time::Duration;

use super::click_point::Placement;
use super::handle::Locator;
use super::resolve::ResolvedElement;
use super::scroll_geometry::{OrderEstimate, RelativePosition, ScrollBar, find_scroll_bars};
use crate::deadline::{Deadline, RetryError, RetryResult, retry_with_reason};
use crate::engine::gestures::build_drag_events;
use crate::protocol::{InputEvent, Key, Modifier, NodeAction, Point, Range, Rect, with_keys_held};

/// Enough bisection steps for a list of any length.
const MAX_SEARCH_STEPS: usize = 32;
/// The number of initial search steps that may extrapolate instead of bisecting.
const MAX_SECANT_STEPS: usize = 4;
/// The interval and the number of the checks for whether a scroll has taken effect.
const POLL_INTERVAL: Duration = Duration::from_millis(10);
const MAX_POLLS: usize = 30;
const MAX_NOTCHES_PER_EVENT: f64 = 20_000.0;
/// A thumb is dragged only if it has to move at least this far.
const MIN_THUMB_DRAG_PIXELS: f64 = 4.0;
/// A thumb is dragged only for a distance of at least this many pages.
const MIN_THUMB_DRAG_PAGES: f64 = 10.0;
/// Scrolling by pages stops at this many pages from the control.
const PAGE_SCROLL_MARGIN_PAGES: f64 = 4.0;

/// The distance that one wheel notch scrolls.
#[derive(Clone, Copy)]
enum ScrollUnit {
    Line,
    /// Qt's lists scroll by pages while Shift is held.
    Page,
}

impl Locator {
    /// Returns the placement of `element` if scrolling cannot improve it. Otherwise this scrolls,
    /// and fails the attempt.
    pub(super) fn ensure_in_view(
        &self,
        element: &ResolvedElement,
        deadline: Deadline,
    ) -> RetryResult<Placement> {
        let placement = self.fetch_placement(&element.snapshot, element.index, deadline)?;
        if placement.is_mostly_visible() {
            return Ok(placement);
        }
        let node = element.node();
        tracing::debug!(node = %node.id, bounds = ?placement.bounds, "scrolling into view");
        match self.scroll_towards(element, placement, deadline) {
            Ok(false) => Ok(placement),
            Ok(true) => retry_with_reason(format!("{node} had to be scrolled into view")),
            Err(RetryError::NoResponse(_)) => {
                retry_with_reason(format!("{node} was still being scrolled into view"))
            }
            Err(error) => Err(error),
        }
    }

    /// Tries each scrolling method until one makes progress, and returns whether one has.
    fn scroll_towards(
        &self,
        element: &ResolvedElement,
        initial_placement: Placement,
        deadline: Deadline,
    ) -> RetryResult<bool> {
        if self.request_scroll(element, initial_placement, deadline)? {
            return Ok(true);
        }
        for bar in find_scroll_bars(&element.snapshot, element.index) {
            if self.search_scroll_range(element, bar, deadline)?
                || self.drag_thumb(element, bar, deadline)?
                || (bar.is_list_without_scroll_bar()
                    && self.turn_wheel(element, bar, ScrollUnit::Page, deadline)?)
                || self.turn_wheel(element, bar, ScrollUnit::Line, deadline)?
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Asks the toolkit to scroll, and returns whether the control has moved.
    fn request_scroll(
        &self,
        element: &ResolvedElement,
        initial_placement: Placement,
        deadline: Deadline,
    ) -> RetryResult<bool> {
        let node_id = element.node().id;
        if !self.driver().perform_node_action(node_id, NodeAction::ScrollIntoView, deadline)? {
            return Ok(false);
        }
        for _ in 0..MAX_POLLS {
            sleep_until_next_poll(deadline)?;
            let ResolvedElement { snapshot, index, .. } = self.resolve_element(deadline)?;
            if self.fetch_placement(&snapshot, index, deadline)? != initial_placement {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Sets the value of `bar` until the control is aligned with the pane. Returns whether the bar
    /// has moved to such a value.
    fn search_scroll_range(
        &self,
        element: &ResolvedElement,
        bar: ScrollBar,
        deadline: Deadline,
    ) -> RetryResult<bool> {
        let mut position = self.measure_position(element, bar, deadline)?;
        let Some(range) = self.driver().read_range(bar.id, deadline)? else { return Ok(false) };
        let Range { mut value, minimum: mut lower_bound, maximum: mut upper_bound } = range;
        let mut previous_sample: Option<(f64, f64)> = None;
        for step in 0..MAX_SEARCH_STEPS {
            let far_bound = match position.direction {
                Ordering::Equal => break,
                Ordering::Less => {
                    upper_bound = value;
                    lower_bound
                }
                Ordering::Greater => {
                    lower_bound = value;
                    upper_bound
                }
            };
            // Try the far bound, then the secant through the last two samples, and then bisect.
            let estimate = match previous_sample {
                None => far_bound,
                Some((previous_value, previous_distance)) => {
                    let distance_change = position.distance - previous_distance;
                    value - position.distance * (value - previous_value) / distance_change
                }
            };
            let is_estimate_usable = step < MAX_SECANT_STEPS
                && (lower_bound..=upper_bound).contains(&estimate)
                && estimate.round() != value;
            let next_value = if is_estimate_usable {
                estimate.round()
            } else {
                lower_bound.midpoint(upper_bound).round()
            };
            let action = NodeAction::SetValue(next_value);
            if next_value == value
                || !self.driver().perform_node_action(bar.id, action, deadline)?
            {
                break;
            }

            previous_sample = Some((value, position.distance));
            value = next_value;
            match self.wait_for_movement(position, bar, deadline)? {
                Some(new_position) => position = new_position,
                None if step == 0 => return Ok(false),
                None => {}
            }
        }
        Ok(value != range.value && position.is_aligned())
    }

    /// Covers most of a long distance, in a toolkit whose scroll bars count in pixels and cannot be
    /// set. Returns whether the distance has at least halved.
    fn drag_thumb(
        &self,
        element: &ResolvedElement,
        bar: ScrollBar,
        deadline: Deadline,
    ) -> RetryResult<bool> {
        let position = self.measure_position(element, bar, deadline)?;
        let track = self.driver().read_bounds(vec![bar.id], deadline)?.first().copied().flatten();
        let range = self.driver().read_range(bar.id, deadline)?;
        let (Some(track), Some(range)) = (track, range) else { return Ok(false) };

        // The arrow at each end, and the smallest thumb, are each as long as the bar is wide.
        let thumb_travel = f64::from(track.height - 3 * track.width);
        let range_length = range.maximum - range.minimum;
        let distance_pixels = match position.pane_node_count {
            Some(node_count) => position.distance * (range_length / node_count),
            None => position.distance,
        };
        let min_distance_pixels = (range_length / thumb_travel * MIN_THUMB_DRAG_PIXELS)
            .max(MIN_THUMB_DRAG_PAGES * f64::from(track.height));
        if bar.is_horizontal || distance_pixels.abs() < min_distance_pixels {
            return Ok(false);
        }

        let get_thumb_centre = |value: f64| {
            let fraction = ((value - range.minimum) / range_length).clamp(0.0, 1.0);
            let y = track.width * 3 / 2 + round_to_i32(fraction * thumb_travel);
            track.origin().plus(Point { x: track.width / 2, y })
        };
        let events = build_drag_events(
            get_thumb_centre(range.value),
            get_thumb_centre(range.value + distance_pixels),
        );
        self.ensure_window_active(element, deadline)?;
        self.driver().send_input(Some(element.get_window()?.id), events, deadline)?;
        match self.wait_for_movement(position, bar, deadline)? {
            Some(new_position) => Ok(new_position.distance.abs() < position.distance.abs() / 2.0),
            None => Ok(false),
        }
    }

    /// Scrolls with the wheel, in a toolkit that reports the control's position but whose scroll
    /// bars cannot be set. Returns whether the control has moved.
    fn turn_wheel(
        &self,
        element: &ResolvedElement,
        bar: ScrollBar,
        unit: ScrollUnit,
        deadline: Deadline,
    ) -> RetryResult<bool> {
        // A toolkit can create new row objects for each read, so `element` may be stale.
        let current_element = self.resolve_element(deadline)?;
        let snapshot = &current_element.snapshot;
        let mut position = self.measure_position(&current_element, bar, deadline)?;
        let Some(bar_index) = snapshot.tree.find_index(bar.id) else { return Ok(false) };
        let Some(bar_area) = self.fetch_placement(snapshot, bar_index, deadline)?.visible_area()
        else {
            return Ok(false);
        };
        let (held_keys, margin): (&[Key], f64) = match unit {
            ScrollUnit::Line => (&[], 0.0),
            ScrollUnit::Page => (
                &[Key::Modifier(Modifier::Shift)],
                PAGE_SCROLL_MARGIN_PAGES * f64::from(bar_area.height),
            ),
        };
        let is_close_enough =
            |position: RelativePosition| position.is_aligned() || position.distance.abs() < margin;
        if is_close_enough(position) || bar.is_horizontal {
            return Ok(false);
        }

        self.ensure_window_active(element, deadline)?;
        let window_id = element.get_window()?.id;
        // The first event has one notch, and measures the distance that a notch scrolls.
        let mut notches = position.direction as i32;
        let mut has_moved = false;
        while notches != 0 && !is_close_enough(position) {
            let wheel_event = InputEvent::Wheel(Point { x: 0, y: notches });
            let events =
                with_keys_held(held_keys, [InputEvent::Move(bar_area.centre()), wheel_event]);
            self.driver().send_input(Some(window_id), events, deadline)?;
            let Some(moving_position) = self.wait_for_movement(position, bar, deadline)? else {
                break;
            };
            let new_position = self.wait_until_stationary(moving_position, bar, deadline)?;
            let distance_per_notch =
                (position.distance - new_position.distance) / f64::from(notches);
            let remaining_notches = new_position.distance / distance_per_notch;
            notches = round_to_i32(
                remaining_notches.clamp(-MAX_NOTCHES_PER_EVENT, MAX_NOTCHES_PER_EVENT),
            );
            position = new_position;
            has_moved = true;
        }
        Ok(has_moved)
    }

    /// Returns the first position that differs from `initial_position`, within `MAX_POLLS`.
    fn wait_for_movement(
        &self,
        initial_position: RelativePosition,
        bar: ScrollBar,
        deadline: Deadline,
    ) -> RetryResult<Option<RelativePosition>> {
        for _ in 0..MAX_POLLS {
            sleep_until_next_poll(deadline)?;
            let position =
                self.measure_position(&self.resolve_element(deadline)?, bar, deadline)?;
            if position != initial_position {
                return Ok(Some(position));
            }
        }
        Ok(None)
    }

    /// Returns the position once two consecutive measurements are equal.
    fn wait_until_stationary(
        &self,
        mut previous_position: RelativePosition,
        bar: ScrollBar,
        deadline: Deadline,
    ) -> RetryResult<RelativePosition> {
        loop {
            let position =
                self.measure_position(&self.resolve_element(deadline)?, bar, deadline)?;
            if position == previous_position {
                return Ok(position);
            }
            sleep_until_next_poll(deadline)?;
            previous_position = position;
        }
    }

    fn measure_position(
        &self,
        element: &ResolvedElement,
        bar: ScrollBar,
        deadline: Deadline,
    ) -> RetryResult<RelativePosition> {
        let snapshot = &element.snapshot;
        let Some(pane_index) = snapshot.tree.find_index(bar.pane_id) else {
            return retry_with_reason("the control's scroll pane no longer exists");
        };
        let all_bounds = self.fetch_bounds(snapshot, &[element.index, pane_index], deadline)?;
        if let [Some(control), Some(pane)] = all_bounds[..] {
            return Ok(RelativePosition::from_bounds(control, pane, bar.is_horizontal));
        }

        let estimate = OrderEstimate::new(&snapshot.tree, element.index, pane_index);
        let mut distance = estimate.distance;
        // A grid lists its children in reverse order.
        let get_start = |bounds: Rect| if bar.is_horizontal { bounds.x } else { bounds.y };
        let outermost_bounds =
            self.fetch_bounds(snapshot, &estimate.outermost_in_view, deadline)?;
        if let [Some(first), Some(last)] = outermost_bounds[..]
            && get_start(first) > get_start(last)
        {
            distance = -distance;
        }
        Ok(RelativePosition {
            direction: distance.total_cmp(&0.0),
            distance,
            pane_node_count: Some(estimate.pane_node_count),
        })
    }
}

fn sleep_until_next_poll(deadline: Deadline) -> RetryResult<()> {
    std::thread::sleep(POLL_INTERVAL);
    if deadline.is_expired() {
        return Err(RetryError::NoResponse("the deadline expired while scrolling".into()));
    }
    Ok(())
}

#[expect(clippy::cast_possible_truncation, reason = "the cast saturates")]
fn round_to_i32(number: f64) -> i32 {
    number.round() as i32
}

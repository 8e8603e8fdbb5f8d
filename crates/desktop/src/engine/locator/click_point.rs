//! Computes the point at which a click reaches a control and no other.

use std::time::{Duration, Instant};

use super::handle::Locator;
use super::resolve::ResolvedElement;
use super::tree_snapshot::TreeSnapshot;
use crate::deadline::{Deadline, RetryResult, retry_with_reason};
use crate::protocol::{Point, Rect, Role, States};

/// A control is stable if its bounds are unchanged after this interval, which exceeds one frame.
const STABILITY_INTERVAL: Duration = Duration::from_millis(17);
/// Two clicks that are at least this far apart never form a double click.
const DOUBLE_CLICK_DISTANCE_PIXELS: i32 = 7;
/// The minimum distance from a control's edge of a click point that is not its centre.
const EDGE_MARGIN_PIXELS: i32 = 2;

/// The position of a control relative to the area in which it can be seen.
#[derive(Clone, Copy, PartialEq)]
pub struct Placement {
    pub bounds: Option<Rect>,
    /// The intersection of the screen, the window and the control's clipping ancestors.
    pub viewport: Option<Rect>,
}

impl Placement {
    pub fn visible_area(self) -> Option<Rect> {
        self.bounds?.intersection(self.viewport?)
    }

    /// Returns whether two thirds of the height and half of the width are visible. A thin strip at
    /// the edge of a list is often covered by the list's header or scroll bar.
    pub fn is_mostly_visible(self) -> bool {
        let (Some(bounds), Some(viewport)) = (self.bounds, self.viewport) else { return false };
        let Some(visible_area) = bounds.intersection(viewport) else { return false };
        visible_area.height * 3 >= bounds.height.min(viewport.height) * 2
            && visible_area.width * 2 >= bounds.width.min(viewport.width)
    }
}

impl Locator {
    /// Fails the attempt unless `element` is in view, uncovered and stable. `offset` is relative to
    /// the element's top left corner.
    pub(super) fn compute_click_point(
        &self,
        element: &ResolvedElement,
        offset: Option<Point>,
        deadline: Deadline,
    ) -> RetryResult<Point> {
        self.ensure_window_active(element, deadline)?;
        if let Some(pixel_text) = &element.pixel_text {
            let bounds = pixel_text.bounds;
            return Ok(offset.map_or(bounds.centre(), |offset| bounds.origin().plus(offset)));
        }

        let node = element.node();
        let placement = self.ensure_in_view(element, deadline)?;
        let measured_at = Instant::now();
        let (Some(bounds), Some(visible_area)) = (placement.bounds, placement.visible_area())
        else {
            return retry_with_reason(format!("{node} is out of view, and cannot be scrolled to"));
        };
        let point = match offset {
            Some(offset) => bounds.origin().plus(offset),
            None => choose_default_point(visible_area, element.snapshot.window_list.pointer),
        };
        self.check_uncovered(element, point, deadline)?;

        std::thread::sleep(STABILITY_INTERVAL.saturating_sub(measured_at.elapsed()));
        if self.fetch_node_bounds(&element.snapshot, element.index, deadline)? != Some(bounds) {
            return retry_with_reason(format!("{node} is moving"));
        }
        Ok(point)
    }

    pub(super) fn fetch_placement(
        &self,
        snapshot: &TreeSnapshot,
        index: usize,
        deadline: Deadline,
    ) -> RetryResult<Placement> {
        let mut indices = vec![index];
        indices.extend(snapshot.get_clipping_ancestors(index));
        let all_bounds = self.fetch_bounds(snapshot, &indices, deadline)?;

        let screen = snapshot.window_list.screen;
        let window_bounds = snapshot.get_window(index)?.bounds;
        let surface_bounds = if snapshot.is_floating(index) { screen } else { window_bounds };
        let mut viewport = surface_bounds.intersection(screen);
        for clip_bounds in all_bounds[1..].iter().flatten() {
            viewport = viewport.and_then(|viewport| viewport.intersection(*clip_bounds));
        }

        let placement = Placement { bounds: all_bounds[0], viewport };
        // A browser clamps the bounds of an offscreen node to the edge of the viewport.
        if snapshot.tree[index].is(States::OFFSCREEN) && placement.visible_area().is_some() {
            return Ok(Placement { bounds: None, viewport });
        }
        Ok(placement)
    }

    /// Fails the attempt if a click at `point` would reach a menu, another window or an unrelated
    /// control.
    fn check_uncovered(
        &self,
        element: &ResolvedElement,
        point: Point,
        deadline: Deadline,
    ) -> RetryResult<()> {
        let ResolvedElement { snapshot, index, .. } = element;
        let tree = &snapshot.tree;
        let node = element.node();
        let window = element.get_window()?;
        let is_floating = snapshot.is_floating(*index);

        let opens_menus = |index: usize| matches!(tree[index].role, Role::MenuBar | Role::Combobox);
        let is_menu_part =
            is_floating || snapshot.get_surface_path(*index).into_iter().any(opens_menus);
        if !is_menu_part && snapshot.window_list.has_open_menu(window) {
            return retry_with_reason("an open menu would receive the click; Escape closes it");
        }

        let Some(topmost) = snapshot.window_list.find_window_at(point) else {
            return retry_with_reason(format!("{node} is not on the screen yet"));
        };
        if topmost.id != window.id {
            if topmost.is_top_level() {
                let covering_window = topmost.short_description();
                return retry_with_reason(format!("{node} is under {covering_window}"));
            }
            if is_floating && topmost.pid() == window.pid() {
                return Ok(());
            }
            return retry_with_reason(format!("{node} is under a menu or a popup"));
        }

        let hit_id = self.driver().hit_test(node.id, point, deadline)?;
        let Some(hit_index) = hit_id.and_then(|id| tree.find_index(id)) else { return Ok(()) };
        if tree.subtree(*index).contains(&hit_index) || tree.subtree(hit_index).contains(index) {
            return Ok(());
        }
        retry_with_reason(format!("{node} is under {}", tree[hit_index]))
    }
}

/// Returns the centre of `area`, or a point next to it if a click there could form a double click
/// with an earlier click at `pointer`.
fn choose_default_point(area: Rect, pointer: Point) -> Point {
    const STEP: i32 = DOUBLE_CLICK_DISTANCE_PIXELS;
    let inner_area = Rect {
        x: area.x + EDGE_MARGIN_PIXELS,
        y: area.y + EDGE_MARGIN_PIXELS,
        width: area.width - 2 * EDGE_MARGIN_PIXELS,
        height: area.height - 2 * EDGE_MARGIN_PIXELS,
    };
    for offset in [(0, 0), (STEP, 0), (-STEP, 0), (0, STEP)] {
        let point = area.centre().plus(offset.into());
        let distance = point.x.abs_diff(pointer.x).max(point.y.abs_diff(pointer.y));
        if inner_area.contains(point) && distance >= STEP.unsigned_abs() {
            return point;
        }
    }
    area.centre()
}

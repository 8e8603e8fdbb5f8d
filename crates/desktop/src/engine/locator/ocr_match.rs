//! Resolves the pixel text step of a selector.

use super::handle::Locator;
use super::resolve::ElementMatch;
use super::tree_snapshot::TreeSnapshot;
use crate::deadline::{Deadline, RetryResult};
use crate::engine::capture::capture_window_area;
use crate::engine::ocr::{find_phrases, recognize_lines};
use crate::engine::search::{resolve_nth, step_after_pixel_text_error};
use crate::engine::selector::SelectorStep;
use crate::protocol::{Point, WindowInfo, WindowList};
use crate::text_match::TextMatch;

impl Locator {
    /// Searches for `text` in screenshots of the nodes at `indices`, and applies `later_steps`.
    pub(super) fn find_pixel_text(
        &self,
        snapshot: &TreeSnapshot,
        indices: &[usize],
        text: &TextMatch,
        later_steps: &[SelectorStep],
        deadline: Deadline,
    ) -> RetryResult<Vec<ElementMatch>> {
        let matcher = text.compile()?;
        let window_list = &snapshot.window_list;
        // Raising each of several windows in turn would never converge.
        let may_raise_window = self.scope.is_single_window();
        let mut matches: Vec<ElementMatch> = Vec::new();
        for (&index, bounds) in indices.iter().zip(self.fetch_bounds(snapshot, indices, deadline)?)
        {
            let window = snapshot.get_window(index)?;
            let Some(area) = bounds.and_then(|bounds| bounds.intersection(window_list.screen))
            else {
                continue;
            };
            let screenshot = if may_raise_window {
                capture_window_area(self.driver(), window, area, window_list, deadline)?
            } else {
                self.driver().capture_screenshot(Some(area), deadline)?
            };
            for phrase in find_phrases(&recognize_lines(&screenshot, deadline)?, &matcher) {
                let centre = phrase.bounds.centre();
                let is_in_window = may_raise_window || is_drawn_by(window, centre, window_list);
                let is_duplicate = matches
                    .iter()
                    .filter_map(|element| element.pixel_text.as_ref())
                    .any(|earlier_phrase| earlier_phrase.bounds.contains(centre));
                if is_in_window && !is_duplicate {
                    matches.push(ElementMatch { index, pixel_text: Some(phrase) });
                }
            }
        }

        for step in later_steps {
            let SelectorStep::Nth(nth) = step else {
                return Err(step_after_pixel_text_error().into());
            };
            matches = match resolve_nth(*nth, matches.len()) {
                Some(match_index) => vec![matches.swap_remove(match_index)],
                None => Vec::new(),
            };
        }
        Ok(matches)
    }
}

/// Returns whether the pixel at `point` belongs to `window`, or to a popup of its process.
fn is_drawn_by(window: &WindowInfo, point: Point, window_list: &WindowList) -> bool {
    let Some(topmost) = window_list.find_window_at(point) else { return true };
    topmost.id == window.id || (!topmost.is_top_level() && topmost.pid() == window.pid())
}

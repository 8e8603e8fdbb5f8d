//! Invariants of selectors, text matching and key parsing, which `scripts/fuzz` tries to violate.

use crate::engine::search::TreeSearch;
use crate::engine::selector::{Filter, Selector, SelectorStep};
use crate::protocol::{
    InputEvent, States, Tree, build_chord_events, build_typing_events, collapse_whitespace,
};
use crate::text_match::TextMatch;

const FORM_OUTLINE: &str = "window Form
 group Billing
  textbox Name !FOCUSED
  button Save
   text Save
 list
  listitem Ünï  code
  listitem Old !HIDDEN";

/// Asserts that matches are visible and in document order, and that a filter and its negation
/// partition them.
pub fn check_selector(selector: &Selector) {
    let tree = Tree::from_outline(FORM_OUTLINE);
    let search = TreeSearch::new(&tree, false);
    let Ok(result) = search.run(&selector.0) else { return };
    assert!(result.indices.is_sorted_by(|left, right| left < right));
    assert!(!result.indices.iter().any(|&index| tree[index].is(States::HIDDEN)));

    let filter = Filter::Has(selector.clone());
    let mut partitioned_indices = Vec::new();
    for filter in [filter.clone(), !filter] {
        let mut steps = selector.0.clone();
        steps.push(SelectorStep::Filter(filter));
        partitioned_indices.extend(search.run(&steps).unwrap().indices);
    }
    partitioned_indices.sort_unstable();
    assert_eq!(partitioned_indices, result.indices);
}

/// Asserts that `text` is matched by itself and by each of its halves, and that pressing or
/// typing it releases every key.
pub fn check_text(text: &str) {
    let (prefix, suffix) = text.split_at(text.floor_char_boundary(text.len() / 2));
    for pattern in [TextMatch::exact(text), prefix.into(), suffix.into()] {
        assert!(pattern.compile().unwrap().matches(text));
    }
    assert_eq!(collapse_whitespace(text), text.split_whitespace().collect::<Vec<_>>().join(" "));

    // Most inputs are not valid key names, which is not a violation.
    for events in [build_chord_events(text), build_typing_events(text)].into_iter().flatten() {
        let mut held_keys = Vec::new();
        for event in events {
            if let InputEvent::Key { key, down: true } = event {
                held_keys.push(key);
            } else {
                assert_eq!(event, InputEvent::Key { key: held_keys.pop().unwrap(), down: false });
            }
        }
        assert!(held_keys.is_empty());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn invariants_hold_for_simple_input() {
        check_selector(&Selector(vec![SelectorStep::Text("save".into())]));
        check_text("Control+Shift+s");
    }

    #[test]
    fn substring_that_ends_in_capital_sigma_matches() {
        check_text("ΟΔΟΣΗΜΑΝ");
    }
}

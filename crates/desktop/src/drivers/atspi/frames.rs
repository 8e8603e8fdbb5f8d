//! Matches an application's top-level objects, its frames, to its X windows.
//!
//! AT-SPI does not report the X window of a frame.

use std::cmp::Reverse;

use super::accessible::{Accessible, AtspiStates, parse_extents};
use super::application::{AppConnection, Toolkit};
use super::cache::ObjectCache;
use super::roles::atspi_role;
use super::walk::{TreeElement, read_properties};
use crate::protocol::{DriverResult, Rect, WindowInfo};

pub struct FrameMatches<'a> {
    /// Sorted by descending score.
    pub matched: Vec<(&'a WindowInfo, TreeElement)>,
    pub unmatched_frames: Vec<TreeElement>,
}

/// Returns the children of the application's root that are visible or showing.
pub fn list_frames(
    connection: &mut AppConnection<'_>,
    cache: &ObjectCache<'_>,
) -> DriverResult<Vec<TreeElement>> {
    let root = connection.app.root.clone();
    let children = root.parse_references(&connection.call(&root, root.children_call())?);
    let all_properties = read_properties(connection, cache, &children.iter().collect::<Vec<_>>())?;
    let mut frames = Vec::new();
    for (object, properties) in children.into_iter().zip(all_properties) {
        if let Some(properties) = properties
            && properties.states.intersects(AtspiStates::VISIBLE | AtspiStates::SHOWING)
        {
            frames.push(TreeElement::new_root(object, properties));
        }
    }
    if connection.toolkit() == Toolkit::Chromium {
        // Chromium exposes its pages only after these calls, by which it detects a screen reader.
        let build_calls = |frame: &Accessible| [frame.attributes_call(), frame.relations_call()];
        connection.call_each(&collect_objects(&frames), build_calls, |_, _| {})?;
    }
    Ok(frames)
}

/// Assigns at most one of `frames` to each of `windows`, greedily by descending score.
pub fn match_frames<'a>(
    connection: &mut AppConnection<'_>,
    frames: Vec<TreeElement>,
    windows: &[&'a WindowInfo],
) -> DriverResult<FrameMatches<'a>> {
    let mut extents = vec![None; frames.len()];
    if frames.len() > 1 || windows.len() > 1 {
        connection.call_each(
            &collect_objects(&frames),
            |frame| [frame.extents_call()],
            |index, [reply]| extents[index] = parse_extents(reply),
        )?;
    }
    let mut candidates = Vec::new();
    for &window in windows {
        candidates.extend((0..frames.len()).map(|frame_index| (window, frame_index)));
    }
    candidates.sort_by_cached_key(|&(window, frame_index)| {
        Reverse(score_match(window, &frames[frame_index], extents[frame_index]))
    });

    let mut remaining_frames: Vec<_> = frames.into_iter().map(Some).collect();
    let mut matched: Vec<(&WindowInfo, _)> = Vec::new();
    for (window, frame_index) in candidates {
        let has_frame = matched.iter().any(|(other, _)| other.id == window.id);
        if !has_frame && let Some(frame) = remaining_frames[frame_index].take() {
            matched.push((window, frame));
        }
    }
    Ok(FrameMatches { matched, unmatched_frames: remaining_frames.into_iter().flatten().collect() })
}

fn score_match(window: &WindowInfo, frame: &TreeElement, extents: Option<Rect>) -> u8 {
    use atspi_role::{MENU, POPUP_MENU, TOOL_TIP, WINDOW};
    let properties = &frame.properties;
    let bounds = window.bounds;
    let has_same_title = properties.name == window.title;
    let is_popup = matches!(properties.role, WINDOW | MENU | POPUP_MENU | TOOL_TIP);
    let has_same_origin = extents.is_some_and(|area| area.origin() == bounds.origin());
    let has_same_size =
        extents.is_some_and(|area| area.width == bounds.width && area.height == bounds.height);
    let has_same_focus = properties.states.contains(AtspiStates::ACTIVE) == window.is_active;
    8 * u8::from(has_same_title)
        + 4 * u8::from(!is_popup)
        + 2 * u8::from(has_same_origin)
        + 2 * u8::from(has_same_size)
        + u8::from(has_same_focus)
}

fn collect_objects(frames: &[TreeElement]) -> Vec<&Accessible> {
    frames.iter().map(|frame| &frame.object).collect()
}

//! Finds the anchors that correct the positions that GTK 4 and Swing report.
//!
//! GTK 4 does not know screen positions. It reports positions relative to a window, and in a
//! popover, positions that are consistent only with each other. Each window and popover is an X
//! window, whose screen position is known.
//!
//! Swing reports the items of a menu as if the menu's origin were that of the menu's title.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::accessible::{Accessible, parse_extents};
use super::application::{AppConnection, Toolkit};
use super::roles::{atspi_role, map_role};
use super::walk::TreeElement;
use crate::drivers::dbus::parse_body;
use crate::protocol::{DriverResult, Rect, WindowId, WindowInfo};

/// The maximum difference in height between a popover and its X window, which includes a shadow.
const MAX_POPOVER_SHADOW_PIXELS: u32 = 24;

/// An object whose screen position is known, and relative to which other objects are positioned.
pub enum PositionAnchor {
    /// `object` is centered in the X window `window`.
    Window { object: Accessible, window: WindowId },
    /// The popup of an open Swing menu.
    SwingMenu(Accessible),
}

/// The geometry of a tree, by element index. Only GTK 4 and Swing have a non-empty layout.
#[derive(Default)]
pub struct TreeLayout {
    extents: Vec<Option<Rect>>,
    anchors: Vec<Option<Rc<PositionAnchor>>>,
}

impl TreeLayout {
    /// `elements` is the tree of `window`, and `popups` are all popups of its application.
    pub fn read(
        connection: &mut AppConnection<'_>,
        elements: &[TreeElement],
        window: &WindowInfo,
        popups: &[&WindowInfo],
    ) -> DriverResult<Self> {
        match connection.toolkit() {
            Toolkit::Gtk4 => {
                let extents = read_mapped_extents(connection, elements)?;
                let anchors = find_gtk4_anchors(elements, &extents, window, popups);
                Ok(Self { extents, anchors })
            }
            Toolkit::Swing => {
                let anchors = elements.iter().map(|element| find_swing_anchor(elements, element));
                Ok(Self { extents: Vec::new(), anchors: anchors.collect() })
            }
            _ => Ok(Self::default()),
        }
    }

    pub fn get_anchor(&self, index: usize) -> Option<&Rc<PositionAnchor>> {
        self.anchors.get(index)?.as_ref()
    }

    pub fn is_unmapped(&self, index: usize) -> bool {
        self.extents.get(index).is_some_and(Option::is_none)
    }

    pub fn is_popover(&self, index: usize, element: &TreeElement) -> bool {
        match self.get_anchor(index).map(Rc::as_ref) {
            Some(PositionAnchor::Window { object, .. }) => {
                element.parent.is_some() && *object == element.object
            }
            _ => false,
        }
    }
}

fn find_swing_anchor(
    elements: &[TreeElement],
    element: &TreeElement,
) -> Option<Rc<PositionAnchor>> {
    let parent = &elements[element.parent?];
    let role = element.properties.role;
    let is_menu_item = role == atspi_role::MENU || map_role(role).is_menu_item();
    if parent.properties.role != atspi_role::POPUP_MENU || !is_menu_item {
        return None;
    }
    Some(Rc::new(PositionAnchor::SwingMenu(parent.object.clone())))
}

/// Anchors each root and each popover to its X window, and other elements to their parent's anchor.
fn find_gtk4_anchors(
    elements: &[TreeElement],
    extents: &[Option<Rect>],
    window: &WindowInfo,
    popups: &[&WindowInfo],
) -> Vec<Option<Rc<PositionAnchor>>> {
    let mut unmatched_popups = popups.to_vec();
    let mut anchors: Vec<Option<_>> = Vec::with_capacity(elements.len());
    for (element, area) in elements.iter().zip(extents) {
        let popup = area.and_then(|area| take_matching_popup(&mut unmatched_popups, element, area));
        let anchor = match (element.parent, popup) {
            (Some(parent), None) => anchors[parent].clone(),
            _ => Some(Rc::new(PositionAnchor::Window {
                object: element.object.clone(),
                window: popup.unwrap_or(window).id,
            })),
        };
        anchors.push(anchor);
    }
    anchors
}

/// If `element` can be a popover, removes and returns a popup that has the size of `area`.
fn take_matching_popup<'a>(
    popups: &mut Vec<&'a WindowInfo>,
    element: &TreeElement,
    area: Rect,
) -> Option<&'a WindowInfo> {
    let can_be_popover = matches!(element.properties.role, atspi_role::MENU | atspi_role::FILLER)
        || element.properties.name.contains("Pop");
    if !can_be_popover {
        return None;
    }
    let index = popups.iter().position(|popup| {
        area.width == popup.bounds.width
            && area.height.abs_diff(popup.bounds.height) <= MAX_POPOVER_SHADOW_PIXELS
    })?;
    Some(popups.remove(index))
}

/// Returns the extents of each GTK 4 element, or `None` for an element that is not mapped.
///
/// A page that is no longer shown keeps its extents, which overlap those of the current page, but
/// contains no point.
fn read_mapped_extents(
    connection: &mut AppConnection<'_>,
    elements: &[TreeElement],
) -> DriverResult<Vec<Option<Rect>>> {
    let objects: Vec<_> = elements.iter().map(|element| &element.object).collect();
    let mut extents = Vec::with_capacity(elements.len());
    connection.call_each(
        &objects,
        |object| [object.extents_call()],
        |_, [reply]| extents.push(parse_extents(reply)),
    )?;

    let overlapping = find_overlapping_siblings(elements, &extents);
    let overlapping_objects: Vec<_> = overlapping.keys().map(|&index| objects[index]).collect();
    let calls =
        overlapping.iter().map(|(&index, area)| objects[index].contains_call(area.centre()));
    let replies = connection.call_all(&overlapping_objects, calls)?;
    for (&index, reply) in overlapping.keys().zip(replies) {
        if parse_body(&reply) == Some(false) {
            extents[index] = None;
        }
    }
    Ok(extents)
}

/// Returns the index and extents of each element that overlaps its previous or next sibling.
fn find_overlapping_siblings(
    elements: &[TreeElement],
    extents: &[Option<Rect>],
) -> BTreeMap<usize, Rect> {
    let mut overlapping = BTreeMap::new();
    for element in elements {
        let siblings: Vec<_> =
            element.children.iter().filter_map(|&index| Some((index, extents[index]?))).collect();
        for &[(first, first_area), (second, second_area)] in siblings.array_windows() {
            if first_area.intersection(second_area).is_some() {
                overlapping.insert(first, first_area);
                overlapping.insert(second, second_area);
            }
        }
    }
    overlapping
}

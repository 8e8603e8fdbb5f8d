//! Converts between the positions that toolkits report and screen positions.

use std::rc::Rc;

use zbus::OwnedObjectPath;

use super::accessible::{Accessible, interface, parse_extents, parse_property};
use super::application::{AppConnection, Toolkit};
use super::client::AtspiClient;
use super::layout::PositionAnchor;
use super::window_trees::CachedElement;
use crate::drivers::x11::{XDisplay, to_x_window};
use crate::protocol::{DriverError, DriverResult, NodeId, Point, Rect};

impl AtspiClient {
    pub fn read_bounds(
        &mut self,
        ids: &[NodeId],
        display: &XDisplay,
    ) -> DriverResult<Vec<Option<Rect>>> {
        let mut all_bounds = self.query_nodes(
            ids,
            |object, _| [object.extents_call()],
            |[reply]| parse_extents(reply),
        )?;
        // Consecutive nodes usually have the same anchor.
        let mut previous_anchor = None;
        let mut offset = Point::default();
        for (id, bounds) in ids.iter().zip(&mut all_bounds) {
            let Some(element @ CachedElement { anchor: Some(anchor), .. }) = self.find_element(*id)
            else {
                continue;
            };
            if previous_anchor.as_ref().is_none_or(|previous| !Rc::ptr_eq(previous, anchor)) {
                previous_anchor = Some(Rc::clone(anchor));
                let element = element.clone();
                offset = self.read_screen_offset(&element, display)?;
            }
            *bounds = bounds.map(|bounds| bounds.translate(offset));
        }
        Ok(all_bounds)
    }

    /// Returns the node at `point` in the window of `near`, if the toolkit is GTK 4 or Chromium.
    ///
    /// The hit tests of other toolkits compare only bounds, and ignore which control is on top.
    pub fn hit_test(
        &mut self,
        near: NodeId,
        point: Point,
        display: &XDisplay,
    ) -> DriverResult<Option<NodeId>> {
        let element = self.get_element(near)?;
        let offset = self.read_screen_offset(&element, display)?;
        let mut connection = self.get_connection(&element)?;
        if !matches!(connection.toolkit(), Toolkit::Gtk4 | Toolkit::Chromium) {
            return Ok(None);
        }
        let toolkit_point = point.plus(Point { x: -offset.x, y: -offset.y });
        let frame = &element.frame;
        let reply = connection.call(frame, frame.hit_test_call(toolkit_point))?;
        Ok(frame.parse_reference(&reply).map(|object| object.node_id()))
    }

    /// Returns the screen position of `element` minus the position that its toolkit reports.
    fn read_screen_offset(
        &mut self,
        element: &CachedElement,
        display: &XDisplay,
    ) -> DriverResult<Point> {
        let Some(anchor) = element.anchor.as_deref() else { return Ok(Point::default()) };
        let mut connection = self.get_connection(element)?;
        let (actual, reported) = match anchor {
            PositionAnchor::Window { object, window } => {
                let window_bounds = display.read_window_bounds(to_x_window(*window)?)?;
                (window_bounds.centre(), read_extents(&mut connection, object)?.centre())
            }
            PositionAnchor::SwingMenu(popup) => {
                // The `Parent` property of a menu item is the menu's title, not the popup.
                let item = &element.object;
                let reply =
                    connection.call(item, item.property_call(interface::ACCESSIBLE, "Parent"))?;
                let (bus_name, path): (String, OwnedObjectPath) =
                    parse_property(&reply).ok_or(DriverError::NotFound)?;
                let title = popup
                    .resolve_reference(&(&bus_name, path.as_ref()))
                    .ok_or(DriverError::NotFound)?;
                let popup_extents = read_extents(&mut connection, popup)?;
                (popup_extents.origin(), read_extents(&mut connection, &title)?.origin())
            }
        };
        Ok(Point { x: actual.x - reported.x, y: actual.y - reported.y })
    }
}

fn read_extents(connection: &mut AppConnection<'_>, object: &Accessible) -> DriverResult<Rect> {
    parse_extents(&connection.call(object, object.extents_call())?).ok_or(DriverError::NotFound)
}

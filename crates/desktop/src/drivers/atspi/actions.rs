//! Reads and changes the contents of controls.

use std::time::{Duration, Instant};

use zbus::Variant;

use super::accessible::{Accessible, interface, parse_property};
use super::application::{AppConnection, Toolkit};
use super::client::AtspiClient;
use super::password_fields::{build_text_calls, parse_masked_text};
use crate::drivers::dbus::parse_body;
use crate::protocol::{DriverError, DriverResult, NodeAction, NodeId, Range};

/// The names that toolkits give a control's default action, in order of preference.
///
/// The index of the default action varies.
const DEFAULT_ACTION_NAMES: &[&str] = &[
    "click",
    "press",
    "toggle",
    "activate",
    "jump",
    "check",
    "uncheck",
    "select",
    "open",
    "showmenu",
    "togglepopup",
    "dodefault",
];
const MAX_ACTION_COUNT: i32 = 64;
/// An action that takes longer has opened a modal dialog, and returns when the dialog closes.
const ACTION_REPLY_TIMEOUT: Duration = Duration::from_millis(250);
/// `ATSPI_SCROLL_ANYWHERE`
const SCROLL_ANYWHERE: u32 = 6;
/// Marks the position of a control that is embedded in a text.
const OBJECT_REPLACEMENT_CHARACTER: char = '\u{fffc}';

impl AtspiClient {
    pub fn read_texts(&mut self, ids: &[NodeId]) -> DriverResult<Vec<Option<String>>> {
        let build_calls = |object: &Accessible, toolkit| match toolkit {
            Toolkit::Gtk4 => build_text_calls(object),
            _ => [object.method_call(interface::TEXT, "GetText", &(0, -1)), None],
        };
        self.query_nodes(ids, build_calls, |replies| {
            if let Some(masked_text) = parse_masked_text(replies) {
                return Some(masked_text);
            }
            let text: String = parse_body(&replies[0])?;
            Some(text.replace(OBJECT_REPLACEMENT_CHARACTER, ""))
        })
    }

    pub fn read_ranges(&mut self, ids: &[NodeId]) -> DriverResult<Vec<Option<Range>>> {
        let build_calls = |object: &Accessible, _| {
            ["CurrentValue", "MinimumValue", "MaximumValue"]
                .map(|property| object.property_call(interface::VALUE, property))
        };
        self.query_nodes(ids, build_calls, |replies| {
            Range::from_parts(replies.each_ref().map(parse_property))
        })
    }

    /// Returns whether the control supports `action`.
    pub fn perform_node_action(&mut self, id: NodeId, action: &NodeAction) -> DriverResult<bool> {
        let element = self.get_element(id)?;
        let mut connection = self.get_connection(&element)?;
        let object = &element.object;
        let call = match action {
            NodeAction::Invoke => return invoke_default_action(&mut connection, object),
            NodeAction::Focus => object.method_call(interface::COMPONENT, "GrabFocus", &()),
            NodeAction::SetText(text) => return set_text(&mut connection, object, text),
            // Swing reports success, but does not change the value.
            NodeAction::SetValue(_) if connection.toolkit() == Toolkit::Swing => return Ok(false),
            NodeAction::SetValue(value) => {
                let arguments = (interface::VALUE, "CurrentValue", Variant::from(*value));
                object.method_call(interface::PROPERTIES, "Set", &arguments)
            }
            NodeAction::ScrollIntoView => {
                object.method_call(interface::COMPONENT, "ScrollTo", &SCROLL_ANYWHERE)
            }
        };
        let reply = connection.call(object, call)?;
        Ok(reply.is_some() && parse_body(&reply) != Some(false))
    }
}

/// Replaces the text of `field`, and moves the caret to the end as typing would.
fn set_text(
    connection: &mut AppConnection<'_>,
    field: &Accessible,
    text: &str,
) -> DriverResult<bool> {
    let call = field.method_call(interface::EDITABLE_TEXT, "SetTextContents", &text);
    if parse_body(&connection.call(field, call)?) != Some(true) {
        return Ok(false);
    }
    let length = match connection.toolkit() {
        Toolkit::Qt | Toolkit::Swing => text.encode_utf16().count(),
        _ => text.chars().count(),
    };
    let caret_offset = i32::try_from(length).unwrap_or(0);
    connection.call(field, field.method_call(interface::TEXT, "SetCaretOffset", &caret_offset))?;
    Ok(true)
}

fn invoke_default_action(
    connection: &mut AppConnection<'_>,
    object: &Accessible,
) -> DriverResult<bool> {
    let Some(action_index) = find_default_action(connection, object)? else { return Ok(false) };

    // GTK 3 does not read from the connection that invoked an action while a modal dialog that the
    // action opened is running.
    let mut temporary_connection = connection.open_peer_connection()?;
    let bus = match &mut temporary_connection {
        Some(peer) if object.bus_name == connection.app.root.bus_name => peer,
        _ => &mut *connection.bus,
    };
    let deadline = connection.deadline.min(Instant::now() + ACTION_REPLY_TIMEOUT);
    match bus.call(object.method_call(interface::ACTION, "DoAction", &action_index), deadline) {
        Ok(reply) => Ok(parse_body(&reply) != Some(false)),
        // The action has opened a modal dialog, or has made the application exit.
        Err(DriverError::NoResponse | DriverError::NotFound) => Ok(true),
        Err(error) => Err(error),
    }
}

/// Returns the index of the action of `object` whose name is first in [`DEFAULT_ACTION_NAMES`].
fn find_default_action(
    connection: &mut AppConnection<'_>,
    object: &Accessible,
) -> DriverResult<Option<i32>> {
    // `GetActions` would return localized names.
    let reply = connection.call(object, object.property_call(interface::ACTION, "NActions"))?;
    let action_count = parse_property::<i32>(&reply).unwrap_or(0).min(MAX_ACTION_COUNT);
    let calls =
        (0..action_count).map(|index| object.method_call(interface::ACTION, "GetName", &index));
    let names: Vec<_> = connection
        .call_all(&[object], calls)?
        .iter()
        .map(|reply| parse_body::<String>(reply).unwrap_or_default().to_lowercase())
        .collect();
    for default_name in DEFAULT_ACTION_NAMES {
        if let Some((index, _)) = (0..).zip(&names).find(|(_, name)| name == default_name) {
            return Ok(Some(index));
        }
    }
    Ok(None)
}

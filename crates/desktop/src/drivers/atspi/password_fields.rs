//! Detects GTK 4 fields that mask their text.
//!
//! GTK 4.8 returns the clear text of such a field, and does not always give the field the password
//! role. It takes a line of text from the rendered layout, however, so that line consists of mask
//! characters.

use super::accessible::{Accessible, interface};
use super::application::AppConnection;
use crate::drivers::dbus::{MethodCall, MethodReply, parse_body};
use crate::protocol::{DriverResult, Node, Role, States};

/// `ATSPI_TEXT_GRANULARITY_LINE`
const LINE_GRANULARITY: u32 = 3;

/// Builds the calls for the text of `field`, and for its first line as rendered.
pub fn build_text_calls(field: &Accessible) -> [MethodCall; 2] {
    // GTK 4 returns no text for the conventional end offset, -1.
    [
        field.method_call(interface::TEXT, "GetText", &(0, i32::MAX)),
        field.method_call(interface::TEXT, "GetStringAtOffset", &(0, LINE_GRANULARITY)),
    ]
}

/// Returns the rendered text, if the replies to [`build_text_calls`] show that the text is masked.
pub fn parse_masked_text([text_reply, line_reply]: &[MethodReply; 2]) -> Option<String> {
    let text: String = parse_body(text_reply)?;
    let (rendered, _start, _end): (String, i32, i32) = parse_body(line_reply)?;
    let mask_character = rendered.chars().next()?;
    let is_masked = rendered != text && rendered.chars().eq(text.chars().map(|_| mask_character));
    is_masked.then_some(rendered)
}

/// Sets [`States::PASSWORD`] on masked fields. `objects[index]` is the object of `nodes[index]`.
pub fn mark_password_fields(
    connection: &mut AppConnection<'_>,
    nodes: &mut [Node],
    objects: &[&Accessible],
) -> DriverResult<()> {
    let is_candidate =
        |node: &Node| node.role == Role::Textbox && !node.is(States::PASSWORD | States::MULTILINE);
    let field_indices: Vec<_> =
        (0..nodes.len()).filter(|&index| is_candidate(&nodes[index])).collect();
    let fields: Vec<_> = field_indices.iter().map(|&index| objects[index]).collect();
    connection.call_each(&fields, build_text_calls, |index, replies| {
        let is_masked = parse_masked_text(replies).is_some();
        nodes[field_indices[index]].states.set(States::PASSWORD, is_masked);
    })
}

//! Reads and operates controls through UI Automation.

use std::time::Instant;

use belljar_common::LogError;
use belljar_sys::windows::automation::{AutomationClient, AutomationElement, ElementAction};
use belljar_sys::windows::window::WindowHandle;

use super::control::{Control, ReadContext};
use super::conversions::{to_nonempty_rect, to_window_id};
use super::model::automation::{AncestorContext, ElementProperties, map_element};
use super::model::automation_ids::property;
use super::model::numbers::round_to_integer;
use super::model::tree_walk::flatten_tree;
use super::timeouts::{run_possibly_modal_action, time_until};
use crate::protocol::{DriverResult, Node, NodeAction, NodeId, Point, Range, Rect, WindowId};

/// An element that the tree walk has not visited yet.
struct PendingElement {
    element: AutomationElement,
    ancestors: AncestorContext,
    /// Derived from the parent's id and the element's index. Used if it has no runtime id.
    fallback_id: NodeId,
}

pub fn find_node_at(client: &AutomationClient, point: Point) -> Option<NodeId> {
    let element = client.element_at(point.x, point.y).log_error("find the element at a point")?;
    let runtime_id =
        element.get_current_property(property::RUNTIME_ID).log_error("read a runtime id")?;
    to_node_id(&runtime_id.to_numbers())
}

pub fn read_tree(
    client: &AutomationClient,
    window: WindowHandle,
    context: &mut ReadContext<'_>,
) -> DriverResult<Vec<Node>> {
    client.set_timeout(time_until(context.deadline));
    let root = PendingElement {
        element: client.fetch_tree(window)?,
        ancestors: AncestorContext::default(),
        fallback_id: NodeId::from_key(window),
    };
    flatten_tree(root, context.query.max_depth, |pending| {
        Ok(visit_element(pending, window, context))
    })
}

fn visit_element(
    pending: PendingElement,
    window: WindowHandle,
    context: &mut ReadContext<'_>,
) -> Option<(Node, Vec<PendingElement>)> {
    let PendingElement { element, ancestors, fallback_id } = pending;
    // A dialog has its own tree, but UI Automation also lists it as a child of its owner.
    if let Some(handle) = element.get_integer(property::WINDOW_HANDLE) {
        let window_id = WindowId(handle.cast_unsigned() & 0xFFFF_FFFF);
        if window_id != to_window_id(window) && context.top_level_windows.contains(&window_id) {
            return None;
        }
    }
    let mapped = map_element(&element, ancestors)?;
    let id = to_node_id(&element.get_numbers(property::RUNTIME_ID)).unwrap_or(fallback_id);
    let mut node = Node::new(id, 0, mapped.role, element.get_string(property::NAME), mapped.states);
    if mapped.role.is_labelable()
        && let Some(label) = read_label(&element)
    {
        if node.name.is_empty() {
            node.name = label;
        } else if label != node.name {
            node.label = Some(label);
        }
    }
    if context.query.include_test_ids {
        node.test_id =
            Some(element.get_string(property::AUTOMATION_ID)).filter(|test_id| !test_id.is_empty());
    }
    let mut children = Vec::new();
    for (index, child) in (0_u32..).zip(element.get_children()) {
        children.push(PendingElement {
            element: child,
            ancestors: mapped.child_context,
            fallback_id: NodeId::from_key((id, index)),
        });
    }
    // An open menu occurs twice: below its menu item, and as a popup window.
    context.register_control(&node, element).then_some((node, children))
}

/// A runtime id is the same for every client.
fn to_node_id(runtime_id: &[f64]) -> Option<NodeId> {
    if runtime_id.is_empty() {
        return None;
    }
    let parts: Vec<_> = runtime_id.iter().copied().map(round_to_integer).collect();
    Some(NodeId::from_key(parts))
}

fn read_label(element: &AutomationElement) -> Option<String> {
    let label = element.cached_label()?;
    label.get_current_property(property::NAME).log_error("read the name of a label")?.to_text()
}

/// Performs the first of the primary actions that `element` supports.
fn invoke_element(element: &AutomationElement) -> DriverResult<bool> {
    for action in
        [ElementAction::Invoke, ElementAction::Toggle, ElementAction::Select, ElementAction::Expand]
    {
        if element.perform_action(&action)? {
            return Ok(true);
        }
    }
    let result = element.perform_action(&ElementAction::DoDefaultAction);
    Ok(result.log_error("perform the default action").unwrap_or(false))
}

impl ElementProperties for AutomationElement {
    fn get_numbers(&self, property: i32) -> Vec<f64> {
        self.get_cached_property(property).to_numbers()
    }

    fn get_string(&self, property: i32) -> String {
        self.get_cached_property(property).to_text().unwrap_or_default()
    }

    fn get_children(&self) -> Vec<Self> {
        self.cached_children()
    }
}

impl Control for AutomationElement {
    fn read_bounds(&self, _: Instant) -> DriverResult<Option<Rect>> {
        let numbers = self.get_current_property(property::BOUNDS)?.to_numbers();
        let Ok(bounds) = <[f64; 4]>::try_from(numbers) else { return Ok(None) };
        Ok(to_nonempty_rect(bounds.map(|number| round_to_integer(number).try_into().unwrap_or(0))))
    }

    fn read_text(&self, _: Instant) -> DriverResult<Option<String>> {
        // A password field may return an error instead of an empty value.
        let value =
            self.get_current_property(property::VALUE).log_error("read the value of an element");
        let text = match value.and_then(|value| value.to_text()) {
            Some(text) => Some(text),
            None if self.is_true(property::IS_PASSWORD) => None,
            None => self.get_document_text()?,
        };
        // A rich edit control ends its lines with a bare carriage return.
        Ok(text.map(|text| text.replace("\r\n", "\n").replace('\r', "\n")))
    }

    fn read_range(&self, _: Instant) -> DriverResult<Option<Range>> {
        let read_number =
            |property| self.get_current_property(property).map(|value| value.to_numbers().pop());
        Ok(Range::from_parts([
            read_number(property::RANGE_VALUE)?,
            read_number(property::RANGE_MINIMUM)?,
            read_number(property::RANGE_MAXIMUM)?,
        ]))
    }

    fn perform_node_action(&self, action: &NodeAction, deadline: Instant) -> DriverResult<bool> {
        let element_action = match action {
            NodeAction::Focus => ElementAction::SetFocus,
            NodeAction::ScrollIntoView => ElementAction::ScrollIntoView,
            NodeAction::SetText(text) => ElementAction::SetText(text.clone()),
            NodeAction::SetValue(number) => ElementAction::SetNumber(*number),
            NodeAction::Invoke => {
                let element = self.clone();
                return run_possibly_modal_action(deadline, move || invoke_element(&element));
            }
        };
        Ok(self.perform_action(&element_action)?)
    }
}

//! Reads and operates controls through window handles and messages.
//!
//! This is the fallback for a window in which UI Automation finds no controls.

use std::time::Instant;

use belljar_sys::windows::message::WindowMessage;
use belljar_sys::windows::window::WindowHandle;

use super::control::{Control, ReadContext};
use super::conversions::to_nonempty_rect;
use super::list_items::{self, ListItem};
use super::model::numbers::round_to_integer;
use super::model::tree_walk::{flatten_tree, name_fields_from_labels};
use super::model::window_classes::{ControlClass, strip_mnemonics};
use crate::protocol::{
    DriverError, DriverResult, Node, NodeAction, NodeId, Range, Rect, Role, States,
};

const BST_CHECKED: i32 = 1;
const BST_INDETERMINATE: i32 = 2;
const TB_THUMBPOSITION: usize = 4;
const TB_ENDTRACK: usize = 8;
const TBS_VERT: u32 = 0x2;

/// A control that the tree walk has not visited yet.
enum PendingControl {
    Window { window: WindowHandle, inherited_states: States },
    Item { node: Node, item: ListItem },
}

struct HandleControl {
    window: WindowHandle,
    class: ControlClass,
}

/// Returns the id of `window`, or of its tab or row at `item_index`.
pub fn get_node_id(window: WindowHandle, item_index: Option<u32>) -> NodeId {
    NodeId::from_key((window, item_index))
}

/// Fails if `window` has been destroyed or its program is hung.
pub fn check_responsive(window: WindowHandle, deadline: Instant) -> DriverResult<()> {
    match window.send_message(WindowMessage::Null, 0, 0, deadline).map_err(DriverError::from) {
        Err(error @ (DriverError::NotFound | DriverError::NoResponse)) => Err(error),
        // A window that this process may not send messages to can still be read.
        _ => Ok(()),
    }
}

pub fn read_tree(root: WindowHandle, context: &mut ReadContext<'_>) -> DriverResult<Vec<Node>> {
    let focused_window = root.focused_control();
    let pending_root = PendingControl::Window { window: root, inherited_states: States::empty() };
    let mut nodes = flatten_tree(pending_root, context.query.max_depth, |pending| match pending {
        PendingControl::Item { node, item } => {
            Ok(context.register_control(&node, item).then_some((node, Vec::new())))
        }
        PendingControl::Window { window, inherited_states } => {
            let control = HandleControl::new(window);
            let mut node = control.read_node(context.deadline)?;
            node.states |= inherited_states;
            node.states.set(States::FOCUSED, focused_window == Some(window));
            if context.query.include_test_ids {
                node.test_id = Some(window.control_id().to_string());
            }
            // The engine handles a window that a modal dialog has disabled as a whole.
            let child_states =
                if window == root { States::empty() } else { node.states & States::DISABLED };
            let children = control.list_children(child_states, context)?;
            Ok(context.register_control(&node, control).then_some((node, children)))
        }
    })?;
    name_fields_from_labels(&mut nodes);
    Ok(nodes)
}

impl HandleControl {
    fn new(window: WindowHandle) -> Self {
        Self { window, class: ControlClass::from_name(&window.class_name()) }
    }

    fn read_node(&self, deadline: Instant) -> DriverResult<Node> {
        let style = self.window.style();
        let role = self.class.map_role(style);
        let has_name =
            self.class.is_named_by_window_text() && !matches!(role, Role::Img | Role::Separator);
        let name = if has_name {
            strip_mnemonics(&self.window.get_text(deadline)?)
        } else {
            String::new()
        };
        let send_query = |message| self.window.send_message(message, 0, 0, deadline);
        let mut states = self.class.map_states(style);
        states |= match role {
            Role::Checkbox | Role::Radio => match send_query(WindowMessage::ButtonGetCheck)? {
                BST_CHECKED => States::CHECKED,
                BST_INDETERMINATE => States::MIXED,
                _ => States::empty(),
            },
            Role::Combobox if send_query(WindowMessage::ComboGetDroppedState)? != 0 => {
                States::EXPANDED
            }
            _ => States::empty(),
        };
        Ok(Node::new(get_node_id(self.window, None), 0, role, name, states))
    }

    fn list_children(
        &self,
        inherited_states: States,
        context: &ReadContext<'_>,
    ) -> DriverResult<Vec<PendingControl>> {
        let mut children = Vec::new();
        let items = list_items::read_items(
            self.window,
            self.class,
            context.query.max_rows,
            context.deadline,
        )?;
        for (item, summary) in items {
            let id = get_node_id(self.window, Some(item.index));
            let mut node =
                Node::new(id, 0, summary.role, summary.name, summary.states | inherited_states);
            node.unread_before = summary.skipped_row_count;
            children.push(PendingControl::Item { node, item });
        }
        children.extend(
            self.window
                .children()
                .map(|window| PendingControl::Window { window, inherited_states }),
        );
        if self.class == ControlClass::ComboBox
            && let Some(list) = self.window.drop_down_list()
            && list.parent() != Some(self.window)
        {
            children
                .push(PendingControl::Window { window: list, inherited_states: States::FLOATS });
        }
        Ok(children)
    }

    fn set_slider_position(&self, value: f64, deadline: Instant) -> DriverResult<()> {
        let slider = self.window;
        let requested_position = round_to_integer(value).try_into().unwrap_or(0);
        slider.send_message(WindowMessage::SliderSetPosition, 1, requested_position, deadline)?;

        // A slider notifies its parent only of user input, so the notifications are sent here.
        let position = slider.send_message(WindowMessage::SliderGetPosition, 0, 0, deadline)?;
        let is_vertical = slider.style() & TBS_VERT != 0;
        let message = if is_vertical {
            WindowMessage::VerticalScroll
        } else {
            WindowMessage::HorizontalScroll
        };
        let parent = slider.parent().ok_or(DriverError::NotFound)?;
        for notification in [TB_THUMBPOSITION | low_word(position) << 16, TB_ENDTRACK] {
            parent.send_message(message, notification, to_lparam(slider), deadline)?;
        }
        Ok(())
    }

    /// `BM_CLICK` requires an active window, so a push button's command is posted to its parent.
    fn click_button(&self) -> DriverResult<()> {
        let button = self.window;
        if self.class.map_role(button.style()) == Role::Button {
            let parent = button.parent().ok_or(DriverError::NotFound)?;
            parent.post_message(
                WindowMessage::Command,
                low_word(button.control_id()),
                to_lparam(button),
            )?;
        } else {
            button.post_message(WindowMessage::ButtonClick, 0, 0)?;
        }
        Ok(())
    }
}

fn low_word(value: i32) -> usize {
    value.cast_unsigned() as usize & 0xFFFF
}

fn to_lparam(window: WindowHandle) -> isize {
    window.0.cast_signed() as isize
}

impl Control for HandleControl {
    fn read_bounds(&self, _: Instant) -> DriverResult<Option<Rect>> {
        Ok(self.window.outer_bounds().and_then(to_nonempty_rect))
    }

    fn read_text(&self, deadline: Instant) -> DriverResult<Option<String>> {
        let is_password = self.class.map_states(self.window.style()).contains(States::PASSWORD);
        if is_password || !matches!(self.class, ControlClass::Edit | ControlClass::ComboBox) {
            return Ok(None);
        }
        Ok(Some(self.window.get_text(deadline)?.replace("\r\n", "\n")))
    }

    fn read_range(&self, deadline: Instant) -> DriverResult<Option<Range>> {
        let read_number =
            |message, wparam| self.window.send_message(message, wparam, 0, deadline).map(f64::from);
        Ok(match self.class {
            ControlClass::Slider => Some(Range {
                value: read_number(WindowMessage::SliderGetPosition, 0)?,
                minimum: read_number(WindowMessage::SliderGetMinimum, 0)?,
                maximum: read_number(WindowMessage::SliderGetMaximum, 0)?,
            }),
            ControlClass::ProgressBar => Some(Range {
                value: read_number(WindowMessage::ProgressGetPosition, 0)?,
                minimum: read_number(WindowMessage::ProgressGetRange, 1)?,
                maximum: read_number(WindowMessage::ProgressGetRange, 0)?,
            }),
            _ => None,
        })
    }

    fn perform_node_action(&self, action: &NodeAction, deadline: Instant) -> DriverResult<bool> {
        match (action, self.class) {
            (NodeAction::Focus, _) => {
                let Some(attachment) = self.window.attach_input() else { return Ok(false) };
                attachment.set_focus(self.window);
            }
            (NodeAction::Invoke, ControlClass::Button) => self.click_button()?,
            (NodeAction::SetValue(value), ControlClass::Slider) => {
                self.set_slider_position(*value, deadline)?;
            }
            (NodeAction::SetText(text), ControlClass::Edit) => {
                self.window
                    .replace_text(&text.replace("\r\n", "\n").replace('\n', "\r\n"), deadline)?;
            }
            (NodeAction::SetText(_), ControlClass::ComboBox) => {
                let mut children = self.window.children().map(Self::new);
                let Some(edit) = children.find(|child| child.class == ControlClass::Edit) else {
                    return Ok(false);
                };
                return edit.perform_node_action(action, deadline);
            }
            _ => return Ok(false),
        }
        Ok(true)
    }
}

//! The tabs and rows of the common controls, which have no window handles.

use std::io;
use std::time::Instant;

use belljar_sys::windows::message::WindowMessage;
use belljar_sys::windows::remote_buffer::RemoteBuffer;
use belljar_sys::windows::window::WindowHandle;

use super::control::Control;
use super::conversions::to_nonempty_rect;
use super::model::struct_layouts::{BUFFER_BYTES, ItemStruct, decode_edges, decode_text};
use super::model::tree_walk::select_rows;
use super::model::window_classes::{ControlClass, has_string_items, strip_mnemonics};
use crate::protocol::{DriverResult, NodeAction, Range, Rect, Role, States};

const LVIS_SELECTED: isize = 0x2;
/// Selects the rectangle of a row's label, which accepts clicks in every style of list view.
const LVIR_LABEL: u8 = 2;

/// An item of a tab control, a list box or a list view.
pub struct ListItem {
    owner: WindowHandle,
    owner_class: ControlClass,
    pub index: u32,
}

/// The data for the tree node of a [`ListItem`].
pub struct ItemSummary {
    pub role: Role,
    pub name: String,
    pub states: States,
    /// The number of unread rows between the previous item and this item.
    pub skipped_row_count: u32,
}

/// Reads the items of `owner`. The result is empty if `owner_class` has no items.
pub fn read_items(
    owner: WindowHandle,
    owner_class: ControlClass,
    max_rows: u32,
    deadline: Instant,
) -> DriverResult<Vec<(ListItem, ItemSummary)>> {
    let (count_message, top_index_message, role) = match owner_class {
        ControlClass::TabControl => {
            (WindowMessage::TabGetItemCount, WindowMessage::Null, Role::Tab)
        }
        ControlClass::ListBox => {
            (WindowMessage::ListGetCount, WindowMessage::ListGetTopIndex, Role::Option)
        }
        ControlClass::ListView => {
            (WindowMessage::ListViewGetItemCount, WindowMessage::ListViewGetTopIndex, Role::Option)
        }
        _ => return Ok(Vec::new()),
    };
    let read_number = |message| {
        owner.send_message(message, 0, 0, deadline).map(|number| u32::try_from(number).unwrap_or(0))
    };
    let item_count = read_number(count_message)?;
    let top_index = read_number(top_index_message)?;
    // The system copies the text of a list box between processes, but not that of the other two.
    let mut buffer =
        if owner_class == ControlClass::ListBox { None } else { Some(RemoteBuffer::new(owner)?) };

    let mut items = Vec::new();
    for (index, skipped_row_count) in select_rows(item_count, max_rows, top_index) {
        let item = ListItem { owner, owner_class, index };
        let mut states = States::SELECTABLE;
        states.set(States::SELECTED, item.is_selected(deadline)?);
        let name = match &mut buffer {
            Some(buffer) => item.read_name_through_buffer(buffer, deadline)?,
            None => item.read_list_box_name(deadline)?,
        };
        items.push((item, ItemSummary { role, name, states, skipped_row_count }));
    }
    Ok(items)
}

impl ListItem {
    fn wparam(&self) -> usize {
        self.index as usize
    }

    fn send_item_message(
        &self,
        message: WindowMessage,
        lparam: isize,
        deadline: Instant,
    ) -> io::Result<i32> {
        self.owner.send_message(message, self.wparam(), lparam, deadline)
    }

    fn is_selected(&self, deadline: Instant) -> io::Result<bool> {
        Ok(match self.owner_class {
            ControlClass::TabControl => {
                let selected_index =
                    self.owner.send_message(WindowMessage::TabGetSelection, 0, 0, deadline)?;
                u32::try_from(selected_index) == Ok(self.index)
            }
            ControlClass::ListView => {
                self.send_item_message(
                    WindowMessage::ListViewGetItemState,
                    LVIS_SELECTED,
                    deadline,
                )? != 0
            }
            _ => self.send_item_message(WindowMessage::ListGetSelected, 0, deadline)? > 0,
        })
    }

    fn read_list_box_name(&self, deadline: Instant) -> io::Result<String> {
        if !has_string_items(self.owner.style()) {
            return Ok(String::new());
        }
        self.owner.get_list_item_text(self.wparam(), deadline)
    }

    fn read_name_through_buffer(
        &self,
        buffer: &mut RemoteBuffer,
        deadline: Instant,
    ) -> io::Result<String> {
        let is_tab = self.owner_class == ControlClass::TabControl;
        let (message, item_struct) = if is_tab {
            (WindowMessage::TabGetItem, ItemStruct::Tab)
        } else {
            (WindowMessage::ListViewGetItemText, ItemStruct::ListViewRow)
        };
        let mut bytes = item_struct.encode_text_request(buffer.address(), buffer.is_32_bit());
        buffer.send_message(message, self.wparam(), &mut bytes, deadline)?;
        let text = decode_text(&bytes);
        Ok(if is_tab { strip_mnemonics(&text) } else { text })
    }

    /// Returns the left, top, right and bottom edges, in the owner's client coordinates.
    fn read_edges(&self, deadline: Instant) -> io::Result<[i32; 4]> {
        let message = match self.owner_class {
            ControlClass::TabControl => WindowMessage::TabGetItemRect,
            ControlClass::ListView => WindowMessage::ListViewGetItemRect,
            _ => return self.owner.get_list_item_edges(self.wparam(), deadline),
        };
        let mut bytes = [0; BUFFER_BYTES];
        bytes[0] = LVIR_LABEL;
        RemoteBuffer::new(self.owner)?.send_message(
            message,
            self.wparam(),
            &mut bytes,
            deadline,
        )?;
        Ok(decode_edges(&bytes))
    }
}

impl Control for ListItem {
    fn read_bounds(&self, deadline: Instant) -> DriverResult<Option<Rect>> {
        let [left, top, right, bottom] = self.read_edges(deadline)?;
        let client_rect =
            to_nonempty_rect([left, top, right.saturating_sub(left), bottom.saturating_sub(top)]);
        Ok(client_rect.map(|rect| rect.translate(self.owner.client_origin().into())))
    }

    fn read_text(&self, _: Instant) -> DriverResult<Option<String>> {
        Ok(None)
    }

    fn read_range(&self, _: Instant) -> DriverResult<Option<Range>> {
        Ok(None)
    }

    fn perform_node_action(&self, action: &NodeAction, deadline: Instant) -> DriverResult<bool> {
        let message = match (action, self.owner_class) {
            (NodeAction::Invoke, ControlClass::TabControl) => WindowMessage::TabSetFocus,
            (NodeAction::ScrollIntoView, ControlClass::ListBox) => WindowMessage::ListSetTopIndex,
            (NodeAction::ScrollIntoView, ControlClass::ListView) => {
                WindowMessage::ListViewEnsureVisible
            }
            _ => return Ok(false),
        };
        self.send_item_message(message, 0, deadline)?;
        Ok(true)
    }
}

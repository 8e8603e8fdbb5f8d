//! The roles of controls, with the same names for every toolkit.

use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::VariantArray;

use crate::error::Error;

/// An ARIA role, or one of four desktop roles: `window`, `scrollpane`, `terminal` and `text`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[derive(strum::Display, VariantArray)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[expect(missing_docs, reason = "ARIA defines the roles")]
#[rustfmt::skip]
pub enum Role {
    Alert, AlertDialog, Article, Blockquote, Button, Caption, Cell, Checkbox, ColumnHeader,
    Combobox, Dialog, Document, Form, Generic, Group, Heading, Img, Link, List, Listbox, ListItem,
    Log, Math, Menu, MenuBar, MenuItem, MenuItemCheckbox, MenuItemRadio, Meter, Option, Paragraph,
    ProgressBar, Radio, Region, Row, RowHeader, ScrollBar, ScrollPane, Separator, Slider,
    SpinButton, Status, Switch, Tab, Table, TabList, TabPanel, Terminal, Text, Textbox, Timer,
    Toolbar, Tooltip, Tree, TreeGrid, TreeItem, Window,
}

impl Role {
    /// Returns whether the name is the text that the control displays, rather than a label's.
    pub(crate) fn is_named_by_content(self) -> bool {
        use Role::*;
        matches!(
            self,
            Button
                | Caption
                | Cell
                | Checkbox
                | ColumnHeader
                | Heading
                | Link
                | ListItem
                | MenuItem
                | MenuItemCheckbox
                | MenuItemRadio
                | Option
                | Paragraph
                | Radio
                | RowHeader
                | Status
                | Tab
                | Text
                | Tooltip
                | TreeItem
        )
    }

    /// Returns whether a label can be associated with the control.
    pub(crate) fn is_labelable(self) -> bool {
        self.has_text()
            || self.has_range()
            || self.has_rows()
            || matches!(self, Self::Checkbox | Self::Radio | Self::Switch)
    }

    /// Returns whether the control's value is text.
    pub(crate) fn has_text(self) -> bool {
        matches!(self, Self::Textbox | Self::Combobox | Self::SpinButton | Self::Terminal)
    }

    /// Returns whether the control's value is a number.
    pub(crate) fn has_range(self) -> bool {
        use Role::*;
        matches!(self, Meter | ProgressBar | ScrollBar | Slider | SpinButton)
    }

    /// Returns whether the control can have too many children to read them all.
    pub(crate) fn has_rows(self) -> bool {
        matches!(self, Self::List | Self::Listbox | Self::Table | Self::Tree | Self::TreeGrid)
    }

    /// Returns whether the role is typical of the rows of a list or a table.
    pub(crate) fn is_row_content(self) -> bool {
        use Role::*;
        matches!(self, Cell | ListItem | Option | Row | RowHeader | Text | TreeItem)
    }

    pub(crate) fn is_menu_item(self) -> bool {
        matches!(self, Self::MenuItem | Self::MenuItemCheckbox | Self::MenuItemRadio)
    }
}

impl FromStr for Role {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        for role in Self::VARIANTS {
            if role.to_string().eq_ignore_ascii_case(name) {
                return Ok(*role);
            }
        }
        let valid_names: Vec<_> = Self::VARIANTS.iter().map(Self::to_string).collect();
        Err(Error::Invalid(format!(
            "{name:?} is not a role; expected one of: {}",
            valid_names.join(", ")
        )))
    }
}

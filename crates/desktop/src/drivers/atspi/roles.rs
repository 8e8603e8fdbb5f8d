//! The values of `AtspiRole`, as atspi-constants.h defines them.

use crate::protocol::Role;

/// The roles that the driver must distinguish from others that map to the same [`Role`].
pub mod atspi_role {
    pub const CHECK_BOX: u32 = 7;
    pub const FILLER: u32 = 20;
    pub const LABEL: u32 = 29;
    pub const MENU: u32 = 33;
    pub const PAGE_TAB: u32 = 37;
    pub const PANEL: u32 = 39;
    pub const PASSWORD_TEXT: u32 = 40;
    pub const POPUP_MENU: u32 = 41;
    pub const PUSH_BUTTON: u32 = 43;
    pub const RADIO_BUTTON: u32 = 44;
    pub const SCROLL_BAR: u32 = 48;
    pub const SEPARATOR: u32 = 50;
    pub const TOGGLE_BUTTON: u32 = 62;
    pub const TOOL_TIP: u32 = 64;
    pub const VIEWPORT: u32 = 68;
    pub const WINDOW: u32 = 69;
    pub const SECTION: u32 = 85;
    pub const LINK: u32 = 88;
    pub const STATIC: u32 = 116;
}

/// Maps an `AtspiRole` to a [`Role`], without considering the toolkit or the object's ancestors.
pub fn map_role(atspi_role: u32) -> Role {
    match atspi_role {
        1 | 29 | 116 => Role::Text,
        2 | 101 | 102 => Role::Alert,
        3 | 26 | 27 | 80 | 100 => Role::Img,
        7 => Role::Checkbox,
        8 => Role::MenuItemCheckbox,
        9 | 16 | 19 | 22 | 28 => Role::Dialog,
        10 | 57 => Role::ColumnHeader,
        11 => Role::Combobox,
        15 | 51 => Role::Slider,
        23 | 69 => Role::Window,
        31 | 121 => Role::List,
        32 | 122 | 123 => Role::ListItem,
        33 | 41 => Role::Menu,
        34 => Role::MenuBar,
        35 | 59 => Role::MenuItem,
        37 => Role::Tab,
        38 => Role::TabList,
        40 | 61 | 77 | 79 => Role::Textbox,
        42 => Role::ProgressBar,
        43 | 62 | 129 => Role::Button,
        44 => Role::Radio,
        45 => Role::MenuItemRadio,
        47 | 58 => Role::RowHeader,
        48 => Role::ScrollBar,
        49 => Role::ScrollPane,
        50 => Role::Separator,
        52 => Role::SpinButton,
        54 => Role::Status,
        55 => Role::Table,
        56 => Role::Cell,
        60 => Role::Terminal,
        63 => Role::Toolbar,
        64 => Role::Tooltip,
        65 => Role::Tree,
        66 => Role::TreeGrid,
        73 => Role::Paragraph,
        81 => Role::Caption,
        82 | 92..=96 => Role::Document,
        83 => Role::Heading,
        87 => Role::Form,
        88 => Role::Link,
        90 => Role::Row,
        91 => Role::TreeItem,
        98 => Role::Listbox,
        99 => Role::Group,
        103 | 114 => Role::Meter,
        105 => Role::Blockquote,
        109 => Role::Article,
        110 => Role::Region,
        111 => Role::Log,
        113 => Role::Math,
        115 => Role::Timer,
        130 => Role::Switch,
        _ => Role::Generic,
    }
}

//! Maps a window's class name and styles to a window kind, or to a role and states.

use crate::protocol::{Role, States, WindowKind};

const WS_POPUP: u32 = 0x8000_0000;
pub const WS_MINIMIZE: u32 = 0x2000_0000;
pub const WS_VISIBLE: u32 = 0x1000_0000;
pub const WS_DISABLED: u32 = 0x0800_0000;
pub const WS_MAXIMIZE: u32 = 0x0100_0000;
const WS_CAPTION: u32 = 0x00C0_0000;

const WS_EX_TRANSPARENT: u32 = 0x20;
const WS_EX_TOOLWINDOW: u32 = 0x80;
const WS_EX_LAYERED: u32 = 0x0008_0000;
const WS_EX_NOACTIVATE: u32 = 0x0800_0000;
/// Clicks pass through a window that has both of these extended styles.
const CLICK_THROUGH_STYLES: u32 = WS_EX_LAYERED | WS_EX_TRANSPARENT;

const BS_TYPEMASK: u32 = 0xF;
const SS_TYPEMASK: u32 = 0x1F;
const ES_MULTILINE: u32 = 0x4;
const ES_PASSWORD: u32 = 0x20;
const ES_READONLY: u32 = 0x800;
const CBS_DROPDOWNLIST: u32 = 0x3;
/// `LBS_OWNERDRAWFIXED` and `LBS_OWNERDRAWVARIABLE`.
const LBS_OWNERDRAW_MASK: u32 = 0x30;
const LBS_HASSTRINGS: u32 = 0x40;

/// Returns the kind of a top-level window, or `None` if no click or locator can target it.
pub fn classify_window(
    class_name: &str,
    style: u32,
    extended_style: u32,
    has_owner: bool,
) -> Option<WindowKind> {
    if style & WS_VISIBLE == 0 || extended_style & CLICK_THROUGH_STYLES == CLICK_THROUGH_STYLES {
        return None;
    }
    let is_popup = style & WS_CAPTION != WS_CAPTION
        && style & WS_POPUP != 0
        && extended_style & (WS_EX_TOOLWINDOW | WS_EX_NOACTIVATE) != 0;
    match class_name {
        "Progman" | "WorkerW" | "SysShadow" | "tooltips_class32" => None,
        "#32768" | "ComboLBox" => Some(WindowKind::Menu),
        "#32770" | "SunAwtDialog" => Some(WindowKind::Dialog),
        "SunAwtWindow" => Some(WindowKind::Popup),
        _ if is_popup => Some(WindowKind::Popup),
        _ if has_owner => Some(WindowKind::Dialog),
        _ => Some(WindowKind::Normal),
    }
}

/// The window classes whose own messages the driver uses.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ControlClass {
    Button,
    Edit,
    Static,
    ComboBox,
    ListBox,
    ListView,
    TabControl,
    Slider,
    ProgressBar,
    Other(Role),
}

impl ControlClass {
    pub fn from_name(class_name: &str) -> Self {
        let class_name = class_name.to_ascii_lowercase();
        // Windows Forms embeds the system's class name, as in `WindowsForms10.BUTTON.app.0.1`.
        let embedded_name =
            class_name.strip_prefix("windowsforms").and_then(|suffix| suffix.split('.').nth(1));
        match embedded_name.unwrap_or(&class_name) {
            "button" => Self::Button,
            "edit" => Self::Edit,
            name if name.starts_with("richedit") => Self::Edit,
            "static" => Self::Static,
            "combobox" => Self::ComboBox,
            "listbox" | "combolbox" => Self::ListBox,
            "syslistview32" => Self::ListView,
            "systabcontrol32" => Self::TabControl,
            "msctls_trackbar32" => Self::Slider,
            "msctls_progress32" => Self::ProgressBar,
            "msctls_statusbar32" => Self::Other(Role::Status),
            "systreeview32" => Self::Other(Role::Tree),
            "toolbarwindow32" => Self::Other(Role::Toolbar),
            "syslink" => Self::Other(Role::Link),
            "scrollbar" => Self::Other(Role::ScrollBar),
            "#32768" => Self::Other(Role::Menu),
            _ => Self::Other(Role::Generic),
        }
    }

    pub fn map_role(self, style: u32) -> Role {
        match self {
            Self::Button => match style & BS_TYPEMASK {
                // `BS_CHECKBOX`, `BS_3STATE` and their automatic variants.
                2 | 3 | 5 | 6 => Role::Checkbox,
                // `BS_RADIOBUTTON` and `BS_AUTORADIOBUTTON`.
                4 | 9 => Role::Radio,
                // `BS_GROUPBOX`.
                7 => Role::Group,
                _ => Role::Button,
            },
            Self::Static => match style & SS_TYPEMASK {
                // `SS_ICON`, `SS_BITMAP` and `SS_ENHMETAFILE`.
                3 | 14 | 15 => Role::Img,
                // Rectangles, frames and etched lines.
                4..=9 | 16..=18 => Role::Separator,
                _ => Role::Text,
            },
            Self::Edit => Role::Textbox,
            Self::ComboBox => Role::Combobox,
            Self::ListBox | Self::ListView => Role::Listbox,
            Self::TabControl => Role::TabList,
            Self::Slider => Role::Slider,
            Self::ProgressBar => Role::ProgressBar,
            Self::Other(role) => role,
        }
    }

    pub fn map_states(self, style: u32) -> States {
        let is_editable = match self {
            Self::Edit => style & ES_READONLY == 0,
            Self::ComboBox => style & CBS_DROPDOWNLIST != CBS_DROPDOWNLIST,
            _ => false,
        };
        States::from_conditions([
            (States::HIDDEN, style & WS_VISIBLE == 0),
            (States::DISABLED, style & WS_DISABLED != 0),
            (States::EDITABLE, is_editable),
            (States::PASSWORD, self == Self::Edit && style & ES_PASSWORD != 0),
            (States::MULTILINE, self == Self::Edit && style & ES_MULTILINE != 0),
            (States::CLIPS, matches!(self, Self::ListBox | Self::ListView)),
        ])
    }

    /// Returns whether the window text is the control's name, rather than its value.
    pub fn is_named_by_window_text(self) -> bool {
        matches!(self, Self::Button | Self::Static | Self::Other(_))
    }
}

/// Returns whether the items of a list box are strings, rather than its owner's pointers.
pub fn has_string_items(list_box_style: u32) -> bool {
    list_box_style & LBS_OWNERDRAW_MASK == 0 || list_box_style & LBS_HASSTRINGS != 0
}

/// Returns `text` as it is drawn: `&` marks a mnemonic, and `&&` is a literal ampersand.
pub fn strip_mnemonics(text: &str) -> String {
    text.split("&&").map(|part| part.replace('&', "")).collect::<Vec<_>>().join("&")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn visible_top_level_windows_are_classified() {
        for (class_name, style, extended_style, has_owner, expected) in [
            ("Notepad", WS_CAPTION, 0, false, Some(WindowKind::Normal)),
            ("Chrome_WidgetWin_1", WS_POPUP, 0, false, Some(WindowKind::Normal)),
            ("HwndWrapper", WS_CAPTION, 0, true, Some(WindowKind::Dialog)),
            ("HwndWrapper", WS_POPUP, WS_EX_TOOLWINDOW, true, Some(WindowKind::Popup)),
            ("#32768", WS_POPUP, WS_EX_TOOLWINDOW, false, Some(WindowKind::Menu)),
            ("Overlay", WS_POPUP, CLICK_THROUGH_STYLES, false, None),
        ] {
            let kind = classify_window(class_name, WS_VISIBLE | style, extended_style, has_owner);
            assert_eq!(kind, expected, "{class_name}");
        }
    }

    #[test]
    fn invisible_window_has_no_kind() {
        assert_eq!(classify_window("Notepad", WS_CAPTION, 0, false), None);
    }

    #[test]
    fn control_is_mapped_by_its_class_and_style() {
        for (class_name, style, expected) in [
            ("Button", 1 | WS_DISABLED, "button disabled"),
            ("WindowsForms10.BUTTON.app.0.1", 3, "checkbox"),
            ("Button", 9, "radio"),
            ("Edit", ES_PASSWORD, "textbox editable, password"),
            ("RICHEDIT50W", ES_READONLY | ES_MULTILINE, "textbox multiline"),
            ("ComboBox", 2, "combobox editable"),
            ("ComboBox", CBS_DROPDOWNLIST, "combobox"),
            ("Static", 3, "img"),
        ] {
            let class = ControlClass::from_name(class_name);
            let style = WS_VISIBLE | style;
            let description = format!("{} {}", class.map_role(style), class.map_states(style));
            assert_eq!(description.trim(), expected);
        }
    }

    #[test]
    fn mnemonic_markers_are_stripped() {
        assert_eq!(strip_mnemonics("&Save && quit"), "Save & quit");
    }
}

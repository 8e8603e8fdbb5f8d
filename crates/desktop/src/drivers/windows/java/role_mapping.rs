//! Maps the English role and state names of the Java Access Bridge to a role and states.

use crate::protocol::{Role, States};

/// Maps `java_role` and the comma-separated `java_states` of a child of `parent_role`.
pub fn map_role_and_states(
    java_role: &str,
    java_states: &str,
    parent_role: Option<Role>,
) -> (Role, States) {
    let role = map_role(java_role, parent_role);
    let has_state = |name: &str| java_states.split(',').any(|state| state == name);
    let is_row = matches!(role, Role::Option | Role::Cell | Role::TreeItem);
    let is_selectable = is_row || role == Role::Tab;
    let states = States::from_conditions([
        // A row that is not showing can be scrolled into view.
        (States::HIDDEN, !has_state("showing") && !is_selectable && parent_role.is_some()),
        (States::OFFSCREEN, !has_state("showing") && is_row),
        (States::DISABLED, !has_state("enabled") && role != Role::Generic && !is_row),
        (States::FOCUSED, has_state("focused")),
        (States::CHECKED, has_state("checked")),
        (States::MIXED, has_state("indeterminate")),
        (States::SELECTED, has_state("selected") && is_selectable),
        (States::SELECTABLE, is_selectable),
        (States::EXPANDED, has_state("expanded")),
        (States::EDITABLE, has_state("editable")),
        (States::PASSWORD, java_role == "password text"),
        (States::MULTILINE, has_state("multiple line")),
        (States::CLIPS, role == Role::ScrollPane),
        (States::FLOATS, role == Role::Menu || parent_role == Some(Role::MenuItem)),
        (States::HORIZONTAL, role == Role::ScrollBar && has_state("horizontal")),
    ]);
    (role, states)
}

fn map_role(java_role: &str, parent_role: Option<Role>) -> Role {
    match (parent_role, java_role) {
        (Some(Role::Listbox), _) => Role::Option,
        (Some(Role::Table), _) => Role::Cell,
        (Some(Role::Tree | Role::TreeItem), "label") => Role::TreeItem,
        (Some(Role::Menu | Role::MenuItem), "check box") => Role::MenuItemCheckbox,
        (Some(Role::Menu | Role::MenuItem), "radio button") => Role::MenuItemRadio,
        (_, "push button" | "toggle button") => Role::Button,
        (_, "check box") => Role::Checkbox,
        (_, "radio button") => Role::Radio,
        (_, "text" | "password text") => Role::Textbox,
        (_, "label") => Role::Text,
        (_, "combo box") => Role::Combobox,
        (_, "list") => Role::Listbox,
        (_, "menu" | "menu item") => Role::MenuItem,
        (_, "menu bar") => Role::MenuBar,
        (_, "popup menu") => Role::Menu,
        (_, "page tab") => Role::Tab,
        (_, "page tab list") => Role::TabList,
        (_, "progress bar") => Role::ProgressBar,
        (_, "scroll bar") => Role::ScrollBar,
        (_, "scroll pane") => Role::ScrollPane,
        (_, "spinbox") => Role::SpinButton,
        (_, "tool bar") => Role::Toolbar,
        (_, "tool tip") => Role::Tooltip,
        (_, "hyperlink") => Role::Link,
        (_, "icon") => Role::Img,
        (_, "frame" | "internal frame") => Role::Window,
        (_, "alert" | "option pane") => Role::Alert,
        (_, "dialog") => Role::Dialog,
        (_, "separator") => Role::Separator,
        (_, "slider") => Role::Slider,
        (_, "table") => Role::Table,
        (_, "tree") => Role::Tree,
        _ => Role::Generic,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn swing_components_are_mapped() {
        let checked = "enabled,visible,showing,checked";
        for (parent_role, java_role, java_states, expected) in [
            (Role::Generic, "check box", checked, "checkbox checked"),
            (Role::MenuItem, "check box", checked, "menuitemcheckbox checked, floats"),
            (Role::Generic, "push button", "visible", "button hidden, disabled"),
            (
                Role::Generic,
                "password text",
                "enabled,showing,editable",
                "textbox editable, password",
            ),
            (Role::Listbox, "label", "enabled,selected", "option selected, offscreen, selectable"),
            (Role::Generic, "slider", "enabled,showing,focused", "slider focused"),
        ] {
            let (role, states) = map_role_and_states(java_role, java_states, Some(parent_role));
            assert_eq!(format!("{role} {states}"), expected);
        }
    }
}

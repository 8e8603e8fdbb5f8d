//! Converts the roles, names and states of each toolkit to toolkit-independent [`Node`]s.

use super::accessible::{AccessibleProperties, AtspiStates};
use super::application::Toolkit;
use super::layout::TreeLayout;
use super::roles::{atspi_role, map_role};
use super::walk::TreeElement;
use crate::protocol::{Node, Role, States};

/// A virtualized GTK 4 list exposes at least this many rows, unless it exposes all of its rows.
const MIN_VIRTUALIZED_ROWS: usize = 200;

/// Returns the nodes in document order, and for each node the index of its element.
pub fn build_nodes(
    elements: &[TreeElement],
    toolkit: Toolkit,
    layout: &TreeLayout,
) -> (Vec<Node>, Vec<usize>) {
    let mut nodes = Vec::with_capacity(elements.len());
    let mut element_indices = Vec::with_capacity(elements.len());
    let root_indices = (0..elements.len()).filter(|&index| elements[index].parent.is_none());
    let mut stack: Vec<_> =
        root_indices.rev().map(|index| (index, AncestorContext::default())).collect();
    while let Some((index, ancestors)) = stack.pop() {
        let element = &elements[index];
        let converter = ElementConverter { elements, index, element, toolkit, layout, ancestors };
        let role = converter.compute_role();
        let states = converter.compute_states(role);
        // A GTK 4 scroll bar is a wrapper, whose only child has the value.
        let source_index = match element.children.first() {
            Some(&child) if toolkit == Toolkit::Gtk4 && role == Role::ScrollBar => child,
            _ => index,
        };
        let source = &elements[source_index];

        let name = converter.compute_name().to_owned();
        let mut node = Node::new(source.object.node_id(), ancestors.depth, role, name, states);
        node.unread_before = element.skipped_before;
        nodes.push(node);
        element_indices.push(source_index);

        let child_context = converter.build_child_context(role, states);
        stack.extend(source.children.iter().rev().map(|&child| (child, child_context)));
    }
    (nodes, element_indices)
}

/// The properties of an element's ancestors that affect its conversion.
#[derive(Clone, Copy, Default)]
struct AncestorContext {
    depth: u16,
    /// `None` for a root.
    parent_role: Option<Role>,
    parent_states: States,
    is_in_combobox: bool,
    is_in_scroll_area: bool,
    is_parent_virtualized: bool,
}

struct ElementConverter<'a> {
    elements: &'a [TreeElement],
    index: usize,
    element: &'a TreeElement,
    toolkit: Toolkit,
    layout: &'a TreeLayout,
    ancestors: AncestorContext,
}

impl ElementConverter<'_> {
    fn build_child_context(&self, role: Role, states: States) -> AncestorContext {
        // Swing exposes the options of an open combo box as a menu that contains a scroll pane, and
        // that menu is a descendant of the window.
        let is_swing_dropdown = self.toolkit == Toolkit::Swing
            && role == Role::Menu
            && self.child_roles().any(|child_role| map_role(child_role) == Role::ScrollPane);
        AncestorContext {
            depth: self.ancestors.depth.saturating_add(1),
            parent_role: Some(role),
            parent_states: states,
            is_in_combobox: self.ancestors.is_in_combobox
                || role == Role::Combobox
                || is_swing_dropdown,
            is_in_scroll_area: states.contains(States::CLIPS)
                || (self.ancestors.is_in_scroll_area && !states.contains(States::FLOATS)),
            is_parent_virtualized: self.is_virtualized_list(role),
        }
    }

    /// Returns the `AtspiRole` of each child.
    fn child_roles(&self) -> impl Iterator<Item = u32> {
        self.element.children.iter().map(|&child| self.elements[child].properties.role)
    }

    fn compute_role(&self) -> Role {
        let AccessibleProperties { role: raw_role, name, .. } = &self.element.properties;
        let AncestorContext { parent_role, is_in_combobox, .. } = self.ancestors;
        let is_in_menu = matches!(parent_role, Some(Role::MenuBar | Role::Menu | Role::MenuItem));
        match (map_role(*raw_role), self.toolkit) {
            (Role::Alert, _) if parent_role.is_none() => Role::AlertDialog,
            (Role::Generic, _) if parent_role.is_none() => Role::Window,
            // An item that opens a menu, and whose children are the items of that menu.
            (Role::Menu, _) if *raw_role == atspi_role::MENU && !name.is_empty() && is_in_menu => {
                Role::MenuItem
            }
            (Role::MenuItem | Role::ListItem, _) if is_in_combobox => Role::Option,
            (Role::ListItem, _) if parent_role == Some(Role::Listbox) => Role::Option,
            // Swing exposes rows and cells as labels.
            (Role::Text, Toolkit::Swing) => match parent_role {
                Some(Role::List) if is_in_combobox => Role::Option,
                Some(Role::List) => Role::ListItem,
                Some(Role::Table) => Role::Cell,
                Some(Role::Tree | Role::TreeItem) => Role::TreeItem,
                _ => Role::Text,
            },
            (Role::Button, Toolkit::Swing) if parent_role == Some(Role::ScrollBar) => Role::Generic,
            (Role::Checkbox, Toolkit::Gtk4) if name == "GtkSwitch" => Role::Switch,
            // A combo box and a menu button each contain a button that is not a separate control.
            (Role::Button, Toolkit::Gtk4)
                if parent_role == Some(Role::Combobox)
                    || self.child_roles().next() == Some(atspi_role::PUSH_BUTTON) =>
            {
                Role::Generic
            }
            (Role::Generic, Toolkit::Qt) if self.has_wrapped_scroll_bar() => Role::ScrollPane,
            (Role::Generic, Toolkit::Chromium) if self.is_section_of_inline_text() => {
                Role::Paragraph
            }
            (Role::Generic, _)
                if *raw_role == atspi_role::PANEL && !self.compute_name().is_empty() =>
            {
                Role::Group
            }
            (role, _) => role,
        }
    }

    fn has_wrapped_scroll_bar(&self) -> bool {
        self.element
            .children
            .iter()
            .filter_map(|&child| self.elements[child].children.first())
            .any(|&grandchild| self.elements[grandchild].properties.role == atspi_role::SCROLL_BAR)
    }

    fn is_section_of_inline_text(&self) -> bool {
        self.element.properties.role == atspi_role::SECTION
            && self.element.children.len() > 1
            && self.child_roles().all(|role| matches!(role, atspi_role::STATIC | atspi_role::LINK))
    }

    /// Returns the element's name, or an empty string if GTK 4 reports a placeholder.
    fn compute_name(&self) -> &str {
        let AccessibleProperties { role, name, .. } = &self.element.properties;
        if self.toolkit != Toolkit::Gtk4 {
            return name;
        }
        // GTK 4 names an unnamed control after its class, and names every tab "Tab".
        let is_placeholder =
            is_gtk_class_name(name) || (*role == atspi_role::PAGE_TAB && name == "Tab");
        // A name includes the underscore of a mnemonic, but the text of the child label does not.
        let has_mnemonic = name.contains('_')
            && self.child_roles().any(|child_role| child_role == atspi_role::LABEL);
        if is_placeholder || has_mnemonic { "" } else { name }
    }

    fn compute_states(&self, role: Role) -> States {
        let raw_role = self.element.properties.role;
        let has = |state| self.element.properties.states.contains(state);
        let is_gtk4 = self.toolkit == Toolkit::Gtk4;

        let is_pressed = has(AtspiStates::PRESSED)
            && role == Role::Button
            && (raw_role == atspi_role::TOGGLE_BUTTON || is_gtk4);
        let is_checked = has(AtspiStates::CHECKED) && raw_role != atspi_role::MENU;
        // Qt marks the current tab only with the focused state.
        let is_qt_tab = self.toolkit == Toolkit::Qt && role == Role::Tab;
        let is_selected = has(if is_qt_tab { AtspiStates::FOCUSED } else { AtspiStates::SELECTED });
        let is_partial =
            self.is_virtualized_list(role) && self.element.children.len() >= MIN_VIRTUALIZED_ROWS;
        let is_floating = self.is_floating(role);

        let states = States::from_conditions([
            (States::DISABLED, self.is_disabled(role)),
            (States::FOCUSED, has(AtspiStates::FOCUSED) && !is_qt_tab),
            (States::CHECKED, is_checked || is_pressed),
            (States::MIXED, has(AtspiStates::INDETERMINATE) && role != Role::ProgressBar),
            (States::SELECTED, is_selected),
            (States::SELECTABLE, has(AtspiStates::SELECTABLE) || is_qt_tab),
            (States::EXPANDED, has(AtspiStates::EXPANDED)),
            (States::EDITABLE, has(AtspiStates::EDITABLE) && !has(AtspiStates::READ_ONLY)),
            (States::MULTILINE, has(AtspiStates::MULTI_LINE) && role == Role::Textbox),
            (States::PASSWORD, raw_role == atspi_role::PASSWORD_TEXT),
            (States::HORIZONTAL, has(AtspiStates::HORIZONTAL)),
            (States::CLIPS, self.clips_children(role)),
            (States::FLOATS, is_floating),
            (States::PARTIAL, is_partial),
        ]);
        states | self.compute_visibility(role, is_floating)
    }

    fn is_disabled(&self, role: Role) -> bool {
        if self.toolkit == Toolkit::Gtk4 && self.ancestors.parent_states.contains(States::DISABLED)
        {
            return true;
        }
        let enabled_states = AtspiStates::ENABLED | AtspiStates::SENSITIVE;
        !self.element.properties.states.intersects(enabled_states)
            && self.ancestors.parent_role.is_some()
            && role != Role::Document
    }

    /// A virtualized list scrolls without a viewport, and its rows outside the view have no size.
    fn is_virtualized_list(&self, role: Role) -> bool {
        let can_scroll = |parent: Role| parent == Role::ScrollPane || parent.has_rows();
        self.toolkit == Toolkit::Gtk4
            && role.has_rows()
            && self.ancestors.parent_role.is_some_and(can_scroll)
    }

    fn is_floating(&self, role: Role) -> bool {
        // Every root after the first is a popup.
        let Some(parent_role) = self.ancestors.parent_role else { return self.index > 0 };
        let properties = &self.element.properties;
        match self.toolkit {
            Toolkit::Gtk4 => self.layout.is_popover(self.index, self.element),
            // A menu that a web page implements is drawn as part of the page.
            Toolkit::Chromium => role == Role::Menu && parent_role == Role::Combobox,
            Toolkit::Qt if parent_role == Role::Combobox => role == Role::List,
            // A modal panel is a popover.
            Toolkit::Gtk3 if properties.role == atspi_role::PANEL => {
                properties.states.contains(AtspiStates::MODAL)
            }
            _ => role == Role::Menu || parent_role.is_menu_item(),
        }
    }

    fn clips_children(&self, role: Role) -> bool {
        let is_in_scroll_pane = self.ancestors.parent_role == Some(Role::ScrollPane);
        match self.toolkit {
            // Chromium reports bounds that are already clipped.
            Toolkit::Chromium => false,
            Toolkit::Qt => role == Role::ScrollPane || role.has_rows() || is_in_scroll_pane,
            _ => role == Role::ScrollPane || self.element.properties.role == atspi_role::VIEWPORT,
        }
    }

    /// Returns [`States::HIDDEN`], [`States::OFFSCREEN`] or no state.
    ///
    /// `VISIBLE` means that the application intends to show an object, and `SHOWING` that the object
    /// is on the screen. An object with only `VISIBLE` can be scrolled out of view, in a closed menu
    /// or on an inactive tab.
    fn compute_visibility(&self, role: Role, is_floating: bool) -> States {
        let AncestorContext { parent_states, is_in_scroll_area, .. } = self.ancestors;
        let Some(parent_role) = self.ancestors.parent_role else { return States::empty() };
        if self.toolkit == Toolkit::Gtk4 {
            return self.compute_gtk4_visibility();
        }
        let raw_states = self.element.properties.states;
        if raw_states.contains(AtspiStates::SHOWING) {
            return States::empty();
        }

        let is_visible = raw_states.contains(AtspiStates::VISIBLE);
        let is_offscreen = if self.toolkit == Toolkit::Chromium {
            is_visible
        } else {
            let is_on_inactive_tab =
                parent_role == Role::Tab && !parent_states.contains(States::SELECTED);
            let can_scroll_into_view =
                is_in_scroll_area && !is_floating && !is_on_inactive_tab && role != Role::ScrollBar;
            // GTK 3 and Qt clear both states of a row that is out of view.
            let is_row = role.is_row_content() && parent_role.has_rows();
            can_scroll_into_view && (is_visible || is_row)
        };
        if is_offscreen { States::OFFSCREEN } else { States::HIDDEN }
    }

    fn compute_gtk4_visibility(&self) -> States {
        let AncestorContext { parent_states, is_parent_virtualized, .. } = self.ancestors;
        if !self.element.properties.states.contains(AtspiStates::VISIBLE) {
            States::HIDDEN
        } else if !self.layout.is_unmapped(self.index) {
            States::empty()
        } else if is_parent_virtualized || parent_states.contains(States::OFFSCREEN) {
            States::OFFSCREEN
        } else {
            States::HIDDEN
        }
    }
}

fn is_gtk_class_name(name: &str) -> bool {
    let Some(suffix) = name.strip_prefix("Gtk").or_else(|| name.strip_prefix("Adw")) else {
        return false;
    };
    suffix.starts_with(char::is_uppercase) && suffix.chars().all(char::is_alphanumeric)
}

//! Maps the properties of a UI Automation element to a role and states.

use super::automation_ids::{control_type, property};
use super::numbers::round_to_integer;
use crate::protocol::{Role, States};

const TOGGLE_STATE_ON: i64 = 1;
const TOGGLE_STATE_INDETERMINATE: i64 = 2;
const EXPAND_STATE_EXPANDED: i64 = 1;
const EXPAND_STATE_PARTIALLY_EXPANDED: i64 = 2;
const ORIENTATION_HORIZONTAL: i64 = 1;
/// Bits of [`property::LEGACY_STATE`].
const STATE_SYSTEM_CHECKED: i64 = 0x10;
const STATE_SYSTEM_READONLY: i64 = 0x40;
const STATE_SYSTEM_INVISIBLE: i64 = 0x8000;

/// The cached properties of an element. A property of an unsupported pattern is empty.
pub trait ElementProperties: Sized {
    fn get_numbers(&self, property: i32) -> Vec<f64>;
    fn get_string(&self, property: i32) -> String;
    fn get_children(&self) -> Vec<Self>;

    fn get_integer(&self, property: i32) -> Option<i64> {
        self.get_numbers(property).first().copied().map(round_to_integer)
    }

    fn get_bool(&self, property: i32) -> Option<bool> {
        self.get_integer(property).map(|number| number != 0)
    }

    fn is_true(&self, property: i32) -> bool {
        self.get_bool(property) == Some(true)
    }
}

/// The facts about an element's ancestors that affect its role and states.
#[derive(Clone, Copy, Default)]
pub struct AncestorContext {
    parent_role: Option<Role>,
    /// An ancestor supports the Scroll pattern.
    has_scroll_container: bool,
    /// An ancestor has content outside its viewport.
    has_overflow: bool,
}

/// The result of [`map_element`].
pub struct MappedElement {
    pub role: Role,
    pub states: States,
    /// The context in which to map the element's children.
    pub child_context: AncestorContext,
}

/// Maps `element`, or returns `None` if it is omitted from the tree.
pub fn map_element(
    element: &impl ElementProperties,
    context: AncestorContext,
) -> Option<MappedElement> {
    let role = map_role(element, context.parent_role)?;
    let child_context = AncestorContext {
        parent_role: Some(role),
        has_scroll_container: context.has_scroll_container
            || element.is_true(property::HAS_SCROLL_PATTERN),
        has_overflow: context.has_overflow
            || element.is_true(property::IS_HORIZONTALLY_SCROLLABLE)
            || element.is_true(property::IS_VERTICALLY_SCROLLABLE),
    };
    let mut states = map_states(element, role, context);
    // Only an item container can be virtualized. If it has no overflow, its missing items are hidden.
    let is_virtualized = element.is_true(property::HAS_ITEM_CONTAINER_PATTERN)
        && child_context.has_overflow
        && count_items_if_complete(element).is_none();
    states.set(States::PARTIAL, is_virtualized);
    Some(MappedElement { role, states, child_context })
}

fn map_states(element: &impl ElementProperties, role: Role, context: AncestorContext) -> States {
    let legacy_state = element.get_integer(property::LEGACY_STATE).unwrap_or(0);
    let is_offscreen = element.is_true(property::IS_OFFSCREEN);
    let is_invisible =
        is_offscreen && (legacy_state & STATE_SYSTEM_INVISIBLE != 0 || !has_area(element));
    let is_floating = matches!(
        (context.parent_role, role),
        (_, Role::Menu)
            | (Some(Role::Combobox), Role::Listbox | Role::Option)
            | (Some(Role::MenuItem), Role::MenuItem | Role::MenuItemCheckbox)
    );
    // An element without bounds in a scroll container may become visible after scrolling.
    let can_scroll_into_view = context.has_scroll_container && !is_floating;
    let is_hidden = context.parent_role.is_some() && is_invisible && !can_scroll_into_view;

    let is_radio = role == Role::Radio;
    let is_selected = element.get_bool(property::IS_SELECTED);
    let toggle_state = element.get_integer(property::TOGGLE_STATE);
    let is_checked = toggle_state == Some(TOGGLE_STATE_ON)
        || (is_radio && is_selected == Some(true))
        || legacy_state & STATE_SYSTEM_CHECKED != 0;
    let is_expanded = matches!(
        element.get_integer(property::EXPAND_COLLAPSE_STATE),
        Some(EXPAND_STATE_EXPANDED | EXPAND_STATE_PARTIALLY_EXPANDED)
    );
    let is_editable = role.has_text()
        && match element.get_bool(property::IS_READ_ONLY) {
            Some(is_read_only) => !is_read_only,
            None => role == Role::Textbox && legacy_state & STATE_SYSTEM_READONLY == 0,
        };
    let is_multiline = role == Role::Textbox
        && element.get_integer(property::CONTROL_TYPE) == Some(control_type::DOCUMENT);
    let is_horizontal = role == Role::ScrollBar
        && element.get_integer(property::ORIENTATION) == Some(ORIENTATION_HORIZONTAL);

    States::from_conditions([
        (States::HIDDEN, is_hidden),
        (States::OFFSCREEN, is_offscreen),
        (States::DISABLED, element.get_bool(property::IS_ENABLED) == Some(false)),
        (States::FOCUSED, element.is_true(property::HAS_FOCUS)),
        (States::CHECKED, is_checked),
        (States::MIXED, toggle_state == Some(TOGGLE_STATE_INDETERMINATE)),
        (States::SELECTED, is_selected == Some(true) && !is_radio),
        (States::SELECTABLE, is_selected.is_some() && !is_radio),
        (States::EXPANDED, is_expanded),
        (States::EDITABLE, is_editable),
        (States::PASSWORD, element.is_true(property::IS_PASSWORD)),
        (States::MULTILINE, is_multiline),
        (States::CLIPS, element.is_true(property::HAS_SCROLL_PATTERN)),
        (States::FLOATS, is_floating),
        (States::HORIZONTAL, is_horizontal),
    ])
}

fn has_area(element: &impl ElementProperties) -> bool {
    matches!(element.get_numbers(property::BOUNDS)[..], [_, _, width, height] if width > 0.0 && height > 0.0)
}

/// Counts the items of `list`, including those in groups.
///
/// Returns `None` if the list's row count or an item's set size exceeds the number found.
fn count_items_if_complete(list: &impl ElementProperties) -> Option<i64> {
    let mut item_count = 0;
    let mut member_count = 0;
    let mut set_size = 0;
    for child in list.get_children() {
        item_count += match child.get_integer(property::CONTROL_TYPE) {
            Some(control_type::LIST_ITEM | control_type::TREE_ITEM | control_type::DATA_ITEM) => 1,
            Some(control_type::GROUP) => count_items_if_complete(&child)?,
            _ => continue,
        };
        member_count += 1;
        set_size = set_size.max(child.get_integer(property::SIZE_OF_SET).unwrap_or(0));
    }
    let row_count = list.get_integer(property::ROW_COUNT).unwrap_or(0);
    (set_size <= member_count && row_count <= item_count).then_some(item_count)
}

fn map_role(element: &impl ElementProperties, parent_role: Option<Role>) -> Option<Role> {
    let default_role = match element.get_integer(property::CONTROL_TYPE) {
        Some(type_id) => map_control_type(type_id)?,
        None => Role::Generic,
    };
    // A browser reports the role that the page's author specified.
    let aria_role = element.get_string(property::ARIA_ROLE);
    if !aria_role.is_empty()
        && let Ok(role) = aria_role.parse()
    {
        return Some(role);
    }
    Some(match (parent_role, default_role) {
        (Some(Role::Combobox), Role::List) => Role::Listbox,
        (_, Role::List) if element.is_true(property::HAS_SELECTION_PATTERN) => Role::Listbox,
        (Some(Role::Listbox | Role::Combobox), Role::ListItem) => Role::Option,
        (Some(Role::Row), Role::Row | Role::Generic | Role::Text) => Role::Cell,
        (_, Role::Document) if is_text_field(element) => Role::Textbox,
        (_, Role::MenuItem) if element.get_integer(property::TOGGLE_STATE).is_some() => {
            Role::MenuItemCheckbox
        }
        (_, Role::Generic) if element.is_true(property::HAS_SCROLL_PATTERN) => Role::ScrollPane,
        _ => default_role,
    })
}

fn is_text_field(document: &impl ElementProperties) -> bool {
    document.get_bool(property::IS_READ_ONLY) == Some(false)
        || document.get_string(property::CLASS_NAME).to_lowercase().contains("edit")
}

/// Returns `None` for a window's title bar and a scroll bar's thumb, which are omitted.
fn map_control_type(type_id: i64) -> Option<Role> {
    use control_type::*;
    Some(match type_id {
        THUMB | TITLE_BAR => return None,
        BUTTON | SPLIT_BUTTON => Role::Button,
        CALENDAR | GROUP | SEMANTIC_ZOOM => Role::Group,
        CHECK_BOX => Role::Checkbox,
        COMBO_BOX => Role::Combobox,
        EDIT => Role::Textbox,
        HYPERLINK => Role::Link,
        IMAGE => Role::Img,
        LIST_ITEM => Role::ListItem,
        LIST => Role::List,
        MENU => Role::Menu,
        MENU_BAR => Role::MenuBar,
        MENU_ITEM => Role::MenuItem,
        PROGRESS_BAR => Role::ProgressBar,
        RADIO_BUTTON => Role::Radio,
        SCROLL_BAR => Role::ScrollBar,
        SLIDER => Role::Slider,
        SPINNER => Role::SpinButton,
        STATUS_BAR => Role::Status,
        TAB => Role::TabList,
        TAB_ITEM => Role::Tab,
        TEXT => Role::Text,
        TOOL_BAR | APP_BAR => Role::Toolbar,
        TOOL_TIP => Role::Tooltip,
        TREE => Role::Tree,
        TREE_ITEM => Role::TreeItem,
        DATA_GRID | TABLE => Role::Table,
        DATA_ITEM | HEADER => Role::Row,
        DOCUMENT => Role::Document,
        WINDOW => Role::Window,
        HEADER_ITEM => Role::ColumnHeader,
        SEPARATOR => Role::Separator,
        CUSTOM | PANE => Role::Generic,
        _ => Role::Generic,
    })
}

#[cfg(test)]
mod tests {
    use super::control_type::*;
    use super::property::*;
    use super::*;

    /// Pairs of a property and its value. The numbers of an array are separated by commas.
    type PropertyValues<'a> = &'a [(i32, &'a str)];

    #[derive(Clone, Copy)]
    struct FakeElement<'a> {
        type_id: i64,
        properties: PropertyValues<'a>,
        children: &'a [FakeElement<'a>],
    }

    impl ElementProperties for FakeElement<'_> {
        fn get_numbers(&self, property: i32) -> Vec<f64> {
            self.get_string(property)
                .split_terminator(',')
                .map(|number| number.parse().unwrap())
                .collect()
        }

        fn get_string(&self, property: i32) -> String {
            assert!(CACHED.contains(&property), "property {property} is read but not cached");
            if property == CONTROL_TYPE {
                return self.type_id.to_string();
            }
            let entry = self.properties.iter().find(|(id, _)| *id == property);
            entry.map_or_default(|(_, value)| (*value).to_owned())
        }

        fn get_children(&self) -> Vec<Self> {
            self.children.to_vec()
        }
    }

    const fn make_leaf(type_id: i64, properties: PropertyValues<'_>) -> FakeElement<'_> {
        FakeElement { type_id, properties, children: &[] }
    }

    /// Formats the role and states of the last element of `path`, which starts below a window.
    fn describe_last(path: &[(i64, PropertyValues<'_>)]) -> String {
        let mut context =
            AncestorContext { parent_role: Some(Role::Window), ..AncestorContext::default() };
        let mut description = String::new();
        for &(type_id, properties) in path {
            let Some(mapped) = map_element(&make_leaf(type_id, properties), context) else {
                return "none".into();
            };
            context = mapped.child_context;
            description = format!("{} {}", mapped.role, mapped.states).trim().into();
        }
        description
    }

    #[test]
    fn element_is_mapped_by_its_control_type_and_patterns() {
        let cases: &[(i64, PropertyValues<'_>, &str)] = &[
            (BUTTON, &[(IS_ENABLED, "0")], "button disabled"),
            (CHECK_BOX, &[(TOGGLE_STATE, "2")], "checkbox mixed"),
            (RADIO_BUTTON, &[(IS_SELECTED, "-1")], "radio checked"),
            (TAB_ITEM, &[(IS_SELECTED, "0")], "tab selectable"),
            (EDIT, &[(IS_READ_ONLY, "0"), (IS_PASSWORD, "1")], "textbox editable, password"),
            (EDIT, &[(IS_READ_ONLY, "1")], "textbox"),
            (DOCUMENT, &[(CLASS_NAME, "RichEditD2DPT")], "textbox editable, multiline"),
            (DOCUMENT, &[(IS_READ_ONLY, "1")], "document"),
            (MENU_ITEM, &[(TOGGLE_STATE, "1")], "menuitemcheckbox checked"),
            (TEXT, &[(ARIA_ROLE, "heading")], "heading"),
            (TITLE_BAR, &[], "none"),
            (SEPARATOR, &[], "separator"),
            (60_000, &[], "generic"),
        ];
        for &(type_id, properties, expected) in cases {
            assert_eq!(describe_last(&[(type_id, properties)]), expected);
        }
    }

    #[test]
    fn role_depends_on_the_parent() {
        assert_eq!(describe_last(&[(COMBO_BOX, &[]), (LIST, &[])]), "listbox floats");
        assert_eq!(describe_last(&[(COMBO_BOX, &[]), (LIST, &[]), (LIST_ITEM, &[])]), "option");
        assert_eq!(describe_last(&[(LIST, &[]), (LIST_ITEM, &[])]), "listitem");
        assert_eq!(describe_last(&[(DATA_GRID, &[]), (DATA_ITEM, &[]), (CUSTOM, &[])]), "cell");
    }

    #[test]
    fn element_without_bounds_is_hidden_except_in_a_scroll_container() {
        let button: (_, &[_]) = (BUTTON, &[(IS_OFFSCREEN, "1"), (BOUNDS, "0,0,0,0")]);
        assert_eq!(describe_last(&[button]), "button hidden, offscreen");
        assert_eq!(
            describe_last(&[(PANE, &[(HAS_SCROLL_PATTERN, "1")]), button]),
            "button offscreen"
        );
    }

    const ITEM_CONTAINER: (i32, &str) = (HAS_ITEM_CONTAINER_PATTERN, "1");
    const SCROLLABLE: (i32, &str) = (IS_VERTICALLY_SCROLLABLE, "1");
    const ITEM_OF_TWO: FakeElement = make_leaf(LIST_ITEM, &[(SIZE_OF_SET, "2")]);

    fn is_partial(properties: PropertyValues<'_>, children: &[FakeElement]) -> bool {
        let list = FakeElement { type_id: LIST, properties, children };
        map_element(&list, AncestorContext::default()).unwrap().states.contains(States::PARTIAL)
    }

    #[test]
    fn list_is_partial_if_the_set_size_exceeds_its_items() {
        let scroll_bar = make_leaf(SCROLL_BAR, &[]);
        assert!(is_partial(&[ITEM_CONTAINER, SCROLLABLE], &[ITEM_OF_TWO, scroll_bar]));
        assert!(!is_partial(
            &[ITEM_CONTAINER, SCROLLABLE],
            &[ITEM_OF_TWO, ITEM_OF_TWO, scroll_bar]
        ));
        assert!(!is_partial(&[ITEM_CONTAINER], &[ITEM_OF_TWO]));
        assert!(!is_partial(&[SCROLLABLE], &[ITEM_OF_TWO]));
    }

    #[test]
    fn branch_of_a_scrollable_tree_can_be_partial() {
        let tree =
            map_element(&make_leaf(TREE, &[SCROLLABLE]), AncestorContext::default()).unwrap();
        let branch = FakeElement {
            type_id: TREE_ITEM,
            properties: &[ITEM_CONTAINER],
            children: &[ITEM_OF_TWO],
        };
        assert!(map_element(&branch, tree.child_context).unwrap().states.contains(States::PARTIAL));
    }

    #[test]
    fn header_is_not_counted_as_a_row() {
        let header = make_leaf(HEADER, &[]);
        let row = make_leaf(DATA_ITEM, &[]);
        let grid = [ITEM_CONTAINER, SCROLLABLE, (ROW_COUNT, "2")];
        assert!(is_partial(&grid, &[header, row]));
        assert!(!is_partial(&grid, &[header, row, row]));
    }

    #[test]
    fn rows_in_groups_are_counted() {
        let make_group = |children| FakeElement { type_id: GROUP, properties: &[], children };
        let grid = [ITEM_CONTAINER, SCROLLABLE, (ROW_COUNT, "2")];
        assert!(!is_partial(&grid, &[make_group(&[ITEM_OF_TWO, ITEM_OF_TWO])]));
        assert!(is_partial(&[ITEM_CONTAINER, SCROLLABLE], &[make_group(&[ITEM_OF_TWO])]));
    }
}

//! One node of an accessibility tree.

use std::fmt;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

use serde::{Deserialize, Serialize};

use super::role::Role;
use super::text::quote_text;

/// Crockford's base 32, in lower case.
const REF_ALPHABET: &[u8; 32] = b"0123456789abcdefghjkmnpqrstvwxyz";

/// Identifies a control for its lifetime. The id is the same for every client of a desktop.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct NodeId(pub(crate) u64);

impl NodeId {
    /// Derives the id from the platform's identifier of the control.
    pub(crate) fn from_key(key: impl Hash) -> Self {
        Self(BuildHasherDefault::<DefaultHasher>::default().hash_one(key))
    }

    /// Returns the ref: six letters and digits that abbreviate the id.
    pub(crate) fn to_ref(self) -> [u8; 6] {
        let bytes = self.0.to_le_bytes();
        std::array::from_fn(|index| REF_ALPHABET[usize::from(bytes[index]) % REF_ALPHABET.len()])
    }
}

/// Displays the control's ref.
impl fmt::Display for NodeId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.to_ref().escape_ascii().fmt(formatter)
    }
}

bitflags::bitflags! {
    /// The state flags of a control.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
    pub struct States: u32 {
        /// The control is not displayed, and scrolling would not reveal it.
        const HIDDEN = 1;
        /// The control accepts no input.
        const DISABLED = 1 << 1;
        /// The control has the keyboard focus.
        const FOCUSED = 1 << 2;
        /// The control is checked, switched on or toggled.
        const CHECKED = 1 << 3;
        /// The control is neither checked nor unchecked.
        const MIXED = 1 << 4;
        /// The control is selected in its container.
        const SELECTED = 1 << 5;
        /// The control is expanded.
        const EXPANDED = 1 << 6;
        /// The control's text can be edited.
        const EDITABLE = 1 << 7;
        /// The control masks its text.
        const PASSWORD = 1 << 8;
        /// The control is scrolled out of view. Not all toolkits report this.
        const OFFSCREEN = 1 << 9;
        /// The control clips its children to its bounds.
        const CLIPS = 1 << 10;
        /// The control is drawn above its window, like a menu.
        const FLOATS = 1 << 11;
        /// The control is a horizontal scroll bar.
        const HORIZONTAL = 1 << 12;
        /// The control reports whether it is [`Self::SELECTED`].
        const SELECTABLE = 1 << 13;
        /// The window exposes no accessibility tree.
        const OPAQUE = 1 << 14;
        /// The control's text can have several lines.
        const MULTILINE = 1 << 15;
        /// The window has an open modal dialog. Not all toolkits report this.
        const BLOCKED = 1 << 16;
        /// The list is virtualized: its toolkit exposes only the rows near the viewport.
        const PARTIAL = 1 << 17;
        /// The order of the children may be stale. Only order-independent searches see this.
        #[doc(hidden)]
        const UNSORTED = 1 << 18;
    }
}

impl States {
    /// The states that outlines and error messages include.
    pub(crate) const REPORTED: Self = Self::HIDDEN
        .union(Self::DISABLED)
        .union(Self::FOCUSED)
        .union(Self::CHECKED)
        .union(Self::MIXED)
        .union(Self::SELECTED)
        .union(Self::EXPANDED)
        .union(Self::EDITABLE)
        .union(Self::PASSWORD)
        .union(Self::PARTIAL)
        .union(Self::OPAQUE);

    /// Returns the union of the states whose condition is true.
    pub(crate) fn from_conditions(conditions: impl IntoIterator<Item = (Self, bool)>) -> Self {
        conditions.into_iter().filter(|(_, is_set)| *is_set).map(|(state, _)| state).collect()
    }
}

/// Displays the names in lower case, separated by commas.
impl fmt::Display for States {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<_> = self.iter_names().map(|(name, _)| name).collect();
        formatter.write_str(&names.join(", ").to_lowercase())
    }
}

/// A snapshot of one control.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Node {
    /// The control's id, which displays as its ref.
    pub id: NodeId,
    /// The number of ancestors.
    pub depth: u16,
    /// The kind of control.
    pub role: Role,
    /// The accessible name: the control's own text, or its label's.
    pub name: String,
    /// The state flags.
    pub states: States,
    /// The number of directly preceding siblings that were skipped, in a partially read list.
    pub unread_before: u32,
    /// The label's text, if the control has a different name of its own.
    pub(crate) label: Option<String>,
    /// The text that a combo box displays, if the tree provides it without another request.
    pub(crate) selected_text: Option<String>,
    /// Set only if the query has `include_test_ids`.
    pub(crate) test_id: Option<String>,
}

impl Node {
    pub(crate) fn new(id: NodeId, depth: u16, role: Role, name: String, states: States) -> Self {
        Self {
            id,
            depth,
            role,
            name,
            states,
            unread_before: 0,
            label: None,
            selected_text: None,
            test_id: None,
        }
    }

    /// Returns whether the control has any of `states`.
    pub fn is(&self, states: States) -> bool {
        self.states.intersects(states)
    }
}

/// Displays the role, name and ref.
impl fmt::Display for Node {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}", self.role)?;
        if !self.name.is_empty() {
            write!(formatter, " {}", quote_text(&self.name))?;
        }
        write!(formatter, " [ref={}]", self.id)
    }
}

/// The numeric value of a slider, scroll bar or similar control.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Range {
    /// The current value.
    pub value: f64,
    /// The smallest valid value.
    pub minimum: f64,
    /// The largest valid value.
    pub maximum: f64,
}

impl Range {
    /// Returns `None` unless all three parts are known.
    pub(crate) fn from_parts([value, minimum, maximum]: [Option<f64>; 3]) -> Option<Self> {
        Some(Self { value: value?, minimum: minimum?, maximum: maximum? })
    }
}

/// An operation that goes through the accessibility API instead of input events.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum NodeAction {
    /// The driver must return even if the program opens a modal dialog.
    Invoke,
    Focus,
    SetText(String),
    SetValue(f64),
    ScrollIntoView,
}

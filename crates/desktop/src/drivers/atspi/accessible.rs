//! AT-SPI's objects, methods and states, as at-spi2-core's XML files and atspi-constants.h define them.

use std::rc::Rc;

use serde::Serialize;
use serde::de::DeserializeOwned;
use zbus::{DynamicType, Message, ObjectPath, Type, as_variant};

use crate::drivers::dbus::{MethodCall, MethodReply, build_call, parse_body};
use crate::protocol::{NodeId, Point, Rect};

/// The names of D-Bus interfaces.
pub mod interface {
    pub const ACCESSIBLE: &str = "org.a11y.atspi.Accessible";
    pub const ACTION: &str = "org.a11y.atspi.Action";
    pub const APPLICATION: &str = "org.a11y.atspi.Application";
    pub const CACHE: &str = "org.a11y.atspi.Cache";
    pub const COMPONENT: &str = "org.a11y.atspi.Component";
    pub const EDITABLE_TEXT: &str = "org.a11y.atspi.EditableText";
    pub const PROPERTIES: &str = "org.freedesktop.DBus.Properties";
    pub const TEXT: &str = "org.a11y.atspi.Text";
    pub const VALUE: &str = "org.a11y.atspi.Value";
}

/// The path of a reference to no object.
const NULL_PATH: &str = "/org/a11y/atspi/null";
/// `ATSPI_COORD_TYPE_SCREEN`. Qt's window coordinates are wrong, and GTK 4 treats both types as
/// window coordinates.
const SCREEN_COORDINATES: u32 = 0;

/// The wire form of an [`Accessible`]: a bus name and an object path.
pub type ObjectReference<'a> = (&'a str, ObjectPath<'a>);

/// The address of an accessible object.
///
/// The methods that return a [`MethodCall`] only build the call. They do not send it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Accessible {
    pub bus_name: Rc<str>,
    pub path: Rc<str>,
}

impl Accessible {
    /// Returns the object whose children are the root objects of all applications.
    pub fn registry() -> Self {
        Self {
            bus_name: "org.a11y.atspi.Registry".into(),
            path: "/org/a11y/atspi/accessible/root".into(),
        }
    }

    pub fn node_id(&self) -> NodeId {
        NodeId::from_key(self)
    }

    /// Resolves a reference that this object returned. The null reference resolves to `None`.
    pub fn resolve_reference(&self, (bus_name, path): &ObjectReference<'_>) -> Option<Self> {
        if path.as_str() == NULL_PATH {
            return None;
        }
        let is_same_bus = bus_name.is_empty() || *bus_name == &*self.bus_name;
        let bus_name = if is_same_bus { Rc::clone(&self.bus_name) } else { Rc::from(*bus_name) };
        Some(Self { bus_name, path: path.as_str().into() })
    }

    /// Parses a reply from this object that contains one reference.
    pub fn parse_reference(&self, reply: &MethodReply) -> Option<Self> {
        self.resolve_reference(&reply.as_ref()?.body().deserialize().ok()?)
    }

    /// Parses a reply from this object that contains an array of references.
    pub fn parse_references(&self, reply: &MethodReply) -> Vec<Self> {
        let Some(body) = reply.as_ref().map(Message::body) else { return Vec::new() };
        let references: Vec<ObjectReference<'_>> = body.deserialize().unwrap_or_default();
        references.iter().filter_map(|reference| self.resolve_reference(reference)).collect()
    }

    pub fn method_call(
        &self,
        interface: &str,
        member: &str,
        body: &(impl Serialize + DynamicType),
    ) -> MethodCall {
        build_call(&self.bus_name, &self.path, interface, member, body)
    }

    /// See [`parse_property`] for the reply.
    pub fn property_call(&self, interface: &str, property: &str) -> MethodCall {
        self.method_call(interface::PROPERTIES, "Get", &(interface, property))
    }

    pub fn role_call(&self) -> MethodCall {
        self.method_call(interface::ACCESSIBLE, "GetRole", &())
    }

    pub fn state_call(&self) -> MethodCall {
        self.method_call(interface::ACCESSIBLE, "GetState", &())
    }

    pub fn attributes_call(&self) -> MethodCall {
        self.method_call(interface::ACCESSIBLE, "GetAttributes", &())
    }

    pub fn relations_call(&self) -> MethodCall {
        self.method_call(interface::ACCESSIBLE, "GetRelationSet", &())
    }

    pub fn children_call(&self) -> MethodCall {
        self.method_call(interface::ACCESSIBLE, "GetChildren", &())
    }

    pub fn child_count_call(&self) -> MethodCall {
        self.property_call(interface::ACCESSIBLE, "ChildCount")
    }

    /// See [`parse_extents`] for the reply.
    pub fn extents_call(&self) -> MethodCall {
        self.method_call(interface::COMPONENT, "GetExtents", &SCREEN_COORDINATES)
    }

    pub fn contains_call(&self, Point { x, y }: Point) -> MethodCall {
        self.method_call(interface::COMPONENT, "Contains", &(x, y, SCREEN_COORDINATES))
    }

    pub fn hit_test_call(&self, Point { x, y }: Point) -> MethodCall {
        self.method_call(interface::COMPONENT, "GetAccessibleAtPoint", &(x, y, SCREEN_COORDINATES))
    }
}

/// Parses the reply to [`Accessible::property_call`].
pub fn parse_property<T: DeserializeOwned + Type>(reply: &MethodReply) -> Option<T> {
    let body = reply.as_ref()?.body();
    let variant: as_variant::Deserialize<'_, T> = body.deserialize().ok()?;
    Some(variant.0)
}

/// Parses the reply to [`Accessible::extents_call`]. Returns `None` if the object occupies no area.
pub fn parse_extents(reply: &MethodReply) -> Option<Rect> {
    let (x, y, width, height) = parse_body(reply)?;
    // GTK 3 positions an object that it does not show at `i32::MIN`.
    if x == i32::MIN || y == i32::MIN || width <= 0 || height <= 0 {
        return None;
    }
    Some(Rect { x, y, width, height })
}

#[derive(Clone)]
pub struct AccessibleProperties {
    /// An `AtspiRole`.
    pub role: u32,
    pub name: String,
    pub states: AtspiStates,
}

impl AccessibleProperties {
    /// Parses the replies to [`Accessible::role_call`] and [`Accessible::state_call`].
    pub fn parse(
        role_reply: &MethodReply,
        state_reply: &MethodReply,
        name: String,
    ) -> Option<Self> {
        let role = parse_body(role_reply)?;
        let states = AtspiStates::from_words(&parse_body::<Vec<u32>>(state_reply)?);
        Some(Self { role, name, states })
    }
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug)]
    pub struct AtspiStates: u64 {
        const ACTIVE = 1 << 1;
        const CHECKED = 1 << 4;
        const DEFUNCT = 1 << 6;
        const EDITABLE = 1 << 7;
        const ENABLED = 1 << 8;
        const EXPANDED = 1 << 10;
        const FOCUSED = 1 << 12;
        const HORIZONTAL = 1 << 14;
        const MODAL = 1 << 16;
        const MULTI_LINE = 1 << 17;
        const PRESSED = 1 << 20;
        const SELECTABLE = 1 << 22;
        const SELECTED = 1 << 23;
        const SENSITIVE = 1 << 24;
        const SHOWING = 1 << 25;
        const VISIBLE = 1 << 30;
        const INDETERMINATE = 1 << 32;
        const HAS_POPUP = 1 << 42;
        const READ_ONLY = 1 << 43;
    }
}

impl AtspiStates {
    /// Converts the wire form: the low 32 bits, followed by the high 32 bits.
    pub fn from_words(words: &[u32]) -> Self {
        let get_word = |index: usize| u64::from(words.get(index).copied().unwrap_or(0));
        Self::from_bits_truncate(get_word(1) << 32 | get_word(0))
    }
}

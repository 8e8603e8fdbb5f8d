//! Points and rectangles, in screen pixels.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A position or an offset, in pixels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Point {
    /// The distance from the left edge.
    pub x: i32,
    /// The distance from the top edge.
    pub y: i32,
}

impl Point {
    /// Returns the point translated by `offset`.
    pub fn plus(self, offset: Self) -> Self {
        Self { x: self.x.saturating_add(offset.x), y: self.y.saturating_add(offset.y) }
    }

    /// Returns the point at the fraction `step / step_count` of the line to `end`.
    pub(crate) fn interpolate(self, end: Self, step: u32, step_count: u32) -> Self {
        let interpolate_axis = |from: i32, to: i32| {
            let distance = i64::from(to) - i64::from(from);
            let offset = distance * i64::from(step) / i64::from(step_count);
            i32::try_from(i64::from(from) + offset).unwrap_or(to)
        };
        Self { x: interpolate_axis(self.x, end.x), y: interpolate_axis(self.y, end.y) }
    }
}

impl From<(i32, i32)> for Point {
    fn from((x, y): (i32, i32)) -> Self {
        Self { x, y }
    }
}

/// A rectangle, in pixels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Rect {
    /// The left edge.
    pub x: i32,
    /// The top edge.
    pub y: i32,
    /// The width.
    pub width: i32,
    /// The height.
    pub height: i32,
}

impl Rect {
    /// Returns the top left corner.
    pub fn origin(self) -> Point {
        Point { x: self.x, y: self.y }
    }

    /// Returns the centre point.
    pub fn centre(self) -> Point {
        self.origin().plus(Point { x: self.width / 2, y: self.height / 2 })
    }

    /// Returns whether `point` is inside the rectangle.
    pub fn contains(self, point: Point) -> bool {
        let end = self.bottom_right();
        (self.x..end.x).contains(&point.x) && (self.y..end.y).contains(&point.y)
    }

    /// Returns the overlap with `other`, unless it is empty.
    pub fn intersection(self, other: Self) -> Option<Self> {
        let own_end = self.bottom_right();
        let other_end = other.bottom_right();
        let overlap = Self::from_corners(
            Point { x: self.x.max(other.x), y: self.y.max(other.y) },
            Point { x: own_end.x.min(other_end.x), y: own_end.y.min(other_end.y) },
        );
        (overlap.width > 0 && overlap.height > 0).then_some(overlap)
    }

    /// Returns the smallest rectangle that contains this one and `other`.
    pub fn union(self, other: Self) -> Self {
        let own_end = self.bottom_right();
        let other_end = other.bottom_right();
        Self::from_corners(
            Point { x: self.x.min(other.x), y: self.y.min(other.y) },
            Point { x: own_end.x.max(other_end.x), y: own_end.y.max(other_end.y) },
        )
    }

    pub(crate) fn translate(self, offset: Point) -> Self {
        let Point { x, y } = self.origin().plus(offset);
        Self { x, y, ..self }
    }

    pub(crate) fn pixel_count(self) -> i64 {
        i64::from(self.width) * i64::from(self.height)
    }

    /// Returns the corner opposite the origin, which is outside the rectangle.
    fn bottom_right(self) -> Point {
        self.origin().plus(Point { x: self.width, y: self.height })
    }

    fn from_corners(top_left: Point, bottom_right: Point) -> Self {
        Self {
            x: top_left.x,
            y: top_left.y,
            width: bottom_right.x.saturating_sub(top_left.x),
            height: bottom_right.y.saturating_sub(top_left.y),
        }
    }
}

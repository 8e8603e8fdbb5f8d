//! Numeric conversions.

/// Rounds `number` to the nearest integer.
#[expect(clippy::cast_possible_truncation, reason = "the cast saturates, and no input is so large")]
pub fn round_to_integer(number: f64) -> i64 {
    number.round() as i64
}

//! The size and the input devices of a session's screen.

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};

const DEFAULT_SIZE: (u16, u16) = (1920, 1080);
const MIN_SIDE_PIXELS: u16 = 64;
const MAX_SIDE_PIXELS: u16 = 8192;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct ScreenConfig {
    /// The width and the height, in pixels.
    pub size: (u16, u16),
    /// Whether the screen has a touchscreen and a pen.
    pub has_touch: bool,
}

impl ScreenConfig {
    pub fn new(size: Option<(u16, u16)>, has_touch: bool) -> Result<Self> {
        let (width, height) = size.unwrap_or(DEFAULT_SIZE);
        let valid_range = MIN_SIDE_PIXELS..=MAX_SIDE_PIXELS;
        if !valid_range.contains(&width) || !valid_range.contains(&height) {
            return Err(Error::Invalid(format!(
                "invalid screen size {width}x{height}: the width and the height must be from \
                 {MIN_SIDE_PIXELS} to {MAX_SIDE_PIXELS} pixels"
            )));
        }
        Ok(Self { size: (width, height), has_touch })
    }
}

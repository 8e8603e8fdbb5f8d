//! PNG screenshots.

use std::fmt;
use std::io::{self, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::geometry::Rect;

/// The number of rows that are converted at a time. This many fit in the CPU cache.
const ROWS_PER_BAND: usize = 16;
const PNG_CHUNK_BYTES: usize = 64 << 10;

/// An image of an area of the screen.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Screenshot {
    /// The captured area. The image is not scaled.
    pub area: Rect,
    /// The contents of a PNG file.
    #[serde(with = "serde_bytes")]
    pub png: Vec<u8>,
}

impl Screenshot {
    /// Encodes pixels in BGRX order, which both X11 and Windows use.
    ///
    /// `read_rows` fills its buffer with consecutive rows, starting at the given row index.
    pub(crate) fn from_bgrx(
        area: Rect,
        mut read_rows: impl FnMut(usize, &mut [u8]) -> io::Result<()>,
    ) -> io::Result<Self> {
        let mut png = Vec::new();
        let mut encoder =
            png::Encoder::new(&mut png, area.width.unsigned_abs(), area.height.unsigned_abs());
        encoder.set_color(png::ColorType::Rgb);
        encoder.set_compression(png::Compression::Fastest);
        let mut file_writer = encoder.write_header()?;
        let mut pixel_writer = file_writer.stream_writer_with_size(PNG_CHUNK_BYTES)?;

        let width = area.width.unsigned_abs() as usize;
        let height = area.height.unsigned_abs() as usize;
        let mut bgrx_buffer = vec![[0; 4]; width * ROWS_PER_BAND];
        let mut rgb_buffer = vec![[0; 3]; width * ROWS_PER_BAND];
        for first_row in (0..height).step_by(ROWS_PER_BAND) {
            let pixel_count = width * ROWS_PER_BAND.min(height - first_row);
            let bgrx_band = &mut bgrx_buffer[..pixel_count];
            let rgb_band = &mut rgb_buffer[..pixel_count];
            read_rows(first_row, bgrx_band.as_flattened_mut())?;
            for (rgb_pixel, [blue, green, red, _]) in rgb_band.iter_mut().zip(bgrx_band) {
                *rgb_pixel = [*red, *green, *blue];
            }
            pixel_writer.write_all(rgb_band.as_flattened())?;
        }
        pixel_writer.finish()?;
        file_writer.finish()?;
        Ok(Self { area, png })
    }

    /// Writes the PNG file to `path`.
    pub fn save(&self, path: impl AsRef<Path>) -> io::Result<()> {
        std::fs::write(path, &self.png)
    }
}

impl fmt::Debug for Screenshot {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Screenshot").field("area", &self.area).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use super::*;

    #[test]
    fn encoding_is_lossless_at_any_size() {
        for (width, height) in [(1, 1), (3, 16), (700, 33)] {
            let generate_pixel = |index: u32| index.wrapping_mul(index ^ 0x9e37_79b9).to_le_bytes();
            let pixels: Vec<_> = (0..width * height).map(generate_pixel).collect();
            let area =
                Rect { x: 0, y: 0, width: width.cast_signed(), height: height.cast_signed() };
            let screenshot = Screenshot::from_bgrx(area, |first_row, buffer| {
                pixels[first_row * width as usize..].as_flattened().read_exact(buffer)
            });

            let png = io::Cursor::new(screenshot.unwrap().png);
            let mut reader = png::Decoder::new(png).read_info().unwrap();
            let mut rgb = vec![0; pixels.len() * 3];
            reader.next_frame(&mut rgb).unwrap();
            reader.finish().unwrap();
            let expected = pixels.iter().flat_map(|[blue, green, red, _]| [red, green, blue]);
            assert!(rgb.iter().eq(expected), "{width} by {height}");
        }
    }
}

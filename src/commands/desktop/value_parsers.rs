//! Parsers for the values of `belljar desktop` options.

use std::time::Duration;

use belljar_desktop::{Point, Size};

pub fn parse_seconds(text: &str) -> Result<Duration, &'static str> {
    const EXPECTED: &str = "expected a number of seconds, such as 2.5";
    let seconds = text.parse().map_err(|_| EXPECTED)?;
    Duration::try_from_secs_f64(seconds).map_err(|_| EXPECTED)
}

pub fn parse_size(text: &str) -> Result<Size, &'static str> {
    if let Some((width, height)) = text.split_once(['x', 'X'])
        && let Ok(width) = width.parse()
        && let Ok(height) = height.parse()
    {
        return Ok(Size { width, height });
    }
    Err("expected a width and a height, such as 1280x800")
}

pub fn parse_point(text: &str) -> Result<Point, &'static str> {
    if let Some((x, y)) = text.split_once(',')
        && let Ok(x) = x.trim().parse()
        && let Ok(y) = y.trim().parse()
    {
        return Ok(Point { x, y });
    }
    Err("expected two coordinates, such as 40,20")
}

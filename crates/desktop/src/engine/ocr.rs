//! Recognizes text in screenshots, with the `tesseract` program on the host.

use std::io::{self, Cursor, Read, Write};
use std::process::{ChildStdin, ChildStdout, Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use belljar_common::LogError;
use schemars::JsonSchema;
use serde::Serialize;

use super::job::spawn_thread;
use crate::deadline::{Deadline, RetryError, RetryResult};
use crate::error::{Error, Result};
use crate::protocol::{Rect, Screenshot};
use crate::providers::TESSERACT_INSTALL_HINT;
use crate::text_match::TextMatcher;

/// Tesseract expects letters of about twice the size that screens display.
const SCALE_FACTOR: u8 = 2;
const MAX_DECODED_IMAGE_BYTES: usize = 256 << 20;

/// Text that OCR has recognized.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct PixelText {
    /// The recognized text, which can differ from the displayed text.
    pub text: String,
    /// The position and size on the screen.
    pub bounds: Rect,
}

impl PixelText {
    /// Returns `None` if `words` is empty.
    fn join_words(words: &[Self]) -> Option<Self> {
        let bounds = words.iter().map(|word| word.bounds).reduce(Rect::union)?;
        let texts: Vec<_> = words.iter().map(|word| word.text.as_str()).collect();
        Some(Self { text: texts.join(" "), bounds })
    }
}

impl Screenshot {
    /// Returns the lines of text that tesseract recognizes, with their bounds on the screen.
    pub fn read_text(&self, timeout: Duration) -> Result<Vec<PixelText>> {
        let deadline = Deadline::after(timeout);
        let result = recognize_lines(self, deadline);
        let lines = deadline.without_retry(|| "to read text from pixels".into(), result)?;
        Ok(lines.iter().filter_map(|words| PixelText::join_words(words)).collect())
    }
}

/// Returns the words of each line.
pub fn recognize_lines(
    screenshot: &Screenshot,
    deadline: Deadline,
) -> RetryResult<Vec<Vec<PixelText>>> {
    let image = convert_to_scaled_pgm(&screenshot.png)
        .map_err(|error| Error::backend(format!("cannot decode the screenshot: {error}")))?;
    let lines = parse_tsv(&run_tesseract(image, deadline)?, screenshot.area);
    tracing::debug!(area = ?screenshot.area, line_count = lines.len(), "recognized text");
    Ok(lines)
}

/// Returns the shortest non-overlapping sequences of words that `matcher` matches.
pub fn find_phrases(lines: &[Vec<PixelText>], matcher: &TextMatcher) -> Vec<PixelText> {
    let mut phrases = Vec::new();
    for words in lines {
        let mut first_unused = 0;
        for end in 1..=words.len() {
            let shortest_match = (first_unused..end)
                .rev()
                .filter_map(|start| PixelText::join_words(&words[start..end]))
                .find(|phrase| matcher.matches(&phrase.text));
            if let Some(phrase) = shortest_match {
                phrases.push(phrase);
                first_unused = end;
            }
        }
    }
    phrases
}

/// Converts a PNG file to a greyscale PGM file of twice the size, by linear interpolation.
fn convert_to_scaled_pgm(png: &[u8]) -> io::Result<Vec<u8>> {
    let mut reader = png::Decoder::new(Cursor::new(png)).read_info()?;
    let is_rgb = reader.output_color_type() == (png::ColorType::Rgb, png::BitDepth::Eight);
    let mut rgb = match reader.output_buffer_size() {
        Some(size) if is_rgb && size <= MAX_DECODED_IMAGE_BYTES => vec![0; size],
        _ => return Err(io::ErrorKind::InvalidData.into()),
    };
    let frame = reader.next_frame(&mut rgb)?;
    let width = frame.width as usize;
    let height = frame.height as usize;

    let (pixels, _) = rgb.as_chunks();
    let rows: Vec<_> = pixels.chunks(width).map(scale_row).collect();
    let scale = usize::from(SCALE_FACTOR);
    let mut image = format!("P5 {} {} 255\n", width * scale, height * scale).into_bytes();
    for (row, next_row) in pair_with_next(&rows) {
        image.extend(row);
        image.extend(row.iter().zip(next_row).map(|(above, below)| above.midpoint(*below)));
    }
    Ok(image)
}

fn scale_row(row: &[[u8; 3]]) -> Vec<u8> {
    pair_with_next(row)
        .flat_map(|(pixel, next_pixel)| {
            let luma = compute_luma(pixel);
            [luma, luma.midpoint(compute_luma(next_pixel))]
        })
        .collect()
}

/// Pairs each item with its successor, and the last item with itself.
fn pair_with_next<T>(items: &[T]) -> impl Iterator<Item = (&T, &T)> {
    items.iter().zip(items.iter().skip(1).chain(items.last()))
}

/// Uses the weights of ITU-R BT.601, in 256ths.
fn compute_luma(pixel: &[u8; 3]) -> u8 {
    let [red, green, blue] = pixel.map(u16::from);
    (red * 77 + green * 150 + blue * 29).to_be_bytes()[0]
}

/// Returns tesseract's TSV output.
fn run_tesseract(image: Vec<u8>, deadline: Deadline) -> RetryResult<String> {
    let mut child = Command::new("tesseract")
        .args(["stdin", "stdout", "--psm", "11", "--dpi", "192", "tsv"])
        // On an image this small, additional threads only contend with each other.
        .env("OMP_THREAD_LIMIT", "1")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .map_err(tesseract_error)?;
    let stdin = child.stdin.take().expect("standard input is piped");
    let stdout = child.stdout.take().expect("standard output is piped");
    let (sender, receiver) = mpsc::channel();
    // If the thread does not start, the channel is disconnected and the child is killed below.
    spawn_thread("belljar-ocr", move || {
        let result = exchange_with_tesseract(stdin, stdout, &image);
        sender.send(result).log_error("deliver tesseract's output");
    })
    .log_error("communicate with tesseract");

    let Ok(output) = receiver.recv_timeout(deadline.remaining()) else {
        child.kill().log_error("kill tesseract");
        child.wait().map_err(tesseract_error)?;
        return Err(RetryError::NoResponse("tesseract has not finished".into()));
    };
    let status = child.wait().map_err(tesseract_error)?;
    match output.log_error("read tesseract's output") {
        Some(tsv) if status.success() => Ok(tsv),
        _ => Err(tesseract_error(status).into()),
    }
}

fn exchange_with_tesseract(
    mut stdin: ChildStdin,
    mut stdout: ChildStdout,
    image: &[u8],
) -> io::Result<String> {
    stdin.write_all(image)?;
    drop(stdin);
    let mut output = String::new();
    stdout.read_to_string(&mut output)?;
    Ok(output)
}

fn tesseract_error(cause: impl std::fmt::Display) -> Error {
    Error::backend(format!("cannot run tesseract: {cause}")).with_hint(TESSERACT_INSTALL_HINT)
}

/// The columns are level, page, block, paragraph, line, word, left, top, width, height, confidence
/// and text. A row of level 4 starts a line, and a row of level 5 is a word.
fn parse_tsv(tsv: &str, area: Rect) -> Vec<Vec<PixelText>> {
    let parse_pixels = |field: &str| field.parse::<i32>().unwrap_or(0) / i32::from(SCALE_FACTOR);
    let mut lines: Vec<Vec<PixelText>> = Vec::new();
    for row in tsv.lines() {
        let fields: Vec<_> = row.split('\t').collect();
        if fields[0] == "4" {
            lines.push(Vec::new());
        } else if let ["5", _, _, _, _, _, x, y, width, height, _, text] = fields[..]
            && let Some(line) = lines.last_mut()
            && !text.trim().is_empty()
        {
            let [x, y, width, height] = [x, y, width, height].map(parse_pixels);
            let bounds = Rect { x, y, width, height }.translate(area.origin());
            line.push(PixelText { text: text.into(), bounds });
        }
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text_match::TextMatch;

    #[test]
    fn phrase_spans_only_the_matching_words() {
        let mut tsv = String::from("4\t1\n");
        for (x, word) in [(0, "Now"), (50, "save"), (100, "all"), (150, "save")] {
            tsv += &format!("5\t1\t1\t1\t1\t1\t{x}\t20\t40\t20\t96.5\t{word}\n");
        }
        let lines = parse_tsv(&tsv, Rect { x: 100, y: 100, width: 500, height: 500 });
        let find_text =
            |text: &str| find_phrases(&lines, &TextMatch::from(text).compile().unwrap());

        let bounds = Rect { x: 125, y: 110, width: 45, height: 10 };
        assert_eq!(find_text("Save All"), [PixelText { text: "save all".into(), bounds }]);
        assert_eq!(find_text("save").len(), 2);
        assert_eq!(find_text("saved"), []);
    }
}

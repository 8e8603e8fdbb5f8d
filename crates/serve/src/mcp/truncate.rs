//! Truncates text to a size that a model can read.

use std::collections::VecDeque;
use std::io::{self, Read};

use crate::command_runner::READ_BUFFER_BYTES;

/// The maximum size of the text in one tool result: about 4,000 tokens.
pub const MAX_RESULT_BYTES: usize = 16_000;

/// Omits the middle of `text` if that is longer than [`MAX_RESULT_BYTES`].
pub fn truncate_result(text: &str) -> String {
    let bytes = read_truncated(&mut text.as_bytes(), MAX_RESULT_BYTES);
    String::from_utf8_lossy(&bytes.expect("reading a slice cannot fail")).into()
}

/// Reads `stream` to its end and keeps at most `max_bytes`, with a marker in place of the rest.
///
/// A third is kept from the start and two thirds from the end, where errors and summaries are.
pub fn read_truncated(stream: &mut dyn Read, max_bytes: usize) -> io::Result<Vec<u8>> {
    let mut output = Vec::new();
    stream.take(max_bytes as u64 / 3).read_to_end(&mut output)?;

    let max_tail_bytes = max_bytes - output.len();
    let mut tail = VecDeque::<u8>::new();
    let mut omitted_bytes = 0;
    let mut buffer = vec![0; READ_BUFFER_BYTES];
    while let byte_count @ 1.. = stream.read(&mut buffer)? {
        tail.extend(&buffer[..byte_count]);
        let excess_bytes = tail.len().saturating_sub(max_tail_bytes);
        tail.drain(..excess_bytes);
        omitted_bytes += excess_bytes as u64;
    }

    if omitted_bytes > 0 {
        output.extend(format!("\n[{omitted_bytes} bytes omitted]\n").as_bytes());
    }
    output.extend(tail);
    Ok(output)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_input_of_the_maximum_size() {
        assert_eq!(read_truncated(&mut &b"abcdef"[..], 6).unwrap(), b"abcdef");
    }

    #[test]
    fn omits_the_middle_of_longer_input() {
        let output = read_truncated(&mut &b"abcdefghi"[..], 6).unwrap();
        assert_eq!(output, b"ab\n[3 bytes omitted]\nfghi");
    }
}

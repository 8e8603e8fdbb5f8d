//! Normalizes and quotes the text of controls.

use std::borrow::Cow;

/// The maximum length of a name or a value in a message.
pub const MAX_QUOTED_CHARS: usize = 100;

/// Trims `text`, and replaces each run of whitespace with one space.
pub fn collapse_whitespace(text: &str) -> Cow<'_, str> {
    if text.split(' ').all(|word| !word.is_empty() && !word.contains(char::is_whitespace)) {
        return text.into();
    }
    text.split_whitespace().collect::<Vec<_>>().join(" ").into()
}

/// Quotes untrusted text for a message, truncated to [`MAX_QUOTED_CHARS`].
pub fn quote_text(text: &str) -> String {
    quote_truncated(text, MAX_QUOTED_CHARS)
}

/// Quotes the first `max_chars` characters of `text`, with control characters escaped.
pub fn quote_truncated(text: &str, max_chars: usize) -> String {
    match text.char_indices().nth(max_chars) {
        Some((end, _)) => format!("{:?}…", &text[..end]),
        None => format!("{text:?}"),
    }
}

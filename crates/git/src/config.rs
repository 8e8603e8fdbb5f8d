//! A parser for git's config syntax. Each entry records its byte span, so that the entry can be
//! replaced without reformatting the rest of the file.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";
const BACKSPACE: u8 = 8;

/// The key of a [`ConfigEntry`]. It displays as in `git config --list`.
///
/// The keys of a section share its strings, so that memory use is linear in the size of the file.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct ConfigKey {
    /// The section, in lower case, because git ignores its case.
    pub section: Arc<str>,
    /// The subsection, which is case-sensitive.
    pub subsection: Option<Arc<str>>,
    /// The variable name, in lower case, because git ignores its case.
    pub name: String,
}

impl fmt::Display for ConfigKey {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.subsection {
            Some(subsection) => write!(formatter, "{}.{subsection}.{}", self.section, self.name),
            None => write!(formatter, "{}.{}", self.section, self.name),
        }
    }
}

/// One assignment in a config file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConfigEntry {
    /// The section, subsection and variable name.
    pub key: ConfigKey,
    /// The unquoted and unescaped value, which need not be UTF-8. A name without `=` has `true`.
    pub value: Vec<u8>,
    /// The bytes from the name to the end of the entry's last line, without the line feed.
    pub span: Range<usize>,
}

/// Parses `text`. Malformed lines are skipped, so that a syntax error cannot hide later entries.
pub fn parse_entries(text: &[u8]) -> Vec<ConfigEntry> {
    let mut parser = ConfigParser { text, position: 0 };
    if text.starts_with(BYTE_ORDER_MARK) {
        parser.position = BYTE_ORDER_MARK.len();
    }
    let mut section_key = ConfigKey::default();
    let mut entries = Vec::new();
    while let Some(byte) = parser.peek() {
        if byte == b'[' {
            section_key = parser.parse_section_header();
        } else if byte.is_ascii_alphabetic() {
            entries.push(parser.parse_entry(&section_key));
        } else if byte.is_ascii_whitespace() {
            parser.position += 1;
        } else {
            parser.skip_to_line_end();
        }
    }
    entries
}

/// Returns the values of the variable `name` in every section.
pub fn find_values<'a>(entries: &'a [ConfigEntry], name: &str) -> impl Iterator<Item = &'a [u8]> {
    entries
        .iter()
        .filter(move |entry| entry.key.name.eq_ignore_ascii_case(name))
        .map(|entry| entry.value.as_slice())
}

/// Returns `text` with each span replaced. A line that becomes blank is removed.
///
/// The spans in `replacements` must be in ascending order.
pub fn replace_spans(text: &[u8], replacements: &[(Range<usize>, Vec<u8>)]) -> Vec<u8> {
    let mut output = Vec::new();
    let mut position = 0;
    for (span, replacement) in replacements {
        output.extend(&text[position..span.start]);
        output.extend(replacement);
        position = span.end;
        let last_line_feed = output.iter().rposition(|&byte| byte == b'\n');
        let line_start = last_line_feed.map_or(0, |index| index + 1);
        if output[line_start..].trim_ascii().is_empty() {
            output.truncate(line_start);
            position = text.len().min(position + 1);
        }
    }
    output.extend(&text[position..]);
    output
}

struct ConfigParser<'a> {
    text: &'a [u8],
    position: usize,
}

impl<'a> ConfigParser<'a> {
    fn peek(&self) -> Option<u8> {
        self.text.get(self.position).copied()
    }

    fn next_if(&mut self, predicate: impl Fn(u8) -> bool) -> Option<u8> {
        let byte = self.peek().filter(|&byte| predicate(byte))?;
        self.position += 1;
        Some(byte)
    }

    fn next_in_line(&mut self) -> Option<u8> {
        self.next_if(|byte| byte != b'\n')
    }

    /// Consumes the next byte if it equals `expected`, and returns whether it did.
    fn consume_byte(&mut self, expected: u8) -> bool {
        self.next_if(|byte| byte == expected).is_some()
    }

    fn consume_while(&mut self, predicate: impl Fn(u8) -> bool) -> &'a [u8] {
        let start = self.position;
        while self.next_if(&predicate).is_some() {}
        &self.text[start..self.position]
    }

    fn skip_to_line_end(&mut self) {
        self.consume_while(|byte| byte != b'\n');
    }

    /// Parses alphanumeric characters and `punctuation`, and converts them to lower case.
    fn parse_identifier(&mut self, punctuation: &[u8]) -> String {
        let identifier =
            self.consume_while(|byte| byte.is_ascii_alphanumeric() || punctuation.contains(&byte));
        String::from_utf8_lossy_owned(identifier.to_ascii_lowercase())
    }

    /// Parses `[section]`, `[section "subsection"]` or the deprecated `[section.subsection]`.
    fn parse_section_header(&mut self) -> ConfigKey {
        self.consume_byte(b'[');
        let mut header = self.parse_identifier(b"-.");
        self.consume_while(is_blank);
        if self.consume_byte(b'"') {
            header.push('.');
            header.push_str(&self.parse_quoted_subsection());
        }
        self.consume_byte(b']');
        match header.split_once('.') {
            Some((section, subsection)) => ConfigKey {
                section: section.into(),
                subsection: Some(subsection.into()),
                name: String::new(),
            },
            None => ConfigKey { section: header.into(), ..ConfigKey::default() },
        }
    }

    /// Parses from after the opening quote to the closing quote or the end of the line.
    fn parse_quoted_subsection(&mut self) -> String {
        let mut subsection = Vec::new();
        while let Some(byte) = self.next_in_line() {
            match byte {
                b'"' => break,
                b'\\' => subsection.extend(self.next_in_line()),
                _ => subsection.push(byte),
            }
        }
        String::from_utf8_lossy_owned(subsection)
    }

    fn parse_entry(&mut self, section_key: &ConfigKey) -> ConfigEntry {
        let start = self.position;
        let key = ConfigKey { name: self.parse_identifier(b"-"), ..section_key.clone() };
        let value = self.parse_value();
        ConfigEntry { key, value, span: start..self.position }
    }

    fn parse_value(&mut self) -> Vec<u8> {
        self.consume_while(is_blank);
        if !self.consume_byte(b'=') {
            self.skip_to_line_end();
            return b"true".to_vec();
        }
        let mut value = Vec::new();
        // Unquoted blanks are significant only between other characters.
        let mut significant_length = 0;
        let mut is_quoted = false;
        while let Some(byte) = self.next_in_line() {
            if !is_quoted && matches!(byte, b'#' | b';') {
                self.skip_to_line_end();
                break;
            }
            if !is_quoted && is_blank(byte) {
                if significant_length > 0 {
                    value.push(byte);
                }
                continue;
            }
            match byte {
                b'"' => is_quoted = !is_quoted,
                b'\\' => value.extend(self.parse_escape()),
                _ => value.push(byte),
            }
            significant_length = value.len();
        }
        value.truncate(significant_length);
        value
    }

    /// Parses the character after a backslash. Returns `None` for a line continuation.
    fn parse_escape(&mut self) -> Option<u8> {
        self.consume_byte(b'\r');
        match self.next_if(|_| true)? {
            b'\n' => None,
            b'n' => Some(b'\n'),
            b't' => Some(b'\t'),
            b'b' => Some(BACKSPACE),
            other => Some(other),
        }
    }
}

fn is_blank(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\r')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parses_every_entry_syntax() {
        let text = "\u{feff}[CORE] FsMonitor = \"a # b\" ; note\r\n\tbare\n# pager = no\n\
            [diff \"A\\\"b.c\"]\ntextconv = one \\\n two\n[Filter.Old]clean=x\n?!\n\
            [alias]\nst=  \"!sh\"  ";
        let assignments: Vec<_> = parse_entries(text.as_bytes())
            .iter()
            .map(|entry| format!("{}={}", entry.key, String::from_utf8_lossy(&entry.value)))
            .collect();
        let expected = [
            "core.fsmonitor=a # b",
            "core.bare=true",
            "diff.A\"b.c.textconv=one  two",
            "filter.old.clean=x",
            "alias.st=!sh",
        ];
        assert_eq!(assignments, expected);
    }

    #[test]
    fn find_values_returns_raw_bytes_from_every_section() {
        let text = b"[remote \"a\"]\n\turl = /caf\xe9\n\tpushurl = x\n[other] URL = \"/a b\" # c\n";
        let entries = parse_entries(text);
        let values: Vec<_> = find_values(&entries, "url").collect();
        assert_eq!(values, [&b"/caf\xe9"[..], b"/a b"]);
    }

    #[test]
    fn removing_entries_preserves_adjacent_entries() {
        let text = b"[a] x = 1\n\ty = 2\\\n3\n\tz = 4\n\tw = 5";
        let removals: Vec<_> = parse_entries(text)
            .into_iter()
            .filter(|entry| entry.key.name != "z")
            .map(|entry| (entry.span, Vec::new()))
            .collect();
        assert_eq!(replace_spans(text, &removals), b"[a] \n\tz = 4\n");
    }
}

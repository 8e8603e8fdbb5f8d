//! Escapes untrusted paths and arguments for display on a terminal.

use std::ffi::OsStr;
use std::fmt::{self, Write};

/// Displays a path or an argument, escaped as by [`escape_bytes`].
pub fn escape_for_display(text: &(impl AsRef<OsStr> + ?Sized)) -> impl fmt::Display {
    escape_bytes(text.as_ref().as_encoded_bytes())
}

/// Displays `bytes` with control characters, bidirectional overrides and invalid UTF-8 escaped.
pub fn escape_bytes(bytes: &[u8]) -> impl fmt::Display {
    fmt::from_fn(move |formatter| {
        for chunk in bytes.utf8_chunks() {
            for character in chunk.valid().chars() {
                let is_bidi_control =
                    matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
                if character.is_control() || is_bidi_control {
                    write!(formatter, "{}", character.escape_default())?;
                } else {
                    formatter.write_char(character)?;
                }
            }
            write!(formatter, "{}", chunk.invalid().escape_ascii())?;
        }
        Ok(())
    })
}

/// Formats a command line, quoting the arguments that a shell would split or expand.
pub fn format_command(arguments: &[impl AsRef<OsStr>]) -> String {
    let mut quoted_arguments = Vec::with_capacity(arguments.len());
    for argument in arguments {
        let escaped = escape_for_display(argument).to_string();
        let quoted = shlex::try_quote(&escaped).expect("NUL bytes have been escaped");
        quoted_arguments.push(quoted.into_owned());
    }
    quoted_arguments.join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_control_characters_and_invalid_utf8() {
        let name = b"caf\xc3\xa9 \x1b[2J\n\xff\xe2\x80\xae";
        assert_eq!(escape_bytes(name).to_string(), r"café \u{1b}[2J\n\xff\u{202e}");
    }

    #[test]
    fn quotes_only_arguments_that_need_quoting() {
        assert_eq!(format_command(&["echo", "a b", ""]), "echo 'a b' ''");
    }

    #[test]
    fn formats_an_argument_with_a_nul_byte() {
        assert!(!format_command(&["a\0b"]).contains('\0'));
    }
}

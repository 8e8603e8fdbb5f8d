//! Removes the secrets from a settings file.

use bstr::ByteSlice;
use serde::{Deserialize, Serialize};

/// A key that contains one of these, in any letter case, holds a secret.
const SECRET_KEYS: &[&str] = &[
    "token",
    "password",
    "passwd",
    "passphrase",
    "secret",
    "_auth",
    "authident",
    "apikey",
    "api_key",
    "api-key",
    "extraheader",
    "smtppass",
];
/// The XML elements that hold secrets: three of Maven's, then two of NuGet's.
const SECRET_ELEMENTS: &[&str] =
    &["password", "passphrase", "value", "packageSourceCredentials", "apikeys"];

/// What stays readable of a hidden credential store.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum RedactionMode {
    /// An empty file or directory.
    Empty,
    /// An empty JSON object, for programs that reject an empty file.
    EmptyJson,
    /// ssh's settings, known hosts and public keys.
    Ssh,
    /// The lines of a settings file that hold no secret.
    Settings,
    /// An XML file in which the elements that hold secrets are empty.
    Xml,
}

impl RedactionMode {
    /// Returns whether the redacted copy of a file depends on the file's contents.
    pub fn depends_on_contents(self) -> bool {
        matches!(self, Self::Settings | Self::Xml)
    }

    /// Returns the redacted contents of a file, or `None` if the file holds no secret.
    ///
    /// `read_file` is called only if [`Self::depends_on_contents`].
    pub fn redact_file(self, read_file: impl FnOnce() -> Vec<u8>) -> Option<Vec<u8>> {
        let redact = match self {
            Self::Empty | Self::Ssh => return Some(Vec::new()),
            Self::EmptyJson => return Some(b"{}\n".to_vec()),
            Self::Settings => redact_settings,
            Self::Xml => redact_xml,
        };
        let contents = read_file();
        // NUL bytes indicate an encoding such as UTF-16, in which no secret would be recognised.
        let redacted = if contents.contains(&0) { Vec::new() } else { redact(&contents) };
        (redacted != contents).then_some(redacted)
    }
}

fn redact_settings(text: &[u8]) -> Vec<u8> {
    let mut redacted = Vec::with_capacity(text.len());
    let mut secret_indent = None;
    for line in text.lines_with_terminator() {
        // A value can continue on lines that are indented further than its key.
        let indent = line.len() - line.trim_ascii_start().len();
        if secret_indent.is_some_and(|secret_indent| indent > secret_indent) {
            continue;
        }
        if is_secret_assignment(line) {
            secret_indent = Some(indent);
        } else {
            secret_indent = None;
            redacted.extend(remove_url_credentials(line));
        }
    }
    redacted
}

fn is_secret_assignment(line: &[u8]) -> bool {
    let line = line.trim_ascii().to_ascii_lowercase();
    let is_section_header = line.starts_with(b"[") && line.ends_with(b"]");
    if is_section_header {
        return false;
    }
    // An inline table has keys of its own, so the whole line is searched.
    let has_inline_table = line.contains(&b'{') && !line.contains_str("${");
    let separator_index = [line.find("="), line.find(": ")].into_iter().flatten().min();
    let key = match separator_index {
        Some(index) if !has_inline_table => &line[..index],
        _ => &line[..],
    };
    SECRET_KEYS.iter().any(|secret_key| key.contains_str(secret_key)) || is_bundler_login(key)
}

/// Bundler names the key or variable of a login after its host, with `__` for each dot.
pub fn is_bundler_login(key: &[u8]) -> bool {
    const SETTINGS: [&[u8]; 4] = [b"build", b"local", b"mirror", b"path"];
    let Some((prefix, name)) = key.split_at_checked("bundle_".len()) else { return false };
    if !prefix.eq_ignore_ascii_case(b"bundle_") {
        return false;
    }
    let Some((first_label, _)) = name.split_once_str("__") else { return false };
    !SETTINGS.iter().any(|setting| first_label.eq_ignore_ascii_case(setting))
}

/// Replaces each `https://name:secret@host/` in `text` by `https://host/`.
fn remove_url_credentials(text: &[u8]) -> Vec<u8> {
    let mut redacted = Vec::with_capacity(text.len());
    let mut remaining = text;
    while let Some(index) = remaining.find("://") {
        let (through_scheme, after_scheme) = remaining.split_at(index + "://".len());
        redacted.extend(through_scheme);
        remaining = after_scheme;

        let is_http = through_scheme.ends_with(b"http://") || through_scheme.ends_with(b"https://");
        let authority_length = remaining.find_byteset(b"/\"' \t\r\n").unwrap_or(remaining.len());
        if is_http && let Some(at_index) = remaining[..authority_length].rfind("@") {
            remaining = &remaining[at_index + 1..];
        }
    }
    redacted.extend(remaining);
    redacted
}

fn redact_xml(text: &[u8]) -> Vec<u8> {
    let mut redacted = remove_url_credentials(text);
    for element in SECRET_ELEMENTS {
        redacted = clear_xml_element(&redacted, element);
    }
    redacted
}

/// Removes the contents of each `element`. An element that is not closed loses all that follows.
fn clear_xml_element(text: &[u8], element: &str) -> Vec<u8> {
    let start_tag = format!("<{element}>");
    let end_tag = format!("</{element}>");
    let mut segments = text.split_str(&start_tag);
    let mut redacted = segments.next().unwrap_or_default().to_vec();
    for segment in segments {
        redacted.extend(start_tag.as_bytes());
        redacted.extend(&segment[segment.find(&end_tag).unwrap_or(segment.len())..]);
    }
    redacted
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn redact(mode: RedactionMode, text: &str) -> Option<String> {
        mode.redact_file(|| text.into()).map(|redacted| String::from_utf8(redacted).unwrap())
    }

    #[test]
    fn keeps_the_settings_beside_a_token() {
        for (contents, expected) in [
            ("registry=https://r.test/\n//r.test/:_authToken=S\n", "registry=https://r.test/\n"),
            ("\u{feff}//r.test/:_AUTHTOKEN=S\r\nfund=false\r\n", "fund=false\r\n"),
            ("[pypi]\nusername = me\npassword =\n  S\n[b]\n", "[pypi]\nusername = me\n[b]\n"),
            ("a:\n  npmAuthToken: S=\n  b: c\n", "a:\n  b: c\n"),
            ("index-url = https://me:S@r.test/a@b\n", "index-url = https://r.test/a@b\n"),
            ("[url \"https://S@g.test/\"]\n", "[url \"https://g.test/\"]\n"),
            ("BUNDLE_GEM__G__TEST: \"me:S=\"\nBUNDLE_JOBS: 4\n", "BUNDLE_JOBS: 4\n"),
            ("BUNDLE_HTTPS://G__TEST/: S\nBUNDLE_BUILD__PG: x\n", "BUNDLE_BUILD__PG: x\n"),
            ("r = { url = \"u\", token = \"S\" }\n", ""),
            ("t\0o\0k\0e\0n\0=\0S\0", ""),
        ] {
            assert_eq!(redact(RedactionMode::Settings, contents).as_deref(), Some(expected));
        }
    }

    #[test]
    fn file_without_secrets_needs_no_redacted_copy() {
        let text = "[user]\n\tname = Token Password\n[url \"ssh://git@g.test/\"]\n";
        assert_eq!(redact(RedactionMode::Settings, text), None);
    }

    #[test]
    fn empties_secret_elements() {
        let redacted = redact(RedactionMode::Xml, "<a><id>r</id><password>\nS\n</password></a>");
        assert_eq!(redacted.as_deref(), Some("<a><id>r</id><password></password></a>"));
        let redacted =
            redact(RedactionMode::Xml, r#"<apikeys><add key="r" value="S" /></apikeys>"#);
        assert_eq!(redacted.as_deref(), Some("<apikeys></apikeys>"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn token_is_removed_from_any_surrounding_text(before: Vec<u8>, after: Vec<u8>) {
            let text = [&before[..], b"\n//r.test/:_authToken=made-up-secret\n", &after].concat();
            let redacted = RedactionMode::Settings.redact_file(|| text).unwrap();
            prop_assert!(!redacted.contains_str("made-up-secret"));
        }
    }
}

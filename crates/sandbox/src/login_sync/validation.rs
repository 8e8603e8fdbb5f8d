//! Distinguishes a renewed login from a corrupt or logged-out one.

use belljar_common::escape::escape_for_display;
use serde_json::{Map, Value};

type JsonObject = Map<String, Value>;

/// Returns `None` if `contents` is not a JSON object.
pub fn parse_login(contents: &[u8]) -> Option<JsonObject> {
    serde_json::from_slice(contents).ok()
}

/// Fails with the reason if `new_contents` must not replace `old_contents`.
pub fn validate_replacement(
    new_contents: &[u8],
    old_contents: Option<&[u8]>,
) -> Result<(), String> {
    let Some(new_login) = parse_login(new_contents).filter(|login| !login.is_empty()) else {
        return Err("it is empty, or not a JSON object".into());
    };
    let Some(old_login) = old_contents.and_then(parse_login) else { return Ok(()) };
    match find_lost_key(&old_login, &new_login) {
        Some(key) => Err(format!("it has lost the key {}", escape_for_display(&key))),
        None => Ok(()),
    }
}

/// Returns the dotted path of a value of `old` that is missing or blank in `new`.
fn find_lost_key(old: &JsonObject, new: &JsonObject) -> Option<String> {
    let is_filled = |value: &&Value| !value.is_null() && *value != "";
    let mut old_entries = old.iter().filter(|(_, value)| is_filled(value));
    old_entries.find_map(|(key, old_value)| match (old_value, new.get(key).filter(is_filled)) {
        (Value::Object(old_object), Some(Value::Object(new_object))) => {
            find_lost_key(old_object, new_object).map(|inner_key| format!("{key}.{inner_key}"))
        }
        (Value::Object(_), _) | (_, None) => Some(key.clone()),
        _ => None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_complete_login_replaces_another() {
        let old = Some(&br#"{"key": null, "tokens": {"refresh": "old"}}"#[..]);
        let renewed = br#"{"tokens": {"refresh": "new", "more": 1}}"#;
        assert_eq!(validate_replacement(renewed, old), Ok(()));
        assert_eq!(validate_replacement(br#"{"first": "login"}"#, None), Ok(()));
        for (corrupt, expected_reason) in [
            (r#"{"tokens": {"refresh": "ne"#, "not a JSON object"),
            ("{}", "empty"),
            (r#"{"tokens": 1}"#, "key tokens"),
            (r#"{"tokens": {}}"#, "key tokens.refresh"),
            (r#"{"tokens": {"refresh": ""}}"#, "key tokens.refresh"),
        ] {
            let reason = validate_replacement(corrupt.as_bytes(), old).unwrap_err();
            assert!(reason.contains(expected_reason), "{corrupt}: {reason}");
        }
    }
}

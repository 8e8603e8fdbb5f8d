//! Translates the rules of a plan to Sandboxie's path patterns.
//!
//! In a plan the rule with the longest path applies, but in Sandboxie the strictest rule does. A
//! plan for which the two differ has no translation, and is rejected.

use std::path::Path;

use belljar_common::escape::escape_for_display;
use belljar_common::{Error, ErrorKind, Result};
use belljar_policy::{Access, DenyPattern, Rule};

/// Sandboxie reads the text before a pattern's first comma as a program name. This prefix selects
/// all programs, and so permits commas in the path.
pub const ALL_PROGRAMS_PREFIX: &str = "*,";
/// Each `**` doubles the number of patterns that a glob becomes.
const MAX_RECURSIVE_WILDCARDS: usize = 3;
const CLOSED_PATH_KEY: &str = "ClosedFilePath";

/// One `key=value` line of a section.
pub type SettingLine = (&'static str, String);

/// A path in a form for comparison: lowercase, with backslashes, and ending in a backslash.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct PathKey(String);

impl PathKey {
    pub fn new(path: &Path) -> Self {
        Self(normalize_path(path).to_lowercase() + r"\")
    }

    /// Returns whether `other` is this path or lies below it.
    pub fn contains(&self, other: &Self) -> bool {
        other.0.starts_with(&self.0)
    }

    pub fn as_bytes(&self) -> &[u8] {
        self.0.as_bytes()
    }

    fn is_on_local_drive(&self) -> bool {
        matches!(self.as_bytes(), [b'a'..=b'z', b':', b'\\', ..])
    }

    fn is_on_network_share(&self) -> bool {
        let is_device_path = self.0.starts_with(r"\\.\");
        self.0.starts_with(r"unc\") || (self.0.starts_with(r"\\") && !is_device_path)
    }
}

/// Returns the setting that enforces `access`, or `None` for Sandboxie's default.
fn get_setting_key(access: Access) -> Option<&'static str> {
    match access {
        Access::Overlay => None,
        // `OpenFilePath` would not apply to a program that was installed in the box.
        Access::ReadWrite => Some("OpenPipePath"),
        Access::Exposed | Access::ReadOnly => Some("ReadFilePath"),
        Access::Hidden(_) => Some("WriteFilePath"),
        Access::Denied => Some(CLOSED_PATH_KEY),
    }
}

/// Of the settings that match a path, Sandboxie applies the one with the highest precedence.
fn get_precedence(access: Access) -> u8 {
    match access {
        Access::Overlay => 0,
        Access::ReadWrite => 1,
        Access::Exposed | Access::ReadOnly => 2,
        Access::Hidden(_) => 3,
        Access::Denied => 4,
    }
}

/// Returns the sorted settings that enforce `rules`.
pub fn translate_rules(rules: &[Rule]) -> Result<Vec<SettingLine>> {
    let effective_rules = list_effective_rules(rules);
    let mut lines = Vec::new();
    for (path_key, rule) in &effective_rules {
        if !is_restriction(rule) {
            for (outer_key, outer_rule) in &effective_rules {
                let is_stricter = get_precedence(outer_rule.access) > get_precedence(rule.access);
                if is_stricter && outer_key.contains(path_key) {
                    return Err(nested_rule_error(rule, outer_rule));
                }
            }
        }
        if let Some(key) = get_setting_key(rule.access)
            && let Some(pattern) = build_tree_pattern(rule)?
        {
            lines.push((key, pattern));
        }
    }
    lines.sort();
    lines.dedup();
    Ok(lines)
}

/// Returns the settings that deny a glob. Sandboxie's `*` also matches `\`, so they can deny more.
pub fn translate_glob(deny_pattern: &DenyPattern) -> Result<Vec<SettingLine>> {
    let glob = deny_pattern.glob();
    if glob.contains('[') || glob.matches("**/").count() > MAX_RECURSIVE_WILDCARDS {
        let message = format!("Sandboxie cannot match {deny_pattern} ({})", deny_pattern.source);
        return Err(Error::new(ErrorKind::Unenforceable, message).with_hint(format!(
            "split it into globs that use only *, ? and at most {MAX_RECURSIVE_WILDCARDS} **"
        )));
    }
    let root_rule = Rule::new(&deny_pattern.root, Access::Denied, deny_pattern.source.clone());
    let Some(root_pattern) = build_tree_pattern(&root_rule)? else { return Ok(Vec::new()) };

    let needs_wildcard =
        |character| character == '%' || (character != '*' && is_forbidden_character(character));
    let mut prefixes = vec![root_pattern.trim_end_matches('*').to_owned()];
    for component in glob.split('/') {
        // `**` also matches zero directories.
        let unextended_prefixes = if component == "**" { prefixes.clone() } else { Vec::new() };
        let component = component.replace("**", "*").replace(needs_wildcard, "?");
        for prefix in &mut prefixes {
            prefix.push_str(&component);
            prefix.push('\\');
        }
        prefixes.extend(unextended_prefixes);
    }
    Ok(prefixes.into_iter().map(|prefix| (CLOSED_PATH_KEY, prefix + "*")).collect())
}

/// Returns the rules that no other rule for the same path overrides.
pub fn list_effective_rules(rules: &[Rule]) -> Vec<(PathKey, &Rule)> {
    let keyed_rules: Vec<_> = rules.iter().map(|rule| (PathKey::new(&rule.path), rule)).collect();
    let mut effective_rules = Vec::new();
    for (path_key, rule) in &keyed_rules {
        let is_overridden = keyed_rules.iter().any(|(other_key, other_rule)| {
            other_key == path_key && overrides(other_rule.access, rule.access)
        });
        if !is_overridden {
            effective_rules.push((path_key.clone(), *rule));
        }
    }
    effective_rules
}

fn overrides(access: Access, other_access: Access) -> bool {
    match (access, other_access) {
        // A read-only rule never reveals a credential store.
        (Access::ReadOnly, Access::Hidden(_)) => false,
        _ => access > other_access,
    }
}

/// Returns whether `rule` only removes access.
pub fn is_restriction(rule: &Rule) -> bool {
    matches!(rule.access, Access::Hidden(_) | Access::ReadOnly | Access::Denied)
}

fn nested_rule_error(inner_rule: &Rule, outer_rule: &Rule) -> Error {
    let message = format!(
        "Sandboxie cannot give {} ({}) more or different access than its ancestor {} ({})",
        escape_for_display(&inner_rule.path),
        inner_rule.source,
        escape_for_display(&outer_rule.path),
        outer_rule.source
    );
    Error::new(ErrorKind::Unenforceable, message).with_hint("use paths that are not nested")
}

/// Returns a pattern for the path of `rule` and everything below it, or `None` if none is needed.
///
/// Sandboxie also tries each path with a backslash appended. So the pattern matches the file or
/// directory itself, but no sibling whose name has the same prefix.
fn build_tree_pattern(rule: &Rule) -> Result<Option<String>> {
    let path_key = PathKey::new(&rule.path);
    let path = match format_literal_path(&rule.path) {
        Ok(path) => path,
        // A restriction can safely match additional names.
        Err(_) if is_restriction(rule) && path_key.is_on_local_drive() => {
            let needs_wildcard = |character| character == '%' || is_forbidden_character(character);
            normalize_path(&rule.path).replace(needs_wildcard, "?")
        }
        // `BlockNetworkFiles` denies all network shares.
        Err(_) if is_restriction(rule) && path_key.is_on_network_share() => return Ok(None),
        Err(error) => return Err(error),
    };
    Ok(Some(format!(r"{ALL_PROGRAMS_PREFIX}{path}\*")))
}

/// Formats `path` as a setting's value that matches no other path.
pub fn format_literal_path(path: &Path) -> Result<String> {
    let path_error = |reason: &str, hint: &str| {
        let message = format!("cannot create a rule for {}: {reason}", escape_for_display(path));
        Error::new(ErrorKind::Unenforceable, message).with_hint(hint)
    };
    if !PathKey::new(path).is_on_local_drive() {
        let reason = "the path is not on a local drive";
        return Err(path_error(reason, "use a directory on a local drive"));
    }
    let text = normalize_path(path);
    if text.matches('%').count() > 1 {
        let reason = "Sandboxie expands the text between two % signs as a variable";
        return Err(path_error(reason, "rename the directory"));
    }
    if text.contains(is_forbidden_character) {
        let reason = "the path has a character that Sandboxie's settings cannot contain";
        return Err(path_error(reason, "rename the directory"));
    }
    Ok(text)
}

fn is_forbidden_character(character: char) -> bool {
    character.is_control() || matches!(character, '*' | '?' | '"' | char::REPLACEMENT_CHARACTER)
}

/// Returns `path` with backslashes as separators, and no verbatim prefix or trailing separator.
fn normalize_path(path: &Path) -> String {
    let text = path.to_string_lossy().replace('/', r"\");
    text.trim_prefix(r"\\?\").trim_end_matches('\\').to_owned()
}

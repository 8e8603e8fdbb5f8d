//! A model of how Sandboxie interprets a box's settings, based on its documentation and source.

/// The keys and values of a section, in order.
pub type Section = Vec<(String, String)>;

/// What a program can do with a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PathAccess {
    /// Reads see the overlay, or else the host. Writes go to the overlay.
    Overlay,
    /// Reads and writes go to the host.
    Open,
    /// Reads see the host. Writes fail.
    ReadOnly,
    /// Reads and writes see only the overlay.
    WriteOnly,
    /// Reads and writes fail.
    Closed,
}

/// The settings for paths, from the highest precedence to the lowest.
const PATH_SETTINGS: [(&str, PathAccess); 5] = [
    ("ClosedFilePath", PathAccess::Closed),
    ("WriteFilePath", PathAccess::WriteOnly),
    ("ReadFilePath", PathAccess::ReadOnly),
    ("OpenPipePath", PathAccess::Open),
    ("OpenFilePath", PathAccess::Open),
];

/// A process in a box.
pub struct BoxedProcess<'a> {
    pub section: &'a Section,
    pub program_name: &'a str,
    /// Whether the executable is stored in the overlay.
    pub is_installed_in_box: bool,
}

/// Of the firewall rules that match, the greatest applies. The fields are in order of significance.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct FirewallMatch {
    names_program: bool,
    condition_count: usize,
    is_blocked: bool,
}

impl BoxedProcess<'_> {
    /// The strictest rule that matches applies, regardless of its position or length.
    pub fn get_access(&self, path: &str) -> PathAccess {
        for (key, access) in PATH_SETTINGS {
            let is_ignored = self.is_installed_in_box && key == "OpenFilePath";
            if !is_ignored && self.matches_setting(key, path) {
                return access;
            }
        }
        PathAccess::Overlay
    }

    pub fn can_open_sockets(&self) -> bool {
        self.get_access("InternetAccessDevices") != PathAccess::Closed
    }

    pub fn can_connect(&self, socket_address: &str) -> bool {
        let rules = get_values(self.section, "NetworkAccess");
        let best_match =
            rules.filter_map(|rule| self.match_firewall_rule(rule, socket_address)).max();
        self.can_open_sockets() && best_match.is_none_or(|rule| !rule.is_blocked)
    }

    fn match_firewall_rule(&self, rule: &str, socket_address: &str) -> Option<FirewallMatch> {
        let (address, port) = socket_address.rsplit_once(':').unwrap();
        let true_conditions =
            [&format!("Address={address}"), &format!("Port={port}"), "Protocol=TCP"];
        let (program, action_and_conditions) = rule.split_once(',').unwrap();
        let mut fields = action_and_conditions.split_terminator(';');
        let action = fields.next().unwrap();
        let conditions: Vec<_> = fields.collect();

        let is_match = matches_wildcard(program, self.program_name)
            && conditions.iter().all(|condition| true_conditions.contains(condition));
        is_match.then_some(FirewallMatch {
            names_program: program != "*",
            condition_count: conditions.len(),
            is_blocked: action == "Block",
        })
    }

    fn matches_setting(&self, key: &str, path: &str) -> bool {
        let path = path.to_lowercase();
        let directory_path = format!(r"{path}\");
        let mut patterns =
            get_values(self.section, key).filter_map(|value| self.parse_pattern(value));
        patterns.any(|pattern| {
            matches_wildcard(&pattern, &path) || matches_wildcard(&pattern, &directory_path)
        })
    }

    /// Returns the pattern in `value`, or `None` if the setting is for another program.
    fn parse_pattern(&self, value: &str) -> Option<String> {
        let value = value.to_lowercase();
        let program_name = self.program_name.to_lowercase();
        let (program, pattern) = value.split_once(',').unwrap_or(("*", &value));
        assert!(pattern.matches('%').count() < 2, "an unknown variable stops the process: {value}");

        let applies = match program.strip_prefix('!') {
            Some(exempt_program) => {
                self.is_installed_in_box || !matches_wildcard(exempt_program, &program_name)
            }
            None => matches_wildcard(program, &program_name),
        };
        if !applies {
            return None;
        }
        let pattern = match pattern.strip_prefix('|') {
            Some(exact_pattern) => exact_pattern.to_owned(),
            None if pattern.contains('*') => pattern.to_owned(),
            None => format!("{pattern}*"),
        };
        Some(pattern.replace(r"\\", r"\"))
    }
}

pub fn get_values<'a>(section: &'a Section, key: &'a str) -> impl Iterator<Item = &'a str> {
    let lines = section.iter().filter(move |(line_key, _)| line_key.eq_ignore_ascii_case(key));
    lines.map(|(_, value)| value.as_str())
}

/// `*` matches any text and `?` any one character, including a backslash.
fn matches_wildcard(pattern: &str, text: &str) -> bool {
    let mut pattern_characters = pattern.chars();
    let mut text_characters = text.chars();
    loop {
        let remaining_text = text_characters.as_str();
        match (pattern_characters.next(), text_characters.next()) {
            (Some('*'), _) => {
                let mut suffixes =
                    (0..=remaining_text.len()).filter_map(|offset| remaining_text.get(offset..));
                return suffixes
                    .any(|suffix| matches_wildcard(pattern_characters.as_str(), suffix));
            }
            (None, None) => return true,
            (Some(expected), Some(actual)) if expected == '?' || expected == actual => {}
            _ => return false,
        }
    }
}

//! The config keys that make git run a program, or include further config files that could.

use belljar_git::config::ConfigEntry;

use self::Condition::{Always, IsNot, IsPath, NotBoolean, StartsWith, SubsectionStartsWith};

const BOOLEAN_VALUES: [&str; 8] = ["true", "false", "yes", "no", "on", "off", "1", "0"];

/// The values for which a key runs a program.
#[derive(Clone, Copy)]
enum Condition {
    Always,
    /// A boolean value only enables or disables a built-in feature.
    NotBoolean,
    StartsWith(&'static str),
    SubsectionStartsWith(&'static str),
    IsPath,
    IsNot(&'static str),
}

impl Condition {
    fn matches(self, entry: &ConfigEntry) -> bool {
        let value = entry.value.as_slice();
        match self {
            Always => true,
            NotBoolean => {
                !BOOLEAN_VALUES.iter().any(|boolean| value.eq_ignore_ascii_case(boolean.as_bytes()))
            }
            StartsWith(prefix) => value.starts_with(prefix.as_bytes()),
            SubsectionStartsWith(prefix) => entry
                .key
                .subsection
                .as_ref()
                .is_some_and(|subsection| subsection.starts_with(prefix)),
            IsPath => value.contains(&b'/') || value.contains(&b'\\'),
            IsNot(harmless_value) => value != harmless_value.as_bytes(),
        }
    }
}

/// A section, its variable names and their condition, for any subsection. `*` matches any name.
const EXECUTABLE_KEYS: &[(&str, &[&str], Condition)] = &[
    ("alias", &["*"], StartsWith("!")),
    // An alias that starts with an option can set any of these keys for one command.
    ("alias", &["*"], StartsWith("-")),
    ("browser", &["cmd", "path"], Always),
    ("core", &["alternaterefscommand", "askpass", "editor", "gitproxy"], Always),
    ("core", &["hookspath", "pager", "sshcommand"], Always),
    ("core", &["fsmonitor"], NotBoolean),
    ("credential", &["helper"], Always),
    ("diff", &["command", "external", "guitool", "textconv", "tool"], Always),
    ("difftool", &["cmd", "path"], Always),
    ("filter", &["clean", "process", "smudge"], Always),
    ("gc", &["recentobjectshook"], Always),
    ("gpg", &["defaultkeycommand", "program"], Always),
    ("guitool", &["cmd"], Always),
    ("help", &["browser"], Always),
    ("hook", &["command"], Always),
    ("imap", &["tunnel"], Always),
    ("include", &["path"], Always),
    ("includeif", &["path"], Always),
    ("init", &["templatedir"], Always),
    ("instaweb", &["browser", "httpd", "modulepath"], Always),
    ("interactive", &["difffilter"], Always),
    ("lfs", &["args", "clean", "path", "smudge"], Always),
    ("man", &["cmd", "path", "viewer"], Always),
    ("merge", &["driver", "guitool", "tool"], Always),
    ("mergetool", &["cmd", "path"], Always),
    ("pager", &["*"], NotBoolean),
    // This key can allow `ext::` URLs, which are command lines.
    ("protocol", &["allow"], IsNot("never")),
    ("remote", &["receivepack", "uploadpack", "vcs"], Always),
    ("remote", &["pushurl", "url"], StartsWith("ext::")),
    ("sendemail", &["cccmd", "headercmd", "sendmailcmd", "tocmd"], Always),
    ("sendemail", &["smtpserver"], IsPath),
    ("sequence", &["editor"], Always),
    ("submodule", &["update"], StartsWith("!")),
    ("submodule", &["url"], StartsWith("ext::")),
    ("tar", &["command"], Always),
    ("trailer", &["cmd", "command"], Always),
    ("uploadpack", &["packobjectshook"], Always),
    ("url", &["insteadof", "pushinsteadof"], SubsectionStartsWith("ext::")),
    ("web", &["browser"], Always),
];

pub fn runs_program(entry: &ConfigEntry) -> bool {
    if entry.value.is_empty() {
        return false;
    }
    EXECUTABLE_KEYS.iter().any(|&(section, names, condition)| {
        let matches_name = || names == ["*"] || names.contains(&entry.key.name.as_str());
        *section == *entry.key.section && matches_name() && condition.matches(entry)
    })
}

//! The list of coding agents' login files, which are synchronized with the host.

use std::path::PathBuf;

use super::locations::expand_location;
use crate::host::HostEnvironment;
use crate::source::Sourced;

/// A description, and locations as [`expand_location`] takes them.
#[rustfmt::skip]
const LOGIN_FILES: &[(&str, &[&str])] = &[
    ("Claude Code's login", &[".claude/.credentials.json", "$CLAUDE_CONFIG_DIR/.credentials.json"]),
    ("Codex's login", &[".codex/auth.json", "$CODEX_HOME/auth.json"]),
    ("Gemini CLI's login", &[".gemini/oauth_creds.json", "$GEMINI_CLI_HOME/.gemini/oauth_creds.json"]),
    ("OpenCode's login", &[".local/share/opencode/auth.json"]),
];

/// Returns each path at which a known agent can keep its login.
pub fn list_known_login_files(host: &HostEnvironment) -> Vec<Sourced<PathBuf>> {
    let mut files = Vec::new();
    for &(description, locations) in LOGIN_FILES {
        for location in locations {
            expand_location(host, location, |path| files.push(Sourced::new(description, path)));
        }
    }
    files
}

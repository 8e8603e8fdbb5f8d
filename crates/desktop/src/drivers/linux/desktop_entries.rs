//! Resolves an application id or a URI to a command, through freedesktop.org desktop entries.
//!
//! The `freedesktop-desktop-entry` crate is not used. It rejects a whole file for a byte order mark,
//! one malformed line or a name that is not UTF-8, and does not trim spaces before `=`.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use belljar_common::fs::list_readable_entries;
use belljar_common::{IfFound, LogError};

use crate::protocol::{
    ActivationRequest, ActivationResult, DriverError, DriverResult, parse_uri_scheme,
};

const DESKTOP_ENTRY_GROUP: &str = "Desktop Entry";

const DATA_SEARCH_PATH: XdgSearchPath = XdgSearchPath {
    user_variable: "XDG_DATA_HOME",
    user_default: ".local/share",
    system_variable: "XDG_DATA_DIRS",
    system_default: "/usr/local/share:/usr/share",
};
const CONFIG_SEARCH_PATH: XdgSearchPath = XdgSearchPath {
    user_variable: "XDG_CONFIG_HOME",
    user_default: ".config",
    system_variable: "XDG_CONFIG_DIRS",
    system_default: "/etc/xdg",
};

pub fn resolve_command(request: &ActivationRequest) -> DriverResult<ActivationResult> {
    let data_directories = DATA_SEARCH_PATH.list_directories();
    let entry_directories: Vec<_> =
        data_directories.iter().map(|directory| directory.join("applications")).collect();
    let scheme = request.uri.as_deref().map(parse_uri_scheme).transpose()?.unwrap_or_default();
    let entry = match &request.app_id {
        Some(id) => find_entry(id, &entry_directories).ok_or_else(|| DriverError::Failed {
            cause: format!("no application has the id {id:?}"),
            hint: Some("use the name of a .desktop file in /usr/share/applications".into()),
        })?,
        None => {
            find_scheme_handler(scheme, &entry_directories).ok_or_else(|| DriverError::Failed {
                cause: format!("no application opens {scheme}: URIs"),
                hint: Some("specify an application id with the URI".into()),
            })?
        }
    };
    tracing::debug!(path = ?entry.path, "found a desktop entry");
    build_command(&entry, request)
}

/// A search path of the XDG Base Directory Specification.
struct XdgSearchPath {
    user_variable: &'static str,
    /// Relative to the home directory.
    user_default: &'static str,
    system_variable: &'static str,
    system_default: &'static str,
}

impl XdgSearchPath {
    /// Returns the user's directory, followed by the system's directories.
    fn list_directories(&self) -> Vec<PathBuf> {
        let get_variable = |name| std::env::var_os(name).filter(|value| !value.is_empty());
        let mut directories = Vec::new();
        if let Some(directory) = get_variable(self.user_variable) {
            directories.push(directory.into());
        } else if let Some(home) = get_variable("HOME") {
            directories.push(Path::new(&home).join(self.user_default));
        }
        let system_path = get_variable(self.system_variable).unwrap_or(self.system_default.into());
        directories.extend(std::env::split_paths(&system_path));
        directories
    }
}

/// Returns the first entry with the id `id`, unless that entry is hidden.
fn find_entry(id: &str, entry_directories: &[PathBuf]) -> Option<KeyFile> {
    if id.contains('/') {
        return None;
    }
    // A dash in an id can represent a path separator.
    let relative_paths =
        [format!("{id}.desktop"), id.into(), format!("{}.desktop", id.replacen('-', "/", 1))];
    let path = entry_directories
        .iter()
        .flat_map(|directory| relative_paths.iter().map(|path| directory.join(path)))
        .find(|path| path.is_file())?;
    let entry = KeyFile::read(path);
    let is_hidden = entry.get_value(DESKTOP_ENTRY_GROUP, "Hidden").as_deref() == Some("true");
    (!is_hidden).then_some(entry)
}

/// Returns the default application for `scheme`, or else the first entry that supports `scheme`.
fn find_scheme_handler(scheme: &str, entry_directories: &[PathBuf]) -> Option<KeyFile> {
    let mime_type = format!("x-scheme-handler/{}", scheme.to_ascii_lowercase());
    for directory in CONFIG_SEARCH_PATH.list_directories().iter().chain(entry_directories) {
        let associations = KeyFile::read(directory.join("mimeapps.list"));
        if let Some(ids) = associations.get_value("Default Applications", &mime_type)
            && let Some(entry) = ids.split(';').find_map(|id| find_entry(id, entry_directories))
        {
            return Some(entry);
        }
    }
    let supports_scheme = |entry: &KeyFile| {
        let mime_types = entry.get_value(DESKTOP_ENTRY_GROUP, "MimeType").unwrap_or_default();
        mime_types.split(';').any(|supported| supported == mime_type)
    };
    entry_directories
        .iter()
        .flat_map(|directory| list_sorted_paths(directory))
        .map(KeyFile::read)
        .find(supports_scheme)
}

fn list_sorted_paths(directory: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = list_readable_entries(directory).map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

/// Expands the `Exec` key of `entry`. Each argument of `request` remains a separate argument.
fn build_command(entry: &KeyFile, request: &ActivationRequest) -> DriverResult<ActivationResult> {
    let invalid_entry_error = |reason| {
        DriverError::failed(format!("invalid desktop entry {}: {reason}", entry.path.display()))
    };
    let exec = entry
        .get_value(DESKTOP_ENTRY_GROUP, "Exec")
        .ok_or_else(|| invalid_entry_error("the `Exec` key is missing"))?;
    let templates = shlex::split(&exec)
        .ok_or_else(|| invalid_entry_error("the `Exec` value has an unterminated quote"))?;

    let mut request_arguments = request.arguments.clone();
    request_arguments.extend(request.uri.as_ref().map(OsString::from));
    let mut arguments = Vec::new();
    for template in templates {
        match template.as_str() {
            "%f" | "%F" | "%u" | "%U" => arguments.append(&mut request_arguments),
            "%i" => {
                if let Some(icon) = entry.get_value(DESKTOP_ENTRY_GROUP, "Icon") {
                    arguments.extend(["--icon".into(), icon.into()]);
                }
            }
            _ => {
                let argument = expand_embedded_field_codes(&template, entry);
                if !argument.is_empty() || template.is_empty() {
                    arguments.push(argument);
                }
            }
        }
    }
    arguments.append(&mut request_arguments);
    let directory = entry.get_value(DESKTOP_ENTRY_GROUP, "Path").filter(|path| !path.is_empty());
    Ok(ActivationResult::Command { arguments, working_directory: directory.map(Into::into) })
}

fn expand_embedded_field_codes(template: &str, entry: &KeyFile) -> OsString {
    let mut argument = OsString::new();
    let mut remaining = template;
    while let Some((literal, after_percent)) = remaining.split_once('%') {
        argument.push(literal);
        let mut characters = after_percent.chars();
        match characters.next() {
            Some('%') => argument.push("%"),
            Some('c') => {
                argument.push(entry.get_value(DESKTOP_ENTRY_GROUP, "Name").unwrap_or_default());
            }
            Some('k') => argument.push(&entry.path),
            // `template` can be a shell script, so an embedded `%u` or `%f` expands to nothing.
            _ => {}
        }
        remaining = characters.as_str();
    }
    argument.push(remaining);
    argument
}

/// A file of `[group]` headers and `key=value` lines.
struct KeyFile {
    path: PathBuf,
    text: String,
}

impl KeyFile {
    /// A file that cannot be read is treated as empty.
    fn read(path: PathBuf) -> Self {
        let bytes = fs::read(&path).if_found().log_error(format_args!("read {}", path.display()));
        let text = String::from_utf8_lossy(&bytes.flatten().unwrap_or_default()).into();
        Self { path, text }
    }

    fn get_value(&self, group: &str, key: &str) -> Option<String> {
        let header = format!("[{group}]");
        let mut lines = self.text.trim_start_matches('\u{feff}').lines().map(str::trim);
        lines.find(|line| *line == header)?;
        let (_, value) = lines
            .take_while(|line| !line.starts_with('['))
            .filter_map(|line| line.split_once('='))
            .find(|(name, _)| name.trim_end() == key)?;
        Some(unescape_value(value.trim_start()))
    }
}

fn unescape_value(value: &str) -> String {
    let segments: Vec<_> = value
        .split(r"\\")
        .map(|segment| segment.replace(r"\s", " ").replace(r"\n", "\n").replace(r"\t", "\t"))
        .collect();
    segments.join("\\")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn expand_exec(exec: &str) -> Vec<OsString> {
        let text = format!(
            "\u{feff}[Desktop Entry]\r\nName=A b\r\nExec = {exec}\r\n[Desktop Action x]\r\nExec=no\r\n"
        );
        let entry = KeyFile { path: "/a.desktop".into(), text };
        let request = ActivationRequest {
            app_id: None,
            uri: Some("x:$(y); z".into()),
            arguments: vec!["-v".into()],
        };
        match build_command(&entry, &request).unwrap() {
            ActivationResult::Command { arguments, .. } => arguments,
            other => panic!("expected a command, got {other:?}"),
        }
    }

    #[test]
    fn uri_is_a_separate_argument() {
        assert_eq!(
            expand_exec(r#""my app" %U --title=%c 100%% %d"#),
            ["my app", "-v", "x:$(y); z", "--title=A b", "100%"]
        );
    }

    #[test]
    fn uri_is_not_expanded_inside_a_shell_script() {
        assert_eq!(expand_exec(r#"sh -c "a \\$1 %u""#), ["sh", "-c", "a $1 ", "-v", "x:$(y); z"]);
    }

    #[test]
    fn uri_requires_a_scheme() {
        assert_eq!(parse_uri_scheme("x-y:z"), Ok("x-y"));
        for uri in ["--help:x", "file", r"C:\app.exe"] {
            assert!(parse_uri_scheme(uri).is_err(), "{uri}");
        }
    }
}

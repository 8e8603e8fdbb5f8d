//! Expands the locations in the lists of credential stores and login files.

use std::path::PathBuf;

use crate::host::HostEnvironment;

/// Each default XDG directory, and the variable that overrides it.
const XDG_DIRECTORIES: [(&str, &str); 2] =
    [(".config/", "XDG_CONFIG_HOME"), (".local/share/", "XDG_DATA_HOME")];

/// Calls `visit` with each absolute path that `location` can refer to.
///
/// `location` starts with `$VARIABLE`, or is relative to each home directory. A location below
/// `.config` or `.local/share` also refers to the same path below the overriding XDG directory.
pub fn expand_location(host: &HostEnvironment, location: &str, mut visit: impl FnMut(PathBuf)) {
    if let Some(location) = location.strip_prefix('$') {
        let (variable, relative_path) = location.split_once('/').unwrap_or((location, ""));
        let paths = host.get_variable(variable).into_iter().flat_map(std::env::split_paths);
        for path in paths.filter(|path| path.is_absolute()) {
            visit(path.join(relative_path).components().collect());
        }
        return;
    }
    for home in &host.home_directories {
        visit(home.join(location));
    }
    for (default_directory, variable) in XDG_DIRECTORIES {
        if let Some(relative_path) = location.strip_prefix(default_directory)
            && let Some(directory) = host.get_path_variable(variable)
            && !host.home_directories.iter().any(|home| home.join(default_directory) == directory)
        {
            visit(directory.join(relative_path));
        }
    }
}

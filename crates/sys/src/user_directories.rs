//! The user's home, config and state directories.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

#[cfg(windows)]
pub use crate::windows::security::make_private;

/// A set of environment variables.
pub trait Variables {
    /// Returns the value of `name`, unless it is unset or empty.
    fn get(&self, name: &str) -> Option<&OsStr>;

    /// Returns the value of `name`, if it is an absolute path.
    fn get_path(&self, name: &str) -> Option<&Path> {
        self.get(name).map(Path::new).filter(|path| path.is_absolute())
    }
}

/// Returns `$HOME`, then the account's home directory, which ssh uses regardless of `$HOME`, then
/// the home directory of the user who invoked sudo.
#[cfg(unix)]
pub fn list_home_directories(variables: &impl Variables) -> Vec<PathBuf> {
    use std::os::unix::ffi::OsStrExt;

    let passwd = std::fs::read("/etc/passwd").unwrap_or_default();
    let find_home = |uid: &[u8]| {
        passwd.split(|&byte| byte == b'\n').find_map(|line| {
            // name:password:uid:gid:comment:home:shell
            let mut fields = line.split(|&byte| byte == b':');
            if fields.nth(2)? != uid {
                return None;
            }
            Some(Path::new(OsStr::from_bytes(fields.nth(2)?)))
        })
    };
    let own_uid = rustix::process::geteuid().as_raw().to_string();
    let homes = [
        variables.get_path("HOME"),
        find_home(own_uid.as_bytes()),
        variables.get("SUDO_UID").and_then(|uid| find_home(uid.as_bytes())),
    ];
    homes.into_iter().flatten().filter(|home| home.is_absolute()).map(Path::to_owned).collect()
}

/// Returns the profile directory, then `%HOME%`, which git and ssh prefer if it is set.
#[cfg(windows)]
pub fn list_home_directories(variables: &impl Variables) -> Vec<PathBuf> {
    let home_variable = variables.get_path("HOME").map(Path::to_owned);
    std::env::home_dir().into_iter().chain(home_variable).collect()
}

/// Returns the directory in which programs keep their config.
pub fn find_config_directory(variables: &impl Variables, home: Option<&Path>) -> Option<PathBuf> {
    if cfg!(windows) {
        return variables.get_path("APPDATA").map(Path::to_owned);
    }
    let xdg_directory = variables.get_path("XDG_CONFIG_HOME").map(Path::to_owned);
    xdg_directory.or_else(|| Some(home?.join(".config")))
}

/// Returns the directory in which programs keep their state.
pub fn find_state_directory(variables: &impl Variables, home: Option<&Path>) -> Option<PathBuf> {
    if cfg!(windows) {
        return variables.get_path("LOCALAPPDATA").map(Path::to_owned);
    }
    let xdg_directory = variables.get_path("XDG_STATE_HOME").map(Path::to_owned);
    xdg_directory.or_else(|| Some(home?.join(".local/state")))
}

/// Removes all access of other users to `directory`. Fails if another user owns it.
#[cfg(unix)]
pub fn make_private(directory: &Path) -> std::io::Result<()> {
    use std::os::unix::fs::{MetadataExt, PermissionsExt};

    let metadata = directory.metadata()?;
    if metadata.uid() != rustix::process::geteuid().as_raw() {
        return Err(std::io::Error::other("it belongs to another user"));
    }
    if metadata.mode() & 0o077 == 0 {
        return Ok(());
    }
    std::fs::set_permissions(directory, PermissionsExt::from_mode(metadata.mode() & 0o700))
}

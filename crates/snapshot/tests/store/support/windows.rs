//! Modes, symlinks and file names, as far as Windows supports them for an unprivileged user.

use std::ffi::OsString;
use std::path::Path;

pub fn get_mode(path: &Path) -> u32 {
    if path.is_file() && path.metadata().unwrap().permissions().readonly() { 0o444 } else { 0o644 }
}

pub fn set_mode(path: &Path, mode: u32) {
    if path.is_file() {
        let mut permissions = path.metadata().unwrap().permissions();
        permissions.set_readonly(mode & 0o200 == 0);
        std::fs::set_permissions(path, permissions).unwrap();
    }
}

/// Creates a regular file instead, because creating a symlink requires a privilege.
pub fn create_symlink(target: impl AsRef<Path>, path: &Path) {
    std::fs::write(path, target.as_ref().as_os_str().as_encoded_bytes()).unwrap();
}

pub fn list_unusual_names() -> Vec<OsString> {
    ["semi;colon", "[a]"].map(OsString::from).into()
}

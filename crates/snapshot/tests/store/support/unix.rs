//! Modes, symlinks and file names on Unix.

use std::ffi::OsString;
use std::fs::Permissions;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

pub fn get_mode(path: &Path) -> u32 {
    path.symlink_metadata().unwrap().permissions().mode() & 0o7777
}

pub fn set_mode(path: &Path, mode: u32) {
    std::fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
}

pub fn create_symlink(target: impl AsRef<Path>, path: &Path) {
    std::os::unix::fs::symlink(target, path).unwrap();
}

pub fn list_unusual_names() -> Vec<OsString> {
    let names: [&[u8]; 6] =
        [b"\xff\xfe", b"line\nbreak", b"back\\slash", b"...", b"A", &[b'n'; 255]];
    names.map(|name| OsString::from_vec(name.to_vec())).into()
}

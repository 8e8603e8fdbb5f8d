//! Whiteouts and opaque directories, with which overlayfs records deletions.

use std::fs::Metadata;
use std::io;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::Path;

use rustix::fs::{CWD, FileType, Mode, XattrFlags};

pub const OPAQUE_XATTR: &str = "user.overlay.opaque";

pub fn is_whiteout(metadata: &Metadata) -> bool {
    metadata.file_type().is_char_device() && metadata.rdev() == 0
}

pub fn create_whiteout(path: &Path) -> io::Result<()> {
    Ok(rustix::fs::mknodat(CWD, path, FileType::CharacterDevice, Mode::empty(), 0)?)
}

pub fn is_opaque(directory: &Path) -> bool {
    let mut value = [0];
    rustix::fs::lgetxattr(directory, OPAQUE_XATTR, &mut value).is_ok() && value == *b"y"
}

pub fn set_opaque(directory: &Path) -> io::Result<()> {
    Ok(rustix::fs::lsetxattr(directory, OPAQUE_XATTR, b"y", XattrFlags::empty())?)
}

pub fn clear_opaque(directory: &Path) -> io::Result<()> {
    Ok(rustix::fs::lremovexattr(directory, OPAQUE_XATTR)?)
}

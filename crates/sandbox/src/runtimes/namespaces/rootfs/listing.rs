//! Lists subdirectories with few system calls, because mounting a box lists dozens of directories.

use std::ffi::{OsStr, OsString};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rustix::fs::{AtFlags, CWD, FileType, Mode, OFlags, RawDir};

const MAX_LISTED_ENTRIES: usize = 200;
const ENTRY_BUFFER_BYTES: usize = 8 << 10;

/// A path, and the open directory that it is relative to.
#[derive(Clone, Copy)]
pub struct DirFdPath<'a> {
    pub directory_fd: BorrowedFd<'a>,
    pub path: &'a Path,
}

impl<'a> DirFdPath<'a> {
    pub fn absolute(path: &'a Path) -> Self {
        Self { directory_fd: CWD, path }
    }
}

pub struct DirectoryListing {
    fd: OwnedFd,
    pub is_empty: bool,
    /// The subdirectories among the first [`MAX_LISTED_ENTRIES`] entries.
    pub subdirectory_names: Vec<OsString>,
}

impl DirectoryListing {
    /// Returns `None` if the directory cannot be opened, which is common for other users' directories.
    pub fn read(location: DirFdPath<'_>) -> Option<Self> {
        let flags = OFlags::DIRECTORY | OFlags::CLOEXEC;
        let fd =
            rustix::fs::openat(location.directory_fd, location.path, flags, Mode::empty()).ok()?;
        let mut buffer = [MaybeUninit::uninit(); ENTRY_BUFFER_BYTES];
        let mut entries = RawDir::new(&fd, &mut buffer);
        let mut entry_count = 0;
        let mut subdirectory_names = Vec::new();
        while entry_count < MAX_LISTED_ENTRIES
            && let Some(Ok(entry)) = entries.next()
        {
            let name = OsStr::from_bytes(entry.file_name().to_bytes());
            if name == "." || name == ".." {
                continue;
            }
            entry_count += 1;
            let is_directory = match entry.file_type() {
                FileType::Unknown => rustix::fs::statat(&fd, name, AtFlags::SYMLINK_NOFOLLOW)
                    .is_ok_and(|stat| FileType::from_raw_mode(stat.st_mode).is_dir()),
                file_type => file_type.is_dir(),
            };
            if is_directory {
                subdirectory_names.push(name.to_owned());
            }
        }
        Some(Self { fd, is_empty: entry_count == 0, subdirectory_names })
    }

    /// Returns the location of the entry `name`, relative to the open directory.
    pub fn locate_entry<'a>(&'a self, name: &'a OsStr) -> DirFdPath<'a> {
        DirFdPath { directory_fd: self.fd.as_fd(), path: Path::new(name) }
    }
}

//! Path traversal that never follows a symlink.

use std::ffi::OsStr;
use std::io::{self, ErrorKind};
use std::path::{Component, Path, PathBuf};

use super::platform::DirectoryHandle;
use super::stat::FileStat;

/// Traverses absolute paths one component at a time, and keeps the last directory open for the
/// next path.
#[derive(Default)]
pub struct PathCursor {
    current: Option<OpenDirectory>,
}

struct OpenDirectory {
    path: PathBuf,
    handle: DirectoryHandle,
}

impl PathCursor {
    /// Returns the parent directory of `path`, and the last component of `path`.
    pub fn open_parent<'p>(&mut self, path: &'p Path) -> io::Result<(&DirectoryHandle, &'p OsStr)> {
        let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else {
            return Err(ErrorKind::InvalidInput.into());
        };
        let current = match self.current.take() {
            Some(current) if current.path.as_os_str() == parent => {
                return Ok((&self.current.insert(current).handle, name));
            }
            Some(current) if parent.starts_with(&current.path) => self.current.insert(current),
            _ => {
                let root = parent.ancestors().last().unwrap_or(parent);
                let handle = DirectoryHandle::open_root(root)?;
                self.current.insert(OpenDirectory { path: root.to_owned(), handle })
            }
        };
        for component in parent.components().skip(current.path.components().count()) {
            let Component::Normal(subdirectory) = component else {
                return Err(ErrorKind::InvalidInput.into());
            };
            current.handle = current.handle.enter_directory(subdirectory)?;
            current.path.push(subdirectory);
        }
        Ok((&current.handle, name))
    }

    pub fn open_directory(&mut self, path: &Path) -> io::Result<DirectoryHandle> {
        let (parent, name) = self.open_parent(path)?;
        parent.open_directory(name)
    }

    /// Like [`Self::open_parent`], but also returns the metadata of `path`, which must exist.
    pub fn stat_path<'p>(
        &mut self,
        path: &'p Path,
    ) -> io::Result<(&DirectoryHandle, &'p OsStr, FileStat)> {
        let (parent, name) = self.open_parent(path)?;
        Ok((parent, name, parent.stat_entry(name)?))
    }
}

//! Path resolution in trees that a box can write, which never follows a symlink.

use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::path::{Component, Path, PathBuf};

use rustix::fs::{self, CWD, Mode, OFlags, ResolveFlags};
use rustix::io::Errno;

/// Opens `path` with `O_PATH`. Fails if any component but the last is a symlink.
pub fn open_path(path: &Path) -> rustix::io::Result<OwnedFd> {
    let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let path = if path.is_empty() { Path::new(".") } else { path };
    fs::openat2(CWD, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS)
}

/// Returns whether an error of [`open_path`] means that the command cannot reach the path either.
pub fn is_unreachable(error: Errno) -> bool {
    matches!(error, Errno::NOENT | Errno::NOTDIR | Errno::LOOP | Errno::ACCESS)
}

/// Opens the directory at `path` below `root`, and creates the missing components.
///
/// `on_create` receives each new directory, and the prefix of `path` that names it.
pub fn create_directories(
    root: &Path,
    path: &Path,
    mut on_create: impl FnMut(&OwnedFd, &Path) -> io::Result<()>,
) -> io::Result<OwnedFd> {
    let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let mut directory = fs::open(root, flags, Mode::empty())?;
    let mut prefix = PathBuf::new();
    for component in path.components() {
        prefix.push(component);
        let Component::Normal(name) = component else { continue };
        directory = match fs::openat(&directory, name, flags, Mode::empty()) {
            Err(Errno::NOENT) => {
                match fs::mkdirat(&directory, name, Mode::from_raw_mode(0o700)) {
                    Ok(()) | Err(Errno::EXIST) => {}
                    Err(error) => return Err(error.into()),
                }
                let new_directory = fs::openat(&directory, name, flags, Mode::empty())?;
                on_create(&new_directory, &prefix)?;
                new_directory
            }
            result => result?,
        };
    }
    Ok(directory)
}

/// Returns a path that names exactly the open file, for system calls that take no descriptor.
pub fn proc_fd_path(fd: impl AsFd) -> PathBuf {
    format!("/proc/self/fd/{}", fd.as_fd().as_raw_fd()).into()
}

/// Returns the location of the absolute `path` in the tree at `root`.
pub fn rebase_path(root: &Path, path: &Path) -> PathBuf {
    root.join(path.trim_prefix("/"))
}

//! Removes directory trees that a box has written.

use std::ffi::{CStr, CString};
use std::fs;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::path::{Path, PathBuf};

use belljar_common::{IfFound, LogError};
use rustix::fs::{AtFlags, CWD, Dir, Mode, OFlags};
use rustix::io::Errno;

/// Recreates `trash_directory`, and moves those of `directories` that exist into it.
pub fn move_to_trash(directories: &[PathBuf], trash_directory: &Path) -> io::Result<()> {
    remove_tree(trash_directory)?;
    fs::create_dir(trash_directory)?;
    for directory in directories {
        // Moving a directory to another parent requires write access to the directory.
        let result = rustix::fs::chmod(directory, Mode::RWXU).map_err(io::Error::from);
        result.if_found().log_error(format_args!("make {} writable", directory.display()));
        let destination = trash_directory.join(directory.file_name().unwrap_or_default());
        fs::rename(directory, destination).if_found()?;
    }
    Ok(())
}

/// Removes the directory `path`, whatever the modes and the depth of its contents. Follows no
/// symlink.
///
/// Each subdirectory is moved to the root before it is emptied, so at most two are open at a time.
pub fn remove_tree(path: &Path) -> io::Result<()> {
    let root = match open_directory(CWD, &CString::new(path.as_os_str().as_encoded_bytes())?) {
        Err(Errno::NOENT) => return Ok(()),
        result => result?,
    };
    let mut pending_names = remove_non_directories(&root)?;
    let mut moved_count = 0_u64;
    while let Some(name) = pending_names.pop() {
        let directory = open_directory(&root, &name)?;
        for child_name in remove_non_directories(&directory)? {
            moved_count += 1;
            let new_name = CString::new(format!("{}-{moved_count}", std::process::id()))?;
            rustix::fs::renameat(&directory, &child_name, &root, &new_name)?;
            pending_names.push(new_name);
        }
        rustix::fs::unlinkat(&root, &name, AtFlags::REMOVEDIR)?;
    }
    fs::remove_dir(path)
}

fn open_directory(parent: impl AsFd, name: &CStr) -> rustix::io::Result<OwnedFd> {
    let flags = OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    rustix::fs::openat(parent, name, flags, Mode::empty())
}

/// Unlinks every entry but the subdirectories. Makes those accessible, and returns their names.
fn remove_non_directories(directory: &OwnedFd) -> io::Result<Vec<CString>> {
    let mut subdirectory_names = Vec::new();
    for entry in Dir::read_from(directory)? {
        let entry = entry?;
        let name = entry.file_name();
        if name == c"." || name == c".." {
            continue;
        }
        match rustix::fs::unlinkat(directory, name, AtFlags::empty()) {
            Err(Errno::ISDIR) => {
                rustix::fs::chmodat(directory, name, Mode::RWXU, AtFlags::empty())?;
                subdirectory_names.push(name.to_owned());
            }
            result => result?,
        }
    }
    Ok(subdirectory_names)
}

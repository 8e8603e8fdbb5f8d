//! Finds programs in a search path.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use belljar_common::escape::escape_for_display;
use belljar_common::{Error, ErrorKind, Result};
use belljar_policy::HostEnvironment;

/// Finds the program `name` as a shell does: the first executable file, or else the first file.
pub fn find_program(name: &OsStr, search_path: &OsStr) -> Result<PathBuf> {
    if name.as_bytes().contains(&b'/') {
        return Ok(name.into());
    }
    let list_candidates = || {
        let directories = std::env::split_paths(search_path);
        directories.map(|directory| directory.join(name)).filter(|path| path.is_file())
    };
    let executable = list_candidates().find(|path| is_executable(path));
    executable.or_else(|| list_candidates().next()).ok_or_else(|| {
        let message = format!("{}: command not found", escape_for_display(name));
        Error::new(ErrorKind::CommandNotFound, message)
            .with_hint("check the spelling and PATH; for a shell line, use `belljar sh -c '...'`")
    })
}

/// Finds a program to run on the host. Skips any program that a box could have written.
pub fn find_trusted_program(host: &HostEnvironment, name: &str) -> Option<PathBuf> {
    let directories = std::env::split_paths(host.get_variable("PATH")?);
    directories.map(|directory| directory.join(name)).find(|path| {
        path.is_absolute()
            && path.is_file()
            && is_executable(path)
            && !host.is_writable_by_run(path)
    })
}

fn is_executable(path: &Path) -> bool {
    rustix::fs::access(path, rustix::fs::Access::EXEC_OK).is_ok()
}

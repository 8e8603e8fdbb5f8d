//! Protects a file on standard input, which the command could otherwise open for writing through
//! `/dev/stdin`.

use std::io;
use std::os::fd::OwnedFd;

use belljar_common::LogError;
use rustix::fs::{FileType, Mode, OFlags, SeekFrom, Stat};
use rustix::stdio::stdin;

use crate::runtimes::namespaces::mount::{self, READ_ONLY_ATTRIBUTES};
use crate::runtimes::namespaces::nofollow::{self, proc_fd_path};

pub struct ReadOnlyStdin {
    original: OwnedFd,
    reopened: OwnedFd,
}

impl ReadOnlyStdin {
    /// Replaces standard input by the same file on a read-only mount, if it is a regular file that
    /// was opened for reading only. Must be called in the box's `host` namespace.
    pub fn reopen() -> io::Result<Option<Self>> {
        let stdin_stat = rustix::fs::fstat(stdin())?;
        if !FileType::from_raw_mode(stdin_stat.st_mode).is_file()
            || rustix::fs::fcntl_getfl(stdin())?.intersects(OFlags::RWMODE)
        {
            return Ok(None);
        }
        // A file that has no reachable path, such as a shell's here-document, is left as it is.
        let Some(file) = open_stdin_by_path(&stdin_stat) else { return Ok(None) };
        let read_only_tree = mount::clone_tree(file, READ_ONLY_ATTRIBUTES)?;
        let result =
            rustix::fs::open(proc_fd_path(&read_only_tree), OFlags::CLOEXEC, Mode::empty());
        let Some(reopened) = result.log_error("reopen standard input") else { return Ok(None) };

        let original = stdin().try_clone_to_owned()?;
        copy_position(&original, &reopened)?;
        rustix::stdio::dup2_stdin(&reopened)?;
        Ok(Some(Self { original, reopened }))
    }

    /// Lets the caller's next command continue to read where this run stopped.
    pub fn restore_position(&self) {
        copy_position(&self.reopened, &self.original).log_error("seek in standard input");
    }
}

/// Returns `None` unless the path of standard input still names the file with `stdin_stat`.
fn open_stdin_by_path(stdin_stat: &Stat) -> Option<OwnedFd> {
    let path = std::fs::read_link(proc_fd_path(stdin())).log_error("locate standard input")?;
    let file = nofollow::open_path(&path).log_error("open standard input by its path")?;
    let stat = rustix::fs::fstat(&file).log_error("identify standard input")?;
    let is_same_file = stat.st_dev == stdin_stat.st_dev && stat.st_ino == stdin_stat.st_ino;
    is_same_file.then_some(file)
}

fn copy_position(source: &OwnedFd, destination: &OwnedFd) -> rustix::io::Result<u64> {
    rustix::fs::seek(destination, SeekFrom::Start(rustix::fs::tell(source)?))
}

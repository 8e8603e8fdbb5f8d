//! Detects changes on the host that can defeat a rule.
//!
//! A mount disappears when the host replaces the file under it, as an editor does when it saves.
//! A path that the host creates during the run has no mount.

use std::collections::{HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use belljar_common::LogError;
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::Errno;

const EVENT_BUFFER_BYTES: usize = 4096;

/// A path to watch for being created or replaced.
pub struct WatchedPath<'a> {
    pub path: &'a Path,
    /// Whether a write to the file is a change too.
    pub includes_writes: bool,
}

/// Watches each ancestor of some paths for the entry that leads to them.
pub struct PathWatcher {
    inotify_fd: OwnedFd,
    names_by_watch: HashMap<i32, HashSet<OsString>>,
}

impl PathWatcher {
    /// Returns `None` if the user has no inotify instance left.
    pub fn new() -> Option<Self> {
        let inotify_fd = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)
            .log_error("create an inotify instance")?;
        Some(Self { inotify_fd, names_by_watch: HashMap::new() })
    }

    /// Starts to watch `paths`. Returns `false` if the user has too few watches left.
    pub fn add_paths<'a>(&mut self, paths: impl Iterator<Item = WatchedPath<'a>>) -> bool {
        let mut visited = HashSet::new();
        for WatchedPath { path, includes_writes } in paths {
            for ancestor in path.ancestors() {
                if !visited.insert((ancestor, includes_writes)) {
                    break;
                }
                if !self.watch_entry(ancestor, includes_writes && ancestor == path) {
                    return false;
                }
            }
        }
        true
    }

    /// Watches the parent directory of `path` for that entry. Returns `false` if no watch is left.
    fn watch_entry(&mut self, path: &Path, includes_writes: bool) -> bool {
        let Some((directory, name)) = path.parent().zip(path.file_name()) else { return true };
        let mut flags =
            WatchFlags::CREATE | WatchFlags::MOVED_TO | WatchFlags::MASK_ADD | WatchFlags::ONLYDIR;
        flags.set(WatchFlags::CLOSE_WRITE, includes_writes);
        match inotify::add_watch(&self.inotify_fd, directory, flags) {
            Ok(watch) => {
                self.names_by_watch.entry(watch).or_default().insert(name.into());
            }
            Err(Errno::NOSPC | Errno::NOMEM) => return false,
            // The watch on an ancestor reports when the directory is created.
            Err(Errno::NOENT | Errno::NOTDIR) => {}
            Err(error) => tracing::trace!(?directory, %error, "cannot watch a directory"),
        }
        true
    }

    /// Reads the pending events, and returns whether one concerns a watched path.
    pub fn detect_changes(&self) -> bool {
        let mut buffer = [MaybeUninit::uninit(); EVENT_BUFFER_BYTES];
        let mut reader = inotify::Reader::new(&self.inotify_fd, &mut buffer);
        while let Ok(event) = reader.next() {
            if event.events().contains(ReadFlags::QUEUE_OVERFLOW) {
                return true;
            }
            if let Some(watched_names) = self.names_by_watch.get(&event.wd())
                && let Some(name) = event.file_name()
                && watched_names.contains(OsStr::from_bytes(name.to_bytes()))
            {
                return true;
            }
        }
        false
    }
}

impl AsFd for PathWatcher {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.inotify_fd.as_fd()
    }
}

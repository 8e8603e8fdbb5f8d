//! Detects changes to the host's mounts and directories on which the layers were planned.

use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::event::PollFlags;

use crate::runtimes::namespaces::mount;
use crate::runtimes::namespaces::poll::{PollRequest, poll_descriptors};

pub struct HostChangeDetector {
    /// The host's mount table, which reports each change as `POLLPRI`.
    mount_table_file: File,
    host_namespace_id: u64,
    is_stale: bool,
    tracked_paths: Vec<TrackedPath>,
}

/// The property of a path that the layers depend on.
#[derive(Clone, Copy, PartialEq)]
pub enum TrackedProperty {
    /// The device, the inode and the mode.
    Identity,
    /// The identity, and the file's data or the directory's entries.
    Contents,
}

struct TrackedPath {
    path: PathBuf,
    property: TrackedProperty,
    last_stat: Option<FileStat>,
}

#[derive(PartialEq)]
struct FileStat {
    device: u64,
    inode: u64,
    mode: u32,
    /// Seconds and nanoseconds, for [`TrackedProperty::Contents`].
    modification_time: Option<(i64, i64)>,
}

impl HostChangeDetector {
    /// Must be called before this process leaves the host's mount namespace.
    pub fn new() -> io::Result<Self> {
        Ok(Self {
            mount_table_file: File::open("/proc/self/mountinfo")?,
            host_namespace_id: mount::get_current_namespace_id(),
            is_stale: false,
            tracked_paths: Vec::new(),
        })
    }

    pub fn track_path(&mut self, path: &Path, property: TrackedProperty) {
        let last_stat = read_stat(path, property);
        self.tracked_paths.push(TrackedPath { path: path.to_owned(), property, last_stat });
    }

    /// Returns whether the host has changed since the last call, or a run's mount namespace,
    /// `namespace_id`, is not the one from which the box was mounted.
    pub fn detect_changes(&mut self, namespace_id: u64) -> bool {
        let mut has_changed = poll_descriptors(&[self.poll_request()], Some(Duration::ZERO))[0];
        for tracked in &mut self.tracked_paths {
            let stat = read_stat(&tracked.path, tracked.property);
            if stat != tracked.last_stat {
                tracing::debug!(path = ?tracked.path, "the host has changed a tracked path");
                tracked.last_stat = stat;
                has_changed = true;
            }
        }
        self.is_stale |= has_changed;
        has_changed || namespace_id != self.host_namespace_id
    }

    /// Returns whether any change has been detected since the box was mounted.
    pub fn is_stale(&self) -> bool {
        self.is_stale
    }

    /// Returns a request that is ready once after each change to the host's mounts.
    pub fn poll_request(&self) -> PollRequest<'_> {
        (self.mount_table_file.as_fd(), PollFlags::PRI)
    }
}

fn read_stat(path: &Path, property: TrackedProperty) -> Option<FileStat> {
    let metadata = path.symlink_metadata().ok()?;
    let modification_time = match property {
        TrackedProperty::Identity => None,
        TrackedProperty::Contents => Some((metadata.mtime(), metadata.mtime_nsec())),
    };
    Some(FileStat {
        device: metadata.dev(),
        inode: metadata.ino(),
        mode: metadata.mode(),
        modification_time,
    })
}

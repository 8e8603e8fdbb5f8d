//! Creates the mount for each [`MountSpec`], and detects the mounts that have been lost.

use std::cell::Cell;
use std::io;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use belljar_common::escape::escape_for_display;
use belljar_common::{Context, Error, ErrorKind, LogError, Result};
use belljar_policy::Access;
use rustix::fs::{FileType, Mode, OFlags};
use rustix::io::Errno;
use rustix::mount::UnmountFlags;

use super::mount_specs::MountSpec;
use crate::runtimes::namespaces::mount::{self, READ_ONLY_ATTRIBUTES};
use crate::runtimes::namespaces::nofollow;

/// A spec, with a clone of its source if it has a source.
#[derive(Clone)]
pub struct PreparedMount<'a> {
    pub spec: &'a MountSpec,
    source: Option<Rc<DetachedMount>>,
}

struct DetachedMount {
    tree: OwnedFd,
    is_attached: Cell<bool>,
}

impl DetachedMount {
    /// Attaches the mount at `target`. Once the mount is part of the current namespace it can be
    /// cloned, so each later call attaches a clone.
    fn attach_at(&self, target: &OwnedFd, attributes: u64) -> io::Result<()> {
        if self.is_attached.get() {
            return mount::attach_tree(mount::clone_tree(&self.tree, attributes)?, target);
        }
        mount::attach_tree(&self.tree, target)?;
        self.is_attached.set(true);
        Ok(())
    }
}

/// Calls [`prepare_mount`] for each spec. Denied paths share their masks, so any number of them
/// takes two descriptors.
pub fn prepare_mounts<'a>(
    specs: impl IntoIterator<Item = &'a MountSpec>,
) -> Result<Vec<PreparedMount<'a>>> {
    let mut masks: Vec<PreparedMount<'_>> = Vec::new();
    let mut mounts = Vec::new();
    for spec in specs {
        if let Some(mask) = masks.iter().find(|mask| mask.spec.source == spec.source) {
            mounts.push(PreparedMount { spec, source: mask.source.clone() });
            continue;
        }
        let mount = prepare_mount(spec)?;
        if spec.access == Access::Denied {
            masks.push(mount.clone());
        }
        mounts.push(mount);
    }
    Ok(mounts)
}

/// Clones the source of `spec`. Must be called in the box's `host` namespace.
pub fn prepare_mount(spec: &MountSpec) -> Result<PreparedMount<'_>> {
    let Some(source_path) = &spec.source else { return Ok(PreparedMount { spec, source: None }) };
    let operation = format_args!("mount {} in the box", escape_for_display(&spec.path));
    let source_fd = nofollow::open_path(source_path).context(operation)?;
    let tree = mount::clone_tree(source_fd, spec.attributes).context(operation)?;
    let source = DetachedMount { tree, is_attached: Cell::new(false) };
    Ok(PreparedMount { spec, source: Some(Rc::new(source)) })
}

impl PreparedMount<'_> {
    /// Identifies the file that is about to be mounted.
    pub fn get_source_id(&self) -> Option<InodeId> {
        InodeId::of_fd(&self.source.as_ref()?.tree)
    }

    fn attach(&self) -> Result<()> {
        let spec = self.spec;
        tracing::trace!(path = ?spec.path, access = ?spec.access, "mounting a rule");
        self.try_attach().map_err(|error| diagnose_attach_error(spec, error))
    }

    fn try_attach(&self) -> io::Result<()> {
        let spec = self.spec;
        let target = match (nofollow::open_path(&spec.path), &self.source) {
            (Err(Errno::NOENT), Some(source)) if spec.grants_access() => {
                create_mount_point(&spec.path, is_directory(&source.tree))?
            }
            // A path that the box cannot reach needs no restriction.
            (Err(error), _) if !spec.grants_access() && nofollow::is_unreachable(error) => {
                return Ok(());
            }
            (result, _) => result?,
        };
        let Some(source) = &self.source else {
            return mount::restrict_in_place(&target, spec.attributes);
        };
        match source.attach_at(&target, spec.attributes) {
            // The overlay has the box's own file at this path, with another type than the host's.
            Err(_) if is_directory(&source.tree) != is_directory(&target) => {
                if spec.grants_access() { Err(Errno::NOTDIR.into()) } else { Ok(()) }
            }
            result => result,
        }
    }
}

/// Attaches prepared mounts in the current mount namespace.
pub struct MountApplier {
    /// A directory of the `/proc` that the run's own `/proc` covers. The command cannot reach the
    /// mounts on this directory.
    hidden_mount_point: OwnedFd,
}

impl MountApplier {
    /// Must be called before the run's own `/proc` is mounted.
    pub fn new() -> io::Result<Self> {
        Ok(Self { hidden_mount_point: nofollow::open_path(Path::new("/proc/sys"))? })
    }

    /// Attaches `mounts`, which must be in mount order.
    pub fn apply_mounts(&self, mounts: Vec<PreparedMount<'_>>) -> Result<()> {
        let mut pinned_directories: Vec<_> =
            mounts.iter().flat_map(|mount| &mount.spec.pinned_directories).collect();
        pinned_directories.sort_unstable();
        pinned_directories.dedup();

        // Nothing is mounted inside a denied path, so the masks can come last. That keeps pinning
        // cheap, because a pin clones every mount below its directory.
        for mount in mounts.iter().filter(|mount| mount.spec.access != Access::Denied) {
            mount.attach()?;
        }
        self.pin_directories(&pinned_directories).map_err(|error| {
            Error::io("pin the ancestors of a protected path", error)
                .with_kind(ErrorKind::Unenforceable)
        })?;
        for mount in mounts.iter().filter(|mount| mount.spec.access == Access::Denied) {
            mount.attach()?;
        }
        Ok(())
    }

    /// Prevents `directories` from being renamed.
    ///
    /// The kernel refuses to rename a directory that is a mount point anywhere in the namespace.
    /// Stacking a clone of each on the hidden mount point makes each the mount point of the next.
    /// The directory remains an ordinary part of its tree, so files can be moved into and out of it.
    fn pin_directories(&self, directories: &[&PathBuf]) -> io::Result<()> {
        if directories.is_empty() {
            return Ok(());
        }
        let shm_fd = nofollow::open_path(Path::new("/dev/shm"))?;
        let topmost_tree = mount::clone_tree(shm_fd, READ_ONLY_ATTRIBUTES)?;
        for directory in directories {
            let directory_fd = match nofollow::open_path(directory) {
                Err(error) if nofollow::is_unreachable(error) => continue,
                result => result?,
            };
            let tree = mount::clone_tree(directory_fd, READ_ONLY_ATTRIBUTES)?;
            mount::attach_tree(tree, &self.hidden_mount_point)?;
        }
        mount::attach_tree(topmost_tree, &self.hidden_mount_point)
    }
}

fn create_mount_point(path: &Path, is_directory: bool) -> io::Result<OwnedFd> {
    let directory = if is_directory { path } else { path.parent().unwrap_or(path) };
    let directory_fd = nofollow::create_directories(Path::new("/"), directory, |_, _| Ok(()))?;
    if is_directory {
        return Ok(directory_fd);
    }
    let file_name = path.file_name().unwrap_or_default();
    let flags = OFlags::CREATE | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    Ok(rustix::fs::openat(directory_fd, file_name, flags, Mode::RUSR)?)
}

fn diagnose_attach_error(spec: &MountSpec, error: io::Error) -> Error {
    let operation = format!("apply the rule for {}", escape_for_display(&spec.path));
    match Errno::from_io_error(&error) {
        Some(Errno::NOTDIR | Errno::LOOP) => {
            let message = format!(
                "cannot {operation}: the overlay has a symlink or a file of another type at that \
                 path or at an ancestor"
            );
            Error::new(ErrorKind::Unenforceable, message).with_hint("run `belljar reset`")
        }
        _ => Error::io(operation, error).with_kind(ErrorKind::Unenforceable),
    }
}

/// Identifies a file.
#[derive(Clone, Copy, PartialEq)]
pub struct InodeId {
    device: u64,
    inode: u64,
}

impl InodeId {
    /// Returns `None` if `path` is unreachable in the current mount namespace.
    pub fn of_path(path: &Path) -> Option<Self> {
        Self::of_fd(&nofollow::open_path(path).ok()?)
    }

    fn of_fd(fd: &OwnedFd) -> Option<Self> {
        let stat = rustix::fs::fstat(fd).log_error("identify a file")?;
        Some(Self { device: stat.st_dev, inode: stat.st_ino })
    }
}

/// Returns whether `spec` needs no new mount in the current namespace. `source_id` identifies the
/// spec's source on the host.
pub fn is_mount_in_effect(spec: &MountSpec, source_id: Option<InodeId>) -> bool {
    let Ok(target) = nofollow::open_path(&spec.path) else { return !spec.grants_access() };
    match &spec.source {
        Some(_) => source_id.is_none() || InodeId::of_fd(&target) == source_id,
        None => mount::is_on_read_only_mount(&target),
    }
}

/// Detaches the mount of a file that the host has since replaced. The kernel does not allow another
/// mount on top of such a mount.
pub fn detach_outdated_mount(spec: &MountSpec) {
    if spec.grants_access() && nofollow::open_path(&spec.path).is_ok() {
        rustix::mount::unmount(&spec.path, UnmountFlags::DETACH | UnmountFlags::NOFOLLOW)
            .log_error(format_args!("unmount {}", spec.path.display()));
    }
}

fn is_directory(fd: &OwnedFd) -> bool {
    rustix::fs::fstat(fd).is_ok_and(|stat| FileType::from_raw_mode(stat.st_mode).is_dir())
}

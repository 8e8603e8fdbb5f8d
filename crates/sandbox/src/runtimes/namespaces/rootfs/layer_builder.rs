//! Creates the mount for each planned layer.

use std::fs::{self, Permissions};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::path::{Path, PathBuf};

use belljar_common::escape::escape_for_display;
use belljar_common::{Context, Error, ErrorKind, LogError, Result};
use belljar_policy::BoxDirectory;
use rustix::io::Errno;

use super::layout::{Layer, LayerKind};
use super::overlayfs::{LOCAL_DISK_HINT, UpperLayer, create_overlay};
use super::tmpfs_copy::TmpfsCopy;
use crate::runtimes::namespaces::box_paths::BoxPaths;
use crate::runtimes::namespaces::directory::try_create_directory;
use crate::runtimes::namespaces::mount::{self, READ_ONLY_ATTRIBUTES};
use crate::runtimes::namespaces::nofollow::{self, proc_fd_path, rebase_path};
use crate::runtimes::namespaces::overlay::mount_points::{mark_mount_point, prune_mount_points};

/// Creates the mounts that share one upper directory, and keeps their tmpfs copies up to date.
pub struct LayerBuilder {
    box_directory: BoxDirectory,
    upper_directory: PathBuf,
    is_root: bool,
    /// Numbers the work directories and the tmpfs copies.
    layer_count: usize,
    /// The lower directories of split overlays.
    split_copies: Vec<TmpfsCopy>,
    /// The lower directories that hold copies of other owners' files.
    foreign_copies: Vec<TmpfsCopy>,
}

/// The mount of a layer, before it is attached.
pub struct DetachedLayer {
    pub host_path: PathBuf,
    tree: OwnedFd,
}

impl LayerBuilder {
    pub fn new(box_directory: &BoxDirectory, upper_directory: PathBuf, is_root: bool) -> Self {
        prune_mount_points(&upper_directory, Path::new("/"));
        Self {
            box_directory: box_directory.clone(),
            upper_directory,
            is_root,
            layer_count: 0,
            split_copies: Vec::new(),
            foreign_copies: Vec::new(),
        }
    }

    pub fn upper_directory(&self) -> &Path {
        &self.upper_directory
    }

    /// Creates the mounts of `layers`, which must be sorted, and returns them in mount order.
    ///
    /// Must be called in the `host` namespace.
    pub fn build_layers(
        &mut self,
        layers: &[Layer],
        hinted_paths: &[PathBuf],
        home_directory: Option<&Path>,
    ) -> Result<Vec<DetachedLayer>> {
        let mut detached_layers = Vec::new();
        // Innermost first: the kernel warns of an upper directory inside one that is in use.
        for layer in layers.iter().rev() {
            self.layer_count += 1;
            tracing::trace!(path = ?layer.path, kind = ?layer.kind, "building a layer");
            match self.build_layer(layer, hinted_paths, home_directory, &mut detached_layers)? {
                Some(tree) => {
                    detached_layers.push(DetachedLayer { host_path: layer.path.clone(), tree });
                }
                None => tracing::debug!(path = ?layer.path, "skipped a layer"),
            }
        }
        detached_layers.reverse();
        Ok(detached_layers)
    }

    /// Copies the host's changes to the tmpfs copies.
    pub fn update_copies(&self) {
        for copy in &self.split_copies {
            copy.sync_entries().log_error("update the copy of a split directory");
        }
        for copy in &self.foreign_copies {
            copy.update_foreign_entries();
        }
    }

    /// Returns the mount of `layer`, or `None` if there is no longer anything to mount. Mounts that
    /// belong on top of that mount are added to `inner_layers`.
    fn build_layer(
        &mut self,
        layer: &Layer,
        hinted_paths: &[PathBuf],
        home_directory: Option<&Path>,
        inner_layers: &mut Vec<DetachedLayer>,
    ) -> Result<Option<OwnedFd>> {
        let operation = format_args!("mount {} in the box", escape_for_display(&layer.path));
        let Some(host_fd) = nofollow::open_path(&layer.path).log_error(operation) else {
            return Ok(None);
        };
        let copy = TmpfsCopy {
            host_path: layer.path.clone(),
            copy_path: self.box_directory.scratch_directory().join(self.format_layer_name()),
        };

        match layer.kind {
            LayerKind::ReadOnlyBind => {
                Ok(mount::clone_tree(&host_fd, READ_ONLY_ATTRIBUTES).log_error(operation))
            }
            LayerKind::MaskedSocket => {
                bind_read_only(&self.box_directory.file_mask()).map(Some).context(operation)
            }
            LayerKind::FileCopy => {
                if fs::copy(&layer.path, &copy.copy_path).log_error(operation).is_none() {
                    return Ok(None);
                }
                bind_read_only(&copy.copy_path).map(Some).context(operation)
            }
            LayerKind::ReadOnlyOverlay => {
                let overlay = self.create_read_only_overlay(&host_fd);
                match overlay.log_error(format_args!("overlay {}", layer.path.display())) {
                    Some(overlay) => Ok(Some(overlay)),
                    None => mount::clone_tree(&host_fd, READ_ONLY_ATTRIBUTES)
                        .map(Some)
                        .context(operation),
                }
            }
            LayerKind::SplitOverlay => {
                for host_path in copy.sync_entries().context(operation)? {
                    if let Some(tree) = bind_read_only(&host_path).log_error("bind a large file") {
                        inner_layers.push(DetachedLayer { host_path, tree });
                    }
                }
                let copy_fd = nofollow::open_path(&copy.copy_path).context(operation)?;
                self.split_copies.push(copy);
                self.create_writable_overlay(&layer.path, &[&copy_fd])
            }
            LayerKind::WritableOverlay => {
                let has_foreign_entries = !self.is_root
                    && copy
                        .copy_foreign_entries(hinted_paths, home_directory)
                        .context(operation)?;
                if !has_foreign_entries {
                    return self.create_writable_overlay(&layer.path, &[&host_fd]);
                }
                let copy_fd = nofollow::open_path(&copy.copy_path).context(operation)?;
                self.foreign_copies.push(copy);
                self.create_writable_overlay(&layer.path, &[&copy_fd, &host_fd])
            }
        }
    }

    /// Creates a writable overlay for `host_path`.
    ///
    /// Returns a read-only bind mount if overlayfs does not support the file system of the last of
    /// `lower_directories`. Returns `None` if the box has deleted or replaced the directory.
    fn create_writable_overlay(
        &self,
        host_path: &Path,
        lower_directories: &[&OwnedFd],
    ) -> Result<Option<OwnedFd>> {
        let operation =
            format_args!("create the box's overlay of {}", escape_for_display(host_path));
        let upper_directory = match self.open_upper_subdirectory(host_path) {
            Err(error) if error.kind() == io::ErrorKind::NotADirectory => return Ok(None),
            result => result.context(operation)?,
        };
        let work_directory = self.open_work_directory().context(operation)?;
        let upper_layer = UpperLayer { upper_directory, work_directory };
        let bottom_directory = lower_directories[lower_directories.len() - 1];

        match create_overlay(lower_directories, Some(&upper_layer)) {
            // The kernel falls back to read-only when it cannot prepare the work directory.
            Ok(tree) if mount::is_on_read_only_mount(&tree) => {
                Err(Error::io(operation, Errno::NOSPC))
            }
            Ok(tree) => Ok(Some(tree)),
            Err(Errno::INVAL) if self.create_read_only_overlay(bottom_directory).is_err() => {
                tracing::debug!(path = ?host_path, "overlayfs rejects a directory; binding it read-only");
                mount::clone_tree(bottom_directory, READ_ONLY_ATTRIBUTES)
                    .map(Some)
                    .context(operation)
            }
            Err(error @ (Errno::NODEV | Errno::PERM)) => Err(Error::io(operation, error)
                .with_kind(ErrorKind::Unsupported)
                .with_hint("run `sudo modprobe overlay`")),
            Err(error) => Err(Error::io(operation, error).with_hint(LOCAL_DISK_HINT)),
        }
    }

    /// Without an upper layer, overlayfs requires two lower layers. The second is empty.
    fn create_read_only_overlay(&self, host_fd: &OwnedFd) -> rustix::io::Result<OwnedFd> {
        let empty_directory = self.box_directory.scratch_directory().join("empty");
        try_create_directory(&empty_directory);
        create_overlay(&[host_fd, &nofollow::open_path(&empty_directory)?], None)
    }

    /// Opens the directory for `host_path` in the upper directory, and creates it if necessary.
    fn open_upper_subdirectory(&self, host_path: &Path) -> io::Result<OwnedFd> {
        if !self.upper_directory.exists() {
            fs::create_dir(&self.upper_directory)?;
            self.initialize_mount_point(&self.upper_directory, Path::new("/"))?;
        }
        nofollow::create_directories(&self.upper_directory, host_path, |directory, host_prefix| {
            self.initialize_mount_point(&proc_fd_path(directory), host_prefix)
        })
    }

    /// An overlay shows the mode and the owner of an upper directory, so a new upper directory gets
    /// those of the host's.
    fn initialize_mount_point(&self, upper_path: &Path, host_path: &Path) -> io::Result<()> {
        mark_mount_point(upper_path);
        let operation = format_args!("stat {}", host_path.display());
        let Some(host_metadata) = host_path.metadata().log_error(operation) else { return Ok(()) };
        let mut mode = host_metadata.mode();
        if self.is_root {
            chown(upper_path, Some(host_metadata.uid()), Some(host_metadata.gid()))?;
        } else {
            mode |= 0o700;
        }
        fs::set_permissions(upper_path, Permissions::from_mode(mode))
    }

    fn open_work_directory(&self) -> io::Result<OwnedFd> {
        let path = self.box_directory.work_directory().join(self.format_layer_name());
        if let Ok(directory) = nofollow::open_path(&path) {
            return Ok(directory);
        }
        fs::create_dir_all(&path)?;
        Ok(nofollow::open_path(&path)?)
    }

    /// Returns the name of the current layer's work directory and tmpfs copy.
    fn format_layer_name(&self) -> String {
        let upper_name = self.upper_directory.file_name().unwrap_or_default();
        format!("{}-{}", upper_name.display(), self.layer_count)
    }
}

fn bind_read_only(path: &Path) -> io::Result<OwnedFd> {
    mount::clone_tree(nofollow::open_path(path)?, READ_ONLY_ATTRIBUTES)
}

impl DetachedLayer {
    /// Attaches the mount at `mount_point`, unless the box has deleted or replaced that path.
    pub fn attach_at(&self, mount_point: &Path) -> Result<()> {
        let operation = format_args!("mount {} in the box", escape_for_display(&self.host_path));
        let target = match nofollow::open_path(mount_point) {
            Err(error) if nofollow::is_unreachable(error) => return Ok(()),
            result => result.context(operation)?,
        };
        match mount::attach_tree(&self.tree, target) {
            Err(_) if mount_point.is_dir() != proc_fd_path(&self.tree).is_dir() => Ok(()),
            // The host has removed the path since it was listed.
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            result => result.context(operation),
        }
    }

    /// Returns the mount point of this layer when the tree at `host_root` is shown at `new_root`.
    pub fn relocate_mount_point(&self, host_root: &Path, new_root: &Path) -> PathBuf {
        let suffix = self.host_path.strip_prefix(host_root).unwrap_or(&self.host_path);
        rebase_path(new_root, suffix).components().collect()
    }
}

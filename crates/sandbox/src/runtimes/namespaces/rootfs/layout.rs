//! Plans which layer to mount at which path, so that the box captures every write that the user
//! could make.
//!
//! Root can overlay each mount. An unprivileged user cannot overlay a directory that has a mount
//! below it, nor copy up another user's directory. So the tree is split around its mounts, and
//! overlays are placed on the topmost directories that the user can write.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::FileType;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use belljar_common::fs::list_readable_entries;
use belljar_policy::ssh;
use rustix::fs::{Access, AtFlags};

use super::host_change_detector::{HostChangeDetector, TrackedProperty};
use super::listing::{DirFdPath, DirectoryListing};
use super::mount_table::MountTable;
use crate::runtimes::namespaces::directory::is_directory_entry;
use crate::runtimes::namespaces::nofollow::rebase_path;

/// Each run mounts its own, or for `/sys` gets the host's read-only.
const KERNEL_DIRECTORIES: &[&str] = &["/proc", "/sys", "/dev", "/run"];
/// These trees have no sockets, and programs start faster from them without an overlay.
const PROGRAM_DIRECTORIES: &[&str] =
    &["/usr", "/etc", "/boot", "/bin", "/sbin", "/lib", "/lib64", "/snap"];
/// The number of levels that are searched for writable directories that no hint names.
const MAX_SEARCH_DEPTH: usize = 2;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Layer {
    pub path: PathBuf,
    pub kind: LayerKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum LayerKind {
    /// The host's directory, with writes redirected to the box.
    WritableOverlay,
    /// The same for a directory with mounts below it: an overlay of a copy of its direct entries.
    SplitOverlay,
    /// The host's directory, read-only. An overlay passes no connection to a socket in it.
    ReadOnlyOverlay,
    /// A read-only bind mount of the host's path.
    ReadOnlyBind,
    /// An inaccessible file over a socket.
    MaskedSocket,
    /// A read-only copy of a file, which therefore belongs to the user.
    FileCopy,
}

/// The input of [`plan_layers`].
pub struct LayoutRequest<'a> {
    pub mount_table: &'a MountTable,
    /// The directory to plan for: `/`, or the project.
    pub root: &'a Path,
    /// The paths that the command is likely to use. They are examined however deep or remote.
    pub hinted_paths: &'a [PathBuf],
    pub upper_directory: &'a Path,
    pub is_root_user: bool,
}

/// Returns the layers in mount order, and adds the paths that they depend on to `change_detector`.
pub fn plan_layers(
    request: &LayoutRequest<'_>,
    change_detector: Option<&mut HostChangeDetector>,
) -> Vec<Layer> {
    let written_directories = list_written_directories(request.upper_directory);
    let hinted_paths = [request.hinted_paths, &written_directories].concat();
    let mut planner = LayerPlanner {
        mount_table: request.mount_table,
        hinted_paths: &hinted_paths,
        layers: Vec::new(),
        listed_directories: Vec::new(),
    };
    if request.is_root_user {
        planner.plan_for_root(request.root);
    } else if request.root.parent().is_none() {
        planner.plan_for_user(request.root, BaseContents::Host);
        planner.add_ssh_config_copies();
    } else {
        planner.plan_for_user(request.root, BaseContents::Empty);
    }
    if let Some(change_detector) = change_detector {
        planner.track_dependencies(change_detector);
    }
    planner.layers.sort();
    planner.layers
}

/// What a directory shows if it gets no layer.
#[derive(Clone, Copy, PartialEq)]
enum BaseContents {
    /// The host's entries, read-only.
    Host,
    /// Nothing: the directory is an empty mount point.
    Empty,
}

struct LayerPlanner<'a> {
    mount_table: &'a MountTable,
    hinted_paths: &'a [PathBuf],
    layers: Vec<Layer>,
    /// The directories whose entries affected the result.
    listed_directories: Vec<PathBuf>,
}

impl LayerPlanner<'_> {
    /// Adds root's layers for `root` and every mount below it.
    fn plan_for_root(&mut self, root: &Path) {
        let is_whole_system = root.parent().is_none();
        self.add_layer(root, LayerKind::WritableOverlay);
        for mount in self.mount_table.mounts_below(root) {
            let path = &mount.mount_point;
            if is_whole_system && is_within_any(path, KERNEL_DIRECTORIES) {
                if path == Path::new("/proc") || path == Path::new("/sys") {
                    self.add_layer(path, LayerKind::ReadOnlyBind);
                }
            } else if self.is_excluded_mount(path) || !path.is_dir() {
                if !mount.may_hang() && is_socket(path) {
                    self.add_layer(path, LayerKind::MaskedSocket);
                } else {
                    self.add_layer(path, LayerKind::ReadOnlyBind);
                }
            } else if mount.is_read_only {
                self.add_layer(path, LayerKind::ReadOnlyOverlay);
            } else {
                self.add_layer(path, LayerKind::WritableOverlay);
            }
        }
    }

    /// Adds an unprivileged user's layers for `directory` and its descendants.
    fn plan_for_user(&mut self, directory: &Path, base: BaseContents) {
        let is_kernel_directory =
            KERNEL_DIRECTORIES.iter().any(|path| directory == Path::new(path));
        if is_kernel_directory || self.is_excluded_mount(directory) {
            if base == BaseContents::Empty {
                self.add_layer(directory, LayerKind::ReadOnlyBind);
            }
        } else if !has_access(directory, Access::EXEC_OK) {
            // No descendant is reachable, in the box or on the host.
        } else if self.mount_table.mounts_below(directory).next().is_some() {
            self.split_directory(directory, base);
        } else if has_access(directory, Access::WRITE_OK) {
            self.add_layer(directory, LayerKind::WritableOverlay);
        } else if base == BaseContents::Host && is_within_any(directory, PROGRAM_DIRECTORIES) {
            self.search_writable_directories(directory, None, 0);
        } else {
            let listing = DirectoryListing::read(DirFdPath::absolute(directory));
            let is_empty = listing.as_ref().is_some_and(|listing| listing.is_empty);
            if base == BaseContents::Host && is_empty {
                self.listed_directories.push(directory.to_owned());
            } else {
                self.add_layer(directory, LayerKind::ReadOnlyOverlay);
                self.search_writable_directories(directory, listing, MAX_SEARCH_DEPTH);
            }
        }
    }

    /// Plans each child of a directory that has a mount below it.
    fn split_directory(&mut self, directory: &Path, base: BaseContents) {
        let is_copied = has_access(directory, Access::WRITE_OK | Access::READ_OK);
        if is_copied {
            self.add_layer(directory, LayerKind::SplitOverlay);
        } else if base == BaseContents::Empty {
            self.add_layer(directory, LayerKind::ReadOnlyBind);
        }
        self.listed_directories.push(directory.to_owned());

        let mut children = self.list_hinted_children(directory);
        for mount in self.mount_table.mounts_below(directory) {
            children.extend(find_child_towards(directory, &mount.mount_point));
        }
        let child_types = list_directories_and_sockets(directory);
        children.extend(child_types.keys().cloned());

        let child_base = if is_copied { BaseContents::Empty } else { BaseContents::Host };
        for child in children {
            let is_listed_directory = child_types.get(&child).is_some_and(FileType::is_dir);
            if is_listed_directory || self.is_excluded_mount(&child) || is_directory(&child) {
                self.plan_for_user(&child, child_base);
            } else if !is_copied && is_socket(&child) {
                self.add_layer(&child, LayerKind::MaskedSocket);
            }
        }
    }

    /// Adds an overlay for each topmost writable descendant of the read-only `directory`.
    ///
    /// The search covers the subdirectories in `listing` to `depth` levels, and the hinted paths.
    fn search_writable_directories(
        &mut self,
        directory: &Path,
        listing: Option<DirectoryListing>,
        depth: usize,
    ) {
        let mut hinted_children = self.list_hinted_children(directory);
        if let Some(listing) = &listing {
            for name in &listing.subdirectory_names {
                let child = directory.join(name);
                let is_hinted = hinted_children.remove(&child);
                self.examine_directory(&child, listing.locate_entry(name), is_hinted, depth);
            }
        }
        for child in hinted_children.iter().filter(|child| is_directory(child)) {
            self.examine_directory(child, DirFdPath::absolute(child), true, depth);
        }
    }

    fn examine_directory(
        &mut self,
        directory: &Path,
        location: DirFdPath<'_>,
        is_hinted: bool,
        depth: usize,
    ) {
        if has_access_at(location, Access::WRITE_OK | Access::EXEC_OK) {
            self.add_layer(directory, LayerKind::WritableOverlay);
        } else if depth > 1 {
            let listing = DirectoryListing::read(location);
            self.search_writable_directories(directory, listing, depth - 1);
        } else if is_hinted {
            self.search_writable_directories(directory, None, 0);
        }
    }

    /// In a user namespace root's files appear to belong to `nobody`, and ssh refuses to include
    /// such a file in its config.
    fn add_ssh_config_copies(&mut self) {
        let config_path = Path::new("/etc/ssh/ssh_config");
        for included_file in ssh::list_included_files(config_path, Path::new("/etc/ssh")) {
            if let Ok(path) = included_file.canonicalize() {
                self.layers.push(Layer { path, kind: LayerKind::FileCopy });
            }
        }
    }

    fn track_dependencies(&self, change_detector: &mut HostChangeDetector) {
        for directory in &self.listed_directories {
            change_detector.track_path(directory, TrackedProperty::Contents);
        }
        for layer in &self.layers {
            let property = match layer.kind {
                LayerKind::ReadOnlyBind => continue,
                LayerKind::FileCopy => TrackedProperty::Contents,
                _ => TrackedProperty::Identity,
            };
            change_detector.track_path(&layer.path, property);
        }
    }

    /// Returns the children of `directory` that are a hinted path or an ancestor of one.
    fn list_hinted_children(&self, directory: &Path) -> BTreeSet<PathBuf> {
        let hints = self.hints_within(directory);
        hints.filter_map(|hint| find_child_towards(directory, hint)).collect()
    }

    fn hints_within<'a>(&'a self, directory: &'a Path) -> impl Iterator<Item = &'a PathBuf> {
        // A byte comparison rejects nearly all hints, and is much faster than comparing components.
        let prefix = directory.as_os_str().as_bytes();
        self.hinted_paths.iter().filter(move |hint| {
            hint.as_os_str().as_bytes().starts_with(prefix) && hint.starts_with(directory)
        })
    }

    /// Returns whether `path` is a mount point that must not be accessed or overlaid: a virtual
    /// file system, or one that may hang and contains no hinted path.
    fn is_excluded_mount(&self, path: &Path) -> bool {
        let Some(mount) = self.mount_table.find_mount(path) else { return false };
        mount.is_virtual() || (mount.may_hang() && self.hints_within(path).next().is_none())
    }

    fn add_layer(&mut self, path: &Path, kind: LayerKind) {
        self.layers.push(Layer { path: path.to_owned(), kind });
    }
}

/// Returns the topmost writable host directories that `upper_directory` has entries for. Earlier
/// runs have overlaid them, so they must be overlaid again.
fn list_written_directories(upper_directory: &Path) -> Vec<PathBuf> {
    let mut pending_directories = vec![PathBuf::from("/")];
    let mut written_directories = Vec::new();
    while let Some(directory) = pending_directories.pop() {
        let upper_path = rebase_path(upper_directory, &directory);
        for entry in list_readable_entries(&upper_path).filter(is_directory_entry) {
            let child = directory.join(entry.file_name());
            if has_access(&child, Access::WRITE_OK) {
                written_directories.push(child);
            } else if is_directory(&child) {
                pending_directories.push(child);
            }
        }
    }
    written_directories
}

fn list_directories_and_sockets(directory: &Path) -> BTreeMap<PathBuf, FileType> {
    let mut file_types = BTreeMap::new();
    for entry in list_readable_entries(directory) {
        if let Ok(file_type) = entry.file_type()
            && (file_type.is_dir() || file_type.is_socket())
        {
            file_types.insert(entry.path(), file_type);
        }
    }
    file_types
}

/// Returns the child of `directory` that is `descendant` or an ancestor of `descendant`.
fn find_child_towards(directory: &Path, descendant: &Path) -> Option<PathBuf> {
    let first_component = descendant.strip_prefix(directory).ok()?.components().next()?;
    Some(directory.join(first_component))
}

fn has_access(path: &Path, access: Access) -> bool {
    has_access_at(DirFdPath::absolute(path), access)
}

fn has_access_at(location: DirFdPath<'_>, access: Access) -> bool {
    rustix::fs::accessat(location.directory_fd, location.path, access, AtFlags::EACCESS).is_ok()
}

fn is_within_any(path: &Path, directories: &[&str]) -> bool {
    directories.iter().any(|directory| path.starts_with(directory))
}

fn is_directory(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|metadata| metadata.is_dir())
}

fn is_socket(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|metadata| metadata.file_type().is_socket())
}

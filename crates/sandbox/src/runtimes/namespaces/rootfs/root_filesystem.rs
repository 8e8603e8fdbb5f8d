//! Builds a box's root file system, and keeps it up to date with the host.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::{PermissionsExt, chown};
use std::path::Path;
use std::time::Instant;

use belljar_common::escape::escape_for_display;
use belljar_common::fs::list_readable_entries;
use belljar_common::{Context, IfFound, LogError, Result};
use belljar_policy::BoxDirectory;
use belljar_sys::linux::namespace::{restrict_mounts, unshare_namespaces};
use rustix::mount::{MountFlags, MountPropagationFlags, mount_change, mount_remount};
use rustix::thread::UnshareFlags;

use super::box_namespaces::BoxNamespaces;
use super::devices::DeviceMounts;
use super::host_change_detector::HostChangeDetector;
use super::layer_builder::LayerBuilder;
use super::layout::{LayoutRequest, plan_layers};
use super::mount_table::{MountAliases, MountTable};
use super::overlayfs::{check_xattr_support, open_overlays_within};
use super::path_hints::PathHints;
use super::run_namespaces::RunNamespaces;
use super::system_layers::SystemLayers;
use crate::runtimes::namespaces::box_paths::BoxPaths;
use crate::runtimes::namespaces::directory::remove_if_empty;
use crate::runtimes::namespaces::mount::{self, READ_ONLY_ATTRIBUTES};
use crate::runtimes::namespaces::nofollow;
use crate::runtimes::namespaces::poll::PollRequest;
use crate::runtimes::namespaces::user_namespace::{UserNamespace, diagnose_user_namespace_error};

/// A box's mounts. The process that owns this value stays in the `host` namespace.
pub struct RootFilesystem {
    namespaces: BoxNamespaces,
    aliases: MountAliases,
    box_directory: BoxDirectory,
    /// `None` if another process created the mounts.
    system_layers: Option<SystemLayers>,
    /// `Some` once the project's overlay is mounted.
    project_builder: Option<LayerBuilder>,
    /// The mounted overlays, which are opened on first use.
    overlay_fds: Option<Vec<OwnedFd>>,
    /// The namespaces for the next run, created while no client was waiting.
    spare_run_namespaces: Option<RunNamespaces>,
    last_refresh_time: Instant,
    /// Descriptors that are slow to close, which are kept until no client is waiting.
    deferred_fds: Vec<OwnedFd>,
}

impl RootFilesystem {
    /// Moves this process into new namespaces, and mounts the box there.
    pub fn build(box_directory: &BoxDirectory, path_hints: &PathHints) -> Result<Self> {
        let operation = "set up the box's mounts";
        check_xattr_support(&box_directory.path)?;
        let change_detector = HostChangeDetector::new().context("read the mount table in /proc")?;

        // The `host` namespace receives the host's mount events, and propagates none back.
        let user_namespace = UserNamespace::create()?;
        mount_change("/", MountPropagationFlags::DOWNSTREAM | MountPropagationFlags::REC)
            .map_err(|error| diagnose_user_namespace_error(error.into()))?;
        let mount_table = MountTable::read().context(operation)?;
        let devices = DeviceMounts::clone_from_namespace().context("mount devices in the box")?;
        let host = mount::open_current_namespace().context(operation)?;

        // The `rootfs` namespace starts with every mount read-only.
        let rootfs = create_read_only_namespace(&host).context(operation)?;
        mount_scratch_directory(box_directory, user_namespace.unmapped_group)
            .context(format_args!("prepare the box {}", escape_for_display(&box_directory.path)))?;
        let is_root = user_namespace.unmapped_group.is_some();
        let namespaces = BoxNamespaces { user: user_namespace.fd, host, rootfs, is_root };

        let builder = LayerBuilder::new(box_directory, box_directory.overlay_directory(), is_root);
        let mut system_layers = SystemLayers::new(change_detector, path_hints.clone(), builder);
        system_layers.mount_missing_layers(&namespaces, &mount_table)?;
        namespaces
            .run_in_rootfs(|| mount_read_only_dev(devices))
            .flatten()
            .context("set up /dev in the box")?;

        let aliases = mount_table.collect_aliases();
        Ok(Self::new(box_directory, namespaces, aliases, Some(system_layers)))
    }

    /// Takes over the mounts of another process, and moves this process to their `host` namespace.
    pub fn adopt(
        box_directory: &BoxDirectory,
        namespaces: BoxNamespaces,
        aliases: MountAliases,
    ) -> io::Result<Self> {
        mount::enter_namespace(&namespaces.host)?;
        Ok(Self::new(box_directory, namespaces, aliases, None))
    }

    fn new(
        box_directory: &BoxDirectory,
        namespaces: BoxNamespaces,
        aliases: MountAliases,
        system_layers: Option<SystemLayers>,
    ) -> Self {
        Self {
            namespaces,
            aliases,
            box_directory: box_directory.clone(),
            system_layers,
            project_builder: None,
            overlay_fds: None,
            spare_run_namespaces: None,
            last_refresh_time: Instant::now(),
            deferred_fds: Vec::new(),
        }
    }

    pub fn namespaces(&self) -> &BoxNamespaces {
        &self.namespaces
    }

    pub fn aliases(&self) -> &MountAliases {
        &self.aliases
    }

    pub fn last_refresh_time(&self) -> Instant {
        self.last_refresh_time
    }

    /// Returns whether the host's mounts or directories have changed since the last call, for a
    /// run that was started in the mount namespace `namespace_id`.
    pub fn detect_host_changes(&mut self, namespace_id: u64) -> bool {
        let Some(layers) = &mut self.system_layers else { return false };
        layers.change_detector.detect_changes(namespace_id)
    }

    /// Returns whether mounting the box again could give a different result.
    pub fn is_stale(&self) -> bool {
        self.system_layers.as_ref().is_none_or(|layers| layers.change_detector.is_stale())
    }

    /// Returns a request that is ready when the host has mounted or unmounted a file system.
    pub fn host_mounts_poll_request(&self) -> Option<PollRequest<'_>> {
        self.system_layers.as_ref().map(|layers| layers.change_detector.poll_request())
    }

    /// Brings the mounts as close to the host's state as is possible while they are in use.
    pub fn update_mounts(&mut self, path_hints: &PathHints, has_host_changed: bool) -> Result<()> {
        let operation = "refresh the box's mounts";
        self.refresh_overlays().context(operation)?;
        let Some(layers) = &mut self.system_layers else { return Ok(()) };
        if !has_host_changed && layers.path_hints == *path_hints {
            return Ok(());
        }
        let mount_table = MountTable::read().context(operation)?;
        layers.path_hints = path_hints.clone();
        layers.mount_missing_layers(&self.namespaces, &mount_table)?;
        self.aliases = mount_table.collect_aliases();
        self.overlay_fds = None;
        self.spare_run_namespaces = None;
        Ok(())
    }

    /// Makes the overlays show the host's current files.
    pub fn refresh_overlays(&mut self) -> io::Result<()> {
        if let Some(layers) = &self.system_layers {
            layers.builder.update_copies();
        }
        if let Some(builder) = &self.project_builder {
            builder.update_copies();
        }
        if self.overlay_fds.is_none() {
            let mut overlay_fds =
                self.namespaces.run_in_rootfs(|| open_overlays_within(Path::new("/"))).flatten()?;
            overlay_fds.extend(open_overlays_within(&self.box_directory.project_mount_point())?);
            self.overlay_fds = Some(overlay_fds);
        }
        self.last_refresh_time = Instant::now();
        for overlay_fd in self.overlay_fds.iter().flatten() {
            self.deferred_fds.push(mount::drop_overlay_cache(overlay_fd)?);
        }
        Ok(())
    }

    /// Closes the descriptors that [`Self::refresh_overlays`] has left open.
    pub fn close_deferred_fds(&mut self) {
        self.deferred_fds.clear();
    }

    /// Does the cleanup that overlayfs would otherwise do at the next mount, while a user waits.
    /// The overlays cannot be used afterwards.
    pub fn clear_work_directories(&self) {
        // A replacement server may not be the only server that uses the overlays.
        if self.system_layers.is_none() {
            return;
        }
        for entry in list_readable_entries(&self.box_directory.work_directory()) {
            let result = remove_if_empty(&entry.path().join("work"));
            result.if_found().log_error("clear a work directory");
        }
    }

    /// Returns new namespaces for one run.
    pub fn take_run_namespaces(&mut self) -> Result<RunNamespaces> {
        if let Some(run_namespaces) = self.spare_run_namespaces.take() {
            return Ok(run_namespaces);
        }
        let result = self.namespaces.run_in_rootfs(RunNamespaces::create).flatten();
        result.context("create the run's namespaces")
    }

    /// Creates the namespaces of the next run ahead of time.
    pub fn prepare_run_namespaces(&mut self) {
        self.spare_run_namespaces = self.take_run_namespaces().log_error("prepare the next run");
    }

    /// Mounts the project under a separate overlay, unless that overlay is already mounted.
    pub fn mount_project_overlay(&mut self) -> Result<()> {
        if self.project_builder.is_some() {
            return Ok(());
        }
        let operation = "set up the project's overlay";
        let mount_point = self.box_directory.project_mount_point();
        let upper_directory = self.box_directory.project_overlay_directory();
        let mut builder =
            LayerBuilder::new(&self.box_directory, upper_directory, self.namespaces.is_root);
        self.overlay_fds = None;

        // A replacement server may not be the only server, and another can mount the overlay too.
        let lock = File::open(self.box_directory.scratch_directory()).context(operation)?;
        lock.lock().context(operation)?;
        let mount_table = MountTable::read().context(operation)?;
        if mount_table.find_mount(&mount_point).is_some() {
            self.refresh_overlays().context(operation)?;
        } else {
            let project = &self.box_directory.project;
            let hinted_paths = std::slice::from_ref(project);
            let request = LayoutRequest {
                mount_table: &mount_table,
                root: project,
                hinted_paths,
                upper_directory: builder.upper_directory(),
                is_root_user: self.namespaces.is_root,
            };
            let detector = self.system_layers.as_mut().map(|layers| &mut layers.change_detector);
            let mut layers = plan_layers(&request, detector);
            layers.retain(|layer| !layer.path.starts_with(&self.box_directory.path));
            tracing::debug!(layer_count = layers.len(), "mounting the project's overlay");

            fs::create_dir_all(&mount_point).context(operation)?;
            for layer in builder.build_layers(&layers, hinted_paths, Some(project))? {
                layer.attach_at(&layer.relocate_mount_point(project, &mount_point))?;
            }
        }
        self.project_builder = Some(builder);
        Ok(())
    }
}

/// Creates a copy of `current_namespace` in which every mount is read-only. This process stays in
/// `current_namespace`.
fn create_read_only_namespace(current_namespace: &OwnedFd) -> io::Result<OwnedFd> {
    unshare_namespaces(UnshareFlags::NEWNS)?;
    restrict_mounts(nofollow::open_path(Path::new("/"))?, READ_ONLY_ATTRIBUTES)?;
    let new_namespace = mount::open_current_namespace()?;
    mount::enter_namespace(current_namespace)?;
    Ok(new_namespace)
}

fn mount_read_only_dev(devices: DeviceMounts) -> io::Result<()> {
    devices.mount_dev()?;
    let flags = MountFlags::RDONLY | MountFlags::NOSUID | MountFlags::NODEV;
    Ok(mount_remount("/dev", flags, "")?)
}

/// Mounts the scratch tmpfs, and creates the masks for denied paths in it.
fn mount_scratch_directory(
    box_directory: &BoxDirectory,
    unmapped_group: Option<u32>,
) -> io::Result<()> {
    let scratch_directory = box_directory.scratch_directory();
    fs::create_dir_all(&scratch_directory)?;
    mount::mount_tmpfs(&scratch_directory, c"mode=700")?;

    let directory_mask = box_directory.directory_mask();
    let file_mask = box_directory.file_mask();
    fs::create_dir(&directory_mask)?;
    // With an empty mask, git would treat a denied file as truncated, without reading it.
    fs::write(&file_mask, "belljar denies access to this file\n")?;
    for mask in [directory_mask, file_mask] {
        chown(&mask, None, unmapped_group)?;
        fs::set_permissions(&mask, Permissions::from_mode(0o000))?;
    }
    Ok(())
}

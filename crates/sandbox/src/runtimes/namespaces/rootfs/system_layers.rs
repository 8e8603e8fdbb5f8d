//! The layers that cover the whole host in the root file system.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use belljar_common::{Context, Result};

use super::box_namespaces::BoxNamespaces;
use super::host_change_detector::HostChangeDetector;
use super::layer_builder::{DetachedLayer, LayerBuilder};
use super::layout::{Layer, LayerKind, LayoutRequest, plan_layers};
use super::mount_table::MountTable;
use super::path_hints::PathHints;
use crate::runtimes::namespaces::mount;

const ENTER_OPERATION: &str = "enter the box's mount namespace";

/// The mounted layers, and the inputs from which they were planned.
pub struct SystemLayers {
    pub change_detector: HostChangeDetector,
    pub path_hints: PathHints,
    pub builder: LayerBuilder,
    mounted_layers: BTreeMap<PathBuf, LayerKind>,
}

impl SystemLayers {
    pub fn new(
        change_detector: HostChangeDetector,
        path_hints: PathHints,
        builder: LayerBuilder,
    ) -> Self {
        Self { change_detector, path_hints, builder, mounted_layers: BTreeMap::new() }
    }

    /// Mounts each layer that the host now requires, unless it conflicts with a mounted layer.
    pub fn mount_missing_layers(
        &mut self,
        namespaces: &BoxNamespaces,
        mount_table: &MountTable,
    ) -> Result<()> {
        let hinted_paths = self.path_hints.resolve_paths();
        let request = LayoutRequest {
            mount_table,
            root: Path::new("/"),
            hinted_paths: &hinted_paths,
            upper_directory: self.builder.upper_directory(),
            is_root_user: namespaces.is_root,
        };
        let is_first_mount = self.mounted_layers.is_empty();
        let mut layers = plan_layers(&request, is_first_mount.then_some(&mut self.change_detector));
        layers.retain(|layer| self.can_mount(layer, mount_table));
        tracing::debug!(layer_count = layers.len(), is_first_mount, "mounting layers");

        let home_directory = self.path_hints.home_directory();
        let detached_layers = self.builder.build_layers(&layers, &hinted_paths, home_directory)?;
        self.mounted_layers.extend(layers.into_iter().map(|layer| (layer.path, layer.kind)));
        namespaces
            .run_in_rootfs(|| attach_layers(&detached_layers, namespaces))
            .context(ENTER_OPERATION)?
    }

    /// A layer must not cover a mounted layer, nor share an upper directory with one, because the
    /// two would be inconsistent.
    fn can_mount(&self, layer: &Layer, mount_table: &MountTable) -> bool {
        let next_layer = self.mounted_layers.range(layer.path.clone()..).next();
        if next_layer.is_some_and(|(path, _)| path.starts_with(&layer.path)) {
            return false;
        }
        let upper_directory = self.builder.upper_directory();
        let box_directory = upper_directory.parent().unwrap_or(upper_directory);
        if layer.path.starts_with(box_directory) {
            return false;
        }
        let enclosing_kind = layer.path.ancestors().find_map(|path| self.mounted_layers.get(path));
        enclosing_kind != Some(&LayerKind::WritableOverlay)
            || mount_table.find_mount(&layer.path).is_some()
    }
}

fn attach_layers(layers: &[DetachedLayer], namespaces: &BoxNamespaces) -> Result<()> {
    for layer in layers {
        layer.attach_at(&layer.host_path)?;
        // A process moves onto a mount that covers its root by entering the namespace again.
        if layer.host_path.parent().is_none() {
            mount::enter_namespace(&namespaces.rootfs).context(ENTER_OPERATION)?;
        }
    }
    Ok(())
}

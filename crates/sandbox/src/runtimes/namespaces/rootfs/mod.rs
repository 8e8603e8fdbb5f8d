//! The root file system that all runs of a box start from: the host's, read-only, under overlays.

mod box_namespaces;
pub mod devices;
mod host_change_detector;
mod layer_builder;
mod layout;
#[cfg(test)]
mod layout_tests;
mod listing;
mod mount_table;
mod overlayfs;
mod path_hints;
mod root_filesystem;
mod run_namespaces;
mod system_layers;
mod tmpfs_copy;

pub use self::box_namespaces::BoxNamespaces;
pub use self::mount_table::MountAliases;
pub use self::path_hints::PathHints;
pub use self::root_filesystem::RootFilesystem;
pub use self::run_namespaces::RunNamespaces;

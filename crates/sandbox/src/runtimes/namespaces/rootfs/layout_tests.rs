//! Tests of layer planning, with a real directory tree and a fake mount table.

use std::fmt::Write;
use std::fs;
use std::os::unix::net::UnixListener;
use std::path::PathBuf;

use tempfile::TempDir;

use super::host_change_detector::HostChangeDetector;
use super::layout::LayerKind::{
    self, MaskedSocket, ReadOnlyBind, ReadOnlyOverlay, SplitOverlay, WritableOverlay,
};
use super::layout::{LayoutRequest, plan_layers};
use super::mount_table::MountTable;
use crate::runtimes::namespaces::mount::get_current_namespace_id;

struct Fixture {
    _temporary_directory: TempDir,
    root: PathBuf,
    upper_directory: PathBuf,
    mountinfo: String,
    hinted_paths: Vec<PathBuf>,
    is_root_user: bool,
}

impl Fixture {
    fn for_user(directories: &[&str]) -> Self {
        let temporary_directory = tempfile::tempdir().unwrap();
        let base = temporary_directory.path().canonicalize().unwrap();
        let root = base.join("root");
        for directory in directories {
            fs::create_dir_all(root.join(directory)).unwrap();
        }
        Self {
            _temporary_directory: temporary_directory,
            root,
            upper_directory: base.join("upper"),
            mountinfo: "1 0 8:1 / / rw - ext4 disk rw\n".into(),
            hinted_paths: Vec::new(),
            is_root_user: false,
        }
    }

    fn for_root(directories: &[&str]) -> Self {
        Self { is_root_user: true, ..Self::for_user(directories) }
    }

    fn add_mount(&mut self, path: &str, options: &str, filesystem_type: &str) {
        let id = self.mountinfo.lines().count() + 1;
        let path = self.root.join(path).display().to_string().replace(' ', r"\040");
        writeln!(self.mountinfo, "{id} 1 0:{id} / {path} {options} - {filesystem_type} none rw")
            .unwrap();
    }

    fn plan_layers(&self, detector: Option<&mut HostChangeDetector>) -> Vec<(PathBuf, LayerKind)> {
        let request = LayoutRequest {
            mount_table: &MountTable::parse(self.mountinfo.as_bytes()),
            root: &self.root,
            hinted_paths: &self.hinted_paths,
            upper_directory: &self.upper_directory,
            is_root_user: self.is_root_user,
        };
        let layers = plan_layers(&request, detector);
        layers.into_iter().map(|layer| (layer.path, layer.kind)).collect()
    }

    #[track_caller]
    fn assert_layers(&self, expected: &[(&str, LayerKind)]) {
        let expected: Vec<_> =
            expected.iter().map(|&(path, kind)| (self.root.join(path), kind)).collect();
        assert_eq!(self.plan_layers(None), expected);
    }
}

#[test]
fn writable_directory_without_mounts_gets_one_overlay() {
    Fixture::for_user(&["src/deep", "docs"]).assert_layers(&[("", WritableOverlay)]);
}

#[test]
fn ancestors_of_a_mount_are_split() {
    let mut fixture = Fixture::for_user(&["data/disk", "data/plain", "src/deep"]);
    fixture.add_mount("data/disk", "rw", "ext4");
    fixture.assert_layers(&[
        ("", SplitOverlay),
        ("data", SplitOverlay),
        ("data/disk", WritableOverlay),
        ("data/plain", WritableOverlay),
        ("src", WritableOverlay),
    ]);
}

#[test]
fn virtual_file_system_is_bound_even_if_hinted() {
    let mut fixture = Fixture::for_user(&["proc"]);
    fixture.add_mount("proc", "rw", "proc");
    fixture.hinted_paths.push(fixture.root.join("proc"));
    fixture.assert_layers(&[("", SplitOverlay), ("proc", ReadOnlyBind)]);
}

#[test]
fn network_mount_is_overlaid_only_if_hinted() {
    let mut fixture = Fixture::for_user(&["nfs/cache"]);
    fixture.add_mount("nfs", "rw", "nfs4");
    fixture.hinted_paths.push(fixture.root.join("nfs-sibling"));
    fixture.assert_layers(&[("", SplitOverlay), ("nfs", ReadOnlyBind)]);

    fixture.hinted_paths.push(fixture.root.join("nfs/cache"));
    fixture.assert_layers(&[("", SplitOverlay), ("nfs", WritableOverlay)]);
}

#[test]
fn root_gets_one_layer_per_mount() {
    let mut fixture = Fixture::for_root(&["cdrom", "data/disk", "nfs", "src"]);
    fixture.add_mount("cdrom", "ro", "iso9660");
    fixture.add_mount("data/disk", "rw", "ext4");
    fixture.add_mount("nfs", "rw", "nfs4");
    fixture.assert_layers(&[
        ("", WritableOverlay),
        ("cdrom", ReadOnlyOverlay),
        ("data/disk", WritableOverlay),
        ("nfs", ReadOnlyBind),
    ]);
}

#[test]
fn mounted_socket_is_masked_for_root() {
    let mut fixture = Fixture::for_root(&[""]);
    let _listener = UnixListener::bind(fixture.root.join("socket")).unwrap();
    fs::write(fixture.root.join("file"), "").unwrap();
    fixture.add_mount("socket", "rw", "tmpfs");
    fixture.add_mount("file", "rw", "tmpfs");
    fixture.assert_layers(&[
        ("", WritableOverlay),
        ("file", ReadOnlyBind),
        ("socket", MaskedSocket),
    ]);
}

#[test]
fn replacing_an_overlaid_directory_makes_the_layers_stale() {
    let fixture = Fixture::for_user(&[""]);
    let mut detector = HostChangeDetector::new().unwrap();
    fixture.plan_layers(Some(&mut detector));
    assert!(!detector.is_stale());

    fs::rename(&fixture.root, fixture.root.with_file_name("old")).unwrap();
    fs::create_dir(&fixture.root).unwrap();
    assert!(detector.detect_changes(get_current_namespace_id()));
    assert!(detector.is_stale());
}

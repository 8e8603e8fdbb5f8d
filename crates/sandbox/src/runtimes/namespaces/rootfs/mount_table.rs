//! The kernel's table of mounts.
//!
//! The `procfs` crate requires UTF-8, and mount points are arbitrary bytes.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use serde::{Deserialize, Serialize};

const READ_BUFFER_BYTES: usize = 16 << 10;
const VIRTUAL_FILESYSTEMS: &[&str] =
    &["proc", "sysfs", "devtmpfs", "devpts", "cgroup", "cgroup2", "nsfs"];
const REMOTE_FILESYSTEM_PREFIXES: &[&str] =
    &["autofs", "nfs", "cifs", "smb", "ceph", "afs", "9p", "fuse."];

/// One line of `/proc/self/mountinfo`.
#[derive(Clone, Debug, PartialEq)]
pub struct MountEntry {
    id: Vec<u8>,
    parent_id: Vec<u8>,
    device: Vec<u8>,
    /// The directory of the file system that is shown at `mount_point`.
    root: PathBuf,
    pub mount_point: PathBuf,
    pub is_read_only: bool,
    filesystem_type: Vec<u8>,
    pub source: Vec<u8>,
}

impl MountEntry {
    /// Returns whether the mount shows kernel state instead of files, as a chroot's `/proc` does.
    pub fn is_virtual(&self) -> bool {
        VIRTUAL_FILESYSTEMS.iter().any(|name| self.filesystem_type == name.as_bytes())
    }

    /// Returns whether any access can trigger an automount, or wait for an unreachable server.
    pub fn may_hang(&self) -> bool {
        let has_prefix = |prefix| self.filesystem_type.starts_with_str(prefix);
        self.filesystem_type == b"fuse" || REMOTE_FILESYSTEM_PREFIXES.iter().any(has_prefix)
    }
}

/// The mounts that no other mount covers, sorted by mount point.
pub struct MountTable(Vec<MountEntry>);

impl MountTable {
    pub fn read() -> io::Result<Self> {
        // The file reports a size of 0, so `fs::read` would read it in small pieces.
        let mut mountinfo = Vec::with_capacity(READ_BUFFER_BYTES);
        File::open("/proc/self/mountinfo")?.read_to_end(&mut mountinfo)?;
        Ok(Self::parse(&mountinfo))
    }

    pub(super) fn parse(mountinfo: &[u8]) -> Self {
        let mounts: Vec<_> = mountinfo.lines().filter_map(parse_line).collect();
        let mut children_by_parent: HashMap<&[u8], Vec<&MountEntry>> = HashMap::new();
        for mount in mounts.iter().filter(|mount| mount.parent_id != mount.id) {
            children_by_parent.entry(&mount.parent_id).or_default().push(mount);
        }
        let has_parent = |mount: &MountEntry| {
            mounts.iter().any(|other| other.id == mount.parent_id && other.id != mount.id)
        };
        let root_mount =
            mounts.iter().find(|mount| mount.mount_point == Path::new("/") && !has_parent(mount));

        let mut pending_mounts = Vec::from_iter(root_mount);
        let mut visible_mounts = Vec::new();
        while let Some(mount) = pending_mounts.pop() {
            let mut children = children_by_parent.remove(&mount.id[..]).unwrap_or_default();
            children.sort_by_key(|child| &child.mount_point);
            // A mount covers the siblings below its mount point.
            children.dedup_by(|child, sibling| child.mount_point.starts_with(&sibling.mount_point));
            let is_covered =
                children.first().is_some_and(|child| child.mount_point == mount.mount_point);
            if !is_covered {
                visible_mounts.push(mount.clone());
            }
            pending_mounts.extend(children);
        }
        visible_mounts.sort_by(|left, right| left.mount_point.cmp(&right.mount_point));
        Self(visible_mounts)
    }

    /// Returns the mounts at and below `directory`.
    pub fn mounts_within<'a>(
        &'a self,
        directory: &'a Path,
    ) -> impl Iterator<Item = &'a MountEntry> {
        let start = self.0.partition_point(|mount| mount.mount_point.as_path() < directory);
        self.0[start..].iter().take_while(move |mount| mount.mount_point.starts_with(directory))
    }

    /// Returns the mounts strictly below `directory`.
    pub fn mounts_below<'a>(&'a self, directory: &'a Path) -> impl Iterator<Item = &'a MountEntry> {
        self.mounts_within(directory).filter(move |mount| mount.mount_point != directory)
    }

    /// Returns the mount whose mount point is exactly `path`.
    pub fn find_mount(&self, path: &Path) -> Option<&MountEntry> {
        let index = self.0.binary_search_by(|mount| mount.mount_point.as_path().cmp(path)).ok()?;
        Some(&self.0[index])
    }

    /// Returns the file systems that are mounted more than once.
    pub fn collect_aliases(&self) -> MountAliases {
        let mut locations_by_device: HashMap<&[u8], Vec<_>> = HashMap::new();
        for mount in &self.0 {
            locations_by_device.entry(&mount.device).or_default().push(MountLocation {
                root: mount.root.clone().into(),
                mount_point: mount.mount_point.clone().into(),
            });
        }
        let filesystems = locations_by_device.into_values();
        MountAliases(filesystems.filter(|locations| locations.len() > 1).collect())
    }
}

/// The mounts of each file system that is mounted more than once.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct MountAliases(Vec<Vec<MountLocation>>);

#[derive(Clone, Serialize, Deserialize)]
struct MountLocation {
    /// The directory of the file system that is shown at `mount_point`.
    root: OsString,
    mount_point: OsString,
}

impl MountAliases {
    /// Returns the other paths at which `path`, or a part of its tree, is reachable.
    pub fn find_aliases(&self, path: &Path) -> Vec<PathBuf> {
        let mut aliases = Vec::new();
        for locations in &self.0 {
            let Some(inner_path) = find_path_in_filesystem(locations, path) else { continue };
            for MountLocation { root, mount_point } in locations {
                if let Ok(suffix) = inner_path.strip_prefix(root) {
                    aliases.push(Path::new(mount_point).join(suffix).components().collect());
                } else if Path::new(root).starts_with(&inner_path) {
                    aliases.push(mount_point.into());
                }
            }
        }
        aliases.retain(|alias| alias != path);
        aliases
    }
}

/// Translates `path` to a path from the file system's root, by the innermost of its mounts.
fn find_path_in_filesystem(locations: &[MountLocation], path: &Path) -> Option<PathBuf> {
    let candidates = locations.iter().filter_map(|MountLocation { root, mount_point }| {
        let suffix = path.strip_prefix(mount_point).ok()?;
        Some((mount_point.len(), Path::new(root).join(suffix)))
    });
    candidates.max().map(|(_, inner_path)| inner_path)
}

fn parse_line(line: &[u8]) -> Option<MountEntry> {
    let mut fields = line.split(|&byte| byte == b' ');
    let parse_path = |field| PathBuf::from(OsString::from_vec(unescape_field(field)));
    Some(MountEntry {
        id: fields.next()?.into(),
        parent_id: fields.next()?.into(),
        device: fields.next()?.into(),
        root: parse_path(fields.next()?),
        mount_point: parse_path(fields.next()?),
        is_read_only: fields.next()?.starts_with(b"ro"),
        // A `-` ends the optional fields.
        filesystem_type: fields.by_ref().skip_while(|field| field != b"-").nth(1)?.into(),
        source: fields.next()?.into(),
    })
}

/// The kernel writes spaces, tabs, newlines and backslashes as a backslash and three octal digits.
fn unescape_field(field: &[u8]) -> Vec<u8> {
    let mut segments = field.split(|&byte| byte == b'\\');
    let mut bytes = segments.next().unwrap_or_default().to_vec();
    for segment in segments {
        let (digits, literal) = segment.split_at(segment.len().min(3));
        bytes.extend(digits.to_str().ok().and_then(|digits| u8::from_str_radix(digits, 8).ok()));
        bytes.extend(literal);
    }
    bytes
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const MOUNTINFO: &[u8] = b"\
2 1 8:1 / / rw - ext4 /dev/a rw
3 2 0:3 / /mnt/old/deep rw - tmpfs t rw
4 2 0:4 / /mnt/old ro shared:1 master:2 - tmpfs t rw
5 2 0:5 / /opt rw - tmpfs under rw
6 5 0:6 / /opt rw - nfs4 over rw
7 2 8:1 /home/a /srv/a\\040b rw - ext4 /dev/a rw
8 2 8:1 /home/a/.ssh/key /key rw - ext4 /dev/a rw
";

    #[test]
    fn omits_covered_mounts() {
        let table = MountTable::parse(MOUNTINFO);
        let mount_points: Vec<_> =
            table.0.iter().map(|mount| mount.mount_point.to_str().unwrap()).collect();
        assert_eq!(mount_points, ["/", "/key", "/mnt/old", "/opt", "/srv/a b"]);
        assert!(table.find_mount("/opt".as_ref()).unwrap().may_hang());
        assert!(table.find_mount("/mnt/old".as_ref()).unwrap().is_read_only);
    }

    #[test]
    fn aliases_include_mounts_of_descendants() {
        let aliases = MountTable::parse(MOUNTINFO).collect_aliases();
        let expected = [PathBuf::from("/key"), "/srv/a b/.ssh".into()];
        assert_eq!(aliases.find_aliases("/home/a/.ssh".as_ref()), expected);
        assert!(aliases.find_aliases("/etc".as_ref()).is_empty());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn unescaping_inverts_the_kernels_escaping(name: Vec<u8>) {
            let escape_byte = |&byte: &u8| match byte {
                b' ' | b'\t' | b'\n' | b'\\' => format!("\\{byte:03o}").into_bytes(),
                _ => vec![byte],
            };
            let field: Vec<_> = name.iter().flat_map(escape_byte).collect();
            prop_assert_eq!(unescape_field(&field), name);
        }
    }
}

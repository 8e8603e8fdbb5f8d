//! Emulates Sandboxie's driver in the probe, because the fake Sandboxie has none.
//!
//! For each operation, the model evaluates the box's settings, and the probe acts on the result.

use std::fs::{self, File, FileTimes};
use std::io::{self, ErrorKind};
use std::net::TcpStream;
use std::os::windows::fs::{FileTimesExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use crate::conformance_suite::probe::SystemAccess;
use crate::fake_sandboxie::FakeSandboxie;
use crate::model::{BoxedProcess, PathAccess, Section, get_values};

/// The creation time that marks a deletion in an overlay, as a `FILETIME`.
const WHITEOUT_CREATION_TIME: u64 = 0x01B0_1234_DEAD_44A0;
const UNIX_EPOCH_FILETIME: u64 = 116_444_736_000_000_000;
const NANOSECONDS_PER_FILETIME_UNIT: u64 = 100;

pub struct ModelledAccess {
    sandboxie: FakeSandboxie,
    box_name: String,
}

struct ResolvedPath {
    access: PathAccess,
    host_path: PathBuf,
    overlay_path: PathBuf,
}

impl ModelledAccess {
    pub fn new(sandboxie: FakeSandboxie) -> Self {
        Self { box_name: sandboxie.read_last_box_name(), sandboxie }
    }

    /// The section is read for each operation, as Sandboxie reads it for each new process.
    fn read_section(&self) -> Section {
        self.sandboxie.get_section(&self.box_name)
    }

    fn resolve_path(&self, path: &Path) -> io::Result<ResolvedPath> {
        let section = self.read_section();
        assert_eq!(get_values(&section, "SeparateUserFolders").next(), Some("n"));
        let overlay_root = get_values(&section, "FileRootPath").next().unwrap();

        let host_path = std::path::absolute(path)?;
        let text = host_path.to_str().unwrap();
        let overlay_path = format!(r"{overlay_root}\drive\{}", text.replacen(':', "", 1)).into();
        Ok(ResolvedPath { access: model_probe(&section).get_access(text), host_path, overlay_path })
    }
}

impl SystemAccess for ModelledAccess {
    fn resolve_for_reading(&self, path: &Path) -> io::Result<PathBuf> {
        let ResolvedPath { access, host_path, overlay_path } = self.resolve_path(path)?;
        match access {
            PathAccess::Closed => Err(ErrorKind::PermissionDenied.into()),
            PathAccess::Open | PathAccess::ReadOnly => Ok(host_path),
            PathAccess::Overlay | PathAccess::WriteOnly => match overlay_path.metadata() {
                Ok(metadata) if metadata.creation_time() == WHITEOUT_CREATION_TIME => {
                    Err(ErrorKind::NotFound.into())
                }
                Err(_) if access == PathAccess::Overlay => Ok(host_path),
                _ => Ok(overlay_path),
            },
        }
    }

    fn resolve_for_writing(&self, path: &Path) -> io::Result<PathBuf> {
        let ResolvedPath { access, host_path, overlay_path } = self.resolve_path(path)?;
        match access {
            PathAccess::Closed | PathAccess::ReadOnly => Err(ErrorKind::PermissionDenied.into()),
            PathAccess::Open => Ok(host_path),
            PathAccess::Overlay | PathAccess::WriteOnly => Ok(overlay_path),
        }
    }

    fn delete_file(&self, path: &Path) -> io::Result<()> {
        let resolved_path = self.resolve_for_writing(path)?;
        if resolved_path == std::path::absolute(path)? {
            fs::remove_file(resolved_path)
        } else {
            create_whiteout(&resolved_path)
        }
    }

    fn connect(&self, address: &str) -> io::Result<TcpStream> {
        if !model_probe(&self.read_section()).can_connect(address) {
            return Err(ErrorKind::PermissionDenied.into());
        }
        TcpStream::connect(address)
    }
}

fn model_probe(section: &Section) -> BoxedProcess<'_> {
    BoxedProcess { section, program_name: "probe.exe", is_installed_in_box: false }
}

/// Wine stores no creation times, and reports the time of the last write instead. So both are set.
fn create_whiteout(overlay_path: &Path) -> io::Result<()> {
    let nanoseconds =
        (WHITEOUT_CREATION_TIME - UNIX_EPOCH_FILETIME) * NANOSECONDS_PER_FILETIME_UNIT;
    let time = SystemTime::UNIX_EPOCH + Duration::from_nanos(nanoseconds);
    fs::create_dir_all(overlay_path.parent().unwrap())?;
    File::create(overlay_path)?.set_times(FileTimes::new().set_created(time).set_modified(time))
}

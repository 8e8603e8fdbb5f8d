//! The state directory, which holds all boxes and snapshot stores of one user.

use std::path::{Path, PathBuf};
use std::{fs, io};

use belljar_common::escape::escape_for_display;
use belljar_common::{Context, Error, ErrorKind, IfFound, LogError, Result};
use belljar_policy::{BoxDirectory, HostEnvironment};
use belljar_sys::paths::resolve_symlinks;
use belljar_sys::user_directories::make_private;
use bstr::ByteVec;
use sha2::{Digest, Sha256};

const FORMAT_VERSION: &str = "1";
/// The file in a box's directory that holds the path of its project.
pub(crate) const PROJECT_FILE: &str = "project";

/// The directory that holds all boxes and snapshot stores of one user.
#[derive(Clone, Debug)]
pub struct StateDirectory {
    path: PathBuf,
    is_inside_box: bool,
}

impl StateDirectory {
    /// Determines the path of the state directory, without creating it.
    pub fn locate(host: &HostEnvironment) -> Result<Self> {
        let path = match host.get_variable("BELLJAR_HOME").map(Path::new) {
            Some(path) if path.is_absolute() => path.to_owned(),
            Some(path) => {
                let message = format!("BELLJAR_HOME is relative: {}", escape_for_display(path));
                return Err(Error::new(ErrorKind::InvalidInput, message)
                    .with_hint("set it to an absolute path"));
            }
            None => host.state_directory().map(|path| path.join("belljar")).ok_or_else(|| {
                Error::new(ErrorKind::NotFound, "there is no home directory to keep boxes in")
                    .with_hint("set BELLJAR_HOME to a directory of your own")
            })?,
        };
        let is_inside_box = host.get_variable("BELLJAR_BOX").is_some();
        Ok(Self { path: resolve_symlinks(&path), is_inside_box })
    }

    /// Returns the canonical path.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Creates the directory if necessary, and checks its owner and its format version.
    pub fn prepare(&self) -> Result<()> {
        let hint = if self.is_inside_box {
            "run this outside the box, which cannot reach belljar's state"
        } else {
            "set BELLJAR_HOME to an empty directory of your own on a local disk"
        };
        self.open_or_initialize().map_err(|error| error.with_hint(hint))
    }

    fn open_or_initialize(&self) -> Result<()> {
        let operation = format_args!("use the state directory {}", escape_for_display(&self.path));
        let format_file = self.path.join("format");
        let version = fs::read_to_string(&format_file).if_found().context(operation)?;
        match version.unwrap_or_default().trim() {
            FORMAT_VERSION => make_private(&self.path).context(operation),
            "" => self.initialize(&format_file).context(operation),
            version => {
                let version = escape_for_display(version);
                let message = format!("cannot {operation}: it has format {version}");
                Err(Error::new(ErrorKind::VersionMismatch, message)
                    .with_hint(format!("upgrade belljar; this one reads format {FORMAT_VERSION}")))
            }
        }
    }

    fn initialize(&self, format_file: &Path) -> io::Result<()> {
        tracing::info!(path = ?self.path, "initializing the state directory");
        fs::create_dir_all(&self.path)?;
        // The directory becomes private and hidden from boxes, so it must have no other use.
        for entry in fs::read_dir(&self.path)? {
            // The format file is tested last, because another run can be initializing too.
            if entry?.file_name() != "lost+found" && !format_file.exists() {
                return Err(io::Error::other("it already holds other files"));
            }
        }
        make_private(&self.path)?;
        fs::write(format_file, format!("{FORMAT_VERSION}\n"))
    }

    /// Returns the location of the box of `project`, whether or not the box exists.
    pub fn box_directory(&self, project: &Path) -> BoxDirectory {
        let name = compute_path_digest(project);
        BoxDirectory {
            path: self.path.join("boxes").join(&name),
            name,
            project: project.to_owned(),
            state_path: self.path.clone(),
        }
    }

    /// Returns the location of the snapshot store of `project`, which outlives the box.
    pub fn snapshot_directory(&self, project: &Path) -> PathBuf {
        self.path.join("snapshots").join(compute_path_digest(project))
    }

    /// Returns all boxes, sorted by project.
    pub fn list_boxes(&self) -> Result<Vec<BoxDirectory>> {
        let directory = self.path.join("boxes");
        let operation = format_args!("list {}", escape_for_display(&directory));
        let mut boxes = Vec::new();
        for entry in fs::read_dir(&directory).if_found().context(operation)?.into_iter().flatten() {
            boxes.extend(self.read_box_directory(&entry.context(operation)?.path()));
        }
        boxes.sort_by(|left, right| left.project.cmp(&right.project));
        Ok(boxes)
    }

    /// Returns `None` if `path` is not the box of the project that it names.
    fn read_box_directory(&self, path: &Path) -> Option<BoxDirectory> {
        let project = fs::read(path.join(PROJECT_FILE)).log_error(format_args!("read {path:?}"))?;
        let box_directory = self.box_directory(&project.into_path_buf().ok()?);
        (box_directory.path == path).then_some(box_directory)
    }
}

/// Returns the first 128 bits of the SHA-256 of `bytes`, in hexadecimal.
pub(crate) fn compute_digest(bytes: &[u8]) -> String {
    hex::encode(&Sha256::digest(bytes)[..16])
}

pub(crate) fn compute_path_digest(path: &Path) -> String {
    compute_digest(path.as_os_str().as_encoded_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn format_1_directories_keep_their_names() {
        let state = StateDirectory { path: "state".into(), is_inside_box: false };
        let project = Path::new("/var/tmp/g/app");
        let name = "027fe5460de300ce09d3bfcae06fedea";
        assert_eq!(state.box_directory(project).path, Path::new("state/boxes").join(name));
        assert_eq!(state.snapshot_directory(project), Path::new("state/snapshots").join(name));
    }
}

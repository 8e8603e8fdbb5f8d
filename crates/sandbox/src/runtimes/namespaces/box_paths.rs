//! The files and directories that this runtime keeps in a box's directory.

use std::path::PathBuf;

use belljar_policy::BoxDirectory;

/// The paths inside a [`BoxDirectory`].
pub trait BoxPaths {
    /// The upper directory for writes outside the project, stored under their absolute paths.
    fn overlay_directory(&self) -> PathBuf;

    /// The upper directory for writes to the project under `--readonly` and `--allow`, stored
    /// under their absolute paths.
    fn project_overlay_directory(&self) -> PathBuf;

    /// The directory of the redacted copies that replace credential stores.
    fn redacted_copies_directory(&self) -> PathBuf;

    /// The parent of the work directories that overlayfs requires.
    fn work_directory(&self) -> PathBuf;

    /// The mount point of a tmpfs for files that need not outlive the mount server.
    fn scratch_directory(&self) -> PathBuf;

    /// The socket on which the mount server listens.
    fn mount_server_socket(&self) -> PathBuf;

    /// The file to which the mount server appends its log, if logging is enabled.
    fn mount_server_log(&self) -> PathBuf;

    /// The path at which the mount server mounts the project with its overlay.
    fn project_mount_point(&self) -> PathBuf {
        self.scratch_directory().join("project")
    }

    /// The inaccessible directory that is mounted over each denied directory.
    fn directory_mask(&self) -> PathBuf {
        self.scratch_directory().join("denied-folder")
    }

    /// The inaccessible file that is mounted over each denied file.
    fn file_mask(&self) -> PathBuf {
        self.scratch_directory().join("denied-file")
    }
}

impl BoxPaths for BoxDirectory {
    fn overlay_directory(&self) -> PathBuf {
        self.path.join("overlay")
    }

    fn project_overlay_directory(&self) -> PathBuf {
        self.path.join("project-overlay")
    }

    fn redacted_copies_directory(&self) -> PathBuf {
        self.path.join("stand-ins")
    }

    fn work_directory(&self) -> PathBuf {
        self.path.join("work")
    }

    fn scratch_directory(&self) -> PathBuf {
        self.path.join("scratch")
    }

    fn mount_server_socket(&self) -> PathBuf {
        self.path.join("keeper.sock")
    }

    fn mount_server_log(&self) -> PathBuf {
        self.path.join("keeper.log")
    }
}

//! Synchronizes the login files of a box for the duration of one run.

use std::fs::{self, File, Metadata};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use belljar_common::escape::escape_for_display;
use belljar_common::fs::remove_file_best_effort;
use belljar_common::{Context, Result};
use belljar_policy::{HostEnvironment, Plan};
use belljar_sys::metadata::change_time;
use belljar_sys::paths::{resolve_parent_symlinks, resolve_symlinks};

use super::file_sync::{FileSync, check_renewed_after_deletion};
use super::records::SyncRecord;
use crate::overlay::Overlay;

/// How often a run calls [`LoginSync::sync_files`].
pub const SYNC_INTERVAL: Duration = Duration::from_millis(200);

/// The most by which a file's timestamps lag behind the system clock.
const TIMESTAMP_GRANULARITY: Duration = Duration::from_millis(20);

/// The size and change time of the box's version of a file, then of the host's.
type FileStats = [Option<(u64, SystemTime)>; 2];

/// The login synchronization of one run.
pub struct LoginSync<'a> {
    plan: &'a Plan,
    overlay: Box<dyn Overlay>,
    files: Vec<LoginFile>,
    start_time: SystemTime,
    /// Held by a `--readonly` run, so that no other run copies that run's writes to the host.
    readonly_lock: Option<File>,
}

struct LoginFile {
    host_path: PathBuf,
    overlay_path: PathBuf,
    /// The stats at the last synchronization, if any later write is certain to change them.
    synchronized_stats: Option<FileStats>,
    last_error: Option<String>,
}

/// A login file that has changed on either side.
struct ChangedFile {
    index: usize,
    overlay_metadata: Metadata,
    host_metadata: Option<Metadata>,
    stats: FileStats,
}

impl<'a> LoginSync<'a> {
    /// Performs the first synchronization, which must precede the start of the command.
    pub fn start(
        host: &HostEnvironment,
        plan: &'a Plan,
        overlay: Box<dyn Overlay>,
    ) -> Result<Self> {
        let mut files = Vec::new();
        for host_path in list_host_paths(host, plan) {
            if let Some(overlay_path) = overlay.overlay_path(&host_path) {
                files.push(LoginFile {
                    host_path,
                    overlay_path,
                    synchronized_stats: None,
                    last_error: None,
                });
            }
        }
        let start_time = SystemTime::now();
        let mut sync = Self { plan, overlay, files, start_time, readonly_lock: None };
        sync.sync_files();
        if plan.is_readonly {
            let path = sync.get_readonly_lock_path();
            let lock = sync.acquire_readonly_lock(&path);
            sync.readonly_lock =
                Some(lock.context(format_args!("lock {}", escape_for_display(&path)))?);
        }
        Ok(sync)
    }

    /// Synchronizes each file that has changed on either side.
    pub fn sync_files(&mut self) {
        let changed_files = self.list_changed_files();
        let readonly_lock_path = self.get_readonly_lock_path();
        if changed_files.is_empty() && !readonly_lock_path.exists() {
            return;
        }
        let sync_lock = self.acquire_sync_lock();
        let readonly_lock = File::open(&readonly_lock_path).ok();
        for changed in changed_files {
            let result = match &sync_lock {
                Ok(_) => self.sync_file(&changed, readonly_lock.is_none()),
                Err(error) => Err(io::Error::other(error.to_string())),
            };
            let file = &mut self.files[changed.index];
            file.last_error = result.err().map(|error| error.to_string());
            if let Some(error) = &file.last_error {
                tracing::debug!(path = ?file.host_path, error, "cannot synchronize a login file");
            }
            // A second write within the timestamp granularity could leave the stats unchanged.
            let mut change_times = changed.stats.iter().flatten().map(|(_, time)| time);
            let is_stable =
                change_times.all(|time| time.elapsed().is_ok_and(|age| age > SYNC_INTERVAL));
            file.synchronized_stats = is_stable.then_some(changed.stats);
        }
        // If no `--readonly` run is left, their writes are now recorded as staying in the box.
        if readonly_lock.is_some_and(|lock| lock.try_lock().is_ok()) {
            remove_file_best_effort(&readonly_lock_path);
        }
    }

    /// Performs the last synchronization. Returns a message for each file that this run changed and
    /// that did not reach the host.
    pub fn finish(mut self) -> Vec<String> {
        self.readonly_lock = None;
        self.sync_files();
        let mut messages = Vec::new();
        for file in &self.files {
            if let Some(error) = &file.last_error
                && let Ok(metadata) = file.overlay_path.metadata()
                && change_time(&metadata) + TIMESTAMP_GRANULARITY >= self.start_time
            {
                let path = escape_for_display(&file.host_path);
                messages.push(format!("the box's {path} was not passed to the host: {error}"));
            }
        }
        messages
    }

    fn list_changed_files(&self) -> Vec<ChangedFile> {
        let get_stat = |metadata: &Metadata| (metadata.len(), change_time(metadata));
        let mut changed_files = Vec::new();
        for (index, file) in self.files.iter().enumerate() {
            let Ok(overlay_metadata) = file.overlay_path.symlink_metadata() else { continue };
            let host_metadata = file.host_path.metadata().ok();
            let stats = [Some(get_stat(&overlay_metadata)), host_metadata.as_ref().map(get_stat)];
            if file.synchronized_stats != Some(stats) {
                changed_files.push(ChangedFile { index, overlay_metadata, host_metadata, stats });
            }
        }
        changed_files
    }

    fn sync_file(&self, changed: &ChangedFile, may_write_host: bool) -> io::Result<()> {
        let ChangedFile { index, overlay_metadata, host_metadata, .. } = changed;
        let LoginFile { host_path, overlay_path, .. } = &self.files[*index];
        let record = SyncRecord::new(&self.plan.box_directory, host_path);
        if self.overlay.is_whiteout(overlay_metadata) {
            // The box has logged out, and stays logged out until the host has a new login.
            if check_renewed_after_deletion(host_path, &record, change_time(overlay_metadata))? {
                fs::remove_file(overlay_path)?;
            }
            return Ok(());
        }
        if !overlay_metadata.is_file() || host_metadata.as_ref().is_some_and(|host| !host.is_file())
        {
            return Err(io::Error::other("it is not a file"));
        }
        let overlay_file = self.overlay.open_file(overlay_path)?;
        let archive_directory = &self.get_archive_directory();
        FileSync { host_path, overlay_file, record, archive_directory, may_write_host }.execute()
    }

    fn acquire_readonly_lock(&self, path: &Path) -> io::Result<File> {
        let _sync_lock = self.acquire_sync_lock()?;
        let file = File::create(path)?;
        file.lock_shared()?;
        Ok(file)
    }

    /// One lock serves all boxes, because they share the host's files.
    fn acquire_sync_lock(&self) -> io::Result<File> {
        let directory = self.get_archive_directory();
        fs::create_dir_all(&directory)?;
        let file = File::create(directory.join("lock"))?;
        file.lock()?;
        Ok(file)
    }

    fn get_archive_directory(&self) -> PathBuf {
        self.plan.box_directory.state_path.join("logins")
    }

    fn get_readonly_lock_path(&self) -> PathBuf {
        self.plan.box_directory.path.join("readonly.lock")
    }
}

/// Returns each symlink-free path at which the box can write one of the plan's login files.
fn list_host_paths(host: &HostEnvironment, plan: &Plan) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    for file in &plan.login_files {
        if needs_resolving(host, &file.value) {
            // A write in place follows a final symlink, and a rename replaces the symlink.
            paths.push(resolve_symlinks(&file.value));
            paths.push(resolve_parent_symlinks(&file.value));
        } else {
            paths.push(file.value.components().collect());
        }
    }
    paths.dedup();
    paths
}

/// Returns whether `path` has a `..` or a symlink. Every run calls this, so it skips the components
/// of a home directory, which is canonical, and stops at the first missing component.
fn needs_resolving(host: &HostEnvironment, path: &Path) -> bool {
    if path.iter().any(|component| component == "..") {
        return true;
    }
    let is_home = |path: &Path| host.home_directories.iter().any(|home| home == path);
    let ancestors: Vec<_> = path.ancestors().take_while(|ancestor| !is_home(ancestor)).collect();
    let mut existing =
        ancestors.iter().rev().map_while(|ancestor| ancestor.symlink_metadata().ok());
    existing.any(|metadata| metadata.is_symlink())
}

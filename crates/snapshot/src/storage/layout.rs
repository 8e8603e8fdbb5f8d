//! The paths in a store directory, and the creation of a store.

use std::path::{Path, PathBuf};

use belljar_common::LogError;
use belljar_common::fs::{Durability, remove_file_best_effort, write_atomically};

use super::catalog::Catalog;
use super::lock::FileLock;
use crate::error::{Error, IoContext, Result};
use crate::objects::pack;
use crate::{fs, store_files};

const FORMAT_NAME: &str = "belljar-snapshots";
const FORMAT_VERSION: u32 = 1;
const RESERVE_BYTES: usize = 256 << 10;

#[derive(Clone)]
pub struct StoreLayout {
    pub directory: PathBuf,
}

impl StoreLayout {
    pub fn catalog_path(&self) -> PathBuf {
        self.directory.join("catalog")
    }

    pub fn cache_path(&self) -> PathBuf {
        self.directory.join("cache")
    }

    pub fn temporary_cache_path(&self) -> PathBuf {
        self.directory.join("cache.draft")
    }

    pub fn packs_directory(&self) -> PathBuf {
        self.directory.join("packs")
    }

    pub fn slots_directory(&self) -> PathBuf {
        self.directory.join("runs")
    }

    /// This file exists while a restore may have temporary files in the project.
    pub fn restore_marker_path(&self) -> PathBuf {
        self.directory.join("writing")
    }

    fn format_path(&self) -> PathBuf {
        self.directory.join("format")
    }

    fn reserve_path(&self) -> PathBuf {
        self.directory.join("reserve")
    }

    fn temporary_path(&self) -> PathBuf {
        self.directory.join("draft")
    }

    pub fn store_exists(&self) -> bool {
        self.format_path().exists() || self.catalog_path().exists()
    }

    /// Returns whether the store is fully initialized. Fails if this release cannot read its
    /// format.
    pub fn check_format(&self) -> Result<bool> {
        let path = self.format_path();
        let Some(bytes) = store_files::read_if_exists(&path)? else { return Ok(false) };
        let text = String::from_utf8_lossy(&bytes);
        match text.strip_prefix(FORMAT_NAME).map(|version| version.trim().parse()) {
            Some(Ok(FORMAT_VERSION)) => Ok(true),
            Some(Ok(found)) if found > FORMAT_VERSION => {
                Err(Error::NewerFormat { path: self.directory.clone(), found })
            }
            _ => Err(Error::corrupt(&path, "unrecognized format")),
        }
    }

    /// Waits for other commands to release the store, and creates the store if it does not exist.
    pub fn lock_store(&self) -> Result<FileLock> {
        if !self.directory.is_dir() {
            fs::create_private_directory(&self.directory).context("create", &self.directory)?;
        }
        let lock = FileLock::acquire(&self.directory.join("lock"))?;
        if !self.check_format()? {
            self.initialize_store()?;
        }
        Ok(lock)
    }

    fn initialize_store(&self) -> Result<()> {
        tracing::info!(directory = ?self.directory, "creating a snapshot store");
        // Packs without a catalog indicate corruption. An empty catalog would make them garbage.
        if !self.catalog_path().exists() && !self.packs_directory().exists() {
            Catalog::default().save(self)?;
        }
        for directory in [self.packs_directory(), self.slots_directory()] {
            fs::create_private_directory(&directory).context("create", &directory)?;
        }
        self.allocate_reserve();
        let format_line = format!("{FORMAT_NAME} {FORMAT_VERSION}\n");
        self.replace_file(&self.format_path(), format_line.as_bytes())?;
        // The ancestors may be new too. Syncing them stops at the first failure, which is usually
        // a directory of another user that already existed.
        for ancestor in self.directory.ancestors().skip(1) {
            if fs::sync_directory(ancestor).log_error("sync an ancestor of the store").is_none() {
                break;
            }
        }
        Ok(())
    }

    /// Removes the temporary files of killed commands. The caller must hold the store lock.
    pub fn remove_temporary_files(&self) {
        remove_file_best_effort(&self.temporary_path());
        remove_file_best_effort(&self.temporary_cache_path());
        pack::remove_temporary_files(&self.packs_directory()).log_error("remove unfinished packs");
    }

    /// Replaces a file in the store directory atomically and durably.
    pub(super) fn replace_file(&self, path: &Path, contents: &[u8]) -> Result<()> {
        write_atomically(path, &self.temporary_path(), contents, Durability::Synced)
            .context("write", path)?;
        fs::sync_directory(&self.directory).context("write", &self.directory)
    }

    /// Reserves disk space, if any is free, so that a snapshot can be deleted on a full disk.
    pub(super) fn allocate_reserve(&self) {
        let path = self.reserve_path();
        if path.exists() {
            return;
        }
        // A compressing file system would allocate no space for zeros.
        let mut incompressible_bytes = vec![0; RESERVE_BYTES];
        blake3::Hasher::new().finalize_xof().fill(&mut incompressible_bytes);
        if let Err(error) = std::fs::write(&path, incompressible_bytes) {
            tracing::debug!(?path, %error, "cannot reserve disk space");
            self.release_reserve();
        }
    }

    pub fn release_reserve(&self) {
        remove_file_best_effort(&self.reserve_path());
    }
}

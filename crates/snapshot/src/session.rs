//! Exclusive access to a store for the duration of one call.

use belljar_common::LogError;

use crate::config::StoreConfig;
use crate::error::Result;
use crate::objects::ObjectStore;
use crate::storage::{Catalog, FileLock, ScanCache};

pub struct StoreSession<'a> {
    pub config: &'a StoreConfig,
    pub objects: ObjectStore,
    /// Declared last, so that the lock is still held while `objects` removes its unflushed packs.
    _lock: FileLock,
}

impl<'a> StoreSession<'a> {
    /// Waits for the store lock, and creates the store if it does not exist.
    pub fn acquire(config: &'a StoreConfig) -> Result<Self> {
        let lock = config.layout.lock_store()?;
        let objects = ObjectStore::new(config.layout.packs_directory());
        Ok(Self { config, objects, _lock: lock })
    }

    pub fn load_catalog(&self) -> Result<Catalog> {
        Catalog::load(&self.config.layout)
    }

    /// Makes all objects durable, and then replaces the stored catalog with `catalog`.
    pub fn commit_catalog(&self, catalog: &Catalog) -> Result<()> {
        self.objects.flush()?;
        catalog.save(&self.config.layout)
    }

    /// A failure is only logged, because the caller's own operation has already been committed.
    /// The collection then remains due.
    pub fn collect_garbage_if_due(&self) {
        let Some(mut catalog) = self.load_catalog().log_error("load the catalog") else { return };
        catalog
            .collect_garbage_if_due(&self.config.layout, &self.objects)
            .log_error("collect garbage in the snapshot store");
    }
}

impl Drop for StoreSession<'_> {
    fn drop(&mut self) {
        if self.objects.has_found_corruption() {
            let layout = &self.config.layout;
            tracing::warn!(directory = ?layout.directory, "the store is corrupt");
            ScanCache::remove_file(layout);
        }
    }
}

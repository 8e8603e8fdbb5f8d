//! Reads and writes objects by id, across all packs.

use std::collections::HashMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use belljar_common::fs::remove_file_best_effort;
use parking_lot::Mutex;

use super::id::ObjectId;
use super::index::{ObjectIndex, ObjectLocation};
use super::pack::{self, PackInfo, PackWriter};
use crate::error::{Error, IoContext, Result};
use crate::{compression, fs};

const MAX_OPEN_PACKS: usize = 32;

pub struct ObjectStore {
    directory: PathBuf,
    /// Loaded at the first read or write of an object, which an unchanged project does not need.
    state: Mutex<Option<LoadedState>>,
    /// The numbers of the packs written since the last flush. They are removed unless one follows.
    unflushed_packs: Mutex<Vec<u64>>,
    has_written: AtomicBool,
    has_found_corruption: AtomicBool,
}

struct LoadedState {
    index: ObjectIndex,
    /// Packs with this number or a higher one were written since the state was loaded.
    first_new_pack_number: u64,
    next_pack_number: u64,
    writer: Option<PackWriter>,
    /// Keyed by pack number.
    readers: HashMap<u64, Arc<File>>,
}

impl LoadedState {
    fn is_in_new_pack(&self, location: ObjectLocation) -> bool {
        location.pack_number >= self.first_new_pack_number
    }
}

impl ObjectStore {
    pub fn new(directory: PathBuf) -> Self {
        Self {
            directory,
            state: Mutex::default(),
            unflushed_packs: Mutex::default(),
            has_written: AtomicBool::new(false),
            has_found_corruption: AtomicBool::new(false),
        }
    }

    pub fn directory(&self) -> &Path {
        &self.directory
    }

    pub fn has_written(&self) -> bool {
        self.has_written.load(Relaxed)
    }

    pub fn has_found_corruption(&self) -> bool {
        self.has_found_corruption.load(Relaxed)
    }

    pub fn list_packs(&self) -> Result<Vec<PackInfo>> {
        pack::list_packs(&self.directory)
    }

    pub fn with_index<R>(&self, query: impl FnOnce(&ObjectIndex) -> R) -> Result<R> {
        self.with_state(|state| Ok(query(&state.index)))
    }

    fn with_state<R>(&self, operation: impl FnOnce(&mut LoadedState) -> Result<R>) -> Result<R> {
        let mut guard = self.state.lock();
        match &mut *guard {
            Some(state) => operation(state),
            unloaded => operation(unloaded.insert(self.load_state()?)),
        }
    }

    fn load_state(&self) -> Result<LoadedState> {
        let packs = self.list_packs()?;
        let index = ObjectIndex::load(&self.directory, &packs)?;
        tracing::debug!(pack_count = packs.len(), object_count = index.len(), "loaded the index");
        // Starting at the current time prevents reuse of the number of a deleted pack.
        let first_unused_number = packs.last().map_or(0, |newest| newest.number + 1);
        let next_pack_number = first_unused_number.max(fs::current_time_ns().cast_unsigned());
        Ok(LoadedState {
            index,
            first_new_pack_number: next_pack_number,
            next_pack_number,
            writer: None,
            readers: HashMap::new(),
        })
    }

    /// Stores an object unless the store has a copy. With `verify_existing`, that copy must also
    /// equal `contents`.
    pub(super) fn insert_object(
        &self,
        id: ObjectId,
        contents: &[u8],
        verify_existing: bool,
    ) -> Result<()> {
        let existing_copy = self.with_state(|state| {
            let location = state.index.find_location(id);
            Ok(location.map(|location| (location, state.is_in_new_pack(location))))
        })?;
        if let Some((location, is_in_new_pack)) = existing_copy {
            if !verify_existing || is_in_new_pack {
                return Ok(());
            }
            if self.read_decompressed(location, contents.len())?.as_deref() == Some(contents) {
                return Ok(());
            }
            tracing::trace!(pack_number = location.pack_number, "replacing a corrupt object");
        }
        self.append_object(id, &compression::compress(contents))
    }

    /// Appends `stored_bytes` to the current pack, unless a new pack already has the object.
    pub fn append_object(&self, id: ObjectId, stored_bytes: &[u8]) -> Result<()> {
        let full_pack = self.with_state(|state| {
            let location = state.index.find_location(id);
            if location.is_some_and(|location| state.is_in_new_pack(location)) {
                return Ok(None);
            }
            let mut writer = match state.writer.take() {
                Some(writer) => writer,
                None => self.start_pack(state)?,
            };
            state.index.add_entry(id, writer.append_object(id, stored_bytes)?);
            if writer.is_full() {
                return Ok(Some(writer));
            }
            state.writer = Some(writer);
            Ok(None)
        })?;
        // The lock is released first, so that other threads proceed during the sync.
        if let Some(writer) = full_pack {
            writer.finish()?;
        }
        Ok(())
    }

    fn start_pack(&self, state: &mut LoadedState) -> Result<PackWriter> {
        let is_first_write = !self.has_written.swap(true, Relaxed);
        if is_first_write {
            pack::remove_temporary_files(&self.directory)?;
        }
        let number = state.next_pack_number;
        state.next_pack_number += 1;
        self.unflushed_packs.lock().push(number);
        state.index.start_pack(number);
        PackWriter::create(&self.directory, number)
    }

    /// Makes all inserted objects durable and readable.
    pub fn flush(&self) -> Result<()> {
        let writer = match &mut *self.state.lock() {
            Some(state) => state.writer.take(),
            None => return Ok(()),
        };
        if let Some(writer) = writer {
            writer.finish()?;
        }
        // Required even without a new pack: an existing object may be in the pack of a command
        // that was killed before it synced the directory.
        fs::sync_directory(&self.directory).context("write", &self.directory)?;
        self.unflushed_packs.lock().clear();
        Ok(())
    }

    /// Unloads the index and removes the unflushed packs, so that a failed command frees its space.
    pub fn reset(&self) {
        *self.state.lock() = None;
        for number in self.unflushed_packs.lock().drain(..) {
            remove_file_best_effort(&pack::pack_path(&self.directory, number));
        }
    }

    /// Frees the index until its next use, unless there are unflushed packs.
    pub fn unload_index(&self) {
        let is_flushed = self.unflushed_packs.lock().is_empty();
        if is_flushed {
            self.reset();
        }
    }

    pub fn remove_pack(&self, number: u64) -> Result<()> {
        // An open descriptor would keep the disk space allocated.
        if let Some(state) = &mut *self.state.lock() {
            state.readers.clear();
        }
        let path = pack::pack_path(&self.directory, number);
        std::fs::remove_file(&path).context("remove", &path)
    }

    /// Reads an object of `size` bytes, and verifies its hash.
    pub(super) fn read_object(&self, id: ObjectId, size: usize) -> Result<Vec<u8>> {
        let location = self.get_location(id)?;
        match self.read_decompressed(location, size)? {
            Some(contents) if ObjectId::from_contents(&contents) == id => Ok(contents),
            _ => Err(self.report_corrupt_pack(location.pack_number)),
        }
    }

    /// Reads an object without decompressing it, and verifies only its CRC-32, which is much
    /// faster than verifying its hash.
    pub fn read_stored_bytes(&self, id: ObjectId) -> Result<Vec<u8>> {
        let location = self.get_location(id)?;
        self.read_extent(location)?.ok_or_else(|| self.report_corrupt_pack(location.pack_number))
    }

    fn get_location(&self, id: ObjectId) -> Result<ObjectLocation> {
        let location = self.with_index(|index| index.find_location(id))?;
        location.ok_or_else(|| self.report_missing_object())
    }

    /// Returns `None` if the object is corrupt.
    fn read_decompressed(&self, location: ObjectLocation, size: usize) -> Result<Option<Vec<u8>>> {
        let stored_bytes = self.read_extent(location)?;
        Ok(stored_bytes.and_then(|stored_bytes| compression::decompress(stored_bytes, size)))
    }

    /// Returns `None` if the bytes fail their checksum.
    fn read_extent(&self, location: ObjectLocation) -> Result<Option<Vec<u8>>> {
        let ObjectLocation { pack_number, extent } = location;
        let file = self.open_pack(pack_number)?;
        // The path is built only on failure, to avoid an allocation for each object.
        let stored_bytes = fs::read_range(&file, extent.offset.into(), extent.length as usize)
            .map_err(|cause| {
                Error::io("read", &pack::pack_path(&self.directory, pack_number), cause)
            })?;
        Ok((crc32fast::hash(&stored_bytes) == extent.checksum).then_some(stored_bytes))
    }

    fn open_pack(&self, number: u64) -> Result<Arc<File>> {
        self.with_state(|state| {
            if let Some(file) = state.readers.get(&number) {
                return Ok(Arc::clone(file));
            }
            if state.readers.len() >= MAX_OPEN_PACKS {
                state.readers.clear();
            }
            let path = pack::pack_path(&self.directory, number);
            let file = Arc::new(File::open(&path).context("open", &path)?);
            state.readers.insert(number, Arc::clone(&file));
            Ok(file)
        })
    }

    /// Records that the store is corrupt, and returns the error for a missing or malformed object.
    pub fn report_missing_object(&self) -> Error {
        self.has_found_corruption.store(true, Relaxed);
        Error::corrupt(&self.directory, "an object is missing or malformed")
    }

    fn report_corrupt_pack(&self, number: u64) -> Error {
        self.has_found_corruption.store(true, Relaxed);
        Error::checksum_mismatch(&pack::pack_path(&self.directory, number))
    }
}

impl Drop for ObjectStore {
    fn drop(&mut self) {
        self.reset();
    }
}

//! The scan cache records the result of the last scan, so that the next scan reads only the files
//! that changed. The cache can be deleted at any time.
//!
//! The file has pages of entries, followed by a table of directories. Only the table is held in
//! memory.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use belljar_common::fs::remove_file_best_effort;
use belljar_common::{IfFound, LogError};
use borsh::{BorshDeserialize, BorshSerialize};
use parking_lot::Mutex;

use super::cache_writer::{CachePage, CacheWriter};
use super::layout::StoreLayout;
use crate::codec;
use crate::error::{Error, Result};
use crate::fs::FileStat;
use crate::objects::pack::PackInfo;
use crate::objects::{Blob, ObjectStore};
use crate::stored_path::{EntryName, StoredPath};
use crate::tree::{ProjectState, Tree};

#[derive(Clone, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct CachedDirectory {
    /// While the directory has this metadata, its entry names are unchanged. `None` if the
    /// metadata was not yet stable.
    pub stat: Option<FileStat>,
    /// Whether the directory has an entry named `CACHEDIR.TAG`.
    pub has_cache_tag: bool,
    pub listing: Blob,
    /// The entries, sorted by name. No page is empty.
    pub pages: Vec<CachePage>,
}

#[derive(Clone, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct CachedEntry {
    pub name: EntryName,
    /// While the file or symlink has this metadata, `tree` is current. `None` if the metadata was
    /// not yet stable.
    pub stat: Option<FileStat>,
    pub tree: Tree,
    /// The contents of an oversized file, if a named snapshot has read them.
    pub oversized_content: Option<Blob>,
}

impl CachedEntry {
    /// Creates an entry that every scan has to examine again.
    pub fn without_stat(name: &OsStr, tree: Tree) -> Self {
        Self { name: name.into(), stat: None, tree, oversized_content: None }
    }
}

/// The trailer of the cache file.
#[derive(BorshSerialize, BorshDeserialize)]
struct CacheTable {
    /// The packs that contain the cached blobs.
    packs: Vec<PackInfo>,
    state: ProjectState,
    directories: Vec<(StoredPath, CachedDirectory)>,
}

/// The cache that the last scan saved, and the cache that will replace it.
pub struct ScanCache {
    /// The result of the last scan.
    pub state: ProjectState,
    /// The size of the cache file, or 0 if there is no usable file.
    pub file_size: u64,
    path: PathBuf,
    file: Option<File>,
    directories: HashMap<StoredPath, CachedDirectory>,
    next: Mutex<NextCache>,
}

struct NextCache {
    writer: CacheWriter,
    directories: Vec<(StoredPath, CachedDirectory)>,
    has_changed_directory: bool,
}

impl ScanCache {
    pub fn empty(layout: &StoreLayout) -> Self {
        let next = NextCache {
            writer: CacheWriter::new(layout.temporary_cache_path()),
            directories: Vec::new(),
            has_changed_directory: false,
        };
        Self {
            state: ProjectState::default(),
            file_size: 0,
            path: layout.cache_path(),
            file: None,
            directories: HashMap::new(),
            next: Mutex::new(next),
        }
    }

    /// Returns an empty cache if the file is missing, its table is corrupt, or one of the packs
    /// that it depends on has changed.
    pub fn open(layout: &StoreLayout, objects: &ObjectStore) -> Result<Self> {
        let current_packs = objects.list_packs()?;
        let mut cache = Self::empty(layout);
        cache.load_table(&current_packs).if_found().log_error("load the scan cache");
        Ok(cache)
    }

    fn load_table(&mut self, current_packs: &[PackInfo]) -> io::Result<()> {
        let file = File::open(&self.path)?;
        let file_size = file.metadata()?.len();
        let Some(table) = codec::read_trailer::<CacheTable>(&file, file_size)? else {
            return Err(io::Error::other("its table is corrupt"));
        };
        if table.packs.iter().any(|pack| current_packs.binary_search(pack).is_err()) {
            return Err(io::Error::other("a pack that it depends on has changed"));
        }
        self.state = table.state;
        self.file_size = file_size;
        self.file = Some(file);
        self.directories = table.directories.into_iter().collect();
        Ok(())
    }

    pub fn remove_file(layout: &StoreLayout) {
        remove_file_best_effort(&layout.cache_path());
    }

    pub fn is_empty(&self) -> bool {
        self.file_size == 0
    }

    pub fn find_directory(&self, path: &Path) -> Option<&CachedDirectory> {
        self.directories.get(path.as_os_str())
    }

    /// Every failure is reported as [`Error::Corrupt`] with the path of the cache.
    pub fn read_entries(&self, page: CachePage) -> Result<Vec<CachedEntry>> {
        let entries = self.decode_page(page).log_error("read a page of the scan cache");
        entries.ok_or_else(|| Error::checksum_mismatch(&self.path))
    }

    fn decode_page(&self, page: CachePage) -> io::Result<Vec<CachedEntry>> {
        let bytes = if page.is_new {
            self.next.lock().writer.read_page(page)?
        } else {
            page.read_from(self.file.as_ref().ok_or(ErrorKind::NotFound)?, self.file_size)?
        };
        if crc32fast::hash(&bytes) != page.checksum {
            return Err(ErrorKind::InvalidData.into());
        }
        borsh::from_slice(&bytes)
    }

    /// Adds a page to the next cache.
    pub fn add_page(&self, entries: &[CachedEntry]) -> CachePage {
        let bytes = codec::encode(entries);
        let checksum = crc32fast::hash(&bytes);
        let offset = self.next.lock().writer.append_bytes(&bytes);
        CachePage { offset, length: bytes.len(), checksum, is_new: true }
    }

    /// Adds a directory to the next cache.
    pub fn add_directory(&self, path: &Path, directory: CachedDirectory) {
        let has_changed = self.find_directory(path) != Some(&directory);
        let mut next = self.next.lock();
        next.has_changed_directory |= has_changed;
        next.directories.push((path.into(), directory));
    }

    /// Replaces the cache file if the next cache differs. All objects that `state` refers to must
    /// be durable. A failure is only logged, because it merely slows down the next scan.
    pub fn save_if_changed(mut self, objects: &ObjectStore, state: &ProjectState) {
        if self.next.get_mut().has_changed_directory || *state != self.state {
            self.replace_file(objects, state.clone()).log_error("save the scan cache");
        }
    }

    /// Saves the cache again for the current packs, without the oversized contents that fail
    /// `is_retained`.
    pub fn rewrite(
        mut self,
        objects: &ObjectStore,
        is_retained: impl Fn(Blob) -> bool,
    ) -> io::Result<()> {
        for (path, mut directory) in std::mem::take(&mut self.directories) {
            for page in &mut directory.pages {
                let mut entries = self.decode_page(*page)?;
                for entry in &mut entries {
                    entry.oversized_content.take_if(|blob| !is_retained(*blob));
                }
                *page = self.add_page(&entries);
            }
            self.add_directory(&path, directory);
        }
        let state = self.state.clone();
        self.replace_file(objects, state)
    }

    fn replace_file(self, objects: &ObjectStore, state: ProjectState) -> io::Result<()> {
        let NextCache { mut writer, mut directories, .. } = self.next.into_inner();
        let pages = directories.iter_mut().flat_map(|(_, directory)| &mut directory.pages);
        for page in pages.filter(|page| !page.is_new) {
            let file = self.file.as_ref().ok_or(ErrorKind::NotFound)?;
            page.offset = writer.append_bytes(&page.read_from(file, self.file_size)?);
            writer.check_writable()?;
        }
        // Windows may refuse to replace an open file.
        drop(self.file);
        // Frees memory before the table is encoded.
        drop(self.directories);
        let packs = objects.list_packs().map_err(io::Error::other)?;
        writer.append_bytes(&codec::encode_trailer(&CacheTable { packs, state, directories })?);
        writer.persist(&self.path)
    }
}

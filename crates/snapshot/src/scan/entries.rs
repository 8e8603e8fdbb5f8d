//! Processes the entries of one directory one cache page at a time, so that a large directory does
//! not need much memory.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use super::result::{SkipReason, SkippedPath};
use super::scanner::{ScanPosition, Scanner};
use crate::compressed_list::ITEMS_PER_PAGE;
use crate::error::Result;
use crate::fs::DirectoryHandle;
use crate::objects::Blob;
use crate::storage::{CachePage, CachedEntry};
use crate::stored_path::EntryName;
use crate::tree::{Tree, TreeEntry};

/// An entry that is to be scanned.
#[derive(Clone, Copy)]
pub struct EntryCandidate<'a> {
    pub name: &'a OsStr,
    /// The index of the entry in the current cache page, if the cache has the entry.
    pub cache_index: Option<usize>,
}

/// The result of scanning one entry. The type is small, because nearly all entries are unchanged.
pub enum ScanEntry {
    /// Equal to the entry at this index in the current cache page.
    Unchanged(usize),
    Changed(Box<CachedEntry>),
    Vanished,
}

impl ScanEntry {
    /// `cached` is the index and the value of the cache entry with the same name.
    pub fn from_entry(entry: Option<CachedEntry>, cached: Option<(usize, &CachedEntry)>) -> Self {
        match (entry, cached) {
            (Some(entry), Some((index, cached))) if entry == *cached => Self::Unchanged(index),
            (Some(entry), _) => Self::Changed(Box::new(entry)),
            (None, _) => Self::Vanished,
        }
    }

    pub fn from_tree(
        name: &OsStr,
        tree: Option<Tree>,
        cached: Option<(usize, &CachedEntry)>,
    ) -> Self {
        Self::from_entry(tree.map(|tree| CachedEntry::without_stat(name, tree)), cached)
    }

    fn into_entry(self, cached_entries: &[CachedEntry]) -> Option<CachedEntry> {
        match self {
            Self::Unchanged(index) => cached_entries.get(index).cloned(),
            Self::Changed(entry) => Some(*entry),
            Self::Vanished => None,
        }
    }
}

/// The entries of a directory that have been scanned so far.
#[derive(Default)]
pub struct DirectoryContents {
    pub pages: Vec<CachePage>,
    pub entry_count: usize,
    pub has_vanished_entry: bool,
    pub has_changed_listing: bool,
}

impl Scanner<'_> {
    /// Scans all entries of `directory`. Without `listed_names`, the names come from the cache.
    pub fn scan_pages(
        &self,
        directory: &DirectoryHandle,
        position: ScanPosition,
        mut listed_names: Option<&[OsString]>,
        cached_pages: &[CachePage],
    ) -> Result<DirectoryContents> {
        let mut contents = DirectoryContents::default();
        // A directory without cached pages is processed as one empty page.
        for page_index in 0..cached_pages.len().max(1) {
            let cached_page = cached_pages.get(page_index).copied();
            let cached_entries = match cached_page {
                Some(page) => self.cache.read_entries(page)?,
                None => Vec::new(),
            };
            let mut scan_page = |candidates: Vec<EntryCandidate>| -> Result<()> {
                let scanned =
                    self.scan_entries(directory, position, &candidates, &cached_entries)?;
                self.add_page(position.path, scanned, cached_page, &cached_entries, &mut contents);
                Ok(())
            };
            let Some(remaining_names) = listed_names else {
                scan_page(list_cached_candidates(&cached_entries))?;
                continue;
            };
            // A page covers the names up to its last entry. The last page covers all that remain.
            let name_count = match cached_entries.last() {
                Some(last_entry) if page_index + 1 < cached_pages.len() => {
                    remaining_names.partition_point(|name| **name <= *last_entry.name)
                }
                _ => remaining_names.len(),
            };
            let (page_names, later_names) = remaining_names.split_at(name_count);
            listed_names = Some(later_names);
            for names in split_evenly(page_names) {
                scan_page(match_cached_entries(names, &cached_entries))?;
            }
        }
        Ok(contents)
    }

    /// Adds `scanned` to `contents` as one page. Reuses `cached_page` if no entry has changed.
    fn add_page(
        &self,
        directory_path: &Path,
        scanned: Vec<ScanEntry>,
        cached_page: Option<CachePage>,
        cached_entries: &[CachedEntry],
        contents: &mut DirectoryContents,
    ) {
        let scanned_count = scanned.len();
        let is_page_unchanged = scanned_count == cached_entries.len()
            && scanned.iter().all(|entry| matches!(entry, ScanEntry::Unchanged(_)));
        if is_page_unchanged {
            contents.pages.extend(cached_page);
            contents.entry_count += scanned_count;
            self.add_to_totals(directory_path, cached_entries);
            return;
        }
        let entries: Vec<_> =
            scanned.into_iter().filter_map(|entry| entry.into_entry(cached_entries)).collect();
        contents.has_vanished_entry |= entries.len() < scanned_count;
        contents.has_changed_listing |= iter_listing(cached_entries).ne(iter_listing(&entries));
        contents.entry_count += entries.len();
        if !entries.is_empty() {
            contents.pages.push(self.cache.add_page(&entries));
        }
        self.add_to_totals(directory_path, &entries);
    }

    fn add_to_totals(&self, directory_path: &Path, entries: &[CachedEntry]) {
        let mut result = self.result.lock();
        for CachedEntry { name, tree, .. } in entries {
            if let Some(content) = tree.node.content() {
                result.file_count += 1;
                result.byte_count += content.size;
            } else if let Some(reason) = SkipReason::from_node(&tree.node) {
                result.skipped.push(SkippedPath { path: directory_path.join(&**name), reason });
            }
        }
    }

    pub fn write_listing(&self, contents: &DirectoryContents) -> Result<Blob> {
        let read_page = |page: &CachePage| -> Result<Vec<TreeEntry>> {
            let entries = self.cache.read_entries(*page)?;
            Ok(entries.into_iter().map(|entry| (entry.name, entry.tree)).collect())
        };
        self.sink.write_list(contents.entry_count, contents.pages.iter().map(read_page))
    }
}

/// Splits `names` into one or more pages of equal size. With full pages, each name that is added
/// later would start another page.
fn split_evenly(names: &[OsString]) -> impl Iterator<Item = &[OsString]> {
    let page_count = names.len().div_ceil(ITEMS_PER_PAGE).max(1);
    (0..page_count).map(move |index| {
        let start = index * names.len() / page_count;
        let end = (index + 1) * names.len() / page_count;
        &names[start..end]
    })
}

fn iter_listing(entries: &[CachedEntry]) -> impl Iterator<Item = (&EntryName, &Tree)> {
    entries.iter().map(|entry| (&entry.name, &entry.tree))
}

fn list_cached_candidates(cached_entries: &[CachedEntry]) -> Vec<EntryCandidate<'_>> {
    cached_entries
        .iter()
        .enumerate()
        .map(|(index, entry)| EntryCandidate { name: &entry.name, cache_index: Some(index) })
        .collect()
}

fn match_cached_entries<'a>(
    names: &'a [OsString],
    cached_entries: &[CachedEntry],
) -> Vec<EntryCandidate<'a>> {
    let find_index =
        |name: &OsStr| cached_entries.binary_search_by(|entry| (*entry.name).cmp(name)).ok();
    names.iter().map(|name| EntryCandidate { name, cache_index: find_index(name) }).collect()
}

//! Walks the project, and compares each path with the cache of the last scan.

use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};

use belljar_git::DOT_GIT;
use parking_lot::Mutex;

use super::entries::{EntryCandidate, ScanEntry};
use super::read::{classify_open_error, read_node};
use super::result::{ScanResult, SkipReason, SkippedPath};
use crate::config::StoreConfig;
use crate::error::{Error, Result};
use crate::fs::{self, ALWAYS_HAS_CTIME, DirectoryHandle, FileStat, PathCursor};
use crate::objects::{BlobSink, ObjectStore};
use crate::options::MAX_DEPTH;
use crate::parallel;
use crate::progress::{Phase, ProgressCounter};
use crate::session::StoreSession;
use crate::storage::{CachedDirectory, CachedEntry, ScanCache};
use crate::tree::{Node, ProjectState, Tree, to_public_path};

const EXCLUDED_DIRECTORY_NAMES: [&str; 2] = ["node_modules", "__pycache__"];
const CACHE_TAG_NAME: &str = "CACHEDIR.TAG";
const CACHE_TAG_SIGNATURE: &[u8] = b"Signature: 8a477f597d28d172789f06886806bc55";

/// A thread pool is worthwhile with a cache of this size, which corresponds to about 500 files.
const MIN_PARALLEL_CACHE_BYTES: u64 = 50 << 10;
/// A thread pool is also worthwhile for a directory with more new entries than this.
const MAX_SERIAL_NEW_ENTRIES: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ScanMode {
    /// Skips oversized files.
    Checkpoint,
    /// Reads no oversized file, but uses its contents if the cache has them.
    Comparison,
    /// Reads files of any size, and fails instead of skipping a directory that is too deep.
    Snapshot,
}

/// The position of a directory in the walk.
#[derive(Clone, Copy)]
pub struct ScanPosition<'a> {
    /// In the form of an edit's path.
    pub path: &'a Path,
    depth: usize,
    is_in_git_directory: bool,
}

pub struct Scanner<'a> {
    config: &'a StoreConfig,
    objects: &'a ObjectStore,
    mode: ScanMode,
    /// Directories that are scanned even if they have a `CACHEDIR.TAG`.
    forced_directories: &'a [PathBuf],
    start_time_ns: i64,
    progress: ProgressCounter<'a>,
    pub(super) sink: BlobSink<'a>,
    pub(super) cache: ScanCache,
    /// Accumulates the totals and the skipped paths.
    pub(super) result: Mutex<ScanResult>,
}

impl<'a> Scanner<'a> {
    pub fn new(
        session: &'a StoreSession,
        cache: ScanCache,
        mode: ScanMode,
        forced_directories: &'a [PathBuf],
    ) -> Self {
        let objects = &session.objects;
        Self {
            config: session.config,
            objects,
            mode,
            forced_directories,
            start_time_ns: fs::current_time_ns(),
            progress: session.config.start_progress(Phase::Saving),
            // Detecting corruption removes the cache, so a scan without one repairs what it can.
            sink: if cache.is_empty() {
                BlobSink::Repair(objects)
            } else {
                BlobSink::Store(objects)
            },
            cache,
            result: Mutex::default(),
        }
    }

    /// Scans the project and `shared_git_directory`, flushes the objects, and saves the cache.
    pub fn scan_roots(self, shared_git_directory: Option<&Path>) -> Result<ScanResult> {
        let project_tree = self.scan_root(Path::new(""), false)?;
        let shared_git_tree = match shared_git_directory {
            Some(directory) => self.scan_root(directory, true)?,
            None => None,
        };
        self.objects.flush()?;

        let mut result = self.result.into_inner();
        result.state = ProjectState {
            project_tree,
            shared_git_directory: shared_git_directory.map(Into::into),
            shared_git_tree,
        };
        result.skipped.sort_by(|left, right| left.path.cmp(&right.path));
        tracing::debug!(
            mode = ?self.mode,
            has_cache = !self.cache.is_empty(),
            file_count = result.file_count,
            skipped_count = result.skipped.len(),
            "scanned the project"
        );
        self.cache.save_if_changed(self.objects, &result.state);
        Ok(result)
    }

    fn scan_root(&self, path: &Path, is_in_git_directory: bool) -> Result<Option<Tree>> {
        let absolute_path = self.config.to_absolute(path);
        let tree = match PathCursor::default().stat_path(&absolute_path) {
            Ok((parent, name, stat)) if stat.is_directory() => {
                let position = ScanPosition { path, depth: 0, is_in_git_directory };
                self.scan_directory(parent, name, stat, position)?
            }
            Ok((parent, name, stat)) => {
                read_node(parent, name, stat, &absolute_path, self.sink, &self.progress)?
                    .map(|(node, _)| node.into())
            }
            Err(error) => self.classify_error(error, path)?,
        };
        if let Some(reason) = tree.as_ref().and_then(|tree| SkipReason::from_node(&tree.node)) {
            self.result.lock().skipped.push(SkippedPath { path: to_public_path(path), reason });
        }
        Ok(tree)
    }

    fn scan_directory(
        &self,
        parent: &DirectoryHandle,
        name: &OsStr,
        stat: FileStat,
        position: ScanPosition,
    ) -> Result<Option<Tree>> {
        let directory = match parent.open_directory(name) {
            Ok(directory) => directory,
            Err(error) => return self.classify_error(error, position.path),
        };
        let cached = self.cache.find_directory(position.path);
        let (listed_names, has_cache_tag) = match cached {
            Some(cached) if cached.stat == Some(stat) => (None, cached.has_cache_tag),
            _ => match directory.list_names() {
                Ok(names) => {
                    let tag_name = OsStr::new(CACHE_TAG_NAME);
                    let tag_index = names.binary_search_by(|name| name.as_os_str().cmp(tag_name));
                    (Some(names), tag_index.is_ok())
                }
                Err(error) => return self.classify_error(error, position.path),
            },
        };
        if has_cache_tag && self.is_excluded_by_tag(&directory, position) {
            return Ok(Some(Node::Excluded.into()));
        }

        let cached_pages = cached.map_or(&[][..], |cached| &cached.pages);
        let contents =
            self.scan_pages(&directory, position, listed_names.as_deref(), cached_pages)?;
        let listing = match cached {
            Some(cached) if !contents.has_changed_listing => cached.listing,
            _ => self.write_listing(&contents)?,
        };
        let is_cacheable = ALWAYS_HAS_CTIME
            && !contents.has_vanished_entry
            && stat.is_stable_at(self.start_time_ns);
        self.cache.add_directory(
            position.path,
            CachedDirectory {
                stat: is_cacheable.then_some(stat),
                has_cache_tag,
                listing,
                pages: contents.pages,
            },
        );
        Ok(Some(Tree { node: Node::Directory { mode: stat.mode }, listing: Some(listing) }))
    }

    fn is_excluded_by_tag(&self, directory: &DirectoryHandle, position: ScanPosition) -> bool {
        if position.depth == 0 || position.is_in_git_directory {
            return false;
        }
        let prefix =
            directory.read_prefix(CACHE_TAG_NAME.as_ref(), CACHE_TAG_SIGNATURE.len() as u64);
        let prefix = fs::log_unless_missing(prefix, "read the cache tag in", position.path);
        prefix.as_deref() == Some(CACHE_TAG_SIGNATURE)
            && !self.forced_directories.iter().any(|path| path == position.path)
    }

    /// Scans `candidates`, whose indexes refer to `cached_entries`.
    pub(super) fn scan_entries(
        &self,
        directory: &DirectoryHandle,
        position: ScanPosition,
        candidates: &[EntryCandidate],
        cached_entries: &[CachedEntry],
    ) -> Result<Vec<ScanEntry>> {
        let excluded_names: Vec<_> = self
            .config
            .excluded_paths
            .iter()
            .filter(|path| path.parent() == Some(position.path))
            .filter_map(|path| path.file_name())
            .collect();
        let may_spawn_threads = self.cache.is_empty()
            || self.cache.file_size >= MIN_PARALLEL_CACHE_BYTES
            || candidates.len() > cached_entries.len() + MAX_SERIAL_NEW_ENTRIES;
        parallel::map_items(
            candidates,
            may_spawn_threads,
            |&EntryCandidate { name, cache_index }| {
                let cached = cache_index.map(|index| (index, &cached_entries[index]));
                if excluded_names.contains(&name) {
                    return Ok(ScanEntry::from_tree(name, Some(Node::Excluded.into()), cached));
                }
                self.scan_entry(directory, name, position, cached)
            },
        )
    }

    fn scan_entry(
        &self,
        directory: &DirectoryHandle,
        name: &OsStr,
        position: ScanPosition,
        cached: Option<(usize, &CachedEntry)>,
    ) -> Result<ScanEntry> {
        let stat = match directory.stat_entry(name) {
            Ok(stat) => stat,
            Err(error) => {
                let tree = self.classify_error(error, &position.path.join(name))?;
                return Ok(ScanEntry::from_tree(name, tree, cached));
            }
        };
        let valid_cached = cached.filter(|(_, entry)| self.is_cache_entry_valid(entry, stat));
        if let Some((index, entry)) = valid_cached
            && entry.oversized_content.is_none()
            && !self.is_oversized(stat, position)
        {
            return Ok(ScanEntry::Unchanged(index));
        }
        if stat.is_directory() {
            let tree = self.scan_subdirectory(directory, name, stat, position)?;
            return Ok(ScanEntry::from_tree(name, tree, cached));
        }
        let valid_entry = valid_cached.map(|(_, entry)| entry);
        let entry = self.scan_file(directory, name, stat, position, valid_entry)?;
        Ok(ScanEntry::from_entry(entry, cached))
    }

    /// Without a ctime, a modification can preserve the metadata. Only checkpoints accept that
    /// risk.
    fn is_cache_entry_valid(&self, entry: &CachedEntry, stat: FileStat) -> bool {
        entry.stat == Some(stat) && (ALWAYS_HAS_CTIME || self.mode == ScanMode::Checkpoint)
    }

    fn is_oversized(&self, stat: FileStat, position: ScanPosition) -> bool {
        stat.size > self.config.options.max_checkpoint_file_bytes
            && stat.is_file()
            && !position.is_in_git_directory
    }

    /// Scans an entry that is not a directory, and whose cache entry cannot be reused as it is.
    fn scan_file(
        &self,
        directory: &DirectoryHandle,
        name: &OsStr,
        stat: FileStat,
        position: ScanPosition,
        valid_entry: Option<&CachedEntry>,
    ) -> Result<Option<CachedEntry>> {
        let cached_content =
            valid_entry.and_then(|entry| entry.oversized_content.or(entry.tree.node.content()));
        let skips_oversized = match self.mode {
            ScanMode::Checkpoint => true,
            ScanMode::Comparison => cached_content.is_none(),
            ScanMode::Snapshot => false,
        };
        let create_entry = |node: Node, stat, oversized_content| {
            Some(CachedEntry { name: name.into(), stat, tree: node.into(), oversized_content })
        };
        if skips_oversized && self.is_oversized(stat, position) {
            let cached_stat = cached_content.is_some().then_some(stat);
            return Ok(create_entry(Node::oversized(stat), cached_stat, cached_content));
        }
        if let Some(content) = cached_content {
            return Ok(create_entry(Node::File { mode: stat.mode, content }, Some(stat), None));
        }
        let path = self.config.to_absolute(&position.path.join(name));
        let Some((node, stat)) =
            read_node(directory, name, stat, &path, self.sink, &self.progress)?
        else {
            return Ok(None);
        };
        let is_cacheable = node.is_restorable() && stat.is_stable_at(self.start_time_ns);
        Ok(create_entry(node, is_cacheable.then_some(stat), None))
    }

    fn scan_subdirectory(
        &self,
        parent: &DirectoryHandle,
        name: &OsStr,
        stat: FileStat,
        parent_position: ScanPosition,
    ) -> Result<Option<Tree>> {
        let has_excluded_name = EXCLUDED_DIRECTORY_NAMES.iter().any(|excluded| name == *excluded);
        if has_excluded_name && !parent_position.is_in_git_directory {
            return Ok(Some(Node::Excluded.into()));
        }
        let path = parent_position.path.join(name);
        if parent_position.depth >= MAX_DEPTH {
            if self.mode == ScanMode::Snapshot {
                return Err(Error::TooDeep(path));
            }
            // A run that exceeds the maximum depth must remain undoable.
            return Ok(Some(Node::TooDeep.into()));
        }
        let position = ScanPosition {
            path: &path,
            depth: parent_position.depth + 1,
            is_in_git_directory: parent_position.is_in_git_directory || name == DOT_GIT,
        };
        self.scan_directory(parent, name, stat, position)
    }

    fn classify_error(&self, error: io::Error, path: &Path) -> Result<Option<Tree>> {
        let node = classify_open_error(error, &self.config.to_absolute(path))?;
        Ok(node.map(Tree::from))
    }
}

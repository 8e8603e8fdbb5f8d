//! Scans the project into the store, and reads only the files that changed since the last scan.

mod entries;
mod read;
mod result;
mod scanner;

use std::path::{Path, PathBuf};

pub use read::{classify_open_error, read_node};
use result::ScanResult;
pub use result::{SkipReason, SkippedPath};
pub use scanner::ScanMode;
use scanner::Scanner;

use crate::compressed_list::CompressedList;
use crate::diff;
use crate::error::{Error, Result};
use crate::session::StoreSession;
use crate::storage::ScanCache;
use crate::tree::{Edit, Node, ProjectState, Tree, is_directory};

impl StoreSession<'_> {
    /// Every object that the result refers to is durable.
    pub fn scan_project(&self, mode: ScanMode) -> Result<ScanResult> {
        self.scan_with_access(mode, self.config.shared_git_directory(), &[])
    }

    /// Scans the project, and also returns the edits from `old_state` to the current state.
    ///
    /// A directory that has saved entries in `old_state` is scanned even if it has since gained a
    /// `CACHEDIR.TAG`. Otherwise the tag would hide the changes to those entries.
    pub fn scan_changes(
        &self,
        old_state: &ProjectState,
        mode: ScanMode,
    ) -> Result<(ScanResult, CompressedList<Edit>)> {
        let shared_git_directory = old_state.shared_git_directory.as_deref();
        let mut forced_directories: Vec<PathBuf> = Vec::new();
        loop {
            let scan = self.scan_with_access(mode, shared_git_directory, &forced_directories)?;
            let edits = diff::diff_states(&self.objects, old_state, &scan.state)?;
            let previous_count = forced_directories.len();
            for edit in edits.iter() {
                if is_directory(edit.before.as_ref())
                    && edit.after == Some(Node::Excluded)
                    && !forced_directories.iter().any(|directory| *directory == *edit.path)
                    && self.has_saved_entries(old_state, &edit.path)?
                {
                    forced_directories.push(edit.path.to_path_buf());
                }
            }
            if forced_directories.len() == previous_count {
                return Ok((scan, edits));
            }
            tracing::debug!(?forced_directories, "rescanning directories that became excluded");
        }
    }

    fn has_saved_entries(&self, state: &ProjectState, path: &Path) -> Result<bool> {
        let Some(project_tree) = &state.project_tree else { return Ok(false) };
        let subtree = project_tree.find_subtree(&self.objects, path)?;
        Ok(Tree::read_entries(subtree.as_ref(), &self.objects)?.next().is_some())
    }

    /// Scans, and scans again if the process then gains access to an unreadable path.
    fn scan_with_access(
        &self,
        mode: ScanMode,
        shared_git_directory: Option<&Path>,
        forced_directories: &[PathBuf],
    ) -> Result<ScanResult> {
        let scan = self.scan_with_cache(mode, shared_git_directory, forced_directories)?;
        let unreadable_paths = scan
            .skipped
            .iter()
            .filter(|skipped| skipped.reason == SkipReason::Unreadable)
            .map(|skipped| self.config.to_absolute(&skipped.path));
        if self.config.request_access(unreadable_paths) {
            return self.scan_with_cache(mode, shared_git_directory, forced_directories);
        }
        Ok(scan)
    }

    /// Scans, and scans again with an empty cache if a page of the cache is corrupt.
    fn scan_with_cache(
        &self,
        mode: ScanMode,
        shared_git_directory: Option<&Path>,
        forced_directories: &[PathBuf],
    ) -> Result<ScanResult> {
        let layout = &self.config.layout;
        let run_scanner = |cache| {
            Scanner::new(self, cache, mode, forced_directories).scan_roots(shared_git_directory)
        };
        match run_scanner(ScanCache::open(layout, &self.objects)?) {
            Err(Error::Corrupt { path, .. }) if path == layout.cache_path() => {
                tracing::warn!(?path, "the scan cache is corrupt; scanning without it");
                run_scanner(ScanCache::empty(layout))
            }
            result => result,
        }
    }
}

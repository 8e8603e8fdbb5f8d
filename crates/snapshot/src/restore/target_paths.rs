//! Lists the paths that a plan concerns, with the current state of each.

use std::io;
use std::path::{Path, PathBuf};

use borsh::{BorshDeserialize, BorshSerialize};
use itertools::Itertools;

use super::inspect::{ObservedNode, PathInspector};
use crate::compressed_list::{CompressedList, ITEMS_PER_PAGE};
use crate::config::StoreConfig;
use crate::error::Result;
use crate::fingerprint_set::FingerprintSet;
use crate::fs::{self, PathCursor};
use crate::objects::BlobSink;
use crate::parallel;
use crate::progress::Phase;
use crate::tree::{Edit, Node};

const OWNER_READ_EXECUTE: u32 = 0o500;

/// The path of a requested edit, or an ancestor of such a path.
#[derive(Clone, BorshSerialize, BorshDeserialize)]
pub struct TargetPath {
    /// For an ancestor, only the path is meaningful.
    pub edit: Edit,
    pub is_requested: bool,
    /// The number of ancestors among the target paths, which include all but the root directory.
    pub depth: usize,
    pub observed: ObservedNode,
}

impl TargetPath {
    fn new(config: &StoreConfig, absolute_path: &Path, requested_edit: Option<Edit>) -> Self {
        let path = config.to_edit_path(absolute_path).into();
        let is_requested = requested_edit.is_some();
        let edit = match requested_edit {
            Some(edit) => Edit { path, ..edit },
            None => Edit { path, before: None, after: None },
        };
        let depth = absolute_path.ancestors().skip(2).count();
        Self { edit, is_requested, depth, observed: ObservedNode::default() }
    }

    fn is_deletion(&self) -> bool {
        self.is_requested && self.edit.after.is_none()
    }

    /// Inspection does not open a directory, so for a directory the mode decides.
    fn is_unreadable(&self) -> bool {
        match self.observed.node {
            Some(Node::Directory { mode }) => mode & OWNER_READ_EXECUTE != OWNER_READ_EXECUTE,
            Some(Node::Unreadable) => true,
            _ => false,
        }
    }
}

/// Returns the paths of `requested_edits` and their ancestors, each directory before its entries.
/// If a path has several edits, the first one is used.
pub fn inspect_target_paths(
    config: &StoreConfig,
    requested_edits: impl Iterator<Item = Edit>,
) -> Result<impl Iterator<Item = TargetPath>> {
    let progress = config.start_progress(Phase::Checking);
    let inspector = PathInspector { sink: BlobSink::HashOnly, progress: &progress };
    let mut targets = CompressedList::default();
    let mut deleted_entries = FingerprintSet::default();
    for chunk in &list_target_paths(config, requested_edits).chunks(ITEMS_PER_PAGE) {
        let mut page: Vec<_> = chunk.collect();
        inspect_page(config, &inspector, &mut page)?;
        let unreadable_paths = page
            .iter()
            .filter(|target| target.is_unreadable())
            .map(|target| config.to_absolute(&target.edit.path));
        if config.request_access(unreadable_paths) {
            inspect_page(config, &inspector, &mut page)?;
        }
        for target in page {
            if target.is_deletion()
                && let Some(stat) = target.observed.stat
            {
                deleted_entries.insert((target.edit.path.parent(), stat));
            }
            targets.push(target);
        }
    }
    Ok(clear_case_aliases(config, targets, deleted_entries))
}

fn list_target_paths(
    config: &StoreConfig,
    requested_edits: impl Iterator<Item = Edit>,
) -> impl Iterator<Item = TargetPath> {
    let mut previous_path = PathBuf::new();
    config.sort_edits(requested_edits).flat_map(move |(absolute_path, edit)| {
        let unlisted_ancestors: Vec<_> = absolute_path
            .ancestors()
            .skip(1)
            .take_while(|ancestor| {
                ancestor.parent().is_some() && !previous_path.starts_with(ancestor)
            })
            .map(|ancestor| TargetPath::new(config, ancestor, None))
            .collect();
        let target = TargetPath::new(config, &absolute_path, Some(edit));
        previous_path = absolute_path;
        unlisted_ancestors.into_iter().rev().chain([target])
    })
}

fn inspect_page(
    config: &StoreConfig,
    inspector: &PathInspector,
    page: &mut [TargetPath],
) -> Result<()> {
    let observations = parallel::map_in_batches(page, |cursor, TargetPath { edit, .. }| {
        // A large file is read only if it could equal one side of the edit.
        let should_read = |size| {
            size <= config.options.max_checkpoint_file_bytes
                || edit.blobs().any(|blob| blob.size == size)
        };
        inspector.inspect_path(cursor, &config.to_absolute(&edit.path), should_read)
    })?;
    for (target, observed) in page.iter_mut().zip(observations) {
        target.observed = observed;
    }
    Ok(())
}

/// On a case-insensitive file system, a path appears to exist if an entry differs from it only in
/// case. If that entry is about to be deleted, the path has to be created, so this function marks
/// the path and its descendants as absent.
///
/// `deleted_entries` has the parent path and the metadata of each entry that is to be deleted.
fn clear_case_aliases(
    config: &StoreConfig,
    targets: CompressedList<TargetPath>,
    deleted_entries: FingerprintSet,
) -> impl Iterator<Item = TargetPath> {
    let mut listing_cache = ListingCache::default();
    // Whether each ancestor of the current target exists, indexed by depth.
    let mut ancestor_exists = Vec::new();
    targets.into_items().map(move |mut target| {
        ancestor_exists.truncate(target.depth);
        if let Some(stat) = target.observed.stat {
            let path = &target.edit.path;
            // A hard link has the same metadata too, so only the listing identifies an alias.
            let is_alias = !target.is_deletion()
                && deleted_entries.contains((path.parent(), stat))
                && listing_cache.has_exact_name(&config.to_absolute(path)) == Some(false);
            if is_alias || ancestor_exists.last() == Some(&false) {
                target.observed = ObservedNode::default();
            }
        }
        ancestor_exists.push(target.observed.node.is_some());
        target
    })
}

/// Caches the entry names of the last directory, which may have many hard links to one file.
#[derive(Default)]
struct ListingCache {
    directory: Option<PathBuf>,
    names: FingerprintSet,
}

impl ListingCache {
    /// Returns whether the parent of `path` lists its exact name, or `None` if listing fails.
    fn has_exact_name(&mut self, path: &Path) -> Option<bool> {
        let parent = path.parent()?;
        if self.directory.as_deref() != Some(parent) {
            self.names = fs::log_unless_missing(fingerprint_names(parent), "list", parent)?;
            self.directory = Some(parent.to_owned());
        }
        Some(self.names.contains(path.file_name()?))
    }
}

fn fingerprint_names(directory: &Path) -> io::Result<FingerprintSet> {
    let mut names = FingerprintSet::default();
    PathCursor::default().open_directory(directory)?.for_each_name(|name| names.insert(name))?;
    Ok(names)
}

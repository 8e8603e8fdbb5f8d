//! The mark phase of garbage collection: finds the objects that are still referenced.

use std::collections::HashSet;

use belljar_common::LogError;

use super::catalog::Catalog;
use crate::error::Result;
use crate::objects::{Blob, ObjectId, ObjectStore};
use crate::parallel;
use crate::progress::ProgressCounter;
use crate::tree::{Edit, ProjectState, Tree, TreeEntry};

pub struct ReachableSet<'a> {
    objects: &'a ObjectStore,
    /// Indexed by position in the object index.
    marks: Vec<bool>,
    /// The listings that have been traversed. `marks` cannot record this, because a file can have
    /// the same bytes as a listing.
    visited_listings: HashSet<Blob>,
    /// Whether a referenced object may be absent from the index.
    pub(super) may_have_missing_objects: bool,
}

impl<'a> ReachableSet<'a> {
    /// Marks the objects that the snapshots and the runs in `catalog` refer to.
    pub fn from_catalog(catalog: &Catalog, objects: &'a ObjectStore) -> Result<Self> {
        let mut reachable = Self {
            objects,
            marks: objects.with_index(|index| vec![false; index.len()])?,
            visited_listings: HashSet::new(),
            may_have_missing_objects: false,
        };
        for snapshot in &catalog.snapshots {
            reachable.mark_state(&snapshot.state)?;
        }
        for run in &catalog.runs {
            reachable.mark_blob(run.edits)?;
            for edit in objects.read_list::<Edit>(run.edits)? {
                for blob in edit?.blobs() {
                    reachable.mark_blob(blob)?;
                }
            }
        }
        Ok(reachable)
    }

    /// Marks the newest copy of every object, which requires no traversal.
    pub(super) fn from_all_objects(objects: &'a ObjectStore) -> Result<Self> {
        let marks = objects.with_index(|index| {
            let is_newest =
                |position| index.find_position(index.get_id(position)) == Some(position);
            (0..index.len()).map(is_newest).collect()
        })?;
        Ok(Self {
            objects,
            marks,
            visited_listings: HashSet::new(),
            may_have_missing_objects: true,
        })
    }

    pub(super) fn mark_state(&mut self, state: &ProjectState) -> Result<()> {
        let mut pending_listings = Vec::new();
        for tree in state.trees() {
            self.mark_tree(tree, &mut pending_listings)?;
        }
        while let Some(listing) = pending_listings.pop() {
            self.mark_blob(listing)?;
            for entry in self.objects.read_list::<TreeEntry>(listing)? {
                let (_, tree) = entry?;
                self.mark_tree(&tree, &mut pending_listings)?;
            }
        }
        Ok(())
    }

    fn mark_tree(&mut self, tree: &Tree, pending_listings: &mut Vec<Blob>) -> Result<()> {
        if let Some(content) = tree.node.content() {
            self.mark_blob(content)?;
        }
        if let Some(listing) = tree.listing
            && self.visited_listings.insert(listing)
        {
            pending_listings.push(listing);
        }
        Ok(())
    }

    fn mark_blob(&mut self, blob: Blob) -> Result<()> {
        let chunk_ids = self.objects.list_chunks(blob)?.map(|(id, _)| id);
        self.objects.with_index(|index| {
            for id in chunk_ids.chain([blob.id]) {
                match index.find_position(id) {
                    Some(position) => self.marks[position] = true,
                    None => self.may_have_missing_objects = true,
                }
            }
        })
    }

    /// A copy that was written after the mark phase counts as reachable.
    pub(super) fn contains_position(&self, position: usize) -> bool {
        self.marks.get(position).copied().unwrap_or(true)
    }

    pub(super) fn contains_id(&self, id: ObjectId) -> bool {
        let lookup = self.objects.with_index(|index| index.find_position(id));
        let position = lookup.log_error("load the object index").flatten();
        position.is_some_and(|position| self.contains_position(position))
    }

    /// Fails unless every reachable object is present and passes its checksum.
    pub fn verify_objects(&self, progress: &ProgressCounter) -> Result<()> {
        if self.may_have_missing_objects {
            return Err(self.objects.report_missing_object());
        }
        let positions: Vec<_> =
            (0..self.marks.len()).filter(|&position| self.contains_position(position)).collect();
        parallel::map_items(&positions, true, |&position| {
            let id = self.objects.with_index(|index| index.get_id(position))?;
            progress.add_bytes(self.objects.read_stored_bytes(id)?.len());
            Ok(())
        })?;
        Ok(())
    }
}

//! Garbage collection: frees unreachable objects, and merges small packs.

use std::ops::Range;

use belljar_common::LogError;

use super::cache::ScanCache;
use super::catalog::{Catalog, GcState};
use super::layout::StoreLayout;
use super::reachability::ReachableSet;
use super::slots::RunSlot;
use crate::diff;
use crate::error::Result;
use crate::objects::ObjectStore;
use crate::objects::pack::{self, PackInfo};
use crate::tree::ProjectState;

/// A collection is due when the added or removed bytes exceed half the store plus this many.
const GC_THRESHOLD_BYTES: u64 = 64 << 20;
/// A merge is due when the number of packs has grown by half plus this many.
const MERGE_THRESHOLD_PACKS: u64 = 48;
/// A sweep leaves up to this many small packs unmerged.
const MAX_UNMERGED_SMALL_PACKS: u64 = MERGE_THRESHOLD_PACKS / 4;
/// A pack is rewritten when more than `1 / MAX_GARBAGE_DIVISOR` of its size is garbage.
const MAX_GARBAGE_DIVISOR: u64 = 5;
/// While this many snapshots remain, deletions defer the collection until it may free
/// `1 / DEFERRED_GC_DIVISOR` of the store.
const MIN_SNAPSHOTS_TO_DEFER_GC: usize = 64;
const DEFERRED_GC_DIVISOR: u64 = 64;

impl Catalog {
    /// Removes a snapshot, and requests a collection unless it can be deferred. A collection reads
    /// every snapshot, so running one for each deletion would take quadratic time.
    pub fn remove_snapshot(&mut self, index: usize, objects: &ObjectStore) -> Result<()> {
        let removed_state = self.snapshots.remove(index).state;
        let freed_bytes = if self.snapshots.len() >= MIN_SNAPSHOTS_TO_DEFER_GC {
            self.estimate_freed_bytes(&removed_state, index, objects)
        } else {
            None
        };
        self.gc_state.add_removed_bytes(freed_bytes.unwrap_or(0));
        let store_bytes = sum_pack_sizes(&objects.list_packs()?);
        let threshold = GC_THRESHOLD_BYTES.min(store_bytes / DEFERRED_GC_DIVISOR);
        if freed_bytes.is_none() || self.gc_state.removed_bytes > threshold {
            self.gc_state.is_requested = true;
        }
        Ok(())
    }

    /// Compares the snapshot that was removed at `index` with its two neighbors.
    fn estimate_freed_bytes(
        &self,
        removed_state: &ProjectState,
        index: usize,
        objects: &ObjectStore,
    ) -> Option<u64> {
        let neighbors = self.snapshots.iter().skip(index.saturating_sub(1)).take(2);
        let estimates = neighbors.filter_map(|neighbor| {
            diff::count_unshared_bytes(objects, removed_state, &neighbor.state)
                .log_error("estimate the size of a deleted snapshot")
        });
        estimates.min()
    }

    /// Collects garbage or merges packs, if either is due. The thresholds grow with the store,
    /// which keeps the total cost linear.
    pub fn collect_garbage_if_due(
        &mut self,
        layout: &StoreLayout,
        objects: &ObjectStore,
    ) -> Result<()> {
        let packs = objects.list_packs()?;
        let gc_state = &self.gc_state;
        let added_bytes = sum_pack_sizes(&packs).saturating_sub(gc_state.pack_bytes);
        let byte_threshold = GC_THRESHOLD_BYTES + gc_state.pack_bytes / 2;
        if gc_state.is_requested || added_bytes.max(gc_state.removed_bytes) > byte_threshold {
            return self.collect_garbage(layout, objects);
        }
        let added_pack_count = (packs.len() as u64).saturating_sub(gc_state.pack_count);
        if added_pack_count > MERGE_THRESHOLD_PACKS + gc_state.pack_count / 2 {
            return self.merge_packs(layout, objects);
        }
        Ok(())
    }

    /// Deletes nothing unless the mark phase succeeds completely.
    pub fn collect_garbage(&mut self, layout: &StoreLayout, objects: &ObjectStore) -> Result<()> {
        let packs = mark_and_sweep(layout, objects, |cache| {
            let mut reachable = ReachableSet::from_catalog(self, objects)?;
            for (run, _) in RunSlot::list_open_runs(layout)? {
                reachable.mark_state(&run.initial_state)?;
            }
            reachable.mark_state(&cache.state)?;
            Ok(reachable)
        })?;
        let pack_bytes = sum_pack_sizes(&packs);
        tracing::info!(pack_count = packs.len(), pack_bytes, "collected garbage");
        self.gc_state =
            GcState { pack_count: packs.len() as u64, pack_bytes, ..GcState::default() };
        self.save(layout)?;
        layout.allocate_reserve();
        Ok(())
    }

    fn merge_packs(&mut self, layout: &StoreLayout, objects: &ObjectStore) -> Result<()> {
        let packs = mark_and_sweep(layout, objects, |_| ReachableSet::from_all_objects(objects))?;
        tracing::info!(pack_count = packs.len(), "merged small packs");
        self.gc_state.pack_count = packs.len() as u64;
        self.save(layout)
    }
}

/// Returns the packs that remain.
fn mark_and_sweep<'a>(
    layout: &StoreLayout,
    objects: &'a ObjectStore,
    mark_reachable: impl FnOnce(&ScanCache) -> Result<ReachableSet<'a>>,
) -> Result<Vec<PackInfo>> {
    objects.flush()?;
    objects.reset();
    let cache = ScanCache::open(layout, objects)?;
    let reachable = mark_reachable(&cache)?;
    pack::remove_temporary_files(objects.directory())?;
    let old_packs = objects.list_packs()?;
    let result = sweep_packs(objects, &old_packs, &reachable);
    if let Ok(new_packs) = &result
        && *new_packs != old_packs
        && !cache.is_empty()
    {
        cache
            .rewrite(objects, |blob| reachable.contains_id(blob.id))
            .log_error("rewrite the scan cache");
    }
    objects.reset();
    result
}

/// A pack whose reachable objects are to be copied.
struct RepackSource {
    number: u64,
    positions: Range<usize>,
}

/// Returns the packs that remain.
fn sweep_packs(
    objects: &ObjectStore,
    packs: &[PackInfo],
    reachable: &ReachableSet,
) -> Result<Vec<PackInfo>> {
    let mut sparse_packs = Vec::new();
    let mut small_packs = Vec::new();
    for &PackInfo { number, size, .. } in packs {
        let Some(positions) = objects.with_index(|index| index.find_pack_positions(number))? else {
            // A pack with a corrupt index is retained for manual recovery, while it may have the
            // only copy of an object.
            if !reachable.may_have_missing_objects {
                objects.remove_pack(number)?;
            }
            continue;
        };
        if !positions.clone().any(|position| reachable.contains_position(position)) {
            // These packs are removed first, because on a full disk that frees space for copying.
            objects.remove_pack(number)?;
            continue;
        }
        let garbage_bytes = count_garbage_bytes(objects, positions.clone(), reachable)?;
        let is_under_quarter_full = !pack::is_full(size * 4, positions.len() * 4);
        if garbage_bytes * MAX_GARBAGE_DIVISOR > size {
            sparse_packs.push(RepackSource { number, positions });
        } else if is_under_quarter_full {
            small_packs.push(RepackSource { number, positions });
        }
    }
    repack_objects(objects, sparse_packs, reachable)?;
    if small_packs.len() as u64 > MAX_UNMERGED_SMALL_PACKS {
        repack_objects(objects, small_packs, reachable)?;
    }
    objects.list_packs()
}

fn count_garbage_bytes(
    objects: &ObjectStore,
    positions: Range<usize>,
    reachable: &ReachableSet,
) -> Result<u64> {
    objects.with_index(|index| {
        positions
            .filter(|&position| !reachable.contains_position(position))
            .map(|position| index.get_extent(position).size_with_index_entry())
            .sum()
    })
}

/// Copies the reachable objects to new packs, and removes each source once its copies are durable.
fn repack_objects(
    objects: &ObjectStore,
    sources: Vec<RepackSource>,
    reachable: &ReachableSet,
) -> Result<()> {
    let mut copied_packs = Vec::new();
    let mut unflushed_bytes = 0;
    let mut sources = sources.into_iter().peekable();
    while let Some(source) = sources.next() {
        for position in source.positions.filter(|&position| reachable.contains_position(position)) {
            let (id, extent) =
                objects.with_index(|index| (index.get_id(position), index.get_extent(position)))?;
            objects.append_object(id, &objects.read_stored_bytes(id)?)?;
            unflushed_bytes += extent.size_with_index_entry();
        }
        copied_packs.push(source.number);
        if unflushed_bytes >= pack::FULL_PACK_BYTES / 2 || sources.peek().is_none() {
            objects.flush()?;
            unflushed_bytes = 0;
            for number in copied_packs.drain(..) {
                objects.remove_pack(number)?;
            }
        }
    }
    Ok(())
}

fn sum_pack_sizes(packs: &[PackInfo]) -> u64 {
    packs.iter().map(|pack| pack.size).sum()
}

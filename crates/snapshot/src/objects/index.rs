//! The in-memory index of all packs, which uses about 55 bytes for each object.

use std::ops::Range;
use std::path::Path;

use hashbrown::HashTable;

use super::id::ObjectId;
use super::pack::{self, Extent, PackInfo};
use crate::error::Result;

#[derive(Clone, Copy)]
pub struct ObjectLocation {
    pub pack_number: u64,
    pub extent: Extent,
}

/// Every copy of an object has a *position* in the index. Positions increase with the pack number.
#[derive(Default)]
pub struct ObjectIndex {
    /// Indexed by position.
    entries: Vec<(ObjectId, Extent)>,
    packs: Vec<IndexedPack>,
    /// The position of the newest copy of each object, which may supersede a corrupt copy.
    newest_positions: HashTable<u32>,
}

struct IndexedPack {
    number: u64,
    first_position: usize,
}

impl ObjectIndex {
    /// Skips each pack whose own index is corrupt.
    pub fn load(directory: &Path, packs: &[PackInfo]) -> Result<Self> {
        let mut index = Self::default();
        for pack in packs {
            let Some(entries) = pack::read_index(directory, *pack)? else {
                tracing::warn!(pack_number = pack.number, "skipping a pack with a corrupt index");
                continue;
            };
            index.start_pack(pack.number);
            index.entries.extend(entries);
        }
        index.newest_positions = HashTable::with_capacity(index.len());
        for position in 0..index.len() {
            index.set_newest_position(position);
        }
        Ok(index)
    }

    pub fn start_pack(&mut self, number: u64) {
        self.packs.push(IndexedPack { number, first_position: self.entries.len() });
    }

    /// Adds an entry to the most recently started pack.
    pub fn add_entry(&mut self, id: ObjectId, extent: Extent) {
        self.entries.push((id, extent));
        self.set_newest_position(self.entries.len() - 1);
    }

    fn set_newest_position(&mut self, position: usize) {
        let (id, _) = self.entries[position];
        let get_id = |position: &u32| self.entries[*position as usize].0;
        let table_entry = self.newest_positions.entry(
            id.table_hash(),
            |other| get_id(other) == id,
            |other| get_id(other).table_hash(),
        );
        table_entry.insert(position.try_into().expect("2^32 entries would not fit in memory"));
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// Returns the position of the newest copy of `id`.
    pub fn find_position(&self, id: ObjectId) -> Option<usize> {
        let has_id = |&position: &u32| self.entries[position as usize].0 == id;
        let &position = self.newest_positions.find(id.table_hash(), has_id)?;
        Some(position as usize)
    }

    /// Returns the location of the newest copy of `id`.
    pub fn find_location(&self, id: ObjectId) -> Option<ObjectLocation> {
        let position = self.find_position(id)?;
        let next_pack_index = self.packs.partition_point(|pack| pack.first_position <= position);
        let pack_number = self.packs[next_pack_index - 1].number;
        Some(ObjectLocation { pack_number, extent: self.get_extent(position) })
    }

    pub fn get_id(&self, position: usize) -> ObjectId {
        self.entries[position].0
    }

    pub fn get_extent(&self, position: usize) -> Extent {
        self.entries[position].1
    }

    /// Returns the positions of the objects in a pack, or `None` if the pack's index is corrupt.
    pub fn find_pack_positions(&self, pack_number: u64) -> Option<Range<usize>> {
        let pack_index = self.packs.binary_search_by_key(&pack_number, |pack| pack.number).ok()?;
        let end = self.packs.get(pack_index + 1).map_or(self.len(), |next| next.first_position);
        Some(self.packs[pack_index].first_position..end)
    }
}

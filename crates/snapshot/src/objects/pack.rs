//! Pack files: concatenated objects, followed by an index. A finished pack is immutable.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use belljar_common::fs::remove_file_best_effort;
use borsh::{BorshDeserialize, BorshSerialize};

use super::id::ObjectId;
use crate::error::{IoContext, Result};
use crate::{codec, fs, store_files};

/// A pack is finished once it has this size, which bounds how much garbage collection copies at a
/// time.
pub const FULL_PACK_BYTES: u64 = 32 << 20;
/// A pack is also finished at this object count, which bounds the memory needed for its index.
const FULL_PACK_OBJECTS: usize = 64 << 10;
const WRITE_BUFFER_BYTES: usize = 256 << 10;

const PACK_EXTENSION: &str = "pack";
const TEMPORARY_EXTENSION: &str = "draft";

pub fn is_full(size: u64, object_count: usize) -> bool {
    size >= FULL_PACK_BYTES || object_count >= FULL_PACK_OBJECTS
}

/// The byte range of an object in its pack, and the CRC-32 of those bytes.
#[derive(Clone, Copy, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct Extent {
    pub offset: u32,
    pub length: u32,
    pub checksum: u32,
}

impl Extent {
    /// The number of bytes that the object occupies in its pack, including its index entry.
    pub fn size_with_index_entry(self) -> u64 {
        u64::from(self.length) + size_of::<(ObjectId, Self)>() as u64
    }

    fn end_offset(self) -> u64 {
        u64::from(self.offset) + u64::from(self.length)
    }
}

/// The number and the file metadata of a pack.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, BorshSerialize, BorshDeserialize)]
pub struct PackInfo {
    pub number: u64,
    pub size: u64,
    pub mtime_ns: i64,
}

pub fn pack_path(directory: &Path, number: u64) -> PathBuf {
    directory.join(format!("{number}.{PACK_EXTENSION}"))
}

fn temporary_path(directory: &Path, number: u64) -> PathBuf {
    directory.join(format!("{number}.{TEMPORARY_EXTENSION}"))
}

/// Returns the packs in `directory`, oldest first.
pub fn list_packs(directory: &Path) -> Result<Vec<PackInfo>> {
    let mut packs = Vec::new();
    for number in store_files::list_numbered_files(directory, PACK_EXTENSION)? {
        let path = pack_path(directory, number);
        let metadata = path.metadata().context("read", &path)?;
        let mtime_ns = metadata.modified().map_or(0, fs::to_unix_ns);
        packs.push(PackInfo { number, size: metadata.len(), mtime_ns });
    }
    Ok(packs)
}

/// Removes the unfinished packs of killed commands.
pub fn remove_temporary_files(directory: &Path) -> Result<()> {
    for number in store_files::list_numbered_files(directory, TEMPORARY_EXTENSION)? {
        let path = temporary_path(directory, number);
        std::fs::remove_file(&path).context("remove", &path)?;
    }
    Ok(())
}

/// Returns `None` if the index of `pack` is corrupt.
pub fn read_index(directory: &Path, pack: PackInfo) -> Result<Option<Vec<(ObjectId, Extent)>>> {
    let path = pack_path(directory, pack.number);
    let file = File::open(&path).context("open", &path)?;
    let entries: Option<Vec<(ObjectId, Extent)>> =
        codec::read_trailer(&file, pack.size).context("read", &path)?;
    Ok(entries.filter(|entries| entries.iter().all(|(_, extent)| extent.end_offset() <= pack.size)))
}

/// Writes one pack to a temporary file. Dropping an unfinished writer removes that file.
pub struct PackWriter {
    temporary_path: PathBuf,
    file: BufWriter<File>,
    index_entries: Vec<(ObjectId, Extent)>,
    size: u32,
}

impl PackWriter {
    pub fn create(directory: &Path, number: u64) -> Result<Self> {
        let temporary_path = temporary_path(directory, number);
        let file = File::create(&temporary_path).context("create", &temporary_path)?;
        let file = BufWriter::with_capacity(WRITE_BUFFER_BYTES, file);
        Ok(Self { temporary_path, file, index_entries: Vec::new(), size: 0 })
    }

    pub fn append_object(&mut self, id: ObjectId, stored_bytes: &[u8]) -> Result<Extent> {
        let extent = self.write_object(stored_bytes).context("write", &self.temporary_path)?;
        self.index_entries.push((id, extent));
        Ok(extent)
    }

    fn write_object(&mut self, stored_bytes: &[u8]) -> io::Result<Extent> {
        let offset = self.size;
        let new_size =
            u32::try_from(offset as usize + stored_bytes.len()).map_err(io::Error::other)?;
        self.file.write_all(stored_bytes)?;
        self.size = new_size;
        Ok(Extent { offset, length: new_size - offset, checksum: crc32fast::hash(stored_bytes) })
    }

    pub fn is_full(&self) -> bool {
        is_full(self.size.into(), self.index_entries.len())
    }

    /// Writes the index, syncs the file and renames it. The caller must sync the directory.
    pub fn finish(mut self) -> Result<()> {
        self.write_index().context("write", &self.temporary_path)?;
        let final_path = self.temporary_path.with_extension(PACK_EXTENSION);
        std::fs::rename(&self.temporary_path, final_path).context("write", &self.temporary_path)
    }

    fn write_index(&mut self) -> io::Result<()> {
        self.file.write_all(&codec::encode_trailer(&self.index_entries)?)?;
        self.file.flush()?;
        self.file.get_ref().sync_all()
    }
}

impl Drop for PackWriter {
    fn drop(&mut self) {
        remove_file_best_effort(&self.temporary_path);
    }
}

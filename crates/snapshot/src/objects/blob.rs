//! Blobs: contents of any size. A blob is split into chunks, so that memory use is bounded and
//! several threads can process one file.

use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::Path;

use borsh::{BorshDeserialize, BorshSerialize};

use super::id::ObjectId;
use super::object_store::ObjectStore;
use crate::error::{Error, IoContext, Result};
use crate::progress::ProgressCounter;
use crate::{codec, fs, parallel};

const CHUNK_BYTES: usize = 1 << 20;
/// Verifying up to this many blobs is not worth starting a thread pool.
const MAX_BLOBS_VERIFIED_SERIALLY: usize = 16;

/// A reference to stored contents.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    BorshSerialize,
    BorshDeserialize,
    serde::Serialize,
    serde::Deserialize,
)]
pub struct Blob {
    pub size: u64,
    /// The id of the only chunk, or else of the concatenated ids of all chunks.
    pub id: ObjectId,
}

/// Returns the offset and the length of each chunk. Empty contents have one empty chunk.
fn split_into_chunks(size: u64) -> impl Iterator<Item = (u64, usize)> {
    (0..size.max(1)).step_by(CHUNK_BYTES).map(move |offset| {
        let remaining_bytes = usize::try_from(size - offset).unwrap_or(usize::MAX);
        (offset, remaining_bytes.min(CHUNK_BYTES))
    })
}

/// The destination of contents after they are hashed.
#[derive(Clone, Copy)]
pub enum BlobSink<'a> {
    /// Discards the contents, which are only being compared.
    HashOnly,
    /// Stores each object that the store does not have.
    Store(&'a ObjectStore),
    /// Like `Store`, but also verifies each existing object, and replaces a corrupt one.
    Repair(&'a ObjectStore),
}

impl BlobSink<'_> {
    pub fn write_bytes(self, bytes: &[u8]) -> Result<Blob> {
        if bytes.is_empty() {
            return self.write_chunk(bytes);
        }
        let mut chunks = Vec::new();
        for chunk_bytes in bytes.chunks(CHUNK_BYTES) {
            chunks.push(self.write_chunk(chunk_bytes)?);
        }
        self.combine_chunks(&chunks)
    }

    /// Writes the Borsh encoding of a list of `item_count` items, one page at a time.
    pub fn write_list(
        self,
        item_count: usize,
        pages: impl Iterator<Item = Result<Vec<impl BorshSerialize>>>,
    ) -> Result<Blob> {
        let item_count = u32::try_from(item_count).expect("2^32 items would not fit in memory");
        let mut buffer = codec::encode(&item_count);
        let mut chunks = Vec::new();
        for page in pages {
            for item in &page? {
                codec::encode_into(item, &mut buffer);
            }
            while buffer.len() > CHUNK_BYTES {
                chunks.push(self.write_chunk(&buffer[..CHUNK_BYTES])?);
                buffer.drain(..CHUNK_BYTES);
            }
        }
        chunks.push(self.write_chunk(&buffer)?);
        self.combine_chunks(&chunks)
    }

    /// Writes the first `size` bytes of `file`, or fewer if the file is truncated concurrently.
    pub fn write_file(
        self,
        file: &File,
        size: u64,
        path: &Path,
        progress: &ProgressCounter,
    ) -> Result<Blob> {
        let ranges: Vec<_> = split_into_chunks(size).collect();
        let mut chunks = parallel::map_items(&ranges, true, |&(offset, length)| {
            let bytes = fs::read_range(file, offset, length).context("read", path)?;
            progress.add_bytes(bytes.len());
            self.write_chunk(&bytes)
        })?;
        // Only the last chunk may be short, and only the first may be empty.
        if let Some(index) = chunks.iter().position(|chunk| chunk.size < CHUNK_BYTES as u64) {
            let keeps_short_chunk = index == 0 || chunks[index].size > 0;
            chunks.truncate(index + usize::from(keeps_short_chunk));
        }
        progress.add_file();
        self.combine_chunks(&chunks)
    }

    fn write_chunk(self, bytes: &[u8]) -> Result<Blob> {
        let id = ObjectId::from_contents(bytes);
        match self {
            Self::HashOnly => {}
            Self::Store(objects) => objects.insert_object(id, bytes, false)?,
            Self::Repair(objects) => objects.insert_object(id, bytes, true)?,
        }
        Ok(Blob { size: bytes.len() as u64, id })
    }

    fn combine_chunks(self, chunks: &[Blob]) -> Result<Blob> {
        if let [only_chunk] = chunks {
            return Ok(*only_chunk);
        }
        let chunk_ids: Vec<u8> = chunks.iter().flat_map(|chunk| chunk.id.0).collect();
        let size = chunks.iter().map(|chunk| chunk.size).sum();
        Ok(Blob { size, id: self.write_chunk(&chunk_ids)?.id })
    }
}

impl ObjectStore {
    /// Returns the id and the length of each chunk of `blob`.
    pub fn list_chunks(&self, blob: Blob) -> Result<impl Iterator<Item = (ObjectId, usize)>> {
        let ids = match usize::try_from(blob.size.div_ceil(CHUNK_BYTES as u64)) {
            Ok(0 | 1) => vec![blob.id],
            Ok(chunk_count) => {
                let list_size = chunk_count.saturating_mul(size_of::<ObjectId>());
                let id_bytes = self.read_object(blob.id, list_size)?;
                let (ids, _) = id_bytes.as_chunks();
                ids.iter().copied().map(ObjectId).collect()
            }
            Err(_) => return Err(self.report_missing_object()),
        };
        let lengths = split_into_chunks(blob.size).map(|(_, length)| length);
        Ok(ids.into_iter().zip(lengths))
    }

    /// Returns the contents of `blob`, one verified chunk at a time.
    pub fn read_chunks(&self, blob: Blob) -> Result<impl Iterator<Item = Result<Vec<u8>>>> {
        Ok(self.list_chunks(blob)?.map(|(id, length)| self.read_object(id, length)))
    }

    pub fn read_blob(&self, blob: Blob) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        for chunk in self.read_chunks(blob)? {
            bytes.append(&mut chunk?);
        }
        Ok(bytes)
    }

    /// Returns the items that [`BlobSink::write_list`] wrote. The caller must stop at the first
    /// error.
    pub fn read_list<T: BorshDeserialize>(
        &self,
        blob: Blob,
    ) -> Result<impl Iterator<Item = Result<T>>> {
        let mut reader =
            ChunkReader { chunks: self.read_chunks(blob)?, current_chunk: Cursor::default() };
        let convert_error = |error: io::Error| match error.downcast::<Error>() {
            Ok(read_error) => read_error,
            Err(_decode_error) => self.report_missing_object(),
        };
        let item_count = u32::deserialize_reader(&mut reader).map_err(convert_error)?;
        Ok((0..item_count).map(move |_| T::deserialize_reader(&mut reader).map_err(convert_error)))
    }

    /// Fails unless every chunk of `blobs` is present and passes its checksum.
    pub fn verify_blobs(&self, blobs: &[Blob], progress: &ProgressCounter) -> Result<()> {
        parallel::map_items(blobs, blobs.len() > MAX_BLOBS_VERIFIED_SERIALLY, |blob| {
            let chunks: Vec<_> = self.list_chunks(*blob)?.collect();
            parallel::map_items(&chunks, true, |&(id, length)| {
                self.read_stored_bytes(id)?;
                progress.add_bytes(length);
                Ok(())
            })?;
            progress.add_file();
            Ok(())
        })?;
        Ok(())
    }
}

/// Reads a sequence of chunks as one byte stream.
struct ChunkReader<I> {
    chunks: I,
    current_chunk: Cursor<Vec<u8>>,
}

impl<I: Iterator<Item = Result<Vec<u8>>>> Read for ChunkReader<I> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.current_chunk.position() == self.current_chunk.get_ref().len() as u64
            && let Some(chunk) = self.chunks.next()
        {
            self.current_chunk = Cursor::new(chunk.map_err(io::Error::other)?);
        }
        self.current_chunk.read(buffer)
    }
}

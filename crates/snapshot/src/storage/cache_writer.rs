//! Writes the pages of the next scan cache to a temporary file.

use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use belljar_common::LogError;
use belljar_common::fs::remove_file_best_effort;
use borsh::{BorshDeserialize, BorshSerialize};

use crate::fs;

const WRITE_BUFFER_BYTES: usize = 256 << 10;

/// The location of an encoded list of cache entries.
#[derive(Clone, Copy, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct CachePage {
    pub(super) offset: u64,
    pub(super) length: usize,
    pub(super) checksum: u32,
    /// Whether `offset` refers to the [`CacheWriter`] instead of the existing cache file.
    #[borsh(skip)]
    pub(super) is_new: bool,
}

impl CachePage {
    /// Checks the range first, so that a corrupt length cannot cause a large allocation.
    pub(super) fn read_from(self, file: &File, file_size: u64) -> io::Result<Vec<u8>> {
        let available_bytes = file_size.checked_sub(self.offset);
        if available_bytes.is_none_or(|available| available < self.length as u64) {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        fs::read_range(file, self.offset, self.length)
    }
}

/// Dropping the writer removes its temporary file.
pub struct CacheWriter {
    temporary_path: PathBuf,
    /// Created at the first flush.
    file: Option<File>,
    file_size: u64,
    /// The bytes that follow those in `file`.
    buffer: Vec<u8>,
    /// Set after a failed write. The scan still needs its pages, so they remain in `buffer`.
    has_failed: bool,
}

impl CacheWriter {
    pub fn new(temporary_path: PathBuf) -> Self {
        Self { temporary_path, file: None, file_size: 0, buffer: Vec::new(), has_failed: false }
    }

    /// Returns the offset of `bytes`.
    pub fn append_bytes(&mut self, bytes: &[u8]) -> u64 {
        if self.buffer.len() >= WRITE_BUFFER_BYTES && !self.has_failed {
            self.has_failed = self.flush_buffer().log_error("write the scan cache").is_none();
        }
        let offset = self.file_size + self.buffer.len() as u64;
        self.buffer.extend(bytes);
        offset
    }

    pub fn read_page(&self, page: CachePage) -> io::Result<Vec<u8>> {
        let Some(buffer_offset) = page.offset.checked_sub(self.file_size) else {
            let file = self.file.as_ref().ok_or(ErrorKind::NotFound)?;
            return page.read_from(file, self.file_size);
        };
        let start = usize::try_from(buffer_offset).map_err(io::Error::other)?;
        Ok(self.buffer[start..][..page.length].to_vec())
    }

    /// Fails if an earlier write has failed.
    pub fn check_writable(&self) -> io::Result<()> {
        if self.has_failed {
            return Err(io::Error::other("an earlier write failed"));
        }
        Ok(())
    }

    /// Writes the remaining bytes, and renames the temporary file to `path`.
    pub fn persist(mut self, path: &Path) -> io::Result<()> {
        self.check_writable()?;
        self.flush_buffer()?;
        std::fs::rename(&self.temporary_path, path)
    }

    fn flush_buffer(&mut self) -> io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            uncreated => uncreated.insert(create_temporary_file(&self.temporary_path)?),
        };
        file.write_all(&self.buffer)?;
        self.file_size += self.buffer.len() as u64;
        self.buffer.clear();
        Ok(())
    }
}

fn create_temporary_file(path: &Path) -> io::Result<File> {
    remove_file_best_effort(path);
    // Append mode is required, because on Windows a positioned read moves the file position.
    File::options().read(true).append(true).create_new(true).open(path)
}

impl Drop for CacheWriter {
    fn drop(&mut self) {
        if self.file.take().is_some() {
            remove_file_best_effort(&self.temporary_path);
        }
    }
}

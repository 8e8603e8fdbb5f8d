//! Reads and writes files that can hold tokens.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use belljar_common::IfFound;
use belljar_common::fs::{Durability, remove_file_best_effort, write_atomically};

const MAX_FILE_BYTES: u64 = 1 << 20;
/// Writers hold the sync lock, so one name suffices, and each finds what a killed writer left.
const TEMPORARY_FILE: &str = ".belljar-draft";

pub fn read_login_file(file: &File) -> io::Result<Vec<u8>> {
    let mut contents = Vec::new();
    if file.take(MAX_FILE_BYTES + 1).read_to_end(&mut contents)? as u64 > MAX_FILE_BYTES {
        return Err(io::Error::other("it is larger than 1 MiB"));
    }
    Ok(contents)
}

/// Returns `None` if `path` does not exist.
pub fn read_login_path(path: &Path) -> io::Result<Option<Vec<u8>>> {
    File::open(path).if_found()?.as_ref().map(read_login_file).transpose()
}

/// Atomically replaces `path` with a file that only its owner can read, and creates its parents.
pub fn write_private_file(path: &Path, contents: &[u8]) -> io::Result<()> {
    let directory = path.parent().unwrap_or(path);
    fs::create_dir_all(directory)?;
    write_atomically(path, &directory.join(TEMPORARY_FILE), contents, Durability::Synced)
}

/// Removes the temporary file that a killed [`write_private_file`] may have left in `directory`.
pub fn remove_temporary_file(directory: &Path) {
    remove_file_best_effort(&directory.join(TEMPORARY_FILE));
}

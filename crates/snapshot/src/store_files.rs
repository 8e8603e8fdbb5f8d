//! File operations inside the store directory, which is private and so is accessed by path.

use std::fs::File;
use std::path::Path;

use belljar_common::IfFound;

use crate::error::{Error, IoContext, Result};
use crate::fs;

/// Opens a file for reading and writing without truncating it. A missing file is created.
pub fn open_or_create(path: &Path) -> Result<File> {
    let mut options = File::options();
    options.read(true).write(true).create(true).truncate(false);
    options.open(path).context("open", path)
}

pub fn read_if_exists(path: &Path) -> Result<Option<Vec<u8>>> {
    std::fs::read(path).if_found().context("read", path)
}

/// Returns, in ascending order, each `N` for which `directory` has a file `N.{extension}`.
pub fn list_numbered_files(directory: &Path, extension: &str) -> Result<Vec<u64>> {
    let entries = match std::fs::read_dir(directory) {
        Err(error) if fs::is_missing(&error) => {
            return Err(Error::corrupt(directory, "the directory is missing"));
        }
        result => result.context("list", directory)?,
    };
    let mut numbers = Vec::new();
    for entry in entries {
        let name = entry.context("list", directory)?.file_name();
        if let Some((stem, entry_extension)) = name.to_str().and_then(|name| name.split_once('.'))
            && entry_extension == extension
            && let Ok(number) = stem.parse()
        {
            numbers.push(number);
        }
    }
    numbers.sort_unstable();
    Ok(numbers)
}

//! The memory limit and the corpus setup that all fuzz targets share.

use std::alloc::System;
use std::path::PathBuf;

const MAX_HEAP_BYTES: usize = 256 << 20;

/// Aborts the fuzzer if a parser allocates from a length that it has not validated.
#[global_allocator]
static ALLOCATOR: cap::Cap<System> = cap::Cap::new(System, MAX_HEAP_BYTES);

/// Writes `seeds` to the corpus directory, which is the last command-line argument.
///
/// Does nothing if that argument is not a directory, as when a single input is replayed.
pub fn write_seeds(seeds: Vec<Vec<u8>>) {
    let corpus_directory = PathBuf::from(std::env::args_os().last().unwrap_or_default());
    if !corpus_directory.is_dir() {
        return;
    }
    for (index, seed) in seeds.into_iter().enumerate() {
        std::fs::write(corpus_directory.join(format!("seed-{index}")), seed).unwrap();
    }
}

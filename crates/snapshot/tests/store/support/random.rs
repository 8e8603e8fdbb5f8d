//! Seeded random trees. There are few distinct names, so that a path often changes its type.

use std::ffi::OsString;
use std::fs;
use std::path::Path;

use fastrand::Rng;

use super::files::{make_writable, remove_tree};
use super::platform::{create_symlink, list_unusual_names, set_mode};

const PORTABLE_NAMES: [&str; 7] = ["a", "a.b", "b", ".env", "with space", "-dash", "日本語"];

/// Returns incompressible bytes.
pub fn generate_bytes(seed: u64, length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    Rng::with_seed(seed).fill(&mut bytes);
    bytes
}

/// Adds, replaces and deletes entries in `directory`, and in up to `depth` levels of
/// subdirectories.
pub fn mutate_tree(rng: &mut Rng, directory: &Path, depth: u32) {
    let names = [PORTABLE_NAMES.map(OsString::from).into(), list_unusual_names()].concat();
    for _ in 0..rng.u32(2..8) {
        let path = directory.join(rng.choice(&names).unwrap());
        let is_directory = path.symlink_metadata().is_ok_and(|metadata| metadata.is_dir());
        let descend_chance_in_ten = if is_directory { 7 } else { 4 };
        if depth > 0 && rng.u32(..10) < descend_chance_in_ten {
            mutate_subdirectory(rng, &path, depth - 1);
        } else {
            replace_entry(rng, &path);
        }
    }
}

fn mutate_subdirectory(rng: &mut Rng, path: &Path, depth: u32) {
    if path.symlink_metadata().is_ok_and(|metadata| !metadata.is_dir()) {
        remove_tree(path);
    }
    fs::create_dir_all(path).unwrap();
    set_mode(path, 0o755);
    mutate_tree(rng, path, depth);
    set_mode(path, rng.choice([0o755, 0o700, 0o555, 0o1777]).unwrap());
}

/// Replaces `path` with nothing, an empty directory, a symlink or a file.
fn replace_entry(rng: &mut Rng, path: &Path) {
    let metadata = path.symlink_metadata();
    let rewrites_in_place = metadata.as_ref().is_ok_and(fs::Metadata::is_file) && rng.bool();
    if rewrites_in_place {
        make_writable(path);
    } else if metadata.is_ok() {
        remove_tree(path);
    }
    match rng.u32(..8) {
        0 if !rewrites_in_place => {}
        1 if !rewrites_in_place => fs::create_dir(path).unwrap(),
        2 if !rewrites_in_place => {
            create_symlink(rng.choice(["a", "a/", "../b", "./nowhere//x"]).unwrap(), path);
        }
        _ => {
            fs::write(path, generate_contents(rng)).unwrap();
            set_mode(path, rng.choice([0o644, 0o600, 0o755, 0o444]).unwrap());
        }
    }
}

fn generate_contents(rng: &mut Rng) -> Vec<u8> {
    match rng.u32(..4) {
        0 => Vec::new(),
        1 => b"the same line\n".repeat(rng.usize(1..4) * 100),
        _ => generate_bytes(rng.u64(..), rng.usize(..5000)),
    }
}

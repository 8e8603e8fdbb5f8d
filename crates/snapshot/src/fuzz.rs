//! Invariants that must hold for arbitrary bytes in a store. `scripts/fuzz` searches for inputs
//! that violate them.
//!
//! A fuzzer cannot forge a hash or a checksum. Its input is therefore split into parts, and a
//! placeholder in a part expands to a valid reference to an earlier part. Nothing outside the
//! temporary store is read or written.

use std::ffi::OsStr;
use std::path::{Component, Path};

use borsh::BorshSerialize;

use crate::codec::{self, encode};
use crate::compressed_list::CompressedList;
use crate::error::Result;
use crate::objects::pack::{self, Extent};
use crate::objects::{Blob, BlobSink, ObjectStore};
use crate::options::Retention;
use crate::progress::{Phase, ProgressCounter};
use crate::run_info::{ChangeCounts, RunAction, RunId, RunStatus};
use crate::storage::{
    CachedDirectory, CachedEntry, Catalog, ReachableSet, RunRecord, ScanCache, SnapshotRecord,
    StoreLayout,
};
use crate::stored_path::{EntryName, StoredPath};
use crate::tree::{Edit, Node, ProjectState, Tree};
use crate::{compression, diff, git};

const PART_SEPARATOR: u8 = 0xfb;
/// Followed by the kind of reference and the index of the referenced part.
const PLACEHOLDER: u8 = 0xfe;
/// With more, directories that contain each other repeatedly make a valid but huge input.
const MAX_PLACEHOLDERS: usize = 20;

// The kinds of reference.
const BLOB_REFERENCE: u8 = 0;
const ID_REFERENCE: u8 = 1;
const EXTENT_REFERENCE: u8 = 2;
const PAGE_REFERENCE: u8 = 3;

// The first byte of the input selects the type of the last part.
const CATALOG_INPUT: u8 = 0;
const PACK_INPUT: u8 = 1;
const CACHE_INPUT: u8 = 2;
const INPUT_TYPE_COUNT: u8 = 3;

/// Bytes that are already encoded.
struct RawBytes<'a>(&'a [u8]);

impl BorshSerialize for RawBytes<'_> {
    fn serialize<W: std::io::Write>(&self, writer: &mut W) -> std::io::Result<()> {
        writer.write_all(self.0)
    }
}

/// Panics if `input` violates an invariant. An error is a valid result for a corrupt store.
pub fn check_input(input: &[u8]) {
    if let Err(error) = check_store(input) {
        tracing::trace!(%error, "the input was rejected");
    }
}

fn check_store(input: &[u8]) -> Result<()> {
    let Some((input_type, body)) = input.split_first() else { return Ok(()) };
    if body.iter().filter(|&&byte| byte == PLACEHOLDER).count() > MAX_PLACEHOLDERS {
        return Ok(());
    }
    let mut parts = Vec::new();
    for part in body.split(|&byte| byte == PART_SEPARATOR) {
        parts.push(expand_placeholders(part, &parts));
    }
    let last_part = parts.pop().unwrap();
    let directory = tempfile::tempdir().unwrap();
    let layout = StoreLayout { directory: directory.path().into() };
    std::fs::create_dir(layout.packs_directory()).unwrap();
    std::fs::create_dir(layout.slots_directory()).unwrap();
    match input_type % INPUT_TYPE_COUNT {
        CATALOG_INPUT => check_catalog(&layout, &parts, &last_part),
        PACK_INPUT => check_pack(&layout, &parts, &last_part),
        _ => check_cache(&layout, &parts, &last_part),
    }
}

fn expand_placeholders(mut part: &[u8], earlier_parts: &[Vec<u8>]) -> Vec<u8> {
    let mut bytes = Vec::new();
    loop {
        match part {
            [] => return bytes,
            [PLACEHOLDER, kind, index, rest @ ..] if usize::from(*index) < earlier_parts.len() => {
                bytes.extend(encode_reference(*kind, &earlier_parts[..=usize::from(*index)]));
                part = rest;
            }
            [byte, rest @ ..] => {
                bytes.push(*byte);
                part = rest;
            }
        }
    }
}

/// Encodes a reference to the last of `parts`, which are concatenated in one file.
fn encode_reference(kind: u8, parts: &[Vec<u8>]) -> Vec<u8> {
    let (part, earlier_parts) = parts.split_last().unwrap();
    let offset: usize = earlier_parts.iter().map(Vec::len).sum();
    let length = part.len();
    let checksum = crc32fast::hash(part);
    match kind {
        BLOB_REFERENCE => encode(&hash_blob(part)),
        ID_REFERENCE => encode(&hash_blob(part).id),
        EXTENT_REFERENCE => encode(&Extent {
            offset: offset.try_into().unwrap(),
            length: length.try_into().unwrap(),
            checksum,
        }),
        _ => encode(&(offset, length, checksum)),
    }
}

fn hash_blob(contents: &[u8]) -> Blob {
    BlobSink::HashOnly.write_bytes(contents).unwrap()
}

/// Each part is stored as a blob.
fn check_catalog(layout: &StoreLayout, parts: &[Vec<u8>], payload: &[u8]) -> Result<()> {
    std::fs::write(layout.catalog_path(), codec::encode_checksummed(&RawBytes(payload))).unwrap();
    let mut catalog = Catalog::load(layout)?;
    let objects = ObjectStore::new(layout.packs_directory());
    for part in parts {
        BlobSink::Store(&objects).write_bytes(part)?;
    }
    objects.flush()?;
    check_snapshot_diffs(&catalog, &objects)?;
    check_run_contents(&catalog, &objects)?;
    catalog.mark_undone(catalog.last_run_id);
    catalog.prune_runs(Retention::default());
    verify_store(&catalog, &objects)?;

    // A store that passes verification still passes after a deletion and a collection.
    if !catalog.snapshots.is_empty() {
        catalog.remove_snapshot(0, &objects).unwrap();
    }
    catalog.collect_garbage_if_due(layout, &objects).unwrap();
    verify_store(&catalog, &objects).unwrap();
    Ok(())
}

/// A diff has only paths inside the project, and is the inverse of the opposite diff.
fn check_snapshot_diffs(catalog: &Catalog, objects: &ObjectStore) -> Result<()> {
    let mut previous_state = ProjectState::default();
    for snapshot in &catalog.snapshots {
        let project_tree = snapshot.state.project_tree.clone();
        let state = ProjectState { project_tree, ..ProjectState::default() };
        let edits = diff::diff_states(objects, &previous_state, &state)?;
        assert!(edits.iter().all(|edit| has_only_normal_components(&edit.path)));
        if let Ok(opposite_edits) = diff::diff_states(objects, &state, &previous_state) {
            assert!(edits.iter().map(Edit::into_inverse).eq(opposite_edits.into_items()));
        }
        previous_state = state;
    }
    Ok(())
}

/// Every blob that can be read matches its hash.
fn check_run_contents(catalog: &Catalog, objects: &ObjectStore) -> Result<()> {
    for run in &catalog.runs {
        let edits: CompressedList<Edit> = objects.read_list(run.edits)?.collect::<Result<_>>()?;
        git::find_new_settings(objects, &edits, run.shared_git_directory.as_deref())?;
        for edit in edits.iter() {
            for blob in edit.blobs() {
                assert_eq!(hash_blob(&objects.read_blob(blob)?), blob);
            }
        }
    }
    Ok(())
}

fn verify_store(catalog: &Catalog, objects: &ObjectStore) -> Result<()> {
    let progress = ProgressCounter::new(None, Phase::Checking);
    ReachableSet::from_catalog(catalog, objects)?.verify_objects(&progress)
}

fn has_only_normal_components(path: &Path) -> bool {
    path.components().all(|component| matches!(component, Component::Normal(_)))
}

fn write_with_trailer(path: &Path, parts: &[Vec<u8>], payload: &[u8]) {
    let trailer = codec::encode_trailer(&RawBytes(payload)).unwrap();
    std::fs::write(path, [parts.concat(), trailer].concat()).unwrap();
}

/// The first part lists the blobs to read. Each read fails, or returns contents that match the
/// hash.
fn check_pack(layout: &StoreLayout, parts: &[Vec<u8>], index: &[u8]) -> Result<()> {
    write_with_trailer(&pack::pack_path(&layout.packs_directory(), 1), parts, index);
    let objects = ObjectStore::new(layout.packs_directory());
    let Some(blob_list) = parts.first() else { return Ok(()) };
    let (encoded_blobs, _) = blob_list.as_chunks::<{ size_of::<Blob>() }>();
    for encoded_blob in encoded_blobs {
        let blob: Blob = borsh::from_slice(encoded_blob).unwrap();
        assert_eq!(hash_blob(&objects.read_blob(blob)?), blob);
    }
    Ok(())
}

/// Readable cache entries have plain names, and survive a rewrite of the cache.
fn check_cache(layout: &StoreLayout, parts: &[Vec<u8>], table: &[u8]) -> Result<()> {
    write_with_trailer(&layout.cache_path(), parts, table);
    let objects = ObjectStore::new(layout.packs_directory());
    let read_root_pages = || {
        let cache = ScanCache::open(layout, &objects)?;
        let pages = cache.find_directory(Path::new("")).map_or(&[][..], |root| &root.pages);
        pages.iter().map(|page| cache.read_entries(*page)).collect::<Result<Vec<_>>>()
    };
    let pages = read_root_pages()?;
    assert!(pages.iter().flatten().all(|entry| has_only_normal_components(entry.name.as_ref())));
    // The rewrite fails if another directory has a corrupt page. The file is then unchanged.
    if let Err(error) = ScanCache::open(layout, &objects)?.rewrite(&objects, |_| true) {
        tracing::trace!(%error, "the cache was not rewritten");
    }
    assert!(read_root_pages().unwrap() == pages);
    Ok(())
}

/// Returns a small valid input of each type, produced by the real encoders.
pub fn generate_seeds() -> Vec<Vec<u8>> {
    let config = b"[core]\n\tpager = \"a b\" ; c\n[alias \"d\"] e = !f\\\ng".to_vec();
    let file = Node::File { mode: 0o644, content: hash_blob(&config) };
    let symlink = Node::Symlink { target: Path::new("../a").into(), is_directory_symlink: false };
    let inner_listing = encode_listing([("a", file.clone().into()), ("b", symlink.into())]);
    vec![
        generate_catalog_seed(config, file.clone(), &inner_listing),
        generate_pack_seed(),
        generate_cache_seed(file, &inner_listing),
    ]
}

fn generate_catalog_seed(config: Vec<u8>, config_node: Node, inner_listing: &[u8]) -> Vec<u8> {
    let outer_listing =
        encode_listing([("a", create_directory_tree(inner_listing)), ("c", Node::Excluded.into())]);
    let edit =
        Edit { path: Path::new(".git/config").into(), before: None, after: Some(config_node) };
    let edits = encode(&vec![edit]);
    let create_snapshot = |listing| SnapshotRecord {
        name: "a".into(),
        creation_time_ns: 1,
        file_count: 1,
        byte_count: 1,
        state: create_state(listing),
    };
    let catalog = encode(&Catalog {
        last_run_id: 2,
        snapshots: vec![create_snapshot(&outer_listing), create_snapshot(inner_listing)],
        runs: vec![
            create_run(1, RunAction::Command("a".into()), hash_blob(&edits)),
            create_run(2, RunAction::Undo(1), hash_blob(&edits)),
        ],
        ..Catalog::default()
    });
    encode_input(CATALOG_INPUT, &[config, inner_listing.to_vec(), outer_listing, edits, catalog])
}

fn generate_pack_seed() -> Vec<u8> {
    let contents = b"again and ".repeat(20);
    encode_pack_input(hash_blob(&contents), &compression::compress(&contents))
}

/// Encodes a pack that has `stored_bytes` under the id of `blob`, and a request for `blob`.
fn encode_pack_input(blob: Blob, stored_bytes: &[u8]) -> Vec<u8> {
    let mut parts = vec![encode(&blob), stored_bytes.to_vec()];
    let extent = encode_reference(EXTENT_REFERENCE, &parts);
    parts.push(encode(&vec![(blob.id, RawBytes(&extent))]));
    encode_input(PACK_INPUT, &parts)
}

fn generate_cache_seed(file: Node, listing: &[u8]) -> Vec<u8> {
    let mut parts = vec![encode(&vec![CachedEntry::without_stat("a".as_ref(), file.into())])];
    let page = borsh::from_slice(&encode_reference(PAGE_REFERENCE, &parts)).unwrap();
    let root = CachedDirectory {
        stat: None,
        has_cache_tag: false,
        listing: hash_blob(listing),
        pages: vec![page],
    };
    let pack_count = 0_u32;
    let directories = vec![(StoredPath::from(Path::new("")), root)];
    parts.push(encode(&(pack_count, create_state(listing), directories)));
    encode_input(CACHE_INPUT, &parts)
}

fn encode_listing(entries: [(&str, Tree); 2]) -> Vec<u8> {
    encode(&entries.map(|(name, tree)| (EntryName::from(OsStr::new(name)), tree)).to_vec())
}

fn create_directory_tree(listing: &[u8]) -> Tree {
    Tree { node: Node::Directory { mode: 0o755 }, listing: Some(hash_blob(listing)) }
}

fn create_state(listing: &[u8]) -> ProjectState {
    ProjectState { project_tree: Some(create_directory_tree(listing)), ..ProjectState::default() }
}

fn create_run(id: RunId, action: RunAction, edits: Blob) -> RunRecord {
    RunRecord {
        id,
        start_time_ns: 1,
        action,
        status: RunStatus::Exited(0),
        is_undone: false,
        counts: ChangeCounts::default(),
        byte_count: 1,
        shared_git_directory: None,
        edits,
    }
}

/// Joins `parts`, and replaces each reference to an earlier part with a placeholder.
fn encode_input(input_type: u8, parts: &[Vec<u8>]) -> Vec<u8> {
    let mut encoded_parts = parts.to_vec();
    for index in 0..parts.len() {
        for kind in [BLOB_REFERENCE, EXTENT_REFERENCE, PAGE_REFERENCE] {
            let reference = encode_reference(kind, &parts[..=index]);
            let placeholder = [PLACEHOLDER, kind, index.try_into().unwrap()];
            for part in &mut encoded_parts[index + 1..] {
                while let Some(offset) =
                    part.windows(reference.len()).position(|window| window == reference)
                {
                    part.splice(offset..offset + reference.len(), placeholder);
                }
            }
        }
    }
    [vec![input_type], encoded_parts.join(&PART_SEPARATOR)].concat()
}

#[cfg(test)]
mod tests {
    use std::assert_matches;

    use super::*;
    use crate::error::Error;

    #[test]
    fn seeds_are_valid_stores() {
        for seed in generate_seeds() {
            check_store(&seed).unwrap();
        }
    }

    #[test]
    fn huge_blob_size_is_reported_as_corruption_without_allocating() {
        for size in [1 << 40, 1 << 60, u64::MAX] {
            let result = check_store(&encode_pack_input(Blob { size, ..hash_blob(b"a") }, b"a"));
            assert_matches!(result, Err(Error::Corrupt { path, .. }) if path.ends_with("1.pack"));
        }
    }

    #[test]
    fn run_that_undoes_itself_is_marked_once() {
        let run = create_run(1, RunAction::Undo(1), hash_blob(b""));
        let mut catalog = Catalog { runs: vec![run], ..Catalog::default() };
        catalog.mark_undone(1);
        assert!(catalog.runs[0].is_undone);
    }
}

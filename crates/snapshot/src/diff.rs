//! Compares two project states.

use std::cmp::Ordering;
use std::path::Path;

use itertools::{EitherOrBoth, Itertools};

use crate::compressed_list::CompressedList;
use crate::error::Result;
use crate::objects::ObjectStore;
use crate::tree::{Edit, Node, ProjectState, Tree, TreeEntry};

/// Returns the edits from `old_state` to `new_state`, each directory before its entries.
///
/// Both states must have the same shared git directory.
pub fn diff_states(
    objects: &ObjectStore,
    old_state: &ProjectState,
    new_state: &ProjectState,
) -> Result<CompressedList<Edit>> {
    let mut edits = CompressedList::default();
    walk_differences(objects, old_state, new_state, &mut |path, trees| {
        let before = trees.old.map(|tree| &tree.node);
        let after = trees.new.map(|tree| &tree.node);
        if before.is_none_or(Node::is_ignored) && after.is_none_or(Node::is_ignored) {
            return false;
        }
        if before != after {
            edits.push(Edit { path: path.into(), before: before.cloned(), after: after.cloned() });
        }
        // Descendants that were not scanned must not be reported as added or deleted.
        !before.into_iter().chain(after).any(Node::has_unknown_descendants)
    })?;
    Ok(edits)
}

/// Returns the size of the files and listings that `state` has, and `other_state` does not have at
/// the same path.
pub fn count_unshared_bytes(
    objects: &ObjectStore,
    state: &ProjectState,
    other_state: &ProjectState,
) -> Result<u64> {
    let mut byte_count = 0_u64;
    walk_differences(objects, other_state, state, &mut |_, trees| {
        let Some(blob) = trees.new.and_then(|tree| tree.node.content().or(tree.listing)) else {
            return false;
        };
        byte_count = byte_count.saturating_add(blob.size);
        true
    })?;
    Ok(byte_count)
}

/// The trees that two states have at one path.
#[derive(Clone, Copy)]
struct TreePair<'a> {
    old: Option<&'a Tree>,
    new: Option<&'a Tree>,
}

impl TreePair<'_> {
    fn has_listing(self) -> bool {
        self.old.into_iter().chain(self.new).any(|tree| tree.listing.is_some())
    }
}

/// Called for each path whose trees differ. Returns whether to descend into the path.
type DifferenceVisitor<'a> = dyn FnMut(&Path, TreePair) -> bool + 'a;

fn walk_differences(
    objects: &ObjectStore,
    old_state: &ProjectState,
    new_state: &ProjectState,
    visit: &mut DifferenceVisitor,
) -> Result<()> {
    let project_trees =
        TreePair { old: old_state.project_tree.as_ref(), new: new_state.project_tree.as_ref() };
    walk_trees(objects, Path::new(""), project_trees, visit)?;
    if let Some(directory) = &new_state.shared_git_directory {
        let git_trees = TreePair {
            old: old_state.shared_git_tree.as_ref(),
            new: new_state.shared_git_tree.as_ref(),
        };
        walk_trees(objects, directory, git_trees, visit)?;
    }
    Ok(())
}

fn walk_trees(
    objects: &ObjectStore,
    root_path: &Path,
    root_trees: TreePair,
    visit: &mut DifferenceVisitor,
) -> Result<()> {
    if root_trees.old == root_trees.new || !visit(root_path, root_trees) {
        return Ok(());
    }
    let mut stack = vec![(root_path.to_owned(), join_entries(objects, root_trees)?)];
    while let Some((directory, entry_pairs)) = stack.last_mut() {
        let Some(entry_pair) = entry_pairs.next() else {
            stack.pop();
            continue;
        };
        let (old_entry, new_entry) = entry_pair.left_and_right();
        let old_entry = old_entry.transpose()?;
        let new_entry = new_entry.transpose()?;
        if old_entry == new_entry {
            continue;
        }
        let Some((name, _)) = old_entry.as_ref().or(new_entry.as_ref()) else { continue };
        let path = directory.join(&**name);
        let trees = TreePair {
            old: old_entry.as_ref().map(|(_, tree)| tree),
            new: new_entry.as_ref().map(|(_, tree)| tree),
        };
        if visit(&path, trees) && trees.has_listing() {
            stack.push((path, join_entries(objects, trees)?));
        }
    }
    Ok(())
}

/// Pairs the entries of two trees by name.
fn join_entries<'a>(
    objects: &'a ObjectStore,
    trees: TreePair,
) -> Result<impl Iterator<Item = EitherOrBoth<Result<TreeEntry>>> + use<'a>> {
    let old_entries = Tree::read_entries(trees.old, objects)?;
    let new_entries = Tree::read_entries(trees.new, objects)?;
    Ok(old_entries.merge_join_by(new_entries, compare_names))
}

/// An error compares as equal, so that the join yields it immediately.
fn compare_names(old_entry: &Result<TreeEntry>, new_entry: &Result<TreeEntry>) -> Ordering {
    match (old_entry, new_entry) {
        (Ok((old_name, _)), Ok((new_name, _))) => old_name.cmp(new_name),
        _ => Ordering::Equal,
    }
}

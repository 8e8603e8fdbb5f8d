//! Checks each requested edit against the file system, and returns the applicable edits and the
//! skipped paths.

use std::io;
use std::path::Path;

use borsh::{BorshDeserialize, BorshSerialize};

use super::inspect::ObservedNode;
use super::plan::RestorePlan;
use super::report::{SkippedEdit, SkippedEditReason};
use super::request::RestoreRequest;
use super::step::is_writable_mode;
use super::target_paths::{TargetPath, inspect_target_paths};
use crate::changes::ChangeList;
use crate::compressed_list::CompressedList;
use crate::config::StoreConfig;
use crate::error::Result;
use crate::fs::{DEFAULT_DIRECTORY_MODE, PathCursor};
use crate::session::StoreSession;
use crate::stored_path::StoredPath;
use crate::tree::{Edit, Node, is_directory};

/// The planned treatment of one target path.
#[derive(Clone, BorshSerialize, BorshDeserialize)]
struct EditDecision {
    path: StoredPath,
    depth: usize,
    current_node: Option<Node>,
    operation: PathOperation,
    /// Why the requested edit is skipped. The path may still need an operation so that its
    /// descendants can be modified.
    skip_reason: Option<SkippedEditReason>,
}

#[derive(Clone, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
enum PathOperation {
    Keep,
    Remove,
    Write(Node),
}

/// The planned operations on the entries of one directory.
#[derive(Clone, Copy, Default)]
struct EntryCounts {
    /// The number of entries that are written or removed.
    modified: usize,
    removed: usize,
}

impl StoreSession<'_> {
    pub fn create_plan(
        &self,
        mut request: RestoreRequest,
        requested_edits: impl Iterator<Item = Edit>,
    ) -> Result<RestorePlan> {
        self.objects.unload_index();
        let pending_mode_edits = std::mem::take(&mut request.pending_mode_edits);
        let targets = inspect_target_paths(self.config, requested_edits.chain(pending_mode_edits))?;
        let decisions = decide_top_down(self.config, &request, targets);
        let (steps, skipped) = finalize_bottom_up(self.config, decisions);
        tracing::debug!(
            action = ?request.action,
            step_count = steps.len(),
            skipped_count = skipped.len(),
            "created a plan"
        );
        Ok(RestorePlan {
            changes: ChangeList::new(steps, request.shared_git_directory.as_deref()),
            skipped,
            skipped_git_directories: request.skipped_git_directories.iter().cloned().collect(),
            git_settings: request.reverted_git_settings.clone(),
            request,
        })
    }
}

/// Decides on each path from its own state and from the decision on its parent.
fn decide_top_down(
    config: &StoreConfig,
    request: &RestoreRequest,
    targets: impl Iterator<Item = TargetPath>,
) -> CompressedList<EditDecision> {
    let mut decisions = CompressedList::default();
    // Indexed by depth: whether each ancestor will be a directory, or is absent and can be created.
    let mut can_have_entries = Vec::new();
    for TargetPath { edit, is_requested, depth, observed } in targets {
        can_have_entries.truncate(depth);
        let has_usable_parent = can_have_entries.last().copied().unwrap_or(true);
        let mut operation = PathOperation::Keep;
        let mut skip_reason = None;
        if is_requested && !observed.matches(edit.after.as_ref()) {
            skip_reason = find_skip_reason(config, request, &edit, &observed, has_usable_parent);
            if skip_reason.is_none() {
                operation = edit.after.map_or(PathOperation::Remove, PathOperation::Write);
            }
        }
        can_have_entries.push(match (&operation, &observed.node) {
            (PathOperation::Write(node), _) | (_, Some(node)) => is_directory(Some(node)),
            (_, None) => has_usable_parent,
        });
        let current_node = observed.node;
        decisions.push(EditDecision {
            path: edit.path,
            depth,
            current_node,
            operation,
            skip_reason,
        });
    }
    decisions
}

/// Returns why `edit` cannot be applied to a path whose current state differs from `edit.after`.
fn find_skip_reason(
    config: &StoreConfig,
    request: &RestoreRequest,
    edit: &Edit,
    observed: &ObservedNode,
    has_usable_parent: bool,
) -> Option<SkippedEditReason> {
    if config.is_excluded(&edit.path) {
        return Some(SkippedEditReason::Excluded);
    }
    if edit.after.as_ref().is_some_and(|node| !node.is_restorable()) {
        return Some(SkippedEditReason::NotSaved);
    }
    // An existing path is not replaced if either it or the state that was scanned is unsaveable.
    if let Some(current_node) = &observed.node {
        let mut nodes = [current_node].into_iter().chain(&edit.before);
        if let Some(reason) = nodes.find_map(classify_unsaveable_node) {
            return Some(reason);
        }
    }
    if request.preserves_later_edits() {
        if matches!(edit.before, Some(Node::Oversized { .. })) && edit.after.is_none() {
            return Some(SkippedEditReason::Oversized);
        }
        if !observed.matches(edit.before.as_ref()) && !is_partially_applied(request, edit, observed)
        {
            return Some(SkippedEditReason::EditedSince);
        }
    }
    if edit.after.is_some() && !has_usable_parent {
        return Some(SkippedEditReason::ParentNotDirectory);
    }
    None
}

fn classify_unsaveable_node(node: &Node) -> Option<SkippedEditReason> {
    match node {
        Node::Excluded | Node::Special | Node::TooDeep => Some(SkippedEditReason::Excluded),
        Node::Unreadable => Some(SkippedEditReason::Unreadable),
        _ => None,
    }
}

/// Returns whether `observed` is an intermediate state that an interrupted attempt could have left.
fn is_partially_applied(request: &RestoreRequest, edit: &Edit, observed: &ObservedNode) -> bool {
    let involves_directory =
        is_directory(edit.before.as_ref()) || is_directory(edit.after.as_ref());
    let is_intermediate_state =
        observed.node.is_none() || (involves_directory && is_directory(observed.node.as_ref()));
    is_intermediate_state && request.interrupted_paths.contains(&*edit.path)
}

/// Adjusts the decision on each directory to the decisions on its entries. Returns the steps and
/// the skipped edits, each directory before its entries.
fn finalize_bottom_up(
    config: &StoreConfig,
    decisions: CompressedList<EditDecision>,
) -> (CompressedList<Edit>, Vec<SkippedEdit>) {
    let mut reversed_steps = CompressedList::default();
    let mut skipped = Vec::new();
    let mut cursor = PathCursor::default();
    // The operations at each depth since the last decision at a lower depth.
    let mut counts_by_depth: Vec<EntryCounts> = Vec::new();
    for mut decision in decisions.into_items().rev() {
        let depth = decision.depth;
        let entry_counts = counts_by_depth.get(depth + 1).copied().unwrap_or_default();
        counts_by_depth.resize(depth + 1, EntryCounts::default());
        if decision.removes_directory() {
            let path = config.to_absolute(&decision.path);
            decision.skip_reason = check_directory_is_emptied(&mut cursor, &path, entry_counts);
            if decision.skip_reason.is_some() {
                decision.operation = PathOperation::Keep;
            }
        }
        if decision.operation == PathOperation::Keep && entry_counts.modified > 0 {
            decision.operation = get_parent_operation(decision.current_node.as_ref());
        }
        if let Some(reason) = decision.skip_reason {
            skipped.push(SkippedEdit::new(&decision.path, reason));
        }
        let after = match decision.operation {
            PathOperation::Keep => continue,
            PathOperation::Remove => None,
            PathOperation::Write(node) => Some(node),
        };
        counts_by_depth[depth].modified += 1;
        counts_by_depth[depth].removed += usize::from(after.is_none());
        reversed_steps.push(Edit { path: decision.path, before: decision.current_node, after });
    }
    skipped.reverse();
    (reversed_steps.into_items().rev().collect(), skipped)
}

impl EditDecision {
    fn removes_directory(&self) -> bool {
        let result_is_not_directory = match &self.operation {
            PathOperation::Keep => false,
            PathOperation::Remove => true,
            PathOperation::Write(node) => !is_directory(Some(node)),
        };
        result_is_not_directory && is_directory(self.current_node.as_ref())
    }
}

/// Returns why the directory cannot be removed, unless the plan removes all of its entries.
fn check_directory_is_emptied(
    cursor: &mut PathCursor,
    path: &Path,
    entry_counts: EntryCounts,
) -> Option<SkippedEditReason> {
    match count_entries(cursor, path) {
        Ok(count) if count == entry_counts.removed => None,
        Ok(_) => Some(SkippedEditReason::NotEmpty),
        Err(error) => {
            tracing::trace!(?path, %error, "cannot list a directory that is to be removed");
            Some(SkippedEditReason::Unreadable)
        }
    }
}

fn count_entries(cursor: &mut PathCursor, path: &Path) -> io::Result<usize> {
    let mut count = 0;
    cursor.open_directory(path)?.for_each_name(|_| count += 1)?;
    Ok(count)
}

/// Returns the operation that an otherwise unmodified path needs so that its entries can be
/// modified.
fn get_parent_operation(current_node: Option<&Node>) -> PathOperation {
    match current_node {
        None => PathOperation::Write(Node::Directory { mode: DEFAULT_DIRECTORY_MODE }),
        // For a step that changes nothing, the writer makes the directory writable temporarily.
        Some(&Node::Directory { mode }) if !is_writable_mode(mode) => {
            PathOperation::Write(Node::Directory { mode })
        }
        Some(_) => PathOperation::Keep,
    }
}

//! The public API for copying files to arbitrary paths on the host, as a run that can be undone.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::path::{Component, Path, PathBuf};

use crate::error::{Error, IoContext, Result};
use crate::fs::{self, PathCursor};
use crate::objects::BlobSink;
use crate::options::MAX_DEPTH;
use crate::parallel;
use crate::progress::Phase;
use crate::restore::{PathInspector, RestoreReport, RestoreRequest};
use crate::run_info::RunAction;
use crate::session::StoreSession;
use crate::store::Store;
use crate::tree::{Edit, Node};

/// The node that each absolute path is to have. `None` requests a deletion.
type RequestedNodes = BTreeMap<PathBuf, Option<Node>>;

impl Store {
    /// For each `(target, source)`, copies the source to the absolute path `target`, or deletes the
    /// tree at `target` if there is no source. The previous contents are saved first, and the
    /// operation is added to the history.
    ///
    /// A source is a file, a symlink, or a directory, of which only the mode is copied. Missing
    /// parents are created, and no symlink in a target's path is followed. A non-empty directory is
    /// replaced only if it is also listed without a source. The order of `operations` is
    /// irrelevant.
    ///
    /// The targets are durable when this call returns, so the caller may then delete the sources,
    /// except those of the paths in [`RestoreReport::skipped`].
    pub fn apply(&self, operations: &[(PathBuf, Option<PathBuf>)]) -> Result<RestoreReport> {
        let mut deletions = Vec::new();
        let mut copies = Vec::new();
        for (target, source) in operations {
            let target = normalize_target(target)?;
            match source {
                Some(source) => copies.push((target, source.as_path())),
                None => deletions.push(target),
            }
        }
        let session = self.begin_session()?;
        let mut requested_nodes = RequestedNodes::new();
        for target in deletions {
            request_recursive_delete(target, &mut requested_nodes)?;
        }
        requested_nodes.extend(save_sources(&session, &copies)?);
        session.objects.flush()?;

        let requested_edits = requested_nodes.into_iter().map(|(target, node)| Edit {
            path: self.config.to_edit_path(&target).into(),
            before: None,
            after: node,
        });
        let request =
            RestoreRequest::new(&session, RunAction::Apply, self.config.shared_git_directory())?;
        let plan = session.create_plan(request, requested_edits)?;
        session.execute_plan(plan)
    }
}

fn normalize_target(target: &Path) -> Result<PathBuf> {
    let has_parent_component =
        target.components().any(|component| component == Component::ParentDir);
    if has_parent_component || !target.is_absolute() || target.parent().is_none() {
        return Err(Error::invalid_path(
            target,
            "a target must be absolute, below the root directory, and without `..`",
        ));
    }
    Ok(target.components().collect())
}

/// Requests the deletion of `root` and its descendants. The planner later skips a directory that
/// cannot be listed.
fn request_recursive_delete(root: PathBuf, requested_nodes: &mut RequestedNodes) -> Result<()> {
    let mut cursor = PathCursor::default();
    let mut pending_paths = vec![(root, 0)];
    while let Some((path, depth)) = pending_paths.pop() {
        let listing = cursor.open_directory(&path).and_then(|directory| directory.list_names());
        if let Some(names) = fs::log_unless_missing(listing, "list", &path) {
            if depth > MAX_DEPTH {
                return Err(Error::TooDeep(path));
            }
            pending_paths.extend(names.iter().map(|name| (path.join(name), depth + 1)));
        }
        requested_nodes.insert(path, None);
    }
    Ok(())
}

/// Stores the source of each `(target, source)`, and returns each target with the stored node.
fn save_sources(
    session: &StoreSession,
    copies: &[(PathBuf, &Path)],
) -> Result<Vec<(PathBuf, Option<Node>)>> {
    let progress = session.config.start_progress(Phase::Saving);
    let inspector = PathInspector { sink: BlobSink::Repair(&session.objects), progress: &progress };
    parallel::map_in_batches(
        copies,
        |state: &mut (PathCursor, ParentResolver), (target, source)| {
            let (cursor, resolver) = state;
            let resolved_source = resolver.resolve_parent(source).context("read", source)?;
            let observed = inspector.inspect_path(cursor, &resolved_source, |_| true)?;
            if observed.node.is_none() {
                return Err(Error::io("read", source, ErrorKind::NotFound.into()));
            }
            Ok((target.clone(), observed.node))
        },
    )
}

/// Like [`fs::resolve_parent`], but caches the last parent, which most adjacent paths share.
#[derive(Default)]
struct ParentResolver {
    /// Empty until the first absolute path has been resolved.
    last_parent: PathBuf,
    resolved_parent: PathBuf,
}

impl ParentResolver {
    fn resolve_parent(&mut self, path: &Path) -> io::Result<PathBuf> {
        let absolute_parent = path.parent().filter(|_| path.is_absolute());
        let (Some(parent), Some(name)) = (absolute_parent, path.file_name()) else {
            return fs::resolve_parent(path);
        };
        if self.last_parent != parent {
            self.resolved_parent = fs::resolve_path(parent)?;
            self.last_parent = parent.to_owned();
        }
        Ok(self.resolved_parent.join(name))
    }
}

//! The public API for named snapshots.

use std::io::ErrorKind;
use std::path::{Component, Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::change_set::ChangeSet;
use crate::compressed_list::CompressedList;
use crate::config::StoreConfig;
use crate::error::{Error, IoContext, Result};
use crate::fs::{self, PathCursor};
use crate::objects::BlobSink;
use crate::progress::Phase;
use crate::restore::{PathInspector, RestorePlan, RestoreRequest};
use crate::run_info::RunAction;
use crate::scan::{ScanMode, SkippedPath};
use crate::session::StoreSession;
use crate::storage::{Catalog, ScanCache, SnapshotRecord};
use crate::store::Store;
use crate::tree::{Edit, Node, ProjectState, is_directory};
use crate::{diff, git};

const MAX_NAME_CHARS: usize = 100;
const NAME_PUNCTUATION: &str = "._-+@:";

/// A named snapshot.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SnapshotInfo {
    /// The name of the snapshot.
    pub name: String,
    /// The creation time.
    pub created: SystemTime,
    /// The number of regular files.
    pub file_count: u64,
    /// The total uncompressed size of the regular files.
    pub byte_count: u64,
}

impl SnapshotInfo {
    fn from_record(record: &SnapshotRecord) -> Self {
        Self {
            name: record.name.clone(),
            created: fs::from_unix_ns(record.creation_time_ns),
            file_count: record.file_count,
            byte_count: record.byte_count,
        }
    }
}

/// The result of [`Store::create_snapshot`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CreatedSnapshot {
    /// The new snapshot.
    pub snapshot: SnapshotInfo,
    /// The paths that could not be read.
    pub skipped: Vec<SkippedPath>,
}

/// The options of [`Store::plan_restore`].
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RestoreOptions {
    /// The paths to restore, relative to the project or absolute within it. Empty selects all
    /// paths.
    #[serde(with = "belljar_common::serde_path")]
    pub paths: Vec<PathBuf>,
    /// Whether to restore git directories that are still valid repositories.
    pub include_git: bool,
    /// A directory to restore into instead of the project. Its other files are not deleted, and a
    /// shared git directory is not restored.
    #[serde(with = "belljar_common::serde_path")]
    pub destination: Option<PathBuf>,
}

impl Store {
    /// Creates a snapshot, which is durable when this call returns.
    pub fn create_snapshot(&self, name: &str) -> Result<CreatedSnapshot> {
        validate_name(name)?;
        let project = &self.config.project;
        PathCursor::default().open_directory(project).context("read", project)?;
        let session = self.begin_session()?;
        let mut catalog = session.load_catalog()?;
        if catalog.find_snapshot_index(name).is_some() {
            return Err(Error::SnapshotExists(name.to_owned()));
        }
        let scan = session.scan_project(ScanMode::Snapshot)?;
        if !is_directory(scan.state.project_tree.as_ref().map(|tree| &tree.node)) {
            return Err(Error::io("read", project, ErrorKind::NotFound.into()));
        }
        let record = SnapshotRecord {
            name: name.to_owned(),
            creation_time_ns: fs::current_time_ns(),
            file_count: scan.file_count,
            byte_count: scan.byte_count,
            state: scan.state,
        };
        let snapshot = SnapshotInfo::from_record(&record);
        catalog.snapshots.push(record);
        session.commit_catalog(&catalog)?;
        tracing::info!(name, "created a snapshot");
        session.collect_garbage_if_due();
        Ok(CreatedSnapshot { snapshot, skipped: scan.skipped })
    }

    /// Returns the named snapshots, oldest first.
    pub fn list_snapshots(&self) -> Result<Vec<SnapshotInfo>> {
        let Some(session) = self.begin_session_if_exists()? else { return Ok(Vec::new()) };
        Ok(session.load_catalog()?.snapshots.iter().map(SnapshotInfo::from_record).collect())
    }

    /// Deletes a snapshot, and frees the objects that only this snapshot referred to.
    pub fn delete_snapshot(&self, name: &str) -> Result<()> {
        validate_name(name)?;
        let Some(session) = self.begin_session_if_exists()? else {
            return Err(Error::SnapshotNotFound(name.to_owned()));
        };
        let mut catalog = session.load_catalog()?;
        let Some(index) = catalog.find_snapshot_index(name) else {
            // An earlier deletion of this snapshot may have been killed before its collection.
            session.collect_garbage_if_due();
            return Err(Error::SnapshotNotFound(name.to_owned()));
        };
        catalog.remove_snapshot(index, &session.objects)?;
        commit_using_reserve(&session, &mut catalog)?;
        tracing::info!(name, "deleted a snapshot");
        session.collect_garbage_if_due();
        Ok(())
    }

    /// Returns the changes from a snapshot to the current state of the project.
    pub fn diff_snapshot(&self, name: &str) -> Result<ChangeSet> {
        let (session, saved_state) = self.open_snapshot(name)?;
        let (_, edits) = session.scan_changes(&saved_state, ScanMode::Comparison)?;
        let progress = self.config.start_progress(Phase::Checking);
        let inspector = PathInspector { sink: BlobSink::HashOnly, progress: &progress };
        let checked_edits =
            edits.into_items().map(|edit| compare_oversized_file(&self.config, &inspector, edit));
        itertools::process_results(checked_edits, |edits| {
            ChangeSet::new(self, &session, edits, saved_state.shared_git_directory.as_deref())
        })?
    }

    /// Computes the edits that restore a snapshot, without modifying the project.
    pub fn plan_restore(&self, name: &str, options: &RestoreOptions) -> Result<RestorePlan> {
        let (session, saved_state) = self.open_snapshot(name)?;
        let destination = resolve_destination(&self.config, options.destination.as_deref())?;
        let (current_state, edits) = if destination.is_some() {
            // The empty state has no shared git directory, so none is compared.
            let empty_state = ProjectState::default();
            let edits = diff::diff_states(&session.objects, &saved_state, &empty_state)?;
            (empty_state, edits)
        } else {
            let (scan, edits) = session.scan_changes(&saved_state, ScanMode::Comparison)?;
            (scan.state, edits)
        };
        let selected_paths =
            resolve_selected_paths(&session, name, &options.paths, [&saved_state, &current_state])?;

        let mut requested_edits = CompressedList::default();
        for edit in edits.into_items().map(Edit::into_inverse) {
            if !selected_paths.is_empty() && !is_selected(&edit, &selected_paths) {
                continue;
            }
            match &destination {
                None => requested_edits.push(edit),
                // An existing destination keeps its own mode.
                Some(directory) if edit.path.is_empty() && directory.is_dir() => {}
                Some(directory) => {
                    requested_edits.push(relocate_edit(&self.config, edit, directory));
                }
            }
        }

        let shared_git_directory = current_state.shared_git_directory.as_deref();
        let action = RunAction::Restore(name.to_owned());
        let mut request = RestoreRequest::new(&session, action, shared_git_directory)?;
        if !options.include_git {
            let broken_repositories =
                git::find_broken_repositories(&self.config, &requested_edits, shared_git_directory);
            request.filter_git_edits(&mut requested_edits, &broken_repositories);
        }
        session.create_plan(request, requested_edits.into_items())
    }

    fn open_snapshot(&self, name: &str) -> Result<(StoreSession<'_>, ProjectState)> {
        validate_name(name)?;
        if !self.is_created() {
            return Err(Error::SnapshotNotFound(name.to_owned()));
        }
        let session = self.begin_session()?;
        let state = session.load_catalog()?.get_snapshot(name)?.state.clone();
        Ok((session, state))
    }
}

fn validate_name(name: &str) -> Result<()> {
    let is_permitted =
        |character: char| character.is_alphanumeric() || NAME_PUNCTUATION.contains(character);
    let has_valid_length = (1..=MAX_NAME_CHARS).contains(&name.chars().count());
    if !has_valid_length || name.starts_with(['.', '-']) || !name.chars().all(is_permitted) {
        return Err(Error::InvalidName(name.to_owned()));
    }
    Ok(())
}

/// Commits `catalog`. On a full disk, removes the reserve file and the scan cache, and retries.
fn commit_using_reserve(session: &StoreSession, catalog: &mut Catalog) -> Result<()> {
    match session.commit_catalog(catalog) {
        Err(Error::DiskFull(path)) => {
            tracing::warn!(?path, "the disk is full; releasing the reserved space");
            catalog.gc_state.is_requested = true;
            session.config.layout.release_reserve();
            ScanCache::remove_file(&session.config.layout);
            session.commit_catalog(catalog)
        }
        result => result,
    }
}

/// Hashes an oversized file that has the same size as in the snapshot, because only its mtime may
/// have changed. If the contents match, the returned edit is not a change.
fn compare_oversized_file(
    config: &StoreConfig,
    inspector: &PathInspector,
    mut edit: Edit,
) -> Result<Edit> {
    if let Some(Node::File { content, .. }) = edit.before
        && let Some(Node::Oversized { .. }) = edit.after
    {
        let path = config.to_absolute(&edit.path);
        let observed = inspector
            .inspect_path(&mut PathCursor::default(), &path, |size| size == content.size)?;
        if observed.node == edit.before {
            edit.after = observed.node;
        }
    }
    Ok(edit)
}

/// Returns `None` if the restore targets the project itself.
fn resolve_destination(
    config: &StoreConfig,
    destination: Option<&Path>,
) -> Result<Option<PathBuf>> {
    let Some(destination) = destination else { return Ok(None) };
    let directory = fs::resolve_path(destination).context("resolve", destination)?;
    if directory.parent().is_none() {
        return Err(Error::project_is_root(&directory));
    }
    Ok((directory != config.project).then_some(directory))
}

fn relocate_edit(config: &StoreConfig, edit: Edit, destination: &Path) -> Edit {
    // Collecting the components removes the trailing separator that joining an empty path adds.
    let absolute_path: PathBuf = destination.join(&*edit.path).components().collect();
    Edit { path: config.to_edit_path(&absolute_path).into(), ..edit }
}

/// Normalizes the paths of a partial restore. Each path must exist in one of `states`.
fn resolve_selected_paths(
    session: &StoreSession,
    snapshot_name: &str,
    paths: &[PathBuf],
    states: [&ProjectState; 2],
) -> Result<Vec<PathBuf>> {
    let resolve_path = |argument: &PathBuf| {
        let path = normalize_project_path(session.config, argument)?;
        for tree in states.iter().filter_map(|state| state.project_tree.as_ref()) {
            if tree.find_subtree(&session.objects, &path)?.is_some() {
                return Ok(path);
            }
        }
        Err(Error::PathNotFound { snapshot: snapshot_name.to_owned(), path })
    };
    paths.iter().map(resolve_path).collect()
}

/// Makes `path` relative to the project, and resolves `.` and `..` lexically.
fn normalize_project_path(config: &StoreConfig, path: &Path) -> Result<PathBuf> {
    let mut normalized = PathBuf::new();
    for component in config.to_edit_path(path).components() {
        match component {
            Component::Normal(name) => normalized.push(name),
            Component::CurDir => {}
            Component::ParentDir if normalized.pop() => {}
            _ => return Err(Error::invalid_path(path, "the path is outside the project")),
        }
    }
    Ok(normalized)
}

/// A selected path includes its descendants, and those of its ancestors that have to be created.
fn is_selected(edit: &Edit, selected_paths: &[PathBuf]) -> bool {
    let path: &Path = &edit.path;
    let creates_directory =
        is_directory(edit.after.as_ref()) && !is_directory(edit.before.as_ref());
    let includes_path = |selected: &PathBuf| {
        path.starts_with(selected) || (creates_directory && selected.starts_with(path))
    };
    path.is_relative() && selected_paths.iter().any(includes_path)
}

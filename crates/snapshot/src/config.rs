//! The resolved paths and the options of one store.

use std::path::{Path, PathBuf};

use itertools::Itertools;

use crate::compressed_list::CompressedList;
use crate::error::{Error, IoContext, Result};
use crate::fs;
use crate::options::StoreOptions;
use crate::progress::{Phase, ProgressCounter};
use crate::storage::StoreLayout;
use crate::tree::Edit;

pub struct StoreConfig {
    pub layout: StoreLayout,
    pub project: PathBuf,
    /// In the form that [`Self::to_edit_path`] returns. Includes the store directory.
    pub excluded_paths: Vec<PathBuf>,
    pub options: StoreOptions,
}

impl StoreConfig {
    pub fn resolve(directory: &Path, project: &Path, mut options: StoreOptions) -> Result<Self> {
        let directory = fs::resolve_path(directory).context("resolve", directory)?;
        let layout = StoreLayout { directory };
        layout.check_format()?;
        let project = resolve_parent(project)?;
        if project.parent().is_none() {
            return Err(Error::project_is_root(&project));
        }
        if project.starts_with(&layout.directory) {
            return Err(Error::invalid_path(
                &project,
                "the project is inside its own snapshot store",
            ));
        }
        if let Some(directory) = &options.shared_git_directory {
            let directory = resolve_parent(directory)?;
            let is_outside_project = !directory.starts_with(&project);
            options.shared_git_directory = is_outside_project.then_some(directory);
        }
        let mut excluded_paths = Vec::new();
        for path in options.excluded_paths.iter().chain([&layout.directory]) {
            let absolute_path = resolve_parent(&project.join(path))?;
            excluded_paths.push(absolute_path.trim_prefix(&project).to_owned());
        }
        Ok(Self { layout, project, excluded_paths, options })
    }

    /// Converts the path of an [`Edit`] to an absolute path.
    pub fn to_absolute(&self, edit_path: &Path) -> PathBuf {
        if edit_path.is_empty() { self.project.clone() } else { self.project.join(edit_path) }
    }

    /// Converts an absolute path to the form in an [`Edit`].
    pub fn to_edit_path<'a>(&self, absolute_path: &'a Path) -> &'a Path {
        absolute_path.trim_prefix(&self.project)
    }

    pub fn shared_git_directory(&self) -> Option<&Path> {
        self.options.shared_git_directory.as_deref()
    }

    /// Returns whether `edit_path` is in the store directory or in an excluded path.
    pub fn is_excluded(&self, edit_path: &Path) -> bool {
        let contains_path =
            |excluded: &PathBuf| !excluded.is_empty() && edit_path.starts_with(excluded);
        self.to_absolute(edit_path).starts_with(&self.layout.directory)
            || self.excluded_paths.iter().any(contains_path)
    }

    pub fn start_progress(&self, phase: Phase) -> ProgressCounter<'_> {
        ProgressCounter::new(self.options.on_progress.as_ref(), phase)
    }

    /// Calls [`StoreOptions::gain_access`] for paths that could not be read. Returns whether to
    /// retry.
    pub fn request_access(&self, mut absolute_paths: impl Iterator<Item = PathBuf>) -> bool {
        let Some(gain_access) = self.options.gain_access else { return false };
        let Some(path) = absolute_paths.find(|path| gain_access(path)) else { return false };
        tracing::debug!(?path, "gained access to an unreadable path");
        true
    }

    /// Sorts `edits` by absolute path, and yields the first edit of each path with that path.
    ///
    /// The input consists of a few sorted segments, such as the edits of the project and those of
    /// the shared git directory, so this is a merge.
    pub fn sort_edits(
        &self,
        edits: impl Iterator<Item = Edit>,
    ) -> impl Iterator<Item = (PathBuf, Edit)> {
        let mut segments = Vec::new();
        let mut current_segment = CompressedList::default();
        let mut previous_path = PathBuf::new();
        for edit in edits {
            let path = self.to_absolute(&edit.path);
            if path < previous_path {
                segments.push(std::mem::take(&mut current_segment));
            }
            current_segment.push(edit);
            previous_path = path;
        }
        segments.push(current_segment);

        // The segment index in the sort key makes the merge stable.
        let keyed_segments = segments.into_iter().enumerate().map(move |(index, segment)| {
            segment.into_items().map(move |edit| ((self.to_absolute(&edit.path), index), edit))
        });
        keyed_segments
            .kmerge_by(|left, right| left.0 < right.0)
            .map(|((path, _), edit)| (path, edit))
            .dedup_by(|(left_path, _), (right_path, _)| left_path == right_path)
    }
}

fn resolve_parent(path: &Path) -> Result<PathBuf> {
    fs::resolve_parent(path).context("resolve", path)
}

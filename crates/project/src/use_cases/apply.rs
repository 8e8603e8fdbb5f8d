//! Moves changes from a box to the host.

use std::collections::HashSet;
use std::fs::File;
use std::path::{Path, PathBuf};

use belljar_common::Result;
use belljar_policy::HostEnvironment;
use belljar_sandbox::{DiscardDepth, Overlay, OverlayChange, list_overlay_changes};

use super::context::{ProjectContext, build_no_change_error, lock_if_exists};
use super::store::ProjectStore;
use crate::results::{ApplyOptions, ApplyReport};

/// An apply that has not been executed. No command can start in the box while this exists.
pub struct ApplyPlan<'a> {
    host: &'a HostEnvironment,
    options: ApplyOptions,
    store: ProjectStore,
    overlay: Box<dyn Overlay>,
    selection: Selection,
    _lock: Option<File>,
}

impl ProjectContext {
    /// Locks the box, and determines which of its changes can be applied.
    pub fn plan_apply(&self, options: ApplyOptions) -> Result<ApplyPlan<'_>> {
        let store = self.open_store()?;
        let overlay = self.open_overlay();
        let lock = lock_if_exists(&*overlay)?;
        let selection = Selection::read(&self.host, &*overlay, &options)?;
        Ok(ApplyPlan { host: &self.host, options, store, overlay, selection, _lock: lock })
    }
}

impl ApplyPlan<'_> {
    /// Returns the changes that [`Self::execute`] will apply.
    pub fn changes(&self) -> &[OverlayChange] {
        &self.selection.applicable
    }

    /// Compares the box with the host again, as is needed after a prompt. Adds no path to
    /// [`Self::changes`].
    pub fn refresh(&mut self) -> Result<()> {
        let mut selection = Selection::read(self.host, &*self.overlay, &self.options)?;
        let planned_paths: HashSet<_> = self.changes().iter().map(|change| &change.path).collect();
        selection.applicable.retain(|change| planned_paths.contains(&change.path));
        self.selection = selection;
        Ok(())
    }

    /// Writes the changes to the host, after saving what they replace, and removes them from the box.
    pub fn execute(self) -> Result<ApplyReport> {
        let Selection { applicable, deletions, conflicts } = self.selection;
        tracing::info!(count = applicable.len(), conflicts = conflicts.len(), "applying changes");
        let report = self.store.call(|store| store.apply(&list_operations(&applicable)))?;

        // A skipped path stays in the box, and so do the directories that contain it.
        let skipped_paths: Vec<_> =
            report.skipped.iter().map(|edit| self.host.project.join(&edit.path)).collect();
        let kept_paths: HashSet<&Path> =
            skipped_paths.iter().flat_map(|path| path.ancestors()).collect();
        let mut applied_paths: Vec<_> = applicable.into_iter().map(|change| change.path).collect();
        applied_paths.retain(|path| !kept_paths.contains(path.as_path()));
        self.overlay.discard_paths(&applied_paths, DiscardDepth::Entry)?;

        Ok(ApplyReport { edits: report.into(), deletions, conflicts })
    }
}

/// The selected changes of a box, each list sorted by path.
#[derive(Default)]
struct Selection {
    applicable: Vec<OverlayChange>,
    deletions: Vec<OverlayChange>,
    conflicts: Vec<OverlayChange>,
}

impl Selection {
    fn read(host: &HostEnvironment, overlay: &dyn Overlay, options: &ApplyOptions) -> Result<Self> {
        let mut changes = list_overlay_changes(overlay)?;
        if !options.paths.is_empty() {
            retain_selected(host, &mut changes, &options.paths)?;
        }
        Ok(Self::classify(changes, options.include_deletions))
    }

    fn classify(changes: Vec<OverlayChange>, include_deletions: bool) -> Self {
        let mut selection = Self::default();
        for change in changes {
            let last_conflict = selection.conflicts.last();
            if change.is_deletion && !include_deletions {
                selection.deletions.push(change);
            } else if change.is_new
                && last_conflict.is_some_and(|conflict| change.path.starts_with(&conflict.path))
            {
                // The conflict of the enclosing directory covers this path.
            } else if change.is_outdated {
                selection.conflicts.push(change);
            } else {
                selection.applicable.push(change);
            }
        }
        selection
    }
}

/// Keeps the sorted `changes` that are at or below `paths`. Fails if one of `paths` has none.
fn retain_selected(
    host: &HostEnvironment,
    changes: &mut Vec<OverlayChange>,
    paths: &[PathBuf],
) -> Result<()> {
    let mut roots = HashSet::new();
    for path in paths {
        let root = host.resolve_path(path);
        let first_change = changes.get(changes.partition_point(|change| change.path < root));
        if !first_change.is_some_and(|change| change.path.starts_with(&root)) {
            return Err(build_no_change_error(path));
        }
        roots.insert(root);
    }
    let root_ancestors: HashSet<_> = roots.iter().flat_map(|root| root.ancestors()).collect();
    changes.retain(|change| {
        // A new directory is applied with the selected paths inside it, so that it gets its mode.
        let is_new_ancestor = change.is_new && root_ancestors.contains(change.path.as_path());
        is_new_ancestor || change.path.ancestors().any(|ancestor| roots.contains(ancestor))
    });
    Ok(())
}

/// Returns each target with its source, or with `None` to delete the target.
fn list_operations(changes: &[OverlayChange]) -> Vec<(PathBuf, Option<PathBuf>)> {
    let mut operations = Vec::with_capacity(changes.len());
    for change in changes {
        if change.is_deletion {
            operations.push((change.path.clone(), None));
        }
        if change.overlay_path.is_some() {
            operations.push((change.path.clone(), change.overlay_path.clone()));
        }
    }
    operations
}

#[cfg(test)]
mod tests {
    use super::*;

    fn create_change(path: &str) -> OverlayChange {
        OverlayChange {
            path: path.into(),
            overlay_path: Some("overlay".into()),
            is_new: false,
            is_directory: false,
            is_deletion: false,
            is_outdated: false,
        }
    }

    fn list_paths(changes: &[OverlayChange]) -> Vec<&str> {
        changes.iter().map(|change| change.path.to_str().unwrap()).collect()
    }

    #[test]
    fn deletion_is_applied_only_on_request() {
        let deletion =
            OverlayChange { overlay_path: None, is_deletion: true, ..create_change("/deleted") };
        let changes = vec![deletion, create_change("/written")];

        let selection = Selection::classify(changes.clone(), false);
        assert_eq!(list_paths(&selection.deletions), ["/deleted"]);
        assert_eq!(list_paths(&selection.applicable), ["/written"]);

        let selection = Selection::classify(changes, true);
        assert_eq!(list_paths(&selection.applicable), ["/deleted", "/written"]);
    }

    #[test]
    fn new_path_inside_a_conflict_is_not_applied() {
        let changes = vec![
            OverlayChange { is_outdated: true, ..create_change("/a") },
            OverlayChange { is_new: true, ..create_change("/a/new") },
            OverlayChange { is_new: true, ..create_change("/ab") },
        ];
        let selection = Selection::classify(changes, false);
        assert_eq!(list_paths(&selection.conflicts), ["/a"]);
        assert_eq!(list_paths(&selection.applicable), ["/ab"]);
    }

    #[test]
    fn directory_replaced_by_a_file_needs_two_operations() {
        let change = OverlayChange { is_deletion: true, ..create_change("/a") };
        let expected = [("/a".into(), None), ("/a".into(), Some("overlay".into()))];
        assert_eq!(list_operations(&[change]), expected);
    }
}

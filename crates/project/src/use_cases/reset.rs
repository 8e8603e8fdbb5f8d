//! Discards changes that a box holds.

use std::path::PathBuf;

use belljar_common::Result;
use belljar_sandbox::{DiscardDepth, OverlayChange, box_lock, list_overlay_changes};

use super::context::{ProjectContext, build_no_change_error, lock_if_exists};

/// What [`ProjectContext::reset`] would discard.
#[derive(Debug)]
pub struct ResetPreview {
    /// The paths at which the box differs from the host.
    pub changes: Vec<OverlayChange>,
    /// The size of the files that the box holds, in bytes.
    pub disk_usage: u64,
}

impl ProjectContext {
    /// Returns what [`Self::reset`] would discard, or `None` while a command is running in the box.
    pub fn preview_reset(&self) -> Result<Option<ResetPreview>> {
        self.state.prepare()?;
        let overlay = self.open_overlay();
        if box_lock::is_running(overlay.box_directory()) {
            return Ok(None);
        }
        let disk_usage = overlay.disk_usage();
        Ok(Some(ResetPreview { changes: list_overlay_changes(&*overlay)?, disk_usage }))
    }

    /// Discards everything that the box holds. This cannot be undone.
    pub fn reset(&self) -> Result<()> {
        self.state.prepare()?;
        tracing::info!("resetting the box");
        self.open_overlay().reset()
    }

    /// Discards the box's changes at and below `paths`, and returns those paths resolved and sorted.
    ///
    /// Discards nothing if one of `paths` has no change.
    pub fn reset_paths(&self, paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
        self.state.prepare()?;
        let overlay = self.open_overlay();
        let _lock = lock_if_exists(&*overlay)?;
        let changes = list_overlay_changes(&*overlay)?;

        let mut resolved_paths = Vec::new();
        for path in paths {
            let resolved_path = self.host.resolve_path(path);
            let affects_path = |change: &OverlayChange| {
                let deletes_ancestor =
                    change.overlay_path.is_none() && resolved_path.starts_with(&change.path);
                deletes_ancestor || change.path.starts_with(&resolved_path)
            };
            if resolved_path.parent().is_none() || !changes.iter().any(affects_path) {
                return Err(build_no_change_error(path));
            }
            resolved_paths.push(resolved_path);
        }
        resolved_paths.sort();
        overlay.discard_paths(&resolved_paths, DiscardDepth::Tree)?;
        Ok(resolved_paths)
    }
}

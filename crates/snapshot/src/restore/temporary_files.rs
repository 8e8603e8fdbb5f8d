//! The temporary files that a restore writes beside its targets, and that a killed restore leaves.

use std::ffi::{OsStr, OsString};
use std::fs::File;

use belljar_common::LogError;
use belljar_common::fs::remove_file_best_effort;

use crate::error::{IoContext, Result};
use crate::fs::{self, PathCursor};
use crate::session::StoreSession;
use crate::tree::{Edit, Node};

const HASH_DIGITS: usize = 16;

/// The name is deterministic, so that the next command finds the files of a killed restore.
pub fn get_temporary_name(target_name: &OsStr) -> OsString {
    let hash = blake3::hash(target_name.as_encoded_bytes()).to_hex();
    format!(".belljar-{}", &hash[..HASH_DIGITS]).into()
}

impl StoreSession<'_> {
    /// Records that the project may have temporary files. Because of this marker, other commands
    /// need not read the catalog to look for such files.
    pub(super) fn create_restore_marker(&self) -> Result<()> {
        let path = self.config.layout.restore_marker_path();
        File::create(&path).context("create", &path)?;
        Ok(())
    }

    pub(super) fn remove_restore_marker(&self) {
        remove_file_best_effort(&self.config.layout.restore_marker_path());
    }

    /// Must be called before any scan, and before another run is added to the history.
    pub fn remove_stale_temporary_files(&self) {
        if self.config.layout.restore_marker_path().exists() {
            // Corruption of that run must not fail the commands that do not depend on it.
            self.remove_temporary_files_of_last_run()
                .log_error("remove the temporary files of an interrupted restore");
            self.remove_restore_marker();
        }
    }

    fn remove_temporary_files_of_last_run(&self) -> Result<()> {
        let catalog = self.load_catalog()?;
        let Some(run) = catalog.runs.last().filter(|run| run.is_interrupted_restore()) else {
            return Ok(());
        };
        tracing::info!(run_id = run.id, "removing the temporary files of an interrupted restore");
        let mut cursor = PathCursor::default();
        for edit in self.objects.read_list::<Edit>(run.edits)? {
            let edit = edit?;
            if !matches!(edit.after, Some(Node::File { .. } | Node::Symlink { .. })) {
                continue;
            }
            let path = self.config.to_absolute(&edit.path);
            let result = cursor
                .open_parent(&path)
                .and_then(|(directory, name)| directory.remove_file(&get_temporary_name(name)));
            fs::log_unless_missing(result, "remove the temporary file for", &path);
        }
        Ok(())
    }
}

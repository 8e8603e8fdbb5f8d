//! Connects the snapshot store to the state directory and to progress reporting.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use belljar_common::Result;
use belljar_sandbox::StateDirectory;
use belljar_snapshot::{Progress, ProgressCallback, RestorePlan, Store, StoreOptions};
use belljar_sys::owner_access::bypass_owner_permissions;

use crate::results::EditReport;
use crate::store_error::convert_store_error;

/// Receives the progress of operations on a snapshot store.
pub trait ProgressReporter: Send + Sync {
    /// Called before an operation.
    fn start(&self);

    /// Called from any thread during the operation, so it must return quickly.
    fn update(&self, progress: Progress);

    /// Called after the operation, even if it failed.
    fn finish(&self);
}

pub(super) struct ProjectStore {
    store: Store,
    reporter: Option<Arc<dyn ProgressReporter>>,
}

impl ProjectStore {
    pub fn open(
        state: &StateDirectory,
        project: &Path,
        shared_git_directory: Option<PathBuf>,
        reporter: Option<Arc<dyn ProgressReporter>>,
    ) -> Result<Self> {
        let on_progress = reporter.clone().map(|reporter| -> ProgressCallback {
            Arc::new(move |progress| reporter.update(progress))
        });
        let options = StoreOptions {
            shared_git_directory,
            excluded_paths: vec![state.path().to_owned()],
            on_progress,
            gain_access: Some(bypass_owner_permissions),
            ..StoreOptions::default()
        };
        let store = Store::open(&state.snapshot_directory(project), project, options);
        Ok(Self { store: store.map_err(convert_store_error)?, reporter })
    }

    /// Calls `operation`, reports its progress, and converts its error.
    pub fn call<T>(
        &self,
        operation: impl FnOnce(&Store) -> belljar_snapshot::Result<T>,
    ) -> Result<T> {
        if let Some(reporter) = &self.reporter {
            reporter.start();
        }
        let result = operation(&self.store);
        if let Some(reporter) = &self.reporter {
            reporter.finish();
        }
        result.map_err(convert_store_error)
    }

    pub fn execute_plan(&self, plan: RestorePlan) -> Result<EditReport> {
        let skipped_git_directories = plan.skipped_git_directories.clone();
        let reverted_git_settings = plan.git_settings.clone();
        let report = self.call(|store| store.execute_plan(plan))?;
        Ok(EditReport { skipped_git_directories, reverted_git_settings, ..report.into() })
    }
}

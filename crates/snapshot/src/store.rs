//! The public handle to a store.

use std::path::Path;
use std::sync::Arc;

use crate::config::StoreConfig;
use crate::error::{Error, Result};
use crate::options::StoreOptions;
use crate::progress::Phase;
use crate::restore::{RestorePlan, RestoreReport};
use crate::session::StoreSession;
use crate::storage::{ReachableSet, StoreLayout};

/// The snapshots and the run history of one project.
///
/// A `Store` holds no lock and no descriptor between calls. Calls from any number of threads and
/// processes are serialized.
#[derive(Clone)]
pub struct Store {
    pub(crate) config: Arc<StoreConfig>,
}

impl Store {
    /// Opens the store in `directory`. The first snapshot or run creates that directory.
    ///
    /// `project` need not exist. It must not be a symlink, because symlinks are never followed.
    pub fn open(directory: &Path, project: &Path, options: StoreOptions) -> Result<Self> {
        Ok(Self { config: Arc::new(StoreConfig::resolve(directory, project, options)?) })
    }

    /// Returns whether `directory` has a store, without creating one.
    pub fn exists(directory: &Path) -> bool {
        StoreLayout { directory: directory.to_owned() }.store_exists()
    }

    /// Executes `plan`, and skips any path that has changed since the plan was made.
    ///
    /// No file is modified until the contents to be written have been verified, and the contents to
    /// be replaced are durable in the store. After a failure or a kill, creating and executing the
    /// same plan again completes the operation.
    pub fn execute_plan(&self, plan: RestorePlan) -> Result<RestoreReport> {
        self.begin_session()?.execute_plan(plan)
    }

    /// Frees the objects that no snapshot or run refers to.
    ///
    /// This also runs automatically, when a snapshot is deleted or enough garbage has accumulated.
    pub fn collect_garbage(&self) -> Result<()> {
        let Some(session) = self.begin_session_if_exists()? else { return Ok(()) };
        session.load_catalog()?.collect_garbage(&self.config.layout, &session.objects)
    }

    /// Reads every object that a snapshot or a run refers to, and fails if one is corrupt.
    pub fn verify(&self) -> Result<()> {
        let Some(session) = self.begin_session_if_exists()? else { return Ok(()) };
        let reachable = ReachableSet::from_catalog(&session.load_catalog()?, &session.objects)?;
        reachable.verify_objects(&self.config.start_progress(Phase::Checking))
    }

    pub(crate) fn is_created(&self) -> bool {
        self.config.layout.store_exists()
    }

    /// For a call that reads or modifies the project. Creates the store if it does not exist.
    pub(crate) fn begin_session(&self) -> Result<StoreSession<'_>> {
        let session = self.acquire_lock()?;
        session.close_killed_runs()?;
        Ok(session)
    }

    /// For a call that only reads or shrinks the store, and so must also work on a full disk.
    pub(crate) fn begin_session_if_exists(&self) -> Result<Option<StoreSession<'_>>> {
        if !self.is_created() {
            return Ok(None);
        }
        let session = self.acquire_lock()?;
        self.config.layout.remove_temporary_files();
        match session.close_killed_runs() {
            Err(Error::DiskFull(path)) => {
                tracing::warn!(?path, "the disk is full; a killed run stays open for a later call");
                session.objects.reset();
            }
            result => result?,
        }
        Ok(Some(session))
    }

    /// Like [`Self::begin_session`], but does not close killed runs.
    pub(crate) fn acquire_lock(&self) -> Result<StoreSession<'_>> {
        let session = StoreSession::acquire(&self.config)?;
        session.remove_stale_temporary_files();
        Ok(session)
    }
}

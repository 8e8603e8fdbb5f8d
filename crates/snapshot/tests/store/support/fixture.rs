//! A temporary project with its store.

use std::fs;
use std::path::{Path, PathBuf};

use belljar_snapshot::{RestoreOptions, RestoreReport, RunId, RunSummary, Store, StoreOptions};
use tempfile::TempDir;

use super::files::{FileTree, make_writable, read_tree, remove_tree};

/// The path parameters of the methods are relative to the project, or absolute.
pub struct Fixture {
    pub root: PathBuf,
    pub project: PathBuf,
    pub store_directory: PathBuf,
    pub store: Store,
    /// `None` if another fixture owns `root`.
    temporary_directory: Option<TempDir>,
}

impl Fixture {
    pub fn new() -> Self {
        Self::with_options(StoreOptions::default())
    }

    pub fn with_options(options: StoreOptions) -> Self {
        let temporary_directory = tempfile::tempdir().unwrap();
        let mut fixture = Self::open_existing(temporary_directory.path(), options);
        fs::create_dir(&fixture.project).unwrap();
        fixture.temporary_directory = Some(temporary_directory);
        fixture
    }

    /// Opens the project and the store in `root`, which another fixture owns.
    pub fn open_existing(root: &Path, options: StoreOptions) -> Self {
        let root = dunce::canonicalize(root).unwrap();
        let project = root.join("project");
        let store_directory = root.join("state");
        let store = Store::open(&store_directory, &project, options).unwrap();
        Self { root, project, store_directory, store, temporary_directory: None }
    }

    pub fn reopen_store(&mut self, options: StoreOptions) {
        self.store = Store::open(&self.store_directory, &self.project, options).unwrap();
    }

    pub fn get_path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.project.join(path)
    }

    /// Also creates the missing parents.
    pub fn write_file(&self, path: impl AsRef<Path>, contents: impl AsRef<[u8]>) {
        let path = self.get_path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }

    pub fn write_files(&self, paths: &[&str], contents: &str) {
        for path in paths {
            self.write_file(path, contents);
        }
    }

    pub fn read_file(&self, path: impl AsRef<Path>) -> String {
        fs::read_to_string(self.get_path(path)).unwrap()
    }

    pub fn has_path(&self, path: impl AsRef<Path>) -> bool {
        self.get_path(path).symlink_metadata().is_ok()
    }

    pub fn remove_path(&self, path: impl AsRef<Path>) {
        remove_tree(&self.get_path(path));
    }

    pub fn read_project_tree(&self) -> FileTree {
        read_tree(&self.project)
    }

    pub fn create_snapshot(&self, name: &str) {
        self.store.create_snapshot(name).unwrap();
    }

    pub fn list_snapshot_names(&self) -> Vec<String> {
        self.store.list_snapshots().unwrap().into_iter().map(|snapshot| snapshot.name).collect()
    }

    pub fn restore_snapshot(&self, name: &str) -> RestoreReport {
        self.restore_with_options(name, &RestoreOptions::default())
    }

    pub fn restore_into(&self, name: &str, destination: &Path) -> RestoreReport {
        let options =
            RestoreOptions { destination: Some(destination.into()), ..Default::default() };
        self.restore_with_options(name, &options)
    }

    pub fn restore_with_options(&self, name: &str, options: &RestoreOptions) -> RestoreReport {
        let plan = self.store.plan_restore(name, options).unwrap();
        self.store.execute_plan(plan).unwrap()
    }

    /// Reads the contents of a snapshot, by restoring it into a new directory.
    pub fn read_snapshot_tree(&self, name: &str) -> FileTree {
        let destination = self.root.join("copy");
        self.restore_into(name, &destination);
        let tree = read_tree(&destination);
        remove_tree(&destination);
        tree
    }

    /// Calls `command` between the two checkpoints of a run.
    pub fn record_run(&self, command: impl FnOnce()) -> RunSummary {
        let run = self.store.begin_run("test").unwrap();
        command();
        run.finish(0).unwrap()
    }

    pub fn undo_run(&self, run_id: Option<RunId>) -> RestoreReport {
        let plan = self.store.plan_undo(run_id, false).unwrap();
        self.store.execute_plan(plan).unwrap()
    }

    /// Returns the pack files, oldest first.
    pub fn list_packs(&self) -> Vec<PathBuf> {
        let entries = fs::read_dir(self.store_directory.join("packs")).unwrap();
        let mut packs: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
        packs.sort();
        packs
    }

    pub fn sum_pack_bytes(&self) -> u64 {
        self.list_packs().iter().map(|pack| pack.metadata().unwrap().len()).sum()
    }
}

impl Drop for Fixture {
    fn drop(&mut self) {
        if self.temporary_directory.is_some() {
            make_writable(&self.root);
        }
    }
}

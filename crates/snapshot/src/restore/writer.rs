//! Executes the steps of a plan. No other code writes to the project, except to remove stale
//! temporary files.

use std::collections::{BTreeMap, HashSet};
use std::ffi::OsStr;
use std::io::Write;
use std::path::Path;

use parking_lot::Mutex;

use super::report::SkippedEditReason;
use super::step::{
    OWNER_READ_WRITE_EXECUTE, RestoreStep, StepError, StepList, StepResult, is_writable_mode,
};
use super::temporary_files::get_temporary_name;
use crate::config::StoreConfig;
use crate::error::{Error, Result};
use crate::fs::{self, DirectoryHandle, FileSyncer, PathCursor};
use crate::objects::ObjectStore;
use crate::parallel;
use crate::progress::{Phase, ProgressCounter};
use crate::session::StoreSession;
use crate::tree::Node;

/// Why steps were abandoned, keyed by step index.
pub type SkippedSteps = BTreeMap<usize, SkippedEditReason>;

pub struct RestoreWriter<'a> {
    config: &'a StoreConfig,
    objects: &'a ObjectStore,
    progress: ProgressCounter<'a>,
    /// `None` if the files need not be durable.
    syncer: Option<FileSyncer>,
    skipped_steps: Mutex<SkippedSteps>,
}

impl<'a> RestoreWriter<'a> {
    pub fn new(session: &'a StoreSession, syncer: Option<FileSyncer>) -> Self {
        Self {
            config: session.config,
            objects: &session.objects,
            progress: session.config.start_progress(Phase::Restoring),
            syncer,
            skipped_steps: Mutex::default(),
        }
    }

    pub fn write_steps(self, steps: &StepList) -> Result<SkippedSteps> {
        self.make_directories_writable(steps)?;
        self.remove_old_entries(steps)?;
        self.create_directories(steps)?;
        self.write_files(steps)?;
        if let Some(syncer) = &self.syncer {
            self.sync_parent_directories(syncer, steps)?;
        }
        self.set_directory_modes(steps)?;
        Ok(self.skipped_steps.into_inner())
    }

    fn make_directories_writable(&self, steps: &StepList) -> Result<()> {
        let mut cursor = PathCursor::default();
        for step in steps.iter() {
            if let Some(mode) = step.old_directory_mode()
                && !is_writable_mode(mode)
            {
                self.run_unless_skipped(&mut cursor, &step, |parent, name| {
                    Ok(parent.set_directory_mode(name, mode | OWNER_READ_WRITE_EXECUTE)?)
                })?;
            }
        }
        Ok(())
    }

    /// Iterates in reverse, so that the entries of a directory are removed before the directory.
    fn remove_old_entries(&self, steps: &StepList) -> Result<()> {
        for page in steps.pages().rev() {
            let (directory_steps, file_steps): (Vec<_>, Vec<_>) = page
                .into_iter()
                .filter(RestoreStep::needs_removal)
                .partition(|step| step.saved_stat.is_some_and(|stat| stat.is_directory()));
            parallel::map_in_batches(&file_steps, |cursor, step| {
                self.run_unless_skipped(cursor, step, |parent, name| {
                    step.check_unchanged(parent, name)?;
                    Ok(parent.remove_file(name)?)
                })
            })?;
            let mut cursor = PathCursor::default();
            for step in directory_steps.iter().rev() {
                self.run_unless_skipped(&mut cursor, step, |parent, name| {
                    Ok(parent.remove_directory(name)?)
                })?;
            }
        }
        Ok(())
    }

    fn create_directories(&self, steps: &StepList) -> Result<()> {
        let mut cursor = PathCursor::default();
        for step in steps.iter() {
            if step.old_directory_mode().is_none() && step.new_directory_mode().is_some() {
                self.run_unless_skipped(&mut cursor, &step, |parent, name| {
                    Ok(parent.create_directory(name)?)
                })?;
            }
        }
        Ok(())
    }

    /// Writes the regular files and the symlinks.
    fn write_files(&self, steps: &StepList) -> Result<()> {
        for page in steps.pages() {
            parallel::map_in_batches(&page, |cursor, step| match &step.edit.after {
                None | Some(Node::Directory { .. }) => Ok(()),
                Some(node) => self.run_unless_skipped(cursor, step, |parent, name| {
                    self.write_atomically(parent, name, step, node)
                }),
            })?;
        }
        Ok(())
    }

    /// Creates `node` under a temporary name and renames it, so that no reader sees a partial file.
    fn write_atomically(
        &self,
        parent: &DirectoryHandle,
        name: &OsStr,
        step: &RestoreStep,
        node: &Node,
    ) -> StepResult {
        let temporary_name = get_temporary_name(name);
        let result = self.create_and_rename(parent, &temporary_name, name, step, node);
        if result.is_err() {
            remove_temporary_file(parent, &temporary_name);
        }
        self.progress.add_file();
        result
    }

    fn create_and_rename(
        &self,
        parent: &DirectoryHandle,
        temporary_name: &OsStr,
        name: &OsStr,
        step: &RestoreStep,
        node: &Node,
    ) -> StepResult {
        let is_replacement = step.edit.before.is_some() && !step.needs_removal();
        let replaced_name = is_replacement.then_some(name);
        match self.create_node(parent, temporary_name, replaced_name, node) {
            // A killed attempt may have left a file with the temporary name.
            Err(StepError::Skip(_)) if remove_temporary_file(parent, temporary_name) => {
                self.create_node(parent, temporary_name, replaced_name, node)?;
            }
            result => result?,
        }
        if is_replacement {
            step.check_unchanged(parent, name)?;
            parent.rename_replacing(temporary_name, name)?;
        } else {
            parent.rename_exclusive(temporary_name, name)?;
        }
        Ok(())
    }

    /// Creates a file or a symlink that will replace the entry `replaced_name`, if there is one.
    fn create_node(
        &self,
        parent: &DirectoryHandle,
        temporary_name: &OsStr,
        replaced_name: Option<&OsStr>,
        node: &Node,
    ) -> StepResult {
        match node {
            Node::File { mode, content } => {
                let mut file = parent.create_file(temporary_name)?;
                for chunk in self.objects.read_chunks(*content)? {
                    let chunk = chunk?;
                    file.write_all(&chunk)?;
                    self.progress.add_bytes(chunk.len());
                }
                parent.set_file_metadata(&file, replaced_name, *mode)?;
                if let Some(syncer) = &self.syncer {
                    syncer.sync_file(&file, replaced_name.is_some())?;
                }
                Ok(())
            }
            Node::Symlink { target, is_directory_symlink } => {
                Ok(parent.create_symlink(temporary_name, target, *is_directory_symlink)?)
            }
            _ => Err(StepError::Skip(SkippedEditReason::NotSaved)),
        }
    }

    fn sync_parent_directories(&self, syncer: &FileSyncer, steps: &StepList) -> Result<()> {
        let mut cursor = PathCursor::default();
        let mut synced_parents = HashSet::new();
        for step in steps.iter() {
            let path = self.config.to_absolute(&step.edit.path);
            if !synced_parents.insert(path.parent().map(Path::to_owned)) {
                continue;
            }
            match cursor.open_parent(&path).and_then(|(parent, _)| syncer.sync_directory(parent)) {
                Ok(()) => {}
                Err(error) if fs::is_missing(&error) || fs::is_access_denied(&error) => {
                    tracing::trace!(?path, %error, "cannot sync the parent directory");
                }
                Err(error) => return Err(Error::io("write", &path, error)),
            }
        }
        Ok(())
    }

    /// Iterates in reverse, because a directory's final mode may deny its owner access to its
    /// entries.
    fn set_directory_modes(&self, steps: &StepList) -> Result<()> {
        let mut cursor = PathCursor::default();
        for step in steps.iter().rev() {
            let final_mode = match self.get_skip_reason(&step) {
                None => step.new_directory_mode(),
                // The directory could not be removed, so it gets its original mode back.
                Some(SkippedEditReason::NotEmpty) => step.old_directory_mode(),
                Some(_) => None,
            };
            if let Some(mode) = final_mode {
                self.run_operation(&mut cursor, &step, |parent, name| {
                    Ok(parent.set_directory_mode(name, mode)?)
                })?;
            }
        }
        Ok(())
    }

    fn get_skip_reason(&self, step: &RestoreStep) -> Option<SkippedEditReason> {
        self.skipped_steps.lock().get(&step.index).copied()
    }

    /// Runs one operation of `step`, unless an earlier operation has caused the step to be skipped.
    fn run_unless_skipped(
        &self,
        cursor: &mut PathCursor,
        step: &RestoreStep,
        operation: impl FnOnce(&DirectoryHandle, &OsStr) -> StepResult,
    ) -> Result<()> {
        if self.get_skip_reason(step).is_some() {
            return Ok(());
        }
        self.run_operation(cursor, step, operation)
    }

    /// Calls `operation` with the parent directory and the name of the path of `step`.
    fn run_operation(
        &self,
        cursor: &mut PathCursor,
        step: &RestoreStep,
        operation: impl FnOnce(&DirectoryHandle, &OsStr) -> StepResult,
    ) -> Result<()> {
        let path = self.config.to_absolute(&step.edit.path);
        let result = match cursor.open_parent(&path) {
            Ok((parent, name)) => operation(parent, name),
            Err(error) => Err(error.into()),
        };
        match result {
            Ok(()) => Ok(()),
            Err(StepError::Skip(reason)) => {
                tracing::trace!(?path, ?reason, "skipping a step");
                self.skipped_steps.lock().entry(step.index).or_insert(reason);
                Ok(())
            }
            Err(StepError::Io(error)) => Err(Error::io("write", &path, error)),
            Err(StepError::Store(error)) => Err(error),
        }
    }
}

/// Returns whether a file was removed.
fn remove_temporary_file(parent: &DirectoryHandle, name: &OsStr) -> bool {
    fs::log_unless_missing(parent.remove_file(name), "remove", Path::new(name)).is_some()
}

//! The steps of a plan, in the form that the writer executes.

use std::ffi::OsStr;
use std::io::{self, ErrorKind};

use super::report::SkippedEditReason;
use crate::compressed_list::{CompressedList, ITEMS_PER_PAGE};
use crate::error::Error;
use crate::fs::{self, DirectoryHandle, FileStat};
use crate::tree::{Edit, Node};

/// The permissions that the owner of a directory needs to modify its entries.
pub const OWNER_READ_WRITE_EXECUTE: u32 = 0o700;

pub fn is_writable_mode(directory_mode: u32) -> bool {
    directory_mode & OWNER_READ_WRITE_EXECUTE == OWNER_READ_WRITE_EXECUTE
}

/// The steps of a plan, each directory before its entries.
#[derive(Default)]
pub struct StepList {
    pub edits: CompressedList<Edit>,
    /// Parallel to `edits`.
    saved_stats: CompressedList<Option<FileStat>>,
}

impl StepList {
    pub fn push(&mut self, edit: Edit, saved_stat: Option<FileStat>) {
        self.edits.push(edit);
        self.saved_stats.push(saved_stat);
    }

    pub fn pages(&self) -> impl DoubleEndedIterator<Item = Vec<RestoreStep>> {
        let pages = self.edits.pages().zip(self.saved_stats.pages());
        pages.enumerate().map(|(page_index, (edits, saved_stats))| {
            itertools::izip!(edits, saved_stats, page_index * ITEMS_PER_PAGE..)
                .map(|(edit, saved_stat, index)| RestoreStep { index, edit, saved_stat })
                .collect()
        })
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = RestoreStep> {
        self.pages().flatten()
    }
}

pub struct RestoreStep {
    /// The index in the [`StepList`].
    pub index: usize,
    pub edit: Edit,
    /// The metadata that the path had when its contents were saved.
    pub saved_stat: Option<FileStat>,
}

impl RestoreStep {
    pub fn old_directory_mode(&self) -> Option<u32> {
        self.edit.before.as_ref().and_then(Node::directory_mode)
    }

    pub fn new_directory_mode(&self) -> Option<u32> {
        self.edit.after.as_ref().and_then(Node::directory_mode)
    }

    /// A file or a symlink can be renamed over another. In every other case the old entry has to be
    /// removed first.
    pub fn needs_removal(&self) -> bool {
        let was_directory = self.old_directory_mode().is_some();
        let will_be_directory = self.new_directory_mode().is_some();
        self.edit.before.is_some()
            && (self.edit.after.is_none() || was_directory != will_be_directory)
    }

    /// Fails if the entry has been modified since it was saved.
    ///
    /// The ctime is ignored, because replacing another hard link to the same file changes it.
    pub fn check_unchanged(&self, directory: &DirectoryHandle, name: &OsStr) -> StepResult {
        let current = directory.stat_entry(name)?;
        match self.saved_stat {
            Some(saved) if current == (FileStat { ctime_ns: current.ctime_ns, ..saved }) => Ok(()),
            _ => Err(StepError::Skip(SkippedEditReason::EditedSince)),
        }
    }
}

pub type StepResult = Result<(), StepError>;

pub enum StepError {
    /// Only this step is abandoned.
    Skip(SkippedEditReason),
    /// Writing the target failed, which aborts the restore.
    Io(io::Error),
    /// Reading the store failed, which aborts the restore.
    Store(Error),
}

impl From<io::Error> for StepError {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            ErrorKind::DirectoryNotEmpty => Self::Skip(SkippedEditReason::NotEmpty),
            ErrorKind::NotADirectory => Self::Skip(SkippedEditReason::ParentNotDirectory),
            ErrorKind::NotFound | ErrorKind::AlreadyExists | ErrorKind::IsADirectory => {
                Self::Skip(SkippedEditReason::EditedSince)
            }
            _ if fs::is_access_denied(&error) => Self::Skip(SkippedEditReason::PermissionDenied),
            _ => Self::Io(error),
        }
    }
}

impl From<Error> for StepError {
    fn from(error: Error) -> Self {
        Self::Store(error)
    }
}

//! Progress reporting for long operations.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use serde::{Deserialize, Serialize};

/// Called from any thread after each file and each megabyte, so the callback should return quickly.
///
/// The callback is not called for files that are known to be unchanged, and must not use the store.
pub type ProgressCallback = Arc<dyn Fn(Progress) + Send + Sync>;

/// The running totals of one phase of an operation.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Progress {
    /// The current phase.
    pub phase: Phase,
    /// The number of files completed in this phase.
    pub file_count: u64,
    /// The number of bytes completed in this phase.
    pub byte_count: u64,
}

/// A phase of a long operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Phase {
    /// Reading files into the store.
    Saving,
    /// Comparing files, or verifying stored objects.
    Checking,
    /// Writing files from the store.
    Restoring,
}

/// Sums the progress of several threads.
pub struct ProgressCounter<'a> {
    callback: Option<&'a ProgressCallback>,
    phase: Phase,
    file_count: AtomicU64,
    byte_count: AtomicU64,
}

impl<'a> ProgressCounter<'a> {
    pub fn new(callback: Option<&'a ProgressCallback>, phase: Phase) -> Self {
        Self { callback, phase, file_count: AtomicU64::new(0), byte_count: AtomicU64::new(0) }
    }

    pub fn add_file(&self) {
        self.report_progress(1, 0);
    }

    pub fn add_bytes(&self, byte_count: usize) {
        self.report_progress(0, byte_count as u64);
    }

    fn report_progress(&self, added_files: u64, added_bytes: u64) {
        if let Some(callback) = self.callback {
            callback(Progress {
                phase: self.phase,
                file_count: self.file_count.fetch_add(added_files, Relaxed) + added_files,
                byte_count: self.byte_count.fetch_add(added_bytes, Relaxed) + added_bytes,
            });
        }
    }
}

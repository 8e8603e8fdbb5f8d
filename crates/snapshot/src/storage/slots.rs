//! Records of the runs in progress.
//!
//! Each run holds the lock of a numbered slot, so a slot that has a record and is not locked
//! belongs to a killed run. Slots are reused, so that a run does not create a file.

use std::io::Write;
use std::path::{Path, PathBuf};

use borsh::{BorshDeserialize, BorshSerialize};

use super::layout::StoreLayout;
use super::lock::FileLock;
use crate::error::{IoContext, Result};
use crate::tree::ProjectState;
use crate::{codec, store_files};

const RECORD_EXTENSION: &str = "run";

/// A run that has begun and has not been closed. The field order is part of the on-disk format.
#[derive(BorshSerialize, BorshDeserialize)]
pub struct OpenRun {
    pub start_time_ns: i64,
    pub command: String,
    pub initial_state: ProjectState,
}

/// A locked slot.
pub struct RunSlot {
    record_path: PathBuf,
    /// The lock is on a separate file, because on Windows no other process can read a locked file.
    _lock: FileLock,
}

impl RunSlot {
    /// Locks the first free slot, and writes `run` to it.
    pub fn allocate(layout: &StoreLayout, run: &OpenRun, is_durable: bool) -> Result<Self> {
        let mut number = 0;
        loop {
            let record_path = get_record_path(layout, number);
            if read_record(&record_path)?.is_none()
                && let Some(slot) = Self::try_lock(record_path)?
            {
                slot.write_record(Some(run), is_durable)?;
                return Ok(slot);
            }
            number += 1;
        }
    }

    pub fn release(self) -> Result<()> {
        self.write_record(None, false)
    }

    /// Returns every open run, oldest first. A killed run is paired with its slot, now locked.
    pub fn list_open_runs(layout: &StoreLayout) -> Result<Vec<(OpenRun, Option<Self>)>> {
        let mut runs = Vec::new();
        for number in store_files::list_numbered_files(&layout.slots_directory(), RECORD_EXTENSION)?
        {
            let record_path = get_record_path(layout, number);
            if let Some(run) = read_record(&record_path)? {
                runs.push((run, Self::try_lock(record_path)?));
            }
        }
        runs.sort_by_key(|(run, _)| run.start_time_ns);
        Ok(runs)
    }

    fn try_lock(record_path: PathBuf) -> Result<Option<Self>> {
        let lock = FileLock::try_acquire(&record_path.with_extension("lock"))?;
        Ok(lock.map(|lock| Self { record_path, _lock: lock }))
    }

    fn write_record(&self, run: Option<&OpenRun>, is_durable: bool) -> Result<()> {
        let mut file = store_files::open_or_create(&self.record_path)?;
        file.write_all(&codec::encode_checksummed(&run)).context("write", &self.record_path)?;
        if is_durable {
            file.sync_data().context("write", &self.record_path)?;
        }
        Ok(())
    }
}

fn get_record_path(layout: &StoreLayout, number: u64) -> PathBuf {
    layout.slots_directory().join(format!("{number}.{RECORD_EXTENSION}"))
}

/// A partially written record belongs to a run that never started, so it counts as empty.
fn read_record(path: &Path) -> Result<Option<OpenRun>> {
    let Some(bytes) = store_files::read_if_exists(path)? else { return Ok(None) };
    Ok(codec::decode_checksummed::<Option<OpenRun>>(&bytes).flatten())
}

//! The parameters and limits for reading accessibility trees.

use serde::{Deserialize, Serialize};

use super::error::{DriverError, DriverResult};
use super::options::DriverOptions;
use super::window::WindowId;

/// A longer list is read only at its ends and in its viewport, unless a search needs every row.
pub const DEFAULT_MAX_ROWS: u32 = 300;
/// A longer list is never read completely. Toolkits need seconds for this many rows.
pub const MAX_READABLE_ROWS: u32 = 20_000;
/// Far more than any real window has.
const MAX_NODES_PER_WINDOW: usize = 500_000;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TreeQuery {
    pub windows: Vec<WindowId>,
    /// In a list with more children, only those at the ends and in the viewport must be read.
    pub max_rows: u32,
    pub max_depth: u16,
    pub include_test_ids: bool,
    /// Permits siblings in the order of an earlier read, if their parent has `States::UNSORTED`.
    pub allow_stale_order: bool,
}

impl Default for TreeQuery {
    fn default() -> Self {
        Self {
            windows: Vec::new(),
            max_rows: DEFAULT_MAX_ROWS,
            max_depth: DriverOptions::default().inspect_depth,
            include_test_ids: false,
            allow_stale_order: false,
        }
    }
}

/// Rejects a window above `MAX_NODES_PER_WINDOW`, before it exhausts the driver's memory.
pub fn check_node_count(node_count: usize) -> DriverResult<()> {
    if node_count > MAX_NODES_PER_WINDOW {
        let cause = format!("the window has over {MAX_NODES_PER_WINDOW} controls");
        return Err(DriverError::failed(cause));
    }
    Ok(())
}

/// Pairs each of the ascending `row_indices` with the number of rows skipped directly before it.
pub fn with_skipped_counts(
    row_indices: impl IntoIterator<Item = u32>,
) -> impl Iterator<Item = (u32, u32)> {
    let mut next_index = 0;
    row_indices.into_iter().map(move |row_index| {
        let skipped_count = row_index - next_index;
        next_index = row_index + 1;
        (row_index, skipped_count)
    })
}

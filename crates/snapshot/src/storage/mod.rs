//! The metadata files of a store, and garbage collection of the objects that they refer to.

mod cache;
mod cache_writer;
mod catalog;
mod gc;
mod layout;
mod lock;
mod reachability;
mod slots;

pub use cache::{CachedDirectory, CachedEntry, ScanCache};
pub use cache_writer::CachePage;
pub use catalog::{Catalog, RunRecord, SnapshotRecord};
pub use layout::StoreLayout;
pub use lock::FileLock;
pub use reachability::ReachableSet;
pub use slots::{OpenRun, RunSlot};

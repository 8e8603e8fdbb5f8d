//! Synchronizes agents' login files between a box and the host.
//!
//! A refresh token is valid once. If the next token stayed in one box, the host and every other box
//! would be logged out. Until a box has written a login file, it reads the host's.

mod file_sync;
mod records;
mod session;
mod storage;
mod validation;

pub use self::records::SyncRecords;
pub use self::session::{LoginSync, SYNC_INTERVAL};

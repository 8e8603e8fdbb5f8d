//! The upper directories of a box's overlays, as they are stored on disk.
//!
//! An upper directory holds whole files under their absolute paths. A deleted path is a *whiteout*,
//! a character device with number 0. A directory that was deleted and created again is marked
//! *opaque*, and hides all entries of the host's directory.

pub mod discard;
pub mod markers;
pub mod mount_points;
pub mod remove;
pub mod walk;

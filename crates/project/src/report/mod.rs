//! Formats results as text for people. Every path and command line is escaped.

mod changes;
mod collapse;
mod diff;
mod edits;
mod format;
mod path_list;
mod tables;
#[cfg(test)]
mod tests;

pub use self::changes::{
    write_overlay_changes, write_overlay_patch, write_run_changes, write_snapshot_changes,
    write_snapshot_diff,
};
pub(crate) use self::collapse::ChangedPath;
pub use self::diff::{DiffStyle, write_patch};
pub use self::edits::{
    write_apply, write_apply_exceptions, write_created_snapshot, write_restore,
    write_skipped_edits, write_undo, write_undo_hint, write_undo_plan,
};
pub(crate) use self::format::to_timestamp;
pub use self::format::{
    format_action, format_counts, format_git_setting, format_path, format_size,
    format_skipped_paths,
};
pub use self::path_list::write_overlay_paths;
pub use self::tables::{write_box_table, write_run_table, write_snapshot_table};

//! Requests the edits that revert the git config entries and hooks that a run added.

use std::collections::HashSet;
use std::io;
use std::path::Path;

use super::inspect::PathInspector;
use super::request::RestoreRequest;
use crate::compressed_list::CompressedList;
use crate::error::Result;
use crate::fs::{self, PathCursor};
use crate::git;
use crate::objects::BlobSink;
use crate::progress::Phase;
use crate::session::StoreSession;
use crate::tree::{Edit, Node};

/// Requests edits that remove the executable entries that `git_edits` added from the current
/// config files.
pub fn revert_git_config(
    session: &StoreSession,
    git_edits: &CompressedList<Edit>,
    request: &mut RestoreRequest,
    requested_edits: &mut CompressedList<Edit>,
) -> Result<()> {
    let shared_git_directory = request.shared_git_directory.as_deref();
    for config_edit in git::find_config_edits(&session.objects, git_edits, shared_git_directory)? {
        let path = session.config.to_absolute(&config_edit.path);
        let Some((mode, current_text)) = fs::log_unless_missing(read_config(&path), "read", &path)
        else {
            continue;
        };
        let (reverted_text, removed_settings) = config_edit.revert_entries(&current_text);
        if removed_settings.is_empty() {
            continue;
        }
        request.reverted_git_settings.extend(removed_settings);
        let edit = Edit {
            path: config_edit.path.into(),
            before: Some(Node::File {
                mode,
                content: BlobSink::HashOnly.write_bytes(&current_text)?,
            }),
            after: Some(Node::File {
                mode,
                content: BlobSink::HashOnly.write_bytes(&reverted_text)?,
            }),
        };
        // A requested edit that restores the whole file suffices, if it applies to the current
        // file.
        let is_already_requested = requested_edits
            .iter()
            .any(|other| other.path == edit.path && other.before == edit.before);
        if !is_already_requested {
            requested_edits.retain(|other| other.path != edit.path);
            requested_edits.push(edit);
            request.unsaved_contents.push(reverted_text);
        }
    }
    Ok(())
}

/// Returns the mode and the contents of a config file.
fn read_config(path: &Path) -> io::Result<(u32, Vec<u8>)> {
    let mut cursor = PathCursor::default();
    let (directory, name, stat) = cursor.stat_path(path)?;
    Ok((stat.mode, directory.read_prefix(name, git::MAX_CONFIG_BYTES)?))
}

/// Requests edits that restore the previous state of each hook that `git_edits` added or changed.
pub fn revert_git_hooks(
    session: &StoreSession,
    git_edits: &CompressedList<Edit>,
    request: &mut RestoreRequest,
    requested_edits: &mut CompressedList<Edit>,
) -> Result<()> {
    let progress = session.config.start_progress(Phase::Checking);
    let inspector = PathInspector { sink: BlobSink::HashOnly, progress: &progress };
    let mut cursor = PathCursor::default();
    let mut hook_paths = HashSet::new();
    for edit in git_edits.iter() {
        let Some(hook) = git::detect_new_hook(&edit, request.shared_git_directory.as_deref())
        else {
            continue;
        };
        let path = session.config.to_absolute(&edit.path);
        // A hook that was modified after the run is reported as a skipped edit instead.
        if inspector.inspect_path(&mut cursor, &path, |_| true)?.matches(edit.after.as_ref()) {
            request.reverted_git_settings.push(hook);
        }
        hook_paths.insert(edit.path.to_path_buf());
    }
    for edit in git_edits.iter() {
        if edit.path.ancestors().any(|ancestor| hook_paths.contains(ancestor)) {
            requested_edits.push(edit.into_inverse());
        }
    }
    Ok(())
}

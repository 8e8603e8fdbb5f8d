//! Writes changes to the contents of files as unified diffs.

use std::fs;
use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

use belljar_common::LogError;
use belljar_common::escape::{escape_bytes, escape_for_display};
use belljar_policy::HostEnvironment;
use belljar_sandbox::OverlayChange;
use belljar_snapshot::{ChangeSet, Contents};
use bstr::ByteSlice;

use super::format::format_path;
use crate::store_error::convert_store_error;

const MAX_FILE_BYTES: u64 = 8 << 20;
/// After this long, the diff of a file is still correct but no longer minimal.
const DIFF_TIMEOUT: Duration = Duration::from_secs(1);

/// How the lines of a diff are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DiffStyle {
    /// Byte for byte, so that `patch` can apply the diff.
    Raw,
    /// With control characters escaped and tabs expanded, for a terminal.
    Escaped,
}

/// Writes the diff of each of `changes` that is outside git directories.
pub fn write_patch(
    output: &mut dyn Write,
    changes: &ChangeSet,
    style: DiffStyle,
) -> io::Result<()> {
    let to_io_error = |error| io::Error::other(convert_store_error(error));
    for change in changes.paths.iter().filter(|change| change.git_directory.is_none()) {
        let name = escape_for_display(&change.path).to_string();
        if let Some((old_mode, new_mode)) = change.mode_change() {
            writeln!(output, "The mode of {name} changed from {old_mode:o} to {new_mode:o}")?;
        }
        let before = changes.read_before(&change, MAX_FILE_BYTES).map_err(to_io_error)?;
        let after = changes.read_after(&change, MAX_FILE_BYTES).map_err(to_io_error)?;
        write_file_diff(output, &name, &before, &after, style)?;
    }
    Ok(())
}

pub(super) fn write_overlay_diff(
    output: &mut dyn Write,
    host: &HostEnvironment,
    change: &OverlayChange,
    style: DiffStyle,
) -> io::Result<()> {
    let before = if change.is_new { Contents::Absent } else { read_contents(&change.path) };
    let after = change.overlay_path.as_deref().map_or(Contents::Absent, read_contents);
    write_file_diff(output, &format_path(host, &change.path), &before, &after, style)
}

fn read_contents(path: &Path) -> Contents {
    let contents = path.symlink_metadata().and_then(|metadata| {
        if metadata.is_symlink() {
            fs::read_link(path).map(Contents::Symlink)
        } else if metadata.is_dir() {
            Ok(Contents::Directory)
        } else if !metadata.is_file() {
            Ok(Contents::NotSaved)
        } else if metadata.len() > MAX_FILE_BYTES {
            Ok(Contents::TooLarge(metadata.len()))
        } else {
            fs::read(path).map(Contents::File)
        }
    });
    contents.log_error(format_args!("read {path:?}")).unwrap_or(Contents::NotSaved)
}

/// Returns `None` if `contents` cannot be compared as text.
fn get_text(contents: &Contents) -> Option<&[u8]> {
    match contents {
        Contents::Absent | Contents::Directory => Some(b""),
        Contents::File(bytes) => (!bytes.contains(&0)).then_some(bytes),
        Contents::Symlink(target) => Some(target.as_os_str().as_encoded_bytes()),
        Contents::TooLarge(_) | Contents::NotSaved => None,
    }
}

pub(super) fn write_file_diff(
    output: &mut dyn Write,
    name: &str,
    before: &Contents,
    after: &Contents,
    style: DiffStyle,
) -> io::Result<()> {
    let Some((old_text, new_text)) = get_text(before).zip(get_text(after)) else {
        return writeln!(
            output,
            "{name} is binary, too large or unreadable, so it is not compared"
        );
    };
    if old_text == new_text {
        return Ok(());
    }
    let format_header = |prefix, contents: &Contents| match contents {
        Contents::Absent | Contents::Directory => "/dev/null".into(),
        _ => format!("{prefix}/{}", name.trim_start_matches('/')),
    };
    let mut diff = Vec::new();
    similar::TextDiff::configure()
        .timeout(DIFF_TIMEOUT)
        .diff_lines(old_text, new_text)
        .unified_diff()
        .header(&format_header("a", before), &format_header("b", after))
        .to_writer(&mut diff)?;
    if style == DiffStyle::Raw {
        return output.write_all(&diff);
    }
    for line in diff.lines() {
        writeln!(output, "{}", escape_bytes(&line.replace("\t", "    ")))?;
    }
    Ok(())
}

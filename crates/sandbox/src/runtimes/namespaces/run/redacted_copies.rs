//! The files and directories that a box has in place of credential stores.
//!
//! A redacted copy starts with the store's public contents. It is writable and persists like the
//! overlay, so tools that must write to their directory work, and a login in the box stays there.

use std::fs::{self, DirBuilder, File, Metadata};
use std::io::{self, ErrorKind, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use belljar_common::escape::escape_for_display;
use belljar_common::{Error, IfFound, LogError, Result};
use belljar_policy::{Access, BoxDirectory, RedactionMode, ssh};
use belljar_sys::metadata::change_time;
use rustix::fs::{AtFlags, Mode, OFlags};

use super::resolve_rules::ResolvedRule;
use crate::runtimes::namespaces::box_paths::BoxPaths;
use crate::runtimes::namespaces::nofollow;
use crate::state::compute_digest;

/// The redacted copies of one box.
#[derive(Clone, Copy)]
pub struct RedactedCopies<'a> {
    pub box_directory: &'a BoxDirectory,
    /// Whether to copy the host's changes to existing copies. False while a command uses them.
    pub should_update: bool,
}

impl RedactedCopies<'_> {
    /// Creates or updates the copy of `store`, and returns its path. Returns `None` if the store
    /// holds no secret. `inner_rules` are the rules for paths in the store.
    pub fn prepare_copy<'a>(
        self,
        store: &ResolvedRule,
        mode: RedactionMode,
        inner_rules: impl Iterator<Item = &'a ResolvedRule>,
    ) -> Result<Option<PathBuf>> {
        let mut file_contents = None;
        if !store.metadata.is_dir() {
            let Some(contents) = mode.redact_file(|| read_store(&store.path)) else {
                return Ok(None);
            };
            file_contents = Some(contents);
        }

        let copy_name = compute_copy_name(store, inner_rules);
        let copy_path = self.box_directory.redacted_copies_directory().join(copy_name);
        if !self.should_update && copy_path.exists() {
            return Ok(Some(copy_path));
        }
        let result = match file_contents {
            Some(contents) => write_file_copy(&copy_path, &contents, &store.metadata, mode),
            None => write_directory_copy(&copy_path, &store.rule_path, mode),
        };
        result.map_err(|error| {
            Error::io(format_args!("hide {}", escape_for_display(&store.rule_path)), error)
                .with_hint("run `belljar reset`")
        })?;
        Ok(Some(copy_path))
    }
}

fn read_store(path: &Path) -> Vec<u8> {
    fs::read(path).log_error(format_args!("read {}", path.display())).unwrap_or_default()
}

/// A mount inside a copy leaves a mount point there, which runs without that mount should not see.
/// So each set of inner mounts has a separate copy.
fn compute_copy_name<'a>(
    store: &ResolvedRule,
    inner_rules: impl Iterator<Item = &'a ResolvedRule>,
) -> String {
    let mut key = store.path.as_os_str().as_bytes().to_vec();
    key.push(store.metadata.is_dir().into());
    for rule in inner_rules {
        if matches!(rule.access, Access::Exposed | Access::ReadWrite) {
            key.extend(rule.path.as_os_str().as_bytes());
        }
    }
    compute_digest(&key)
}

fn write_file_copy(
    copy_path: &Path,
    contents: &[u8],
    store_metadata: &Metadata,
    mode: RedactionMode,
) -> io::Result<()> {
    if let Ok(copy_metadata) = copy_path.metadata()
        && (!mode.depends_on_contents() || is_up_to_date(&copy_metadata, store_metadata))
    {
        return Ok(());
    }
    if let Some(parent) = copy_path.parent() {
        fs::create_dir_all(parent)?;
    }
    // Other runs have this inode mounted, so it is written in place and is never empty in between.
    let mut file =
        File::options().write(true).create(true).truncate(false).mode(0o600).open(copy_path)?;
    file.write_all(contents)?;
    file.set_len(contents.len() as u64)
}

fn write_directory_copy(
    copy_path: &Path,
    store_path: &Path,
    mode: RedactionMode,
) -> io::Result<()> {
    if !copy_path.exists() {
        DirBuilder::new().recursive(true).mode(0o700).create(copy_path)?;
    }
    if mode == RedactionMode::Ssh {
        for public_file in ssh::list_public_files(store_path) {
            copy_public_file(&public_file, store_path, copy_path)?;
        }
    }
    Ok(())
}

/// Copies `public_file` from `store_path` to `copy_path`, unless the copy is up to date or the file
/// is outside the store.
fn copy_public_file(public_file: &Path, store_path: &Path, copy_path: &Path) -> io::Result<()> {
    let Ok(relative_path) = public_file.strip_prefix(store_path) else { return Ok(()) };
    if relative_path.iter().any(|component| component == "..") {
        return Ok(());
    }
    let Some(host_metadata) = public_file.metadata().ok().filter(Metadata::is_file) else {
        return Ok(());
    };
    if let Ok(copy_metadata) = copy_path.join(relative_path).symlink_metadata()
        && is_up_to_date(&copy_metadata, &host_metadata)
    {
        return Ok(());
    }
    let Some(contents) = ssh::read_public_file(public_file) else { return Ok(()) };
    match replace_file(copy_path, relative_path, &contents) {
        // The box has put a file of another type at that path or at an ancestor.
        Err(error)
            if matches!(error.kind(), ErrorKind::NotADirectory | ErrorKind::IsADirectory) =>
        {
            Ok(())
        }
        result => result,
    }
}

/// The box's writes to a copy last until the host changes the original.
fn is_up_to_date(copy_metadata: &Metadata, host_metadata: &Metadata) -> bool {
    change_time(copy_metadata) > change_time(host_metadata)
}

/// Atomically replaces the file at `relative_path` below `root`.
///
/// A box can write that tree, so every operation is relative to a directory descriptor.
/// `write_atomically` takes paths, and would follow a symlink in an ancestor.
fn replace_file(root: &Path, relative_path: &Path, contents: &[u8]) -> io::Result<()> {
    let parent = relative_path.parent().unwrap_or(relative_path);
    let directory = nofollow::create_directories(root, parent, |_, _| Ok(()))?;
    let temporary_name = format!(".belljar-{}", std::process::id());
    let result = rustix::fs::unlinkat(&directory, &temporary_name, AtFlags::empty());
    result.map_err(io::Error::from).if_found().log_error("remove a stale temporary file");

    let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
    let file = rustix::fs::openat(&directory, &temporary_name, flags, Mode::RUSR | Mode::WUSR)?;
    File::from(file).write_all(contents)?;
    let file_name = relative_path.file_name().unwrap_or_default();
    Ok(rustix::fs::renameat(&directory, &temporary_name, &directory, file_name)?)
}

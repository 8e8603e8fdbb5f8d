//! Incrementally copies a program's directory: on the host into the share, and then in the guest.
//!
//! A file is unchanged if its size and modification time equal those of its copy. Files that the
//! program has created in the destination are kept. A copied file is removed when its source is.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs::{self, File, Metadata};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use belljar_common::escape::escape_for_display;
use belljar_common::fs::{list_readable_entries, remove_file_best_effort};
use belljar_common::{Context, Error, ErrorKind, IfFound, LogError, Result};

const MAX_ENTRY_COUNT: usize = 1_000_000;
const MAX_TOTAL_BYTES: u64 = 32 << 30;
const COPY_BUFFER_BYTES: usize = 1 << 18;
/// Two writes within this interval may get the same modification time.
const MTIME_GRANULARITY: Duration = Duration::from_millis(50);

/// Returns whether a canonical path must not be copied.
pub type ExcludeFilter<'a> = &'a dyn Fn(&Path) -> bool;

/// The entries of a tree by relative path. A directory sorts before its contents.
type TreeListing = BTreeMap<PathBuf, EntryStat>;

#[derive(Clone, Copy, PartialEq)]
enum EntryStat {
    Directory,
    File { size: u64, modified: SystemTime },
}

impl EntryStat {
    fn from_metadata(metadata: &Metadata) -> io::Result<Self> {
        if metadata.is_dir() {
            return Ok(Self::Directory);
        }
        Ok(Self::File { size: metadata.len(), modified: metadata.modified()? })
    }

    fn is_recently_modified(self) -> bool {
        match self {
            Self::Directory => false,
            Self::File { modified, .. } => {
                modified.elapsed().is_ok_and(|age| age < MTIME_GRANULARITY)
            }
        }
    }
}

/// Updates `destination` from the directory `source`, and returns the number of files copied.
///
/// The copied paths are recorded in the file at [`get_index_path`].
pub fn sync_directory(
    source: &Path,
    destination: &Path,
    is_excluded: ExcludeFilter<'_>,
) -> Result<usize> {
    let source_root =
        dunce::canonicalize(source).context(format_args!("read {}", escape_for_display(source)))?;
    let source_listing = scan_source(&source_root, is_excluded)?;
    let write_operation = format!("write {}", escape_for_display(destination));
    fs::create_dir_all(destination).context(&write_operation)?;
    let destination_listing = scan_destination(destination, &source_listing);
    remove_stale_entries(destination, &source_listing).context(&write_operation)?;
    write_index(destination, &source_listing).context(&write_operation)?;

    let mut outdated = source_listing;
    outdated.retain(|path, stat| destination_listing.get(path) != Some(stat));
    if outdated.values().any(|stat| stat.is_recently_modified()) {
        // A write after this sleep changes the modification time, so the next sync detects it.
        std::thread::sleep(MTIME_GRANULARITY);
    }
    let mut file_count = 0;
    for (path, stat) in outdated {
        let target = destination.join(&path);
        let result = match stat {
            EntryStat::Directory => replace_with_directory(&target),
            EntryStat::File { modified, .. } => {
                file_count += 1;
                copy_file(&source_root.join(&path), &target, modified)
            }
        };
        result.context(format_args!("copy {}", escape_for_display(&path)))?;
    }
    tracing::debug!(?source, ?destination, file_count, "synchronized a directory");
    Ok(file_count)
}

/// Returns the path of the file, next to `destination`, that lists the entries copied into it.
pub fn get_index_path(destination: &Path) -> PathBuf {
    destination.with_added_extension("index")
}

fn scan_source(root: &Path, is_excluded: ExcludeFilter<'_>) -> Result<TreeListing> {
    let mut listing = TreeListing::new();
    let mut total_bytes = 0;
    // Each directory's relative path, with the canonical paths from `root` down to that directory.
    let mut pending = vec![(PathBuf::new(), vec![root.to_owned()])];
    while let Some((relative_directory, ancestors)) = pending.pop() {
        let directory = &ancestors[ancestors.len() - 1];
        let read_operation = format!("read {}", escape_for_display(directory));
        for entry in fs::read_dir(directory).context(&read_operation)? {
            let entry = entry.context(&read_operation)?;
            let mut canonical_path = entry.path();
            let mut metadata = entry.metadata().context(&read_operation)?;
            if metadata.is_symlink() && !is_excluded(&canonical_path) {
                let Some(target) = resolve_symlink(&canonical_path, root, &ancestors)? else {
                    continue;
                };
                metadata = target.metadata().context(&read_operation)?;
                canonical_path = target;
            }
            if is_excluded(&canonical_path) || !(metadata.is_dir() || metadata.is_file()) {
                continue;
            }
            let relative_path = relative_directory.join(entry.file_name());
            if metadata.is_dir() {
                pending.push((relative_path.clone(), [&ancestors[..], &[canonical_path]].concat()));
            }
            total_bytes += metadata.len();
            listing.insert(
                relative_path,
                EntryStat::from_metadata(&metadata).context(&read_operation)?,
            );
            if listing.len() > MAX_ENTRY_COUNT || total_bytes > MAX_TOTAL_BYTES {
                return Err(size_limit_error(root));
            }
        }
    }
    Ok(listing)
}

fn size_limit_error(root: &Path) -> Error {
    let message = format!(
        "{} contains more than {MAX_ENTRY_COUNT} files or {} GiB",
        escape_for_display(root),
        MAX_TOTAL_BYTES >> 30
    );
    Error::new(ErrorKind::InvalidInput, message).with_hint("move the program to its own directory")
}

/// Returns the target of `symlink`, or `None` if the symlink is dangling or forms a cycle.
fn resolve_symlink(symlink: &Path, root: &Path, ancestors: &[PathBuf]) -> Result<Option<PathBuf>> {
    let Some(target) = dunce::canonicalize(symlink).log_error(format_args!("resolve {symlink:?}"))
    else {
        return Ok(None);
    };
    if !target.starts_with(root) {
        let symlink = escape_for_display(symlink);
        let message = format!("{symlink} is a symlink to a path outside the program's directory");
        return Err(Error::new(ErrorKind::InvalidInput, message)
            .with_hint("replace the symlink with a copy of its target"));
    }
    if ancestors.contains(&target) { Ok(None) } else { Ok(Some(target)) }
}

/// Lists the directories of `destination` that also exist in `source_listing`.
///
/// Windows returns the metadata of a whole directory in the time that it takes to open one file.
/// An entry that cannot be read is omitted, and is therefore copied again.
fn scan_destination(destination: &Path, source_listing: &TreeListing) -> TreeListing {
    let subdirectories = source_listing
        .iter()
        .filter(|(_, stat)| **stat == EntryStat::Directory)
        .map(|(path, _)| path.as_path());
    let mut listing = TreeListing::new();
    for relative_directory in subdirectories.chain([Path::new("")]) {
        for entry in list_readable_entries(&destination.join(relative_directory)) {
            let result = entry.metadata().and_then(|metadata| EntryStat::from_metadata(&metadata));
            if let Some(stat) = result.log_error("read the metadata of a copied file") {
                listing.insert(relative_directory.join(entry.file_name()), stat);
            }
        }
    }
    listing
}

/// Removes the entries that an earlier sync copied and that are no longer in `source_listing`.
fn remove_stale_entries(destination: &Path, source_listing: &TreeListing) -> io::Result<()> {
    let indexed_paths = read_index(destination).log_error("read the index of a copied directory");
    // Reverse order visits the contents of a directory before the directory.
    for relative_path in indexed_paths.unwrap_or_default().iter().rev().map(Path::new) {
        if source_listing.contains_key(relative_path) {
            continue;
        }
        let path = destination.join(relative_path);
        let result = if path.is_dir() { fs::remove_dir(&path) } else { fs::remove_file(&path) };
        match result.if_found() {
            // The program has created files in this directory.
            Err(error) if error.kind() == io::ErrorKind::DirectoryNotEmpty => {}
            Err(error) => return Err(error),
            Ok(_) => {}
        }
    }
    Ok(())
}

fn read_index(destination: &Path) -> io::Result<BTreeSet<OsString>> {
    match fs::read(get_index_path(destination)).if_found()? {
        Some(bytes) => postcard::from_bytes(&bytes).map_err(io::Error::other),
        None => Ok(BTreeSet::new()),
    }
}

fn write_index(destination: &Path, listing: &TreeListing) -> io::Result<()> {
    let paths: Vec<_> = listing.keys().map(|path| path.as_os_str()).collect();
    fs::write(get_index_path(destination), postcard::to_vec(&paths).map_err(io::Error::other)?)
}

fn replace_with_directory(path: &Path) -> io::Result<()> {
    remove_file_best_effort(path);
    fs::create_dir_all(path)
}

/// Sets the modification time last, so that the next sync repeats an interrupted copy.
fn copy_file(source: &Path, destination: &Path, modified: SystemTime) -> io::Result<()> {
    let mut file = match File::create(destination) {
        // `destination` was an empty directory.
        Err(_) if fs::remove_dir(destination).is_ok() => File::create(destination)?,
        result => result?,
    };
    let mut reader = io::BufReader::with_capacity(COPY_BUFFER_BYTES, File::open(source)?);
    io::copy(&mut reader, &mut file)?;
    file.set_modified(modified)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A temporary directory, in which `app` is synchronized to `copy`.
    struct SyncFixture(tempfile::TempDir);

    impl SyncFixture {
        fn with_files(paths: &[&str]) -> Self {
            let fixture = Self(tempfile::tempdir().unwrap());
            for path in paths {
                fixture.write_file(path, "one");
            }
            fixture
        }

        fn resolve(&self, path: &str) -> PathBuf {
            self.0.path().join(path)
        }

        fn write_file(&self, path: &str, contents: &str) {
            fs::create_dir_all(self.resolve(path).parent().unwrap()).unwrap();
            fs::write(self.resolve(path), contents).unwrap();
        }

        fn read_file(&self, path: &str) -> Option<String> {
            fs::read_to_string(self.resolve(path)).if_found().unwrap()
        }

        #[cfg(unix)]
        fn create_symlink(&self, path: &str, target: &str) {
            std::os::unix::fs::symlink(self.resolve(target), self.resolve(path)).unwrap();
        }

        fn sync(&self) -> Result<usize> {
            sync_directory(&self.resolve("app"), &self.resolve("copy"), &|path| {
                path.ends_with(".env")
            })
        }
    }

    #[test]
    fn excluded_file_is_not_copied() {
        let fixture = SyncFixture::with_files(&["app/a", "app/lib/b", "app/lib/.env"]);
        assert_eq!(fixture.sync(), Ok(2));
        assert_eq!(fixture.read_file("copy/lib/.env"), None);
    }

    #[test]
    fn only_changed_files_are_copied_even_within_one_clock_tick() {
        let fixture = SyncFixture::with_files(&["app/a", "app/lib/b"]);
        assert_eq!(fixture.sync(), Ok(2));
        assert_eq!(fixture.sync(), Ok(0));
        for contents in ["two", "six"] {
            fixture.write_file("app/lib/b", contents);
            assert_eq!(fixture.sync(), Ok(1));
            assert_eq!(fixture.read_file("copy/lib/b").unwrap(), contents);
        }
    }

    #[test]
    fn only_previously_copied_files_are_removed() {
        let fixture = SyncFixture::with_files(&["app/old/a"]);
        fixture.sync().unwrap();
        fixture.write_file("copy/old/saved", "by the program");
        fs::remove_dir_all(fixture.resolve("app/old")).unwrap();
        assert_eq!(fixture.sync(), Ok(0));
        assert_eq!(fixture.read_file("copy/old/a"), None);
        assert_eq!(fixture.read_file("copy/old/saved").unwrap(), "by the program");
    }

    #[test]
    fn entry_can_change_its_type() {
        let fixture = SyncFixture::with_files(&["app/file", "app/directory/b"]);
        fixture.sync().unwrap();
        fs::remove_dir_all(fixture.resolve("app")).unwrap();
        fixture.write_file("app/file/c", "now a directory");
        fixture.write_file("app/directory", "now a file");
        assert_eq!(fixture.sync(), Ok(2));
        assert_eq!(fixture.read_file("copy/file/c").unwrap(), "now a directory");
        assert_eq!(fixture.read_file("copy/directory").unwrap(), "now a file");
    }

    #[cfg(unix)]
    #[test]
    fn symlinks_are_followed_only_within_the_source() {
        let fixture = SyncFixture::with_files(&["app/lib/a", "app/.env", "key"]);
        fixture.create_symlink("app/alias", "app/lib");
        fixture.create_symlink("app/lib/cycle", "app");
        fixture.create_symlink("app/settings", "app/.env");
        assert_eq!(fixture.sync(), Ok(2));
        assert_eq!(fixture.read_file("copy/alias/a").unwrap(), "one");
        assert_eq!(fixture.read_file("copy/settings"), None);

        fixture.create_symlink("app/external", "key");
        let error = fixture.sync().unwrap_err();
        assert!(error.message.contains("external is a symlink to a path outside"), "{error}");
        assert_eq!(fixture.read_file("copy/external"), None);
    }
}

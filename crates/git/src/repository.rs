//! Recognizes git directories and the `.git` files that point to them.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::Path;

use belljar_common::LogError;

/// The name of a work tree's git directory, or of the file that points to it.
pub const DOT_GIT: &str = ".git";

/// The length of a SHA-1 object id. A SHA-256 id starts with as many hexadecimal digits.
const MIN_OBJECT_ID_DIGITS: usize = 40;

/// The type of a directory entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EntryType {
    /// A directory.
    Directory,
    /// A symlink, whatever its target.
    Symlink,
    /// A regular or special file.
    Other,
}

/// Read access to one directory, through a path or through an open handle.
pub trait DirectoryReader {
    /// Returns the type of the entry `name`, without following a symlink.
    fn get_entry_type(&self, name: &str) -> io::Result<EntryType>;

    /// Reads up to `max_bytes` of the regular file `name`. Any other type of entry is an error.
    fn read_file_prefix(&self, name: &str, max_bytes: u64) -> io::Result<Vec<u8>>;
}

impl DirectoryReader for Path {
    fn get_entry_type(&self, name: &str) -> io::Result<EntryType> {
        let metadata = self.join(name).symlink_metadata()?;
        Ok(if metadata.is_symlink() {
            EntryType::Symlink
        } else if metadata.is_dir() {
            EntryType::Directory
        } else {
            EntryType::Other
        })
    }

    fn read_file_prefix(&self, name: &str, max_bytes: u64) -> io::Result<Vec<u8>> {
        read_regular_file(&self.join(name), max_bytes)
    }
}

/// Approximates git's own check: `directory` has a valid `HEAD`, and either `objects` and `refs`,
/// or a `commondir` file that points to them.
pub fn is_git_directory(directory: &(impl DirectoryReader + ?Sized)) -> bool {
    let find_entry = |name| log_unless_missing(directory.get_entry_type(name));
    let has_subdirectory =
        |name| matches!(find_entry(name), Some(EntryType::Directory | EntryType::Symlink));
    let has_valid_head = match find_entry("HEAD") {
        None | Some(EntryType::Directory) => false,
        Some(EntryType::Symlink) => true,
        Some(EntryType::Other) => {
            let prefix = directory.read_file_prefix("HEAD", MIN_OBJECT_ID_DIGITS as u64);
            log_unless_missing(prefix).is_some_and(|prefix| is_valid_head(&prefix))
        }
    };
    if !has_valid_head {
        return false;
    }
    (has_subdirectory("objects") && has_subdirectory("refs")) || find_entry("commondir").is_some()
}

/// Returns whether `directory` has a `HEAD` and objects. Unlike [`is_git_directory`], this accepts
/// a corrupt repository, which a command could repair and then use.
pub fn may_be_git_directory(directory: &Path) -> bool {
    directory.join("HEAD").is_file() && directory.join("objects").is_dir()
}

fn is_valid_head(prefix: &[u8]) -> bool {
    let is_object_id =
        prefix.len() == MIN_OBJECT_ID_DIGITS && prefix.iter().all(u8::is_ascii_hexdigit);
    is_object_id || prefix.starts_with(b"ref:")
}

fn log_unless_missing<T>(result: io::Result<T>) -> Option<T> {
    match result {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            None
        }
        result => result.log_error("inspect a git directory"),
    }
}

/// Returns the path in the `.git` file of a linked worktree or a submodule.
pub fn parse_gitdir_pointer(contents: &[u8]) -> Option<&[u8]> {
    let target = contents.strip_prefix(b"gitdir:")?.trim_ascii();
    if target.is_empty() { None } else { Some(target) }
}

/// Reads up to `max_bytes` of a regular file.
///
/// Any other type of file fails with [`ErrorKind::NotFound`], because opening a FIFO would block.
pub fn read_regular_file(path: &Path, max_bytes: u64) -> io::Result<Vec<u8>> {
    let metadata = path.metadata()?;
    if !metadata.is_file() {
        return Err(ErrorKind::NotFound.into());
    }
    let length = usize::try_from(metadata.len().min(max_bytes)).map_err(io::Error::other)?;
    let mut contents = vec![0; length];
    File::open(path)?.read_exact(&mut contents)?;
    Ok(contents)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use tempfile::TempDir;

    use super::*;

    fn create_git_directory() -> TempDir {
        let directory = tempfile::tempdir().unwrap();
        fs::write(directory.path().join("HEAD"), "ref: refs/heads/main\n").unwrap();
        fs::create_dir(directory.path().join("objects")).unwrap();
        fs::create_dir(directory.path().join("refs")).unwrap();
        assert!(is_git_directory(directory.path()));
        directory
    }

    #[test]
    fn head_must_be_a_reference_or_an_object_id() {
        let directory = create_git_directory();
        let cases = [
            ("a".repeat(40), true),
            ("a".repeat(64), true),
            ("a".repeat(39), false),
            ("x".repeat(40), false),
            (String::new(), false),
        ];
        for (head, is_valid) in cases {
            fs::write(directory.path().join("HEAD"), &head).unwrap();
            assert_eq!(is_git_directory(directory.path()), is_valid, "{head:?}");
        }
    }

    #[test]
    fn missing_subdirectory_requires_commondir() {
        for name in ["objects", "refs"] {
            let directory = create_git_directory();
            fs::remove_dir(directory.path().join(name)).unwrap();
            assert!(!is_git_directory(directory.path()), "{name}");
            fs::write(directory.path().join("commondir"), "../..\n").unwrap();
            assert!(is_git_directory(directory.path()), "{name}");
        }
    }

    #[test]
    fn gitdir_pointer_requires_a_target() {
        assert_eq!(parse_gitdir_pointer(b"gitdir: ../a b\r\n"), Some(&b"../a b"[..]));
        assert_eq!(parse_gitdir_pointer(b"gitdir: \n"), None);
        assert_eq!(parse_gitdir_pointer(b"../a\n"), None);
    }

    #[test]
    fn reads_only_the_prefix_of_a_regular_file() {
        let directory = create_git_directory();
        assert_eq!(read_regular_file(&directory.path().join("HEAD"), 4).unwrap(), b"ref:");
        let error = read_regular_file(&directory.path().join("refs"), 4).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::NotFound);
    }
}

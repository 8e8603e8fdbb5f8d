//! Directory handles on Windows: paths whose components are held open.
//!
//! A directory that is open without delete sharing cannot be renamed or replaced. While all of its
//! ancestors are open in that way too, a path keeps referring to the directory that was checked
//! for symlinks.

use std::borrow::Cow;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File, OpenOptions};
use std::io::{self, ErrorKind};
use std::os::windows::ffi::{OsStrExt, OsStringExt};
use std::os::windows::fs::{FileExt, FileTypeExt, OpenOptionsExt, symlink_dir, symlink_file};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use belljar_sys::windows::file::get_change_time;

use super::stat::{EntryType, FileStat, to_unix_ns};

/// NTFS has a ctime, which [`FileStat`] includes. FAT has none, so the ctime is not relied on.
pub const ALWAYS_HAS_CTIME: bool = false;
pub const DEFAULT_DIRECTORY_MODE: u32 = 0o755;
const WRITABLE_FILE_MODE: u32 = 0o644;
const READ_ONLY_FILE_MODE: u32 = 0o444;
const OWNER_WRITE_BIT: u32 = 0o200;

const FILE_TRAVERSE: u32 = 0x20;
const FILE_READ_ATTRIBUTES: u32 = 0x80;
const FILE_SHARE_READ_WRITE: u32 = 0x3;
const FILE_FLAG_OPEN_REPARSE_POINT: u32 = 0x0020_0000;
const FILE_FLAG_BACKUP_SEMANTICS: u32 = 0x0200_0000;
const ERROR_SHARING_VIOLATION: i32 = 32;
const ERROR_PRIVILEGE_NOT_HELD: i32 = 1314;

/// The first byte of a string that is not valid Unicode and is stored as UTF-16. UTF-8 never
/// contains this byte.
const UTF16_MARKER: u8 = 0xff;

/// An open directory.
pub struct DirectoryHandle {
    path: PathBuf,
    /// A handle for each component of `path` below the root.
    component_handles: Vec<Arc<File>>,
}

impl DirectoryHandle {
    pub fn open_root(path: &Path) -> io::Result<Self> {
        // The verbatim form prevents Windows from reinterpreting names such as `nul` and `end.`.
        Ok(Self { path: fs::canonicalize(path)?, component_handles: Vec::new() })
    }

    pub fn enter_directory(&self, name: &OsStr) -> io::Result<Self> {
        let path = self.path.join(name);
        let mut options = OpenOptions::new();
        options.access_mode(FILE_TRAVERSE | FILE_READ_ATTRIBUTES).share_mode(FILE_SHARE_READ_WRITE);
        let handle = open_without_following(&mut options, &path)?;
        if !handle.metadata()?.is_dir() {
            return Err(ErrorKind::NotADirectory.into());
        }
        let component_handles =
            self.component_handles.iter().cloned().chain([Arc::new(handle)]).collect();
        Ok(Self { path, component_handles })
    }

    pub fn open_directory(&self, name: &OsStr) -> io::Result<Self> {
        self.enter_directory(name)
    }

    /// Opens a regular file. Any other type of entry fails with `NotFound`.
    pub fn open_file(&self, name: &OsStr) -> io::Result<(File, FileStat)> {
        let file = open_without_following(OpenOptions::new().read(true), &self.path.join(name))?;
        let stat = stat_handle(&file)?;
        if !stat.is_file() {
            return Err(ErrorKind::NotFound.into());
        }
        Ok((file, stat))
    }

    pub fn for_each_name(&self, mut visit: impl FnMut(&OsStr)) -> io::Result<()> {
        for entry in fs::read_dir(&self.path)? {
            visit(&entry?.file_name());
        }
        Ok(())
    }

    pub fn stat_entry(&self, name: &OsStr) -> io::Result<FileStat> {
        let mut options = OpenOptions::new();
        options.access_mode(FILE_READ_ATTRIBUTES);
        stat_handle(&open_without_following(&mut options, &self.path.join(name))?)
    }

    /// Returns the target, and whether the entry is a directory symlink.
    pub fn read_symlink(&self, name: &OsStr) -> io::Result<(PathBuf, bool)> {
        let path = self.path.join(name);
        let target = fs::read_link(&path)?;
        Ok((target, fs::symlink_metadata(&path)?.file_type().is_symlink_dir()))
    }

    pub fn create_file(&self, name: &OsStr) -> io::Result<File> {
        File::create_new(self.path.join(name))
    }

    /// Sets the read-only attribute of a new file, which is all that Windows retains of `mode`.
    pub fn set_file_metadata(
        &self,
        file: &File,
        _replaced_name: Option<&OsStr>,
        mode: u32,
    ) -> io::Result<()> {
        let mut permissions = file.metadata()?.permissions();
        permissions.set_readonly(mode & OWNER_WRITE_BIT == 0);
        file.set_permissions(permissions)
    }

    pub fn create_directory(&self, name: &OsStr) -> io::Result<()> {
        fs::create_dir(self.path.join(name))
    }

    pub fn create_symlink(
        &self,
        name: &OsStr,
        target: &Path,
        is_directory_symlink: bool,
    ) -> io::Result<()> {
        let path = self.path.join(name);
        let result = if is_directory_symlink {
            symlink_dir(target, path)
        } else {
            symlink_file(target, path)
        };
        result.map_err(normalize_access_error)
    }

    /// Does nothing, because directories have no mode on Windows.
    pub fn set_directory_mode(&self, _name: &OsStr, _mode: u32) -> io::Result<()> {
        Ok(())
    }

    pub fn rename_replacing(&self, old_name: &OsStr, new_name: &OsStr) -> io::Result<()> {
        // A rename cannot replace a read-only file or a directory symlink.
        if let Err(error) = self.rename_entry(old_name, new_name) {
            tracing::trace!(?new_name, %error, "removing the target of a failed rename");
            self.remove_file(new_name)?;
            self.rename_entry(old_name, new_name)?;
        }
        Ok(())
    }

    /// Fails with `AlreadyExists` if `new_name` exists.
    pub fn rename_exclusive(&self, old_name: &OsStr, new_name: &OsStr) -> io::Result<()> {
        if self.stat_entry(new_name).is_ok() {
            return Err(ErrorKind::AlreadyExists.into());
        }
        self.rename_entry(old_name, new_name)
    }

    fn rename_entry(&self, old_name: &OsStr, new_name: &OsStr) -> io::Result<()> {
        fs::rename(self.path.join(old_name), self.path.join(new_name))
            .map_err(normalize_access_error)
    }

    pub fn remove_file(&self, name: &OsStr) -> io::Result<()> {
        let path = self.path.join(name);
        let metadata = fs::symlink_metadata(&path)?;
        if metadata.file_type().is_symlink_dir() {
            return self.remove_directory(name);
        }
        let mut permissions = metadata.permissions();
        if metadata.is_file() && permissions.readonly() {
            #[expect(clippy::permissions_set_readonly_false, reason = "the lint concerns Unix")]
            permissions.set_readonly(false);
            fs::set_permissions(&path, permissions)?;
        }
        fs::remove_file(path).map_err(normalize_access_error)
    }

    pub fn remove_directory(&self, name: &OsStr) -> io::Result<()> {
        fs::remove_dir(self.path.join(name)).map_err(normalize_access_error)
    }
}

/// Makes new files durable individually, because only an administrator may flush a whole volume.
pub struct FileSyncer;

impl FileSyncer {
    pub fn new(_file_count: usize) -> Self {
        Self
    }

    pub fn sync_file(&self, file: &File, _is_replacement: bool) -> io::Result<()> {
        file.sync_all()
    }

    pub fn sync_directory(&self, directory: &DirectoryHandle) -> io::Result<()> {
        sync_directory(&directory.path)
    }
}

/// Opens a file, a directory, or a symlink itself.
fn open_without_following(options: &mut OpenOptions, path: &Path) -> io::Result<File> {
    options.custom_flags(FILE_FLAG_BACKUP_SEMANTICS | FILE_FLAG_OPEN_REPARSE_POINT);
    options.open(path).map_err(normalize_access_error)
}

/// Maps a sharing violation and a missing symlink privilege to `PermissionDenied`, which skips the
/// affected path instead of failing the whole operation.
fn normalize_access_error(error: io::Error) -> io::Error {
    match error.raw_os_error() {
        Some(ERROR_SHARING_VIOLATION | ERROR_PRIVILEGE_NOT_HELD) => {
            io::Error::new(ErrorKind::PermissionDenied, error)
        }
        _ => error,
    }
}

fn stat_handle(handle: &File) -> io::Result<FileStat> {
    let metadata = handle.metadata()?;
    let (entry_type, mode) = if metadata.is_symlink() {
        (EntryType::Symlink, 0)
    } else if metadata.is_dir() {
        (EntryType::Directory, DEFAULT_DIRECTORY_MODE)
    } else if metadata.permissions().readonly() {
        (EntryType::File, READ_ONLY_FILE_MODE)
    } else {
        (EntryType::File, WRITABLE_FILE_MODE)
    };
    let mtime_ns = metadata.modified().map_or(0, to_unix_ns);
    // The creation time substitutes for an inode number.
    let inode = metadata.created().map_or(0, to_unix_ns).cast_unsigned();
    let ctime_ns = get_change_time(handle).map_or(mtime_ns, to_unix_ns);
    Ok(FileStat { entry_type, mode, size: metadata.len(), inode, mtime_ns, ctime_ns })
}

pub fn read_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
    file.seek_read(buffer, offset)
}

/// The directory inherits the access control list of the user's profile.
pub fn create_private_directory(path: &Path) -> io::Result<()> {
    fs::create_dir_all(path)
}

/// Does nothing: NTFS journals directory changes in order, and an unprivileged user cannot flush a
/// directory.
pub fn sync_directory(_path: &Path) -> io::Result<()> {
    Ok(())
}

pub fn encode_os_string(text: &OsStr) -> Cow<'_, [u8]> {
    if let Some(unicode) = text.to_str() {
        return unicode.as_bytes().into();
    }
    let mut bytes = vec![UTF16_MARKER];
    bytes.extend(text.encode_wide().flat_map(u16::to_le_bytes));
    bytes.into()
}

/// Returns `None` if `bytes` is neither UTF-8 nor marked as UTF-16.
pub fn decode_os_string(bytes: Vec<u8>) -> Option<OsString> {
    let Some(utf16_bytes) = bytes.strip_prefix(&[UTF16_MARKER]) else {
        return String::from_utf8(bytes).ok().map(OsString::from);
    };
    let (byte_pairs, _) = utf16_bytes.as_chunks();
    let code_units: Vec<_> = byte_pairs.iter().copied().map(u16::from_le_bytes).collect();
    Some(OsString::from_wide(&code_units))
}

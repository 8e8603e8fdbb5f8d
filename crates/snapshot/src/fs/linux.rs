//! Directory handles on Linux: descriptors, used through the `*at` system calls.

use std::borrow::Cow;
use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::fs::{DirBuilder, File};
use std::io::{self, ErrorKind};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::{DirBuilderExt, FileExt};
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use rustix::fs::{self, AtFlags, FileType, Gid, Mode, OFlags, RawDir, RenameFlags, Stat, Uid};
use rustix::io::Errno;

use super::stat::{EntryType, FileStat, NS_PER_SECOND};

pub const ALWAYS_HAS_CTIME: bool = true;
pub const DEFAULT_DIRECTORY_MODE: u32 = 0o755;

const LISTING_BUFFER_BYTES: usize = 32 << 10;
/// `syncfs` also waits for the writes of other programs, which is not worthwhile for fewer files.
const MIN_FILES_FOR_SYNCFS: usize = 1000;

/// An open directory.
pub struct DirectoryHandle(OwnedFd);

impl DirectoryHandle {
    pub fn open_root(path: &Path) -> io::Result<Self> {
        Ok(Self(fs::open(path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?))
    }

    /// Opens a subdirectory for traversal only, which does not require read permission.
    pub fn enter_directory(&self, name: &OsStr) -> io::Result<Self> {
        self.open_entry(name, OFlags::PATH | OFlags::DIRECTORY).map(Self)
    }

    pub fn open_directory(&self, name: &OsStr) -> io::Result<Self> {
        self.open_entry(name, OFlags::RDONLY | OFlags::DIRECTORY).map(Self)
    }

    /// Opens a regular file. Any other type of entry fails with `NotFound`, without blocking.
    pub fn open_file(&self, name: &OsStr) -> io::Result<(File, FileStat)> {
        let descriptor =
            self.open_entry(name, OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY)?;
        let stat = convert_stat(&fs::fstat(&descriptor)?);
        if !stat.is_file() {
            return Err(ErrorKind::NotFound.into());
        }
        Ok((descriptor.into(), stat))
    }

    fn open_entry(&self, name: &OsStr, flags: OFlags) -> io::Result<OwnedFd> {
        let flags = flags | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        match fs::openat(&self.0, name, flags, Mode::RUSR | Mode::WUSR) {
            // The entry is a symlink or a socket.
            Err(Errno::LOOP | Errno::NXIO) => Err(ErrorKind::NotFound.into()),
            result => Ok(result?),
        }
    }

    /// Visits each entry name. The handle must be fresh from [`Self::open_directory`].
    pub fn for_each_name(&self, mut visit: impl FnMut(&OsStr)) -> io::Result<()> {
        let mut buffer = vec![MaybeUninit::uninit(); LISTING_BUFFER_BYTES];
        let mut entries = RawDir::new(&self.0, &mut buffer);
        while let Some(entry) = entries.next() {
            match entry?.file_name().to_bytes() {
                b"." | b".." => {}
                name => visit(OsStr::from_bytes(name)),
            }
        }
        Ok(())
    }

    pub fn stat_entry(&self, name: &OsStr) -> io::Result<FileStat> {
        Ok(convert_stat(&fs::statat(&self.0, name, AtFlags::SYMLINK_NOFOLLOW)?))
    }

    /// Returns the target, and whether the entry is a directory symlink, which only Windows has.
    pub fn read_symlink(&self, name: &OsStr) -> io::Result<(PathBuf, bool)> {
        match fs::readlinkat(&self.0, name, Vec::new()) {
            Ok(target) => Ok((OsString::from_vec(target.into_bytes()).into(), false)),
            // The entry is no longer a symlink.
            Err(Errno::INVAL) => Err(ErrorKind::NotFound.into()),
            Err(errno) => Err(errno.into()),
        }
    }

    pub fn create_file(&self, name: &OsStr) -> io::Result<File> {
        self.open_entry(name, OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL).map(File::from)
    }

    /// Sets the mode of a new file. If permitted, also copies the owner from the entry
    /// `replaced_name`, or else from this directory, so that a restore by root does not take
    /// ownership of a user's project.
    pub fn set_file_metadata(
        &self,
        file: &File,
        replaced_name: Option<&OsStr>,
        mode: u32,
    ) -> io::Result<()> {
        self.copy_owner(replaced_name, file)?;
        Ok(fs::fchmod(file, Mode::from_raw_mode(mode))?)
    }

    /// Copies the owner of the entry `source_name`, or else of this directory, to `target`.
    fn copy_owner(&self, source_name: Option<&OsStr>, target: impl AsFd) -> io::Result<()> {
        let flags = AtFlags::SYMLINK_NOFOLLOW | AtFlags::EMPTY_PATH;
        let source_stat = fs::statat(&self.0, source_name.unwrap_or_default(), flags)?;
        let target_stat = fs::fstat(&target)?;
        let uid = source_stat.st_uid;
        let gid = source_stat.st_gid;
        if target_stat.st_uid == uid && target_stat.st_gid == gid {
            return Ok(());
        }
        // For an unprivileged user this can fail for every file.
        if let Err(error) = fs::fchown(target, Some(Uid::from_raw(uid)), Some(Gid::from_raw(gid))) {
            tracing::trace!(uid, gid, %error, "cannot set the owner of a restored file");
        }
        Ok(())
    }

    pub fn create_directory(&self, name: &OsStr) -> io::Result<()> {
        fs::mkdirat(&self.0, name, Mode::RWXU)?;
        self.copy_owner(None, self.open_directory(name)?.0)
    }

    pub fn create_symlink(
        &self,
        name: &OsStr,
        target: &Path,
        _is_directory_symlink: bool,
    ) -> io::Result<()> {
        Ok(fs::symlinkat(target, &self.0, name)?)
    }

    pub fn set_directory_mode(&self, name: &OsStr, mode: u32) -> io::Result<()> {
        Ok(fs::fchmod(self.open_directory(name)?.0, Mode::from_raw_mode(mode))?)
    }

    pub fn rename_replacing(&self, old_name: &OsStr, new_name: &OsStr) -> io::Result<()> {
        Ok(fs::renameat(&self.0, old_name, &self.0, new_name)?)
    }

    /// Fails with `AlreadyExists` if `new_name` exists.
    pub fn rename_exclusive(&self, old_name: &OsStr, new_name: &OsStr) -> io::Result<()> {
        match fs::renameat_with(&self.0, old_name, &self.0, new_name, RenameFlags::NOREPLACE) {
            // Network file systems do not support `RENAME_NOREPLACE`.
            Err(Errno::INVAL) if self.stat_entry(new_name).is_ok() => {
                Err(ErrorKind::AlreadyExists.into())
            }
            Err(Errno::INVAL) => self.rename_replacing(old_name, new_name),
            result => Ok(result?),
        }
    }

    pub fn remove_file(&self, name: &OsStr) -> io::Result<()> {
        Ok(fs::unlinkat(&self.0, name, AtFlags::empty())?)
    }

    pub fn remove_directory(&self, name: &OsStr) -> io::Result<()> {
        Ok(fs::unlinkat(&self.0, name, AtFlags::REMOVEDIR)?)
    }
}

/// Makes new files durable. The caller passes each file, and then each of their parent directories.
pub struct FileSyncer {
    /// The devices that `syncfs` has flushed, or `None` if each file is synced individually.
    synced_devices: Option<Mutex<HashSet<u64>>>,
}

impl FileSyncer {
    pub fn new(file_count: usize) -> Self {
        Self { synced_devices: (file_count >= MIN_FILES_FOR_SYNCFS).then(Mutex::default) }
    }

    /// A replacement is always synced immediately, so that a crash leaves one of the two versions.
    pub fn sync_file(&self, file: &File, is_replacement: bool) -> io::Result<()> {
        if is_replacement || self.synced_devices.is_none() {
            file.sync_all()?;
        }
        Ok(())
    }

    pub fn sync_directory(&self, directory: &DirectoryHandle) -> io::Result<()> {
        let DirectoryHandle(descriptor) = directory.open_directory(OsStr::new("."))?;
        let Some(synced_devices) = &self.synced_devices else {
            return Ok(fs::fsync(descriptor)?);
        };
        let device = fs::fstat(&descriptor)?.st_dev;
        if synced_devices.lock().insert(device) {
            fs::syncfs(descriptor)?;
        }
        Ok(())
    }
}

fn convert_stat(stat: &Stat) -> FileStat {
    let to_ns = |seconds: i64, nanoseconds| {
        seconds.wrapping_mul(NS_PER_SECOND).wrapping_add(i64::try_from(nanoseconds).unwrap_or(0))
    };
    FileStat {
        entry_type: match FileType::from_raw_mode(stat.st_mode) {
            FileType::RegularFile => EntryType::File,
            FileType::Directory => EntryType::Directory,
            FileType::Symlink => EntryType::Symlink,
            _ => EntryType::Special,
        },
        mode: stat.st_mode & 0o7777,
        size: stat.st_size.cast_unsigned(),
        inode: stat.st_ino,
        mtime_ns: to_ns(stat.st_mtime, stat.st_mtime_nsec),
        ctime_ns: to_ns(stat.st_ctime, stat.st_ctime_nsec),
    }
}

pub fn read_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
    file.read_at(buffer, offset)
}

pub fn create_private_directory(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

pub fn sync_directory(path: &Path) -> io::Result<()> {
    File::open(path)?.sync_all()
}

pub fn encode_os_string(text: &OsStr) -> Cow<'_, [u8]> {
    text.as_bytes().into()
}

pub fn decode_os_string(bytes: Vec<u8>) -> Option<OsString> {
    Some(OsString::from_vec(bytes))
}

//! Finds the paths that match the deny patterns: by one walk, and then as they are created.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsStr;
use std::fs::{self, Metadata};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use belljar_common::escape::escape_for_display;
use belljar_common::fs::list_readable_entries;
use belljar_common::{Error, ErrorKind, LogError, Result};
use belljar_policy::{Access, Plan, Rule};
use belljar_sys::metadata::change_time;
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::Errno;

use crate::runtimes::namespaces::directory::is_directory_entry;

/// Each match takes a mount, and its ancestors take more.
const MAX_MATCH_COUNT: usize = 10_000;
/// A change within this time of the previous change can leave a directory's timestamp unchanged.
const TIMESTAMP_GRANULARITY: Duration = Duration::from_millis(20);
const UNSCANNED_DIRECTORIES: &[&str] = &["/proc", "/sys", "/dev"];
const EVENT_BUFFER_BYTES: usize = 16 << 10;

pub struct GlobScanner<'a> {
    plan: &'a Plan,
    /// The version of each scanned directory just before it was listed.
    scanned_directories: HashMap<PathBuf, Option<DirectoryVersion>>,
    matched_paths: BTreeSet<PathBuf>,
    /// A rule for each match that has not been taken.
    new_rules: Vec<Rule>,
    watcher: Option<DirectoryWatcher>,
}

/// Changes whenever a directory's entries change.
#[derive(PartialEq)]
struct DirectoryVersion {
    inode: u64,
    change_time: SystemTime,
}

impl DirectoryVersion {
    /// Returns `None` if the timestamp is so recent that the next change may not alter it.
    fn from_metadata(metadata: &Metadata) -> Option<Self> {
        let change_time = change_time(metadata);
        let is_reliable = change_time.elapsed().is_ok_and(|age| age > TIMESTAMP_GRANULARITY);
        is_reliable.then_some(Self { inode: metadata.ino(), change_time })
    }
}

impl<'a> GlobScanner<'a> {
    /// Walks the host's directories. Returns `None` if the plan has no deny pattern.
    pub fn scan_host(plan: &'a Plan) -> Option<Self> {
        if plan.deny_patterns.is_empty() {
            return None;
        }
        let mut scanner = Self {
            plan,
            scanned_directories: HashMap::new(),
            matched_paths: BTreeSet::new(),
            new_rules: Vec::new(),
            watcher: None,
        };
        for pattern in &plan.deny_patterns {
            if let Some(root) = pattern.root.ancestors().find(|path| path.is_dir())
                && !scanner.scanned_directories.contains_key(root)
            {
                scanner.scan_tree(root.to_owned());
            }
        }
        tracing::debug!(
            directory_count = scanner.scanned_directories.len(),
            match_count = scanner.matched_paths.len(),
            "scanned for deny patterns"
        );
        Some(scanner)
    }

    /// Returns the rules for the matches that have been found since the last call.
    pub fn take_new_rules(&mut self) -> Result<Vec<Rule>> {
        let build_error = |rule: &Rule, reason: String| {
            let message = format!("cannot use a pattern of {}: {reason}", rule.source);
            Error::new(ErrorKind::Unenforceable, message)
                .with_hint("narrow the pattern, or deny whole directories")
        };
        if self.matched_paths.len() > MAX_MATCH_COUNT
            && let Some(rule) = self.new_rules.last()
        {
            return Err(build_error(rule, format!("more than {MAX_MATCH_COUNT} paths match")));
        }
        let project = self.plan.project();
        if let Some(rule) = self.new_rules.iter().find(|rule| project.starts_with(&rule.path)) {
            let path = escape_for_display(&rule.path);
            return Err(build_error(
                rule,
                format!("it matches {path}, which contains the project"),
            ));
        }
        Ok(std::mem::take(&mut self.new_rules))
    }

    /// Starts to watch the scanned directories, and scans those that have changed before that.
    pub fn start_watching(&mut self) {
        self.watcher = DirectoryWatcher::new();
        if let Some(watcher) = &mut self.watcher {
            let is_watching_all = self.scanned_directories.len() <= watcher.max_watch_count
                && self.scanned_directories.keys().all(|directory| watcher.add_watch(directory));
            if !is_watching_all {
                self.fall_back_to_polling();
            }
        }
        self.rescan_changed_directories();
    }

    /// Returns a descriptor that is readable when there are changes. If there is none, the caller
    /// must call [`Self::scan_changes`] periodically.
    pub fn watcher_fd(&self) -> Option<BorrowedFd<'_>> {
        self.watcher.as_ref().map(|watcher| watcher.inotify_fd.as_fd())
    }

    /// Scans the paths that have been created since the last scan.
    pub fn scan_changes(&mut self) {
        let Some(watcher) = &mut self.watcher else { return self.rescan_changed_directories() };
        let events = watcher.read_events();
        for directory in &events.removed_directories {
            self.scanned_directories.remove(directory);
        }
        if events.has_overflowed {
            return self.rescan_changed_directories();
        }
        for CreatedPath { path, is_directory } in events.created_paths {
            if self.examine_path(&path, is_directory) {
                self.scan_tree(path);
            }
        }
    }

    fn fall_back_to_polling(&mut self) {
        tracing::info!("too few inotify watches for the deny patterns; polling instead");
        self.watcher = None;
    }

    fn rescan_changed_directories(&mut self) {
        let mut changed_directories = Vec::new();
        self.scanned_directories.retain(|directory, version| {
            let Ok(metadata) = directory.symlink_metadata() else { return false };
            if version.is_none() || *version != DirectoryVersion::from_metadata(&metadata) {
                changed_directories.push(directory.clone());
            }
            true
        });
        for directory in changed_directories {
            let mut subdirectories = self.scan_directory(directory);
            subdirectories.retain(|path| !self.scanned_directories.contains_key(path));
            for subdirectory in subdirectories {
                self.scan_tree(subdirectory);
            }
        }
    }

    fn scan_tree(&mut self, root: PathBuf) {
        let mut pending_directories = vec![root];
        while self.matched_paths.len() <= MAX_MATCH_COUNT
            && let Some(directory) = pending_directories.pop()
        {
            pending_directories.extend(self.scan_directory(directory));
        }
    }

    /// Records the matches in `directory`, and returns the subdirectories that can contain more.
    fn scan_directory(&mut self, directory: PathBuf) -> Vec<PathBuf> {
        if let Some(watcher) = &mut self.watcher
            && !watcher.add_watch(&directory)
        {
            self.fall_back_to_polling();
        }
        let mut subdirectories = Vec::new();
        let Some(metadata) = directory.symlink_metadata().ok().filter(Metadata::is_dir) else {
            return subdirectories;
        };
        let version = DirectoryVersion::from_metadata(&metadata);
        for entry in list_readable_entries(&directory) {
            let path = entry.path();
            if self.examine_path(&path, is_directory_entry(&entry)) {
                subdirectories.push(path);
            }
        }
        self.scanned_directories.insert(directory, version);
        subdirectories
    }

    /// Records `path` if it matches, and returns whether to scan below it.
    ///
    /// A symlink that matches is denied together with its target. No symlink is followed.
    fn examine_path(&mut self, path: &Path, is_directory: bool) -> bool {
        let patterns = &self.plan.deny_patterns;
        if let Some(pattern) = patterns.iter().find(|pattern| pattern.matches(path)) {
            if self.matched_paths.insert(path.to_owned()) {
                self.new_rules.push(Rule::new(path, Access::Denied, pattern.source.clone()));
            }
            return false;
        }
        is_directory
            && !self.is_excluded(path)
            && patterns.iter().any(|pattern| pattern.can_match_below(path))
    }

    /// Returns whether `directory` is one whose host contents no command can reach.
    fn is_excluded(&self, directory: &Path) -> bool {
        let boxes_directory = self.plan.box_directory.path.parent();
        UNSCANNED_DIRECTORIES.iter().any(|path| directory == Path::new(path))
            || boxes_directory == Some(directory)
    }
}

/// Watches directories for new entries.
struct DirectoryWatcher {
    inotify_fd: OwnedFd,
    directories_by_watch: HashMap<i32, PathBuf>,
    max_watch_count: usize,
}

#[derive(Default)]
struct WatcherEvents {
    created_paths: Vec<CreatedPath>,
    removed_directories: Vec<PathBuf>,
    /// Whether the kernel has dropped events.
    has_overflowed: bool,
}

struct CreatedPath {
    path: PathBuf,
    is_directory: bool,
}

impl DirectoryWatcher {
    /// Returns `None` if the user has no inotify instance left.
    fn new() -> Option<Self> {
        let user_limit = fs::read_to_string("/proc/sys/fs/inotify/max_user_watches")
            .log_error("read fs.inotify.max_user_watches")
            .unwrap_or_default();
        // The user's editor and development server need the other watches.
        let max_watch_count = user_limit.trim().parse().unwrap_or(0) / 4;
        let inotify_fd = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)
            .log_error("create an inotify instance")?;
        Some(Self { inotify_fd, directories_by_watch: HashMap::new(), max_watch_count })
    }

    /// Returns `false` if no watch was available.
    fn add_watch(&mut self, directory: &Path) -> bool {
        let flags = WatchFlags::CREATE
            | WatchFlags::MOVED_TO
            | WatchFlags::ONLYDIR
            | WatchFlags::DONT_FOLLOW;
        match inotify::add_watch(&self.inotify_fd, directory, flags) {
            Ok(watch) => {
                self.directories_by_watch.insert(watch, directory.to_owned());
            }
            Err(Errno::NOSPC | Errno::NOMEM) => return false,
            Err(error) => tracing::trace!(?directory, %error, "cannot watch a directory"),
        }
        self.directories_by_watch.len() <= self.max_watch_count
    }

    fn read_events(&mut self) -> WatcherEvents {
        let mut buffer = [MaybeUninit::uninit(); EVENT_BUFFER_BYTES];
        let mut reader = inotify::Reader::new(&self.inotify_fd, &mut buffer);
        let mut events = WatcherEvents::default();
        while let Ok(event) = reader.next() {
            let flags = event.events();
            events.has_overflowed |= flags.contains(ReadFlags::QUEUE_OVERFLOW);
            if flags.contains(ReadFlags::IGNORED) {
                events.removed_directories.extend(self.directories_by_watch.remove(&event.wd()));
            } else if let Some(directory) = self.directories_by_watch.get(&event.wd())
                && let Some(file_name) = event.file_name()
            {
                events.created_paths.push(CreatedPath {
                    path: directory.join(OsStr::from_bytes(file_name.to_bytes())),
                    is_directory: flags.contains(ReadFlags::ISDIR),
                });
            }
        }
        events
    }
}

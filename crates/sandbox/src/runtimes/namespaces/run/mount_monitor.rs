//! Keeps a run's rules in effect while the host and other runs change files.

use std::borrow::Cow;
use std::collections::HashSet;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use belljar_common::{Context, LogError, Result};
use belljar_policy::{Access, BoxDirectory, Rule};
use rustix::event::PollFlags;

use super::apply_mounts::{
    InodeId, MountApplier, detach_outdated_mount, is_mount_in_effect, prepare_mounts,
};
use super::glob_scanner::GlobScanner;
use super::mount_specs::{MountSpec, build_mount_specs};
use super::path_watcher::{PathWatcher, WatchedPath};
use super::redacted_copies::RedactedCopies;
use super::resolve_rules::{add_mount_aliases, resolve_rules};
use crate::runtimes::namespaces::mount_client::MountLease;
use crate::runtimes::namespaces::poll::{PollRequest, request_readable};
use crate::runtimes::namespaces::{mount, nofollow};

/// Most runs that end within this time would spend longer on creating watches than on their command.
const FIRST_CHECK_DELAY: Duration = Duration::from_millis(4);
/// The interval between checks when the kernel has no watches left.
const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// In a large tree, the pause between two polls for deny patterns is this multiple of the duration
/// of one.
const SCAN_BACKOFF_FACTOR: u32 = 20;
/// A path can vanish between being resolved and being mounted, so one failure is not conclusive.
const MAX_REPAIR_ATTEMPTS: u32 = 3;

pub struct MountMonitor<'a> {
    rules: Cow<'a, [Rule]>,
    /// The number of rules at the start. The later rules are for new matches of deny patterns.
    initial_rule_count: usize,
    glob_scanner: Option<GlobScanner<'a>>,
    /// When to scan for deny patterns without a notification.
    next_scan_time: Option<Instant>,
    box_directory: &'a BoxDirectory,
    lease: &'a MountLease,
    mount_applier: MountApplier,
    /// When to check the mounts without a notification.
    next_check_time: Option<Instant>,
    /// Created at the first check.
    watchers: Option<MountWatchers>,
}

struct MountWatchers {
    run_namespace: OwnedFd,
    /// Reports `POLLPRI` when another run removes a directory, and with it this run's mount there.
    mount_table_file: File,
    path_watcher: Option<PathWatcher>,
}

impl<'a> MountMonitor<'a> {
    pub fn new(
        rules: &'a [Rule],
        glob_scanner: Option<GlobScanner<'a>>,
        box_directory: &'a BoxDirectory,
        lease: &'a MountLease,
        mount_applier: MountApplier,
    ) -> Self {
        let first_check_time = Instant::now() + FIRST_CHECK_DELAY;
        Self {
            rules: rules.into(),
            initial_rule_count: rules.len(),
            next_scan_time: glob_scanner.is_some().then_some(first_check_time),
            glob_scanner,
            box_directory,
            lease,
            mount_applier,
            next_check_time: Some(first_check_time),
            watchers: None,
        }
    }

    /// Returns what to poll for before calling [`Self::handle_events`].
    pub fn poll_requests(&self) -> Vec<PollRequest<'_>> {
        let Some(watchers) = &self.watchers else { return Vec::new() };
        let mut requests = vec![(watchers.mount_table_file.as_fd(), PollFlags::PRI)];
        requests.extend(watchers.path_watcher.as_ref().map(request_readable));
        requests.extend(self.scanner_fd().map(|fd| (fd, PollFlags::IN)));
        requests
    }

    /// Returns the latest time at which [`Self::handle_events`] must be called.
    pub fn next_wake_time(&self) -> Option<Instant> {
        self.next_check_time.into_iter().chain(self.next_scan_time).min()
    }

    /// Repairs the mounts if an event or a timer requires it. `readiness` is the result of polling
    /// for [`Self::poll_requests`].
    pub fn handle_events(&mut self, mut readiness: impl Iterator<Item = bool>) -> Result<()> {
        let mut is_next_ready = || readiness.next().unwrap_or(false);
        let path_watcher =
            self.watchers.as_ref().and_then(|watchers| watchers.path_watcher.as_ref());
        let has_mount_table_changed = is_next_ready();
        let has_path_changed =
            path_watcher.is_some_and(|watcher| is_next_ready() && watcher.detect_changes());
        let has_scanner_event = self.scanner_fd().is_some() && is_next_ready();

        let should_check =
            has_path_changed || is_due(self.next_check_time) || has_mount_table_changed;
        let should_scan = is_due(self.next_scan_time) || has_scanner_event;
        if !should_check && !should_scan {
            return Ok(());
        }

        let is_first_check = self.watchers.is_none();
        let mut watchers = match self.watchers.take() {
            Some(watchers) => watchers,
            None => MountWatchers::new().context("watch the box's mounts")?,
        };
        let scan =
            if is_first_check { GlobScanner::start_watching } else { GlobScanner::scan_changes };
        let has_new_matches = should_scan && self.scan_for_matches(scan)?;
        let mut result = Ok(());
        if should_check || has_new_matches {
            result = self.repair_mounts_with_retries(&mut watchers);
            let must_poll = watchers.path_watcher.is_none();
            self.next_check_time = must_poll.then(|| Instant::now() + POLL_INTERVAL);
        }
        self.watchers = Some(watchers);
        result
    }

    /// Scans once more, and returns the paths that have come to match a deny pattern during the run.
    pub fn into_new_matches(mut self) -> Vec<PathBuf> {
        self.scan_for_matches(GlobScanner::scan_changes).log_error("scan for deny patterns");
        self.rules[self.initial_rule_count..].iter().map(|rule| rule.path.clone()).collect()
    }

    fn scanner_fd(&self) -> Option<BorrowedFd<'_>> {
        self.glob_scanner.as_ref()?.watcher_fd()
    }

    /// Calls `scan`, adds a rule for each new match, and returns whether there was any. Leaves this
    /// process in the box's `host` namespace.
    fn scan_for_matches(&mut self, scan: fn(&mut GlobScanner<'a>)) -> Result<bool> {
        let Some(scanner) = &mut self.glob_scanner else { return Ok(false) };
        mount::enter_namespace(&self.lease.namespaces.host).context("scan the host's files")?;
        let start_time = Instant::now();
        scan(scanner);
        let pause = POLL_INTERVAL.max(start_time.elapsed() * SCAN_BACKOFF_FACTOR);
        let must_poll = scanner.watcher_fd().is_none();
        self.next_scan_time = must_poll.then(|| Instant::now() + pause);

        let previous_count = self.rules.len();
        self.rules.to_mut().extend(scanner.take_new_rules()?);
        Ok(self.rules.len() > previous_count)
    }

    fn repair_mounts_with_retries(&self, watchers: &mut MountWatchers) -> Result<()> {
        for _ in 1..MAX_REPAIR_ATTEMPTS {
            if self.repair_mounts(watchers).log_error("repair the box's mounts").is_some() {
                return Ok(());
            }
        }
        self.repair_mounts(watchers)
    }

    fn repair_mounts(&self, watchers: &mut MountWatchers) -> Result<()> {
        let enter_namespace = |namespace: &OwnedFd| {
            mount::enter_namespace(namespace).context("check the box's mounts")
        };
        let host_namespace = &self.lease.namespaces.host;

        // On the host: watch the rules' paths first, so that no change after resolving is missed.
        enter_namespace(host_namespace)?;
        watchers
            .watch_paths(self.rules.iter().map(|rule| to_watched_path(&rule.path, rule.access)));
        let mut resolved_rules = resolve_rules(&self.rules);
        let symlinked_rules = resolved_rules.iter().filter(|rule| rule.path != rule.rule_path);
        watchers.watch_paths(symlinked_rules.map(|rule| to_watched_path(&rule.path, rule.access)));
        add_mount_aliases(&mut resolved_rules, &self.lease.aliases);
        let redacted_copies =
            RedactedCopies { box_directory: self.box_directory, should_update: false };
        let specs = build_mount_specs(&mut resolved_rules, redacted_copies)?;
        let source_ids: Vec<_> =
            specs.iter().map(|spec| InodeId::of_path(spec.source.as_ref()?)).collect();

        // In the run: find the specs that are not in effect.
        enter_namespace(&watchers.run_namespace)?;
        let lost_specs = find_lost_mounts(&specs, source_ids);
        if lost_specs.is_empty() {
            return Ok(());
        }

        // Clone their sources on the host, and attach them in the run.
        enter_namespace(host_namespace)?;
        let mounts = prepare_mounts(lost_specs.iter().copied())?;
        enter_namespace(&watchers.run_namespace)?;
        for spec in &lost_specs {
            detach_outdated_mount(spec);
        }
        self.mount_applier.apply_mounts(mounts)?;
        tracing::debug!(mount_count = lost_specs.len(), "restored the mounts of changed paths");
        Ok(())
    }
}

impl MountWatchers {
    /// Must be called in the run's mount namespace.
    fn new() -> io::Result<Self> {
        Ok(Self {
            run_namespace: mount::open_current_namespace()?,
            mount_table_file: File::open("/proc/self/mountinfo")?,
            path_watcher: PathWatcher::new(),
        })
    }

    fn watch_paths<'a>(&mut self, paths: impl Iterator<Item = WatchedPath<'a>>) {
        if let Some(path_watcher) = &mut self.path_watcher
            && !path_watcher.add_paths(paths)
        {
            tracing::info!("too few inotify watches for the rules; polling instead");
            self.path_watcher = None;
        }
    }
}

/// A write can add a secret to a settings file that had none, and so had no mount.
fn to_watched_path(path: &Path, access: Access) -> WatchedPath<'_> {
    let includes_writes = matches!(access, Access::Hidden(mode) if mode.depends_on_contents());
    WatchedPath { path, includes_writes }
}

fn is_due(time: Option<Instant>) -> bool {
    time.is_some_and(|time| time <= Instant::now())
}

/// Returns the specs that are not in effect in the current namespace, and the specs below those.
fn find_lost_mounts(specs: &[MountSpec], source_ids: Vec<Option<InodeId>>) -> Vec<&MountSpec> {
    let mut lost_specs = Vec::new();
    let mut lost_paths = HashSet::new();
    for (spec, source_id) in specs.iter().zip(source_ids) {
        if !spec.grants_access() && nofollow::open_path(&spec.path).is_err() {
            refresh_enclosing_overlays(&spec.path);
        }
        let is_below_lost_mount = spec.path.ancestors().any(|path| lost_paths.contains(path));
        if is_below_lost_mount || !is_mount_in_effect(spec, source_id) {
            lost_paths.insert(spec.path.as_path());
            lost_specs.push(spec);
        }
    }
    lost_specs
}

/// An overlay can have cached that `path` is missing. Another run would drop that cache, and `path`
/// would then be visible without its mount. Dropping the cache now allows it to be mounted first.
fn refresh_enclosing_overlays(path: &Path) {
    for ancestor in path.ancestors() {
        let Ok(directory) = nofollow::open_path(ancestor) else { continue };
        let stat = rustix::fs::fstatfs(&directory);
        if !stat.is_ok_and(|stat| stat.f_type == libc::OVERLAYFS_SUPER_MAGIC) {
            continue;
        }
        match mount::drop_overlay_cache(directory) {
            // Only the root directory of a mount can be reconfigured.
            Err(error) if error.kind() == io::ErrorKind::InvalidInput => {}
            result => {
                result.log_error(format_args!("refresh the overlay at {}", ancestor.display()));
            }
        }
    }
}

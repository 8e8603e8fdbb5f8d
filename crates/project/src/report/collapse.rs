//! Collapses a large directory to one line, so that the other changes stay visible.

use std::io;
use std::path::{Path, PathBuf};

use belljar_policy::HostEnvironment;
use belljar_sandbox::OverlayChange;
use belljar_snapshot::{Change, ChangeKind, FileKind};

/// A cache, or a directory that was added or deleted, collapses above this many descendants.
const MAX_BULK_DESCENDANTS: usize = 20;
/// Any other directory collapses above this many lines.
const MAX_DIRECTORY_LINES: usize = 100;
const CACHE_DIRECTORIES: &[&str] =
    &[".cache", ".npm", "_cacache", "node_modules", "registry", "site-packages"];

/// One changed path, of the project or of an overlay.
#[derive(Clone)]
pub struct ChangedPath {
    /// An absolute path.
    pub path: PathBuf,
    pub kind: ChangeKind,
    pub is_directory: bool,
    /// The absolute path of the git directory that contains the path.
    pub git_directory: Option<PathBuf>,
    /// Whether the host has changed the path since the box did.
    pub is_outdated: bool,
}

impl ChangedPath {
    pub fn from_change(host: &HostEnvironment, change: &Change) -> Self {
        let make_absolute = |path: &Path| host.project.join(path).components().collect();
        Self {
            path: make_absolute(&change.path),
            kind: change.kind,
            is_directory: change.file_kind == FileKind::Directory,
            git_directory: change.git_directory.as_deref().map(make_absolute),
            is_outdated: false,
        }
    }
}

impl From<&OverlayChange> for ChangedPath {
    fn from(change: &OverlayChange) -> Self {
        Self {
            path: change.path.clone(),
            kind: match change.overlay_path {
                None => ChangeKind::Deleted,
                Some(_) if change.is_new => ChangeKind::Added,
                Some(_) => ChangeKind::Changed,
            },
            is_directory: change.is_directory,
            git_directory: None,
            is_outdated: change.is_outdated,
        }
    }
}

pub enum Line {
    Single(ChangedPath),
    Collapsed { directory: PathBuf, kind: ChangeKind, totals: Totals },
}

/// Counts of the changes at and below a path.
#[derive(Clone, Copy, Default)]
pub struct Totals {
    change_count: usize,
    pub added_files: u64,
    pub changed_files: u64,
    pub deleted_files: u64,
    pub outdated_paths: u64,
}

impl Totals {
    fn add(&mut self, change: &ChangedPath) {
        self.change_count += 1;
        self.outdated_paths += u64::from(change.is_outdated);
        if change.is_directory {
            return;
        }
        match change.kind {
            ChangeKind::Added => self.added_files += 1,
            ChangeKind::Changed => self.changed_files += 1,
            ChangeKind::Deleted => self.deleted_files += 1,
        }
    }
}

/// Calls `on_line` with the lines for the sorted `changes`.
///
/// Memory use depends on the depth of the paths, and not on their number.
pub fn collapse_changes(
    host: &HostEnvironment,
    changes: impl IntoIterator<Item = ChangedPath>,
    on_line: impl FnMut(Line) -> io::Result<()>,
) -> io::Result<()> {
    let mut collapser = Collapser { host, stack: Vec::new(), on_line };
    for change in changes {
        collapser.close_while(|path| !change.path.starts_with(path))?;
        collapser.add_change(change)?;
    }
    collapser.close_while(|_| true)
}

struct Collapser<'a, F> {
    host: &'a HostEnvironment,
    /// The path of the latest change and its ancestors, outermost first.
    stack: Vec<OpenPath>,
    on_line: F,
}

/// A path whose descendants can still have changes to come.
#[derive(Default)]
struct OpenPath {
    path: PathBuf,
    /// Set if the path contains the project or a home directory. Its lines are not buffered.
    is_always_expanded: bool,
    is_git_directory: bool,
    /// The changes to the path itself.
    own_changes: Vec<ChangedPath>,
    totals: Totals,
    /// The lines so far. Once there are more than [`MAX_DIRECTORY_LINES`], no more are added.
    lines: Vec<Line>,
}

impl<F: FnMut(Line) -> io::Result<()>> Collapser<'_, F> {
    fn add_change(&mut self, change: ChangedPath) -> io::Result<()> {
        let open_length = self.stack.last().map(|open| open.path.as_os_str().len());
        let is_unopened =
            |path: &&Path| open_length.is_none_or(|length| path.as_os_str().len() > length);
        let unopened_paths: Vec<_> = change.path.ancestors().take_while(is_unopened).collect();
        for path in unopened_paths.into_iter().rev() {
            self.emit_parent_before_first_child()?;
            self.open_path(path, change.git_directory.as_deref() == Some(path));
        }
        for open in &mut self.stack {
            open.totals.add(&change);
        }
        if let Some(open) = self.stack.last_mut() {
            open.own_changes.push(change);
        }
        Ok(())
    }

    fn open_path(&mut self, path: &Path, is_git_directory: bool) {
        let mut roots = self.host.home_directories.iter().chain([&self.host.project]);
        let is_always_expanded = !is_git_directory
            && self.stack.last().is_none_or(|parent| parent.is_always_expanded)
            && roots.any(|root| root.starts_with(path));
        let path = path.into();
        self.stack.push(OpenPath {
            path,
            is_always_expanded,
            is_git_directory,
            ..OpenPath::default()
        });
    }

    /// The children of a directory imply its addition or deletion, so only other changes get a line.
    fn emit_parent_before_first_child(&mut self) -> io::Result<()> {
        let Some(parent) = self.stack.last().filter(|parent| parent.count_descendants() == 0)
        else {
            return Ok(());
        };
        let changes = parent.own_changes.iter().filter(|change| change.kind == ChangeKind::Changed);
        self.emit_lines(changes.cloned().map(Line::Single).collect())
    }

    fn close_while(&mut self, is_complete: impl Fn(&Path) -> bool) -> io::Result<()> {
        while let Some(open) = self.stack.pop_if(|open| is_complete(&open.path)) {
            self.emit_lines(open.into_lines())?;
        }
        Ok(())
    }

    /// Buffers `lines` in the innermost open path, or passes them on if that never collapses.
    fn emit_lines(&mut self, lines: Vec<Line>) -> io::Result<()> {
        match self.stack.last_mut().filter(|open| !open.is_always_expanded) {
            Some(open) if open.lines.len() <= MAX_DIRECTORY_LINES => open.lines.extend(lines),
            Some(_) => {}
            None => lines.into_iter().try_for_each(&mut self.on_line)?,
        }
        Ok(())
    }
}

impl OpenPath {
    fn count_descendants(&self) -> usize {
        self.totals.change_count - self.own_changes.len()
    }

    fn should_collapse(&self) -> bool {
        let is_bulk = self.own_changes.iter().any(|change| change.kind != ChangeKind::Changed)
            || CACHE_DIRECTORIES.iter().any(|name| self.path.ends_with(name));
        let is_large = self.lines.len() > MAX_DIRECTORY_LINES
            || (is_bulk && self.count_descendants() > MAX_BULK_DESCENDANTS);
        !self.is_always_expanded && (self.is_git_directory || is_large)
    }

    fn into_lines(self) -> Vec<Line> {
        if self.count_descendants() == 0 {
            return self.own_changes.into_iter().map(Line::Single).collect();
        }
        if !self.should_collapse() {
            return self.lines;
        }
        let kind = self.own_changes.first().map_or(ChangeKind::Changed, |change| change.kind);
        vec![Line::Collapsed { directory: self.path, kind, totals: self.totals }]
    }
}

use std::path::{MAIN_SEPARATOR, Path};

use belljar_policy::HostEnvironment;
use belljar_snapshot::{ChangeCounts, ChangeKind, Contents};

use super::collapse::ChangedPath;
use super::diff::{DiffStyle, write_file_diff};
use super::format::{format_counts, format_size};
use super::path_list::write_paths;

const HOME: &str = "/home/user";

/// `path` is relative to the home directory, and ends with `/` if it is a directory.
fn create_change(kind: ChangeKind, path: &str) -> ChangedPath {
    ChangedPath {
        path: Path::new(HOME).join(path).components().collect(),
        kind,
        is_directory: path.ends_with('/'),
        git_directory: path.starts_with("app/.git/").then(|| Path::new(HOME).join("app/.git")),
        is_outdated: false,
    }
}

fn create_files(kind: ChangeKind, directory: &str, count: usize) -> Vec<ChangedPath> {
    (0..count).map(|index| create_change(kind, &format!("{directory}/{index:03}"))).collect()
}

fn render_lines(changes: Vec<ChangedPath>) -> Vec<String> {
    let host = HostEnvironment {
        project: Path::new(HOME).join("app"),
        home_directories: vec![HOME.into()],
        variables: Vec::new(),
    };
    let mut output = Vec::new();
    write_paths(&mut output, &host, changes).unwrap();
    String::from_utf8(output).unwrap().lines().map(normalize_line).collect()
}

/// On Windows this also replaces the backslash of an escape sequence.
fn normalize_line(line: &str) -> String {
    line.trim_start().replace(MAIN_SEPARATOR, "/")
}

#[test]
fn paths_are_relative_to_the_project_or_the_home_directory() {
    let outdated = ChangedPath { is_outdated: true, ..create_change(ChangeKind::Changed, ".rc") };
    let changes = vec![
        outdated,
        create_change(ChangeKind::Added, "app/empty/"),
        create_change(ChangeKind::Deleted, "app/line\nbreak"),
    ];
    let expected = [
        "changed  ~/.rc  (hides a newer version on the host)",
        "added    empty/",
        r"deleted  line\nbreak",
    ];
    assert_eq!(render_lines(changes), expected.map(normalize_line));
}

#[test]
fn added_directory_collapses_above_twenty_files() {
    let render_directory = |file_count| {
        let mut changes = vec![create_change(ChangeKind::Added, "app/new/")];
        changes.extend(create_files(ChangeKind::Added, "app/new", file_count));
        render_lines(changes)
    };
    assert_eq!(render_directory(20).len(), 20);
    assert_eq!(render_directory(21), ["added    new/  (files: 21 added)"]);
}

#[test]
fn existing_directory_collapses_above_one_hundred_lines() {
    assert_eq!(render_lines(create_files(ChangeKind::Changed, "app/src", 100)).len(), 100);
    let lines = render_lines(create_files(ChangeKind::Changed, "app/src", 101));
    assert_eq!(lines, ["changed  src/  (files: 101 changed)"]);
}

#[test]
fn cache_collapses_above_twenty_files() {
    let mut changes = create_files(ChangeKind::Added, ".cache", 21);
    changes.push(create_change(ChangeKind::Changed, ".profile"));
    let expected = ["changed  ~/.cache/  (files: 21 added)", "changed  ~/.profile"];
    assert_eq!(render_lines(changes), expected);
}

#[test]
fn git_directory_always_collapses() {
    let lines = render_lines(create_files(ChangeKind::Added, "app/.git/objects", 1));
    assert_eq!(lines, ["changed  .git/  (files: 1 added)"]);
}

#[test]
fn project_directory_never_collapses() {
    assert_eq!(render_lines(create_files(ChangeKind::Added, "app", 500)).len(), 500);
}

#[test]
fn diff_is_escaped_only_for_a_terminal() {
    let render_diff = |after: &[u8], style| {
        let mut output = Vec::new();
        let after = Contents::File(after.into());
        write_file_diff(&mut output, "notes", &Contents::Absent, &after, style).unwrap();
        String::from_utf8(output).unwrap()
    };
    let header = "--- /dev/null\n+++ b/notes\n@@ -0,0 +1 @@\n";
    assert_eq!(render_diff(b"\t\x1b\n", DiffStyle::Raw), format!("{header}+\t\x1b\n"));
    assert_eq!(render_diff(b"\t\x1b\n", DiffStyle::Escaped), format!("{header}+    \\u{{1b}}\n"));
    assert!(render_diff(b"\0", DiffStyle::Raw).starts_with("notes is binary"));
}

#[test]
fn sizes_use_binary_units() {
    assert_eq!([1023, 1536, 5 << 30].map(format_size), ["1023 B", "1.5 KiB", "5.0 GiB"]);
}

#[test]
fn zero_counts_are_omitted() {
    assert_eq!(format_counts(&ChangeCounts::default()), "none");
    let counts = ChangeCounts { added: 2, git: 1, ..ChangeCounts::default() };
    assert_eq!(format_counts(&counts), "2 added, 1 in git");
}

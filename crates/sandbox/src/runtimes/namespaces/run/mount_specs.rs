//! Translates resolved rules to the mounts that enforce them.

use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use belljar_common::Result;
use belljar_policy::{Access, BoxDirectory};

use super::redacted_copies::RedactedCopies;
use super::resolve_rules::ResolvedRule;
use crate::runtimes::namespaces::box_paths::BoxPaths;
use crate::runtimes::namespaces::mount::{
    DEVICE_ATTRIBUTES, READ_ONLY_ATTRIBUTES, WRITABLE_ATTRIBUTES,
};

/// One mount on top of the box's root file system.
#[derive(Clone, Debug)]
pub struct MountSpec {
    pub path: PathBuf,
    pub access: Access,
    /// The path to mount, in the box's `host` namespace. `None` mounts `path` over itself.
    pub source: Option<PathBuf>,
    /// The `MOUNT_ATTR_*` flags.
    pub attributes: u64,
    /// The directories that must not be renamed, or `path` would escape its rule in the next run.
    pub pinned_directories: Vec<PathBuf>,
}

impl MountSpec {
    /// Returns whether the mount adds something to the root file system, instead of restricting it.
    pub fn grants_access(&self) -> bool {
        matches!(self.access, Access::Overlay | Access::Exposed | Access::ReadWrite)
    }
}

/// Sorts `rules`, and returns their specs in mount order. Creates the redacted copies that the specs
/// need.
pub fn build_mount_specs(
    rules: &mut [ResolvedRule],
    redacted_copies: RedactedCopies<'_>,
) -> Result<Vec<MountSpec>> {
    rules.sort_by(|left, right| (&left.path, left.access).cmp(&(&right.path, right.access)));
    let mut specs: Vec<MountSpec> = Vec::new();
    // The indices of the specs that contain the current path, outermost first. Read-only specs are
    // omitted, because they do not change which files are visible.
    let mut enclosing_indices: Vec<usize> = Vec::new();
    for (rule_index, rule) in rules.iter().enumerate() {
        enclosing_indices.retain(|&index| rule.path.starts_with(&specs[index].path));
        let enclosing_spec = enclosing_indices.last().map(|&index| &specs[index]);
        let later_rules = &rules[rule_index + 1..];
        if is_redundant(rule, enclosing_spec, later_rules) {
            continue;
        }
        let Some(spec) = build_spec(rule, enclosing_spec, later_rules, redacted_copies)? else {
            continue;
        };
        if spec.access != Access::ReadOnly {
            enclosing_indices.push(specs.len());
        }
        specs.push(spec);
    }
    Ok(specs)
}

fn is_redundant(
    rule: &ResolvedRule,
    enclosing_spec: Option<&MountSpec>,
    later_rules: &[ResolvedRule],
) -> bool {
    let mut same_path_rules = later_rules.iter().take_while(|later| later.path == rule.path);
    let is_overridden = same_path_rules.any(|later| later.access != Access::ReadOnly);
    let is_implied = match (enclosing_spec.map(|spec| spec.access), rule.access) {
        (Some(Access::Denied), _) | (Some(Access::Hidden(_)), Access::Hidden(_)) => true,
        (Some(Access::ReadWrite), Access::ReadWrite) => !is_device(rule),
        _ => false,
    };
    // A mount on the root directory would not be visible to the command.
    let is_root_directory = rule.path.parent().is_none();
    is_overridden || is_implied || is_root_directory
}

/// Returns `None` for a credential store that holds no secret.
fn build_spec(
    rule: &ResolvedRule,
    enclosing_spec: Option<&MountSpec>,
    later_rules: &[ResolvedRule],
    redacted_copies: RedactedCopies<'_>,
) -> Result<Option<MountSpec>> {
    let box_directory = redacted_copies.box_directory;
    // The enclosing mount, if writes to that mount reach the host.
    let writable_root = enclosing_spec
        .filter(|spec| spec.access == Access::ReadWrite)
        .map(|spec| spec.path.as_path());

    let (source, attributes) = match rule.access {
        Access::Overlay => (Some(box_directory.project_mount_point()), WRITABLE_ATTRIBUTES),
        Access::Exposed | Access::ReadWrite if is_device(rule) => {
            (Some(rule.path.clone()), DEVICE_ATTRIBUTES)
        }
        Access::Exposed => (Some(rule.path.clone()), READ_ONLY_ATTRIBUTES),
        Access::ReadWrite => (Some(rule.path.clone()), WRITABLE_ATTRIBUTES),
        Access::ReadOnly => (None, READ_ONLY_ATTRIBUTES),
        Access::Denied => (Some(select_mask(rule, box_directory)), READ_ONLY_ATTRIBUTES),
        Access::Hidden(mode) => {
            let inner_rules =
                later_rules.iter().take_while(|later| later.path.starts_with(&rule.path));
            let Some(copy_path) = redacted_copies.prepare_copy(rule, mode, inner_rules)? else {
                return Ok(None);
            };
            if writable_root.is_some() && rule.path.starts_with(&box_directory.project) {
                // Git would commit a redacted copy.
                (Some(select_mask(rule, box_directory)), READ_ONLY_ATTRIBUTES)
            } else {
                (Some(copy_path), WRITABLE_ATTRIBUTES)
            }
        }
    };
    let pinned_directories = match writable_root {
        Some(root) if root != rule.path => list_ancestors_below(&rule.path, root),
        _ => Vec::new(),
    };
    let path = rule.path.clone();
    Ok(Some(MountSpec { path, access: rule.access, source, attributes, pinned_directories }))
}

fn select_mask(rule: &ResolvedRule, box_directory: &BoxDirectory) -> PathBuf {
    if rule.metadata.is_dir() { box_directory.directory_mask() } else { box_directory.file_mask() }
}

/// Returns the directories strictly between `root` and its descendant `path`.
fn list_ancestors_below(path: &Path, root: &Path) -> Vec<PathBuf> {
    let ancestors = path.ancestors().skip(1);
    ancestors.take_while(|ancestor| *ancestor != root).map(Path::to_owned).collect()
}

fn is_device(rule: &ResolvedRule) -> bool {
    let file_type = rule.metadata.file_type();
    file_type.is_char_device() || file_type.is_block_device() || is_in_dev(&rule.path)
}

/// Returns whether `path` needs a mount point in the box's `/dev`.
pub fn is_in_dev(path: &Path) -> bool {
    path.starts_with("/dev") && !path.starts_with("/dev/shm")
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;

    use belljar_policy::Access::{Denied, Exposed, Hidden, Overlay, ReadOnly, ReadWrite};
    use belljar_policy::{RedactionMode, Rule};
    use tempfile::TempDir;

    use super::super::resolve_rules::resolve_rules;
    use super::*;

    const EMPTY: Access = Hidden(RedactionMode::Empty);

    /// A home directory that has the project `app`.
    struct Fixture {
        _temporary_directory: TempDir,
        home: PathBuf,
        box_directory: BoxDirectory,
    }

    impl Fixture {
        fn with_files(files: &[&str]) -> Self {
            let temporary_directory = tempfile::tempdir().unwrap();
            let root = temporary_directory.path().canonicalize().unwrap();
            let home = root.join("home");
            fs::create_dir_all(home.join("app")).unwrap();
            for file in files {
                let path = home.join(file);
                fs::create_dir_all(path.parent().unwrap()).unwrap();
                fs::write(path, "secret").unwrap();
            }
            let box_directory = BoxDirectory {
                name: "test".into(),
                project: home.join("app"),
                path: root.join("state/boxes/test"),
                state_path: root.join("state"),
            };
            Self { _temporary_directory: temporary_directory, home, box_directory }
        }

        fn build_specs(&self, rules: &[(&str, Access)]) -> Vec<MountSpec> {
            let rules: Vec<_> = rules
                .iter()
                .map(|&(path, access)| Rule::new(self.home.join(path), access, "test"))
                .collect();
            let copies = RedactedCopies { box_directory: &self.box_directory, should_update: true };
            build_mount_specs(&mut resolve_rules(&rules), copies).unwrap()
        }

        #[track_caller]
        fn assert_mounts(&self, rules: &[(&str, Access)], expected: &[(&str, Access)]) {
            let actual: Vec<_> =
                self.build_specs(rules).into_iter().map(|spec| (spec.path, spec.access)).collect();
            let expected: Vec<_> =
                expected.iter().map(|&(path, access)| (self.home.join(path), access)).collect();
            assert_eq!(actual, expected);
        }
    }

    #[test]
    fn existing_paths_are_mounted_outermost_first() {
        Fixture::with_files(&["app/.git/config", "app/.env"]).assert_mounts(
            &[
                ("app/.git/config", ReadOnly),
                ("app/missing", Denied),
                ("app/.env", Denied),
                ("app", ReadWrite),
            ],
            &[("app", ReadWrite), ("app/.env", Denied), ("app/.git/config", ReadOnly)],
        );
    }

    #[test]
    fn each_access_has_its_source_with_its_attributes() {
        let fixture = Fixture::with_files(&["b/file", "c", "d", "e", "f/file"]);
        let box_directory = &fixture.box_directory;
        let specs = fixture.build_specs(&[
            ("app", Overlay),
            ("b", ReadWrite),
            ("c", Exposed),
            ("d", ReadOnly),
            ("e", Denied),
            ("f", Denied),
        ]);
        let actual: Vec<_> = specs.into_iter().map(|spec| (spec.source, spec.attributes)).collect();
        let expected = [
            (Some(box_directory.project_mount_point()), WRITABLE_ATTRIBUTES),
            (Some(fixture.home.join("b")), WRITABLE_ATTRIBUTES),
            (Some(fixture.home.join("c")), READ_ONLY_ATTRIBUTES),
            (None, READ_ONLY_ATTRIBUTES),
            (Some(box_directory.file_mask()), READ_ONLY_ATTRIBUTES),
            (Some(box_directory.directory_mask()), READ_ONLY_ATTRIBUTES),
        ];
        assert_eq!(actual, expected);
    }

    #[test]
    fn denied_path_overrides_every_rule_at_or_below_it() {
        let fixture = Fixture::with_files(&["data/inner/file", "database"]);
        let grants = [("data", ReadWrite), ("data/inner", Exposed), ("database", ReadWrite)];
        fixture.assert_mounts(&grants, &grants);
        fixture.assert_mounts(
            &[&[("data", Denied)], &grants[..]].concat(),
            &[("data", Denied), ("database", ReadWrite)],
        );
    }

    #[test]
    fn read_only_rule_does_not_replace_a_hidden_store() {
        Fixture::with_files(&[".netrc"]).assert_mounts(
            &[(".netrc", ReadOnly), (".netrc", EMPTY)],
            &[(".netrc", EMPTY), (".netrc", ReadOnly)],
        );
    }

    #[test]
    fn writable_path_in_a_writable_mount_needs_no_mount() {
        let fixture = Fixture::with_files(&["app/src/file"]);
        fixture.assert_mounts(&[("app", ReadWrite), ("app/src", ReadWrite)], &[("app", ReadWrite)]);
        let in_overlay = [("app", Overlay), ("app/src", ReadWrite)];
        fixture.assert_mounts(&in_overlay, &in_overlay);
    }

    #[test]
    fn ancestors_are_pinned_only_in_a_writable_mount() {
        let fixture = Fixture::with_files(&["app/conf/deep/key"]);
        let specs = fixture.build_specs(&[("app", ReadWrite), ("app/conf/deep/key", Denied)]);
        let expected = [fixture.home.join("app/conf/deep"), fixture.home.join("app/conf")];
        assert_eq!(specs[1].pinned_directories, expected);

        let specs = fixture.build_specs(&[("app", Overlay), ("app/conf/deep/key", Denied)]);
        assert!(specs[1].pinned_directories.is_empty());
    }

    #[test]
    fn store_outside_the_project_gets_a_redacted_copy() {
        let fixture = Fixture::with_files(&[".netrc"]);
        let specs = fixture.build_specs(&[(".netrc", EMPTY)]);
        let copy_path = specs[0].source.as_ref().unwrap();
        assert!(copy_path.starts_with(fixture.box_directory.redacted_copies_directory()));
        assert_eq!(fs::read(copy_path).unwrap(), b"");
        assert_eq!(specs[0].attributes, WRITABLE_ATTRIBUTES);
    }

    #[test]
    fn store_in_the_writable_project_is_masked() {
        let fixture = Fixture::with_files(&["app/.netrc"]);
        let specs = fixture.build_specs(&[("app", ReadWrite), ("app/.netrc", EMPTY)]);
        assert_eq!(specs[1].source, Some(fixture.box_directory.file_mask()));
        assert_eq!(specs[1].attributes, READ_ONLY_ATTRIBUTES);
    }

    #[test]
    fn denied_symlink_covers_its_target_too() {
        let fixture = Fixture::with_files(&["target"]);
        symlink("target", fixture.home.join("link")).unwrap();
        fixture.assert_mounts(&[("link", Denied)], &[("link", Denied), ("target", Denied)]);
    }

    #[test]
    fn shared_device_can_be_used_but_not_modified() {
        let specs = Fixture::with_files(&[]).build_specs(&[("/dev/null", ReadWrite)]);
        assert_eq!(specs[0].attributes, DEVICE_ATTRIBUTES);
    }
}

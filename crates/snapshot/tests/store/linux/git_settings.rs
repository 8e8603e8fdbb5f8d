//! Detecting and reverting the config entries and hooks that make git run a program.

use belljar_snapshot::GitSetting;

use super::git_fixture::{create_linked_worktree, create_repository};
use crate::support::platform::create_symlink;

fn collect_sorted_keys(settings: &[GitSetting]) -> Vec<&str> {
    let mut keys: Vec<_> = settings.iter().map(|setting| setting.key.as_str()).collect();
    keys.sort_unstable();
    keys
}

fn format_settings(settings: &[GitSetting]) -> Vec<String> {
    settings
        .iter()
        .map(|setting| format!("{} {} {}", setting.file.display(), setting.key, setting.value))
        .collect()
}

#[test]
fn undo_reverts_only_the_new_executable_config_entries() {
    let Some(fixture) = create_repository() else { return };
    fixture.run_git("config core.pager less");
    fixture.run_git("config core.editor vi");
    let assignments = [
        "core.fsmonitor ./absent",
        "core.hooksPath absent",
        "core.pager absent",
        "alias.shell !absent",
        "filter.X.clean absent",
        "includeIf.onbranch:none.path absent",
        "lfs.customtransfer.x.args absent",
        "url.ext::absent.insteadOf https://",
        "url.ssh://.insteadOf https://",
        "alias.short status",
        "pager.log false",
        "user.signingKey harmless",
    ];
    let summary = fixture.record_run(|| {
        for assignment in assignments {
            fixture.run_git(&format!("config {assignment}"));
        }
    });
    let expected_keys = [
        "alias.shell",
        "core.fsmonitor",
        "core.hookspath",
        "core.pager",
        "filter.X.clean",
        "includeif.onbranch:none.path",
        "lfs.customtransfer.x.args",
        "url.ext::absent.insteadof",
    ];
    assert_eq!(collect_sorted_keys(&summary.git_settings), expected_keys);
    let changes = fixture.store.get_changes(1).unwrap();
    assert_eq!(collect_sorted_keys(&changes.git_settings), expected_keys);

    fixture.run_git("config core.sshCommand user");
    let config_before_undo = fixture.read_file(".git/config");
    let plan = fixture.store.plan_undo(None, false).unwrap();
    assert_eq!(collect_sorted_keys(&plan.git_settings), expected_keys);
    let report = fixture.store.execute_plan(plan).unwrap();
    let listing = fixture.run_git("config --local --list");
    assert!(!listing.contains("absent"), "{listing}");
    let retained_entries =
        ["pager=less", "editor=vi", "sshcommand=user", "short=status", "signingkey=harmless"];
    for entry in retained_entries {
        assert!(listing.contains(entry), "{entry} in {listing}");
    }

    fixture.undo_run(report.run);
    assert_eq!(fixture.read_file(".git/config"), config_before_undo);
}

#[test]
fn undo_reverts_every_config_file_in_a_shared_git_directory() {
    let Some((fixture, git_directory)) = create_linked_worktree() else { return };
    let config_files = ["config", "modules/library/config", "worktrees/project/config.worktree"]
        .map(|path| git_directory.join(path));
    let summary = fixture.record_run(|| {
        fixture.write_file(git_directory.join("modules/library/HEAD"), "");
        fixture.write_file(git_directory.join("refs/heads/config"), "[core]\npager = a branch");
        fixture.write_file("config", "[core]\npager = a file of the project");
        for file in &config_files {
            fixture.run_git(&format!("config --file {} credential.helper absent", file.display()));
        }
    });
    assert!(summary.git_settings.iter().map(|setting| &setting.file).eq(&config_files));

    fixture.undo_run(None);
    for file in &config_files {
        assert!(!fixture.read_file(file).contains("absent"), "{file:?}");
    }
}

#[test]
fn undo_reverts_the_hooks_of_nested_repositories() {
    let Some(fixture) = create_repository() else { return };
    for repository in ["linked", "nested"] {
        fixture.run_git(&format!("init -q {repository}"));
        fixture.write_file(format!("{repository}/.git/hooks/pre-push"), "original");
    }
    let summary = fixture.record_run(|| {
        fixture.run_git("init -q new");
        fixture.run_git("init -q plain");
        fixture.write_file("plain/.git/refs/heads/hooks/update", "a branch");
        fixture.write_file("plain/.git/modules/hooks/HEAD", "a submodule");
        for hook in ["pre-commit", "pre-push", "update"] {
            fixture.write_file(format!("nested/.git/hooks/{hook}"), "from the run");
        }
        fixture.write_file("nested/.git/description", "not a hook");
        fixture.write_file("new/.git/hooks/post-checkout", "from the run");
        fixture.remove_path("linked/.git/hooks");
        create_symlink("../scripts", &fixture.get_path("linked/.git/hooks"));
    });
    let mut expected_settings = vec![
        "linked/.git hooks ../scripts",
        "nested/.git/hooks hook pre-commit",
        "nested/.git/hooks hook pre-push",
        "nested/.git/hooks hook update",
        "new/.git/hooks hook post-checkout",
    ];
    assert_eq!(format_settings(&summary.git_settings), expected_settings);
    let changes = fixture.store.get_changes(1).unwrap();
    assert_eq!(format_settings(&changes.git_settings), expected_settings);

    fixture.write_file("nested/.git/hooks/update", "edited after the run");
    expected_settings.retain(|setting| !setting.ends_with("update"));
    let plan = fixture.store.plan_undo(None, false).unwrap();
    assert_eq!(format_settings(&plan.git_settings), expected_settings);
    let report = fixture.store.execute_plan(plan).unwrap();
    for (path, expected_contents) in [
        ("linked/.git/hooks/pre-push", "original"),
        ("nested/.git/hooks/pre-push", "original"),
        ("nested/.git/hooks/update", "edited after the run"),
        ("nested/.git/description", "not a hook"),
        ("plain/.git/modules/hooks/HEAD", "a submodule"),
    ] {
        assert_eq!(fixture.read_file(path), expected_contents);
    }
    for path in ["nested/.git/hooks/pre-commit", "new/.git/hooks/post-checkout"] {
        assert!(!fixture.has_path(path), "{path}");
    }
    assert!(fixture.has_path("new/.git/HEAD"));

    fixture.undo_run(report.run);
    assert_eq!(fixture.read_file("nested/.git/hooks/pre-push"), "from the run");
}

//! Checkpoints, `runs` and `undo`.

use serde_json::Value;

use crate::support::{TestEnvironment, Tmux, assert_contains, should_skip_without_programs};

#[track_caller]
fn list_runs(environment: &TestEnvironment) -> Vec<Value> {
    serde_json::from_str(&environment.run_expecting_success("belljar runs --json")).unwrap()
}

#[test]
fn undo_restores_deleted_files_reversibly() {
    let environment = TestEnvironment::new();
    environment.run_expecting_success(
        "git init -q
        echo .env > .gitignore
        git add .
        git commit -qm one
        echo made-up > .env
        chmod 600 .env
        ln -s .env link
        mkdir -m 750 empty",
    );
    let project_before_run = environment.list_project();
    environment.run_in_box("", "rm -rf .git .env link empty 2> /dev/null || true").assert_success();
    let project_after_run = environment.list_project();

    assert_contains(&environment.run_expecting_success("belljar undo --yes"), "belljar undo 2");
    assert_eq!(environment.list_project(), project_before_run);
    environment.run_expecting_success("belljar undo 2 --yes");
    assert_eq!(environment.list_project(), project_after_run);
}

#[test]
fn only_runs_that_changed_project_are_listed() {
    let environment = TestEnvironment::new();
    assert_contains(&environment.run_expecting_success("belljar runs"), "No run");
    environment.run_expecting_success(
        "belljar touch ~/boxed
        belljar --readonly touch kept
        belljar --no-checkpoint touch unlisted
        belljar sh -c 'touch a b; exit 3' || true
        belljar rm a",
    );
    let runs = list_runs(&environment);
    assert_eq!(runs.len(), 2);
    assert_eq!(runs[0]["added"], 2);
    assert_eq!(runs[0]["status"], 3);
    assert_contains(&environment.run_expecting_success("belljar runs"), "1 deleted  rm a");
}

#[test]
fn undo_reverts_one_run_without_touching_later_host_edits() {
    let environment = TestEnvironment::new();
    environment.run_expecting_success(
        "echo good | tee damaged other both
        belljar sh -c 'echo bad | tee damaged both'
        belljar touch second
        echo mine | tee other both",
    );
    environment.run_expecting_success("belljar undo --yes; test ! -e second");
    let report = environment.run_expecting_success("belljar undo --yes");
    assert_contains(&report, "left     both  (edited since)");
    let contents = environment.run_expecting_success("cat damaged other both | xargs");
    assert_eq!(contents, "good mine mine");

    environment.run_shell("belljar undo --yes").assert_rejected("no run to undo");
    environment.run_shell("belljar undo 99 --yes").assert_rejected("not found");
}

#[test]
fn undo_requires_confirmation_on_terminal_or_yes_flag() {
    if should_skip_without_programs(&["tmux"]) {
        return;
    }
    let environment = TestEnvironment::new();
    environment.run_expecting_success("belljar touch f");
    let output = environment.run_shell("echo y | belljar undo").assert_rejected("--yes");
    assert_contains(&output.stdout, "deleted  f");

    let tmux = Tmux::start(&environment);
    for (response, exit_code, is_file_kept) in [("", 1, true), ("y", 0, false)] {
        tmux.send_line("clear; belljar undo; echo status $?");
        tmux.wait_for_prompt("Go ahead? [y/N] ");
        tmux.send_line(response);
        tmux.wait_for_text(&format!("status {exit_code}"));
        assert_eq!(environment.project.join("f").exists(), is_file_kept);
    }
}

#[test]
fn undo_keeps_commits_without_git_flag() {
    let environment = TestEnvironment::new();
    environment.run_expecting_success("git init -q; git commit -q --allow-empty -m one");
    for (flags, expected_subjects) in [("--git", "one"), ("", "boxed\none")] {
        environment.run_expecting_success(&format!(
            "belljar sh -c 'date +%N > f; git add f; git commit -qm boxed'
            belljar undo {flags} --yes"
        ));
        assert_eq!(environment.run_expecting_success("git log --format=%s"), expected_subjects);
        assert_eq!(environment.run_expecting_success("ls"), "");
    }
}

#[test]
fn undo_restores_common_git_directory_of_worktree() {
    let environment = TestEnvironment::new();
    environment.run_expecting_success(
        "git init -q
        git commit -q --allow-empty -m one
        git worktree add -q ../tree",
    );
    environment.run_in_box("-C ../tree", "rm -rf ~/app/.git 2> /dev/null || true").assert_success();
    environment.run_shell("git log").assert_failure("not a git repository");

    environment.run_expecting_success("belljar -C ../tree undo --yes");
    assert_eq!(environment.run_expecting_success("git -C ../tree log --format=%s"), "one");
}

#[test]
fn large_files_are_skipped_except_in_git_directory() {
    let environment = TestEnvironment::new();
    environment
        .run_expecting_success("git init -q; truncate -s 101M old .git/objects/pack/big.pack");
    let script = "truncate -s 101M new
        touch small
        rm -rf .git 2> /dev/null || true";
    let output = environment.run_in_box("", script);
    assert_contains(&output.stderr, "old (101.0 MiB)");
    assert_contains(&output.stderr, "new (101.0 MiB)");

    environment.run_expecting_success("belljar undo --yes; test -s .git/objects/pack/big.pack");
    assert_eq!(environment.run_expecting_success("ls | xargs"), "new old");
}

#[test]
fn undo_reverts_modes_that_deny_owner_access() {
    let environment = TestEnvironment::new();
    environment.run_expecting_success("git init -q; mkdir -p a/b; echo x | tee f a/f a/b/f");
    let original_project = environment.list_project();
    for script in ["rm a/f; chmod 0 f a/b a", "find . -depth -exec chmod 644 {} +", "chmod 0 ."] {
        environment.run_expecting_success(&format!(
            "belljar sh -c '{script}' || true
            belljar undo --git --yes"
        ));
        assert_eq!(environment.list_project(), original_project, "after `{script}`");
    }
}

#[test]
fn new_cache_tag_does_not_exclude_directory_from_undo() {
    let environment = TestEnvironment::new();
    environment.run_expecting_success("mkdir src; touch src/a src/b");
    let script = "rm src/a
        echo Signature: 8a477f597d28d172789f06886806bc55 > src/CACHEDIR.TAG";
    environment.run_in_box("", script).assert_success();

    environment.run_expecting_success("belljar undo --yes");
    assert_eq!(environment.run_expecting_success("ls src | xargs"), "a b");
}

#[test]
fn killed_run_is_recorded_by_next_command() {
    let environment = TestEnvironment::new();
    let mut session = environment.start_session("");
    session.run("touch from-killed-run");
    session.belljar.kill().unwrap();
    session.belljar.wait().unwrap();

    environment.run_expecting_success("belljar --no-checkpoint touch later");
    assert_eq!(list_runs(&environment)[0]["status"], Value::Null);
    environment.run_expecting_success("belljar undo --yes");
    assert_eq!(environment.run_expecting_success("ls"), "later");
}

#[test]
fn executable_git_setting_is_reported_then_reverted() {
    let environment = TestEnvironment::new();
    environment.run_expecting_success("git init -q");
    let script = "git config core.fsmonitor ./planted
        git config pull.rebase true";
    let output = environment.run_in_box("", script);
    assert_contains(&output.stderr, "core.fsmonitor = ./planted");
    assert!(!output.stderr.contains("pull.rebase"), "{output:?}");
    assert_contains(&environment.run_expecting_success("belljar changes"), "core.fsmonitor");

    environment.run_expecting_success("belljar undo --yes");
    environment.run_shell("git config core.fsmonitor").assert_status(1);
    assert_eq!(environment.run_expecting_success("git config pull.rebase"), "true");
}

#[test]
fn hook_in_nested_repository_is_reported_then_reverted() {
    let environment = TestEnvironment::new();
    environment.run_expecting_success("git init -q; git init -q lib");
    let script = "git init -q new
        echo planted > lib/.git/hooks/pre-commit";
    let output = environment.run_in_box("", script);
    assert_contains(&output.stderr, "hook = pre-commit in lib/.git/hooks");
    assert!(!output.stderr.contains("new/"), "{output:?}");
    assert_contains(&environment.run_expecting_success("belljar changes"), "hook = pre-commit");

    environment.run_expecting_success("belljar undo --yes; test ! -e lib/.git/hooks/pre-commit");
}

#[test]
fn failed_checkpoint_stops_the_run() {
    let environment = TestEnvironment::new();
    environment.run_expecting_success(
        "belljar true
        cd ~/.local/state/belljar
        rm -r snapshots
        touch snapshots",
    );
    environment.run_shell("belljar touch ran").assert_rejected("--no-checkpoint");
    environment.run_expecting_success("test ! -e ran; belljar --no-checkpoint touch ran");
}

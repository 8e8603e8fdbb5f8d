//! `belljar snap`.

use crate::support::{TestEnvironment, Tmux, assert_contains, should_skip_without_programs};

#[test]
fn snapshot_lifecycle_preserves_project() {
    let environment = TestEnvironment::new();
    environment.run_expecting_success(
        r"mkdir empty
        echo one > f
        chmod 751 f
        ln -s f link
        touch $'odd\n\xff'",
    );
    let original_project = environment.list_project();
    let report = environment.run_expecting_success("belljar /SNAP Create first");
    assert_contains(&report, "Created snapshot first: 2 files");
    assert_contains(&environment.run_expecting_success("belljar snap list"), "first");
    let json_text = environment.run_expecting_success("belljar snap list --json");
    assert_contains(&json_text, r#""name": "first""#);

    environment.run_expecting_success("rm -r ./*; echo two > f; touch new");
    let edited_project = environment.list_project();
    let diff = environment.run_expecting_success("belljar snap diff first");
    assert_contains(&diff, "deleted  empty/");
    assert_contains(&diff, r"deleted  odd\n\xff");
    assert_contains(&diff, "added    new");
    assert_contains(&diff, "-one\n+two");
    assert_contains(&diff, "from 751 to 644");

    let report = environment.run_expecting_success("belljar snap restore first");
    assert_eq!(environment.list_project(), original_project);
    let undo_command = report.rsplit(": ").next().unwrap();
    environment.run_expecting_success(&format!("{undo_command} --yes"));
    assert_eq!(environment.list_project(), edited_project);

    environment.run_expecting_success(
        "belljar snap restore first link
        test -L link
        test -e new
        belljar snap delete first",
    );
    assert_eq!(environment.run_expecting_success("belljar snap list --json"), "[]");
}

#[test]
fn invalid_snapshot_names_are_rejected() {
    let environment = TestEnvironment::new();
    environment.run_expecting_success("belljar snap create taken");
    environment.run_shell("belljar snap create ../x").assert_rejected("not a valid snapshot name");
    environment.run_shell("belljar snap create taken").assert_rejected("already exists");
    for action in ["restore", "diff", "delete"] {
        let output = environment.run_shell(&format!("belljar snap {action} missing"));
        output.assert_rejected("not found");
    }
    environment.run_shell("belljar -C ~/missing snap create a").assert_rejected("does not exist");
}

#[test]
fn snapshots_outlive_box_and_project() {
    let environment = TestEnvironment::new();
    environment.run_expecting_success(
        "echo one > f
        belljar true
        belljar snap create first
        belljar reset
        cd ~
        mv app moved
        belljar boxes prune
        belljar -C ~/app snap restore first --to copy",
    );
    assert_eq!(environment.run_expecting_success("cat ~/copy/f"), "one");
    assert!(!environment.project.exists());

    environment.run_expecting_success("belljar snap -C ~/app restore first");
    assert_eq!(environment.run_expecting_success("cat ~/app/f"), "one");
}

#[test]
fn restore_keeps_commits_and_excluded_directories() {
    let environment = TestEnvironment::new();
    environment.run_expecting_success(
        "git init -q
        git commit -q --allow-empty -m one
        belljar snap create first
        touch f
        git add f
        git commit -qm two
        mkdir node_modules
        touch node_modules/m",
    );
    assert_contains(&environment.run_expecting_success("belljar snap restore first"), "--git");
    assert_eq!(environment.run_expecting_success("git log --format=%s"), "two\none");
    assert_eq!(environment.run_expecting_success("ls; ls node_modules"), "node_modules\nm");

    environment.run_expecting_success("belljar snap restore first --git");
    assert_eq!(environment.run_expecting_success("git log --format=%s"), "one");
}

#[test]
fn restore_does_not_follow_symlink_created_in_box() {
    let environment = TestEnvironment::new();
    environment.write_file("d/f", "saved\n");
    environment.write_file("../outside/f", "safe\n");
    environment.run_expecting_success("belljar snap create first");
    environment.run_in_box("", "rm -r d; ln -s ~/outside d").assert_success();

    environment.run_expecting_success("belljar snap restore first");
    assert_eq!(environment.run_expecting_success("cat d/f ~/outside/f"), "saved\nsafe");
}

#[test]
fn slow_snapshot_shows_progress_until_interrupted() {
    if should_skip_without_programs(&["tmux"]) {
        return;
    }
    let environment = TestEnvironment::new();
    environment.run_expecting_success("truncate -s 500G sparse");
    let tmux = Tmux::start(&environment);
    tmux.send_line("belljar snap create slow");
    tmux.wait_for_text("belljar: saving");
    tmux.send_key("C-c");
    assert_eq!(environment.run_expecting_success("rm sparse; belljar snap list --json"), "[]");
}

#[test]
fn corrupt_store_is_reported_before_project_is_modified() {
    let environment = TestEnvironment::new();
    environment.run_expecting_success(
        "head -c 100000 /dev/urandom > f
        belljar snap create first
        echo edited > f
        touch new
        pack=$(find ~/.local/state/belljar/snapshots -type f -size +90k ! -name reserve)
        chmod u+w $pack
        dd if=/dev/zero of=$pack bs=1000 seek=20 count=1 conv=notrunc",
    );
    environment.run_shell("belljar snap restore first").assert_rejected("corrupt");
    assert_eq!(environment.run_expecting_success("cat f; ls | xargs"), "edited\nf new");
}

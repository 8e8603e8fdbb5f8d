//! `changes`, `apply` and `reset PATH`.

use serde_json::{Value, json};

use crate::support::{
    TestEnvironment, Tmux, assert_contains, should_skip_without_programs, wait_until,
};

/// Returns the lines of `belljar changes` that describe the overlay, with whitespace collapsed.
#[track_caller]
fn list_overlay_changes(environment: &TestEnvironment) -> Vec<String> {
    let listing = environment.run_expecting_success("belljar changes");
    let lines = listing.lines().skip_while(|line| !line.starts_with("Kept in the box")).skip(1);
    lines.map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
}

#[test]
fn changes_lists_project_and_overlay_changes() {
    let environment = TestEnvironment::new();
    environment.run_expecting_success(
        "git init -q
        mkdir -p ~/remade/sub ~/gone
        echo old | tee f ~/edited ~/opened ~/remade/{a,b,sub/c} ~/gone/f",
    );
    let script = r"echo new | tee f ~/edited $'\e[2J'
        git add f
        : >> ~/opened
        mkfifo ~/fifo
        rm -r ~/gone ~/remade
        mkdir -p ~/remade/sub ~/.cache/tool
        echo old > ~/remade/a
        cd ~/.cache/tool
        touch $(seq 500)";
    environment.run_in_box("", script).assert_success();

    let expected_changes = [
        "added ~/.cache/ (files: 500 added)",
        "changed ~/edited",
        "deleted ~/gone/",
        "deleted ~/remade/b",
        "deleted ~/remade/sub/c",
    ];
    assert_eq!(list_overlay_changes(&environment), expected_changes);

    let diff = environment.run_expecting_success("belljar changes 1 --diff");
    assert_contains(&diff, r"added    \u{1b}[2J");
    assert_contains(&diff, "changed  .git/  (files: 2 added)");
    assert_contains(&diff, "+++ b/f\n@@ -1 +1 @@\n-old\n+new");
    assert_contains(&diff, "+++ b/~/edited");

    let json_text = environment.run_expecting_success("belljar changes --json");
    let changes: Value = serde_json::from_str(&json_text).unwrap();
    assert_eq!(changes["run"]["id"], 1);
    assert_eq!(changes["box"].as_array().unwrap().len(), 506);
    let expected_change = json!({
        "path": "f",
        "change": "changed",
        "folder": false,
        "git": false,
        "hides_newer": false,
    });
    assert!(changes["project"].as_array().unwrap().contains(&expected_change));

    environment.run_shell("belljar changes 9").assert_rejected("not found");
}

#[test]
fn apply_moves_only_selected_changes_reversibly() {
    let environment = TestEnvironment::new();
    environment.write_file("../.rc", "old\n");
    let original_home = environment.list_home_directory();
    let script = "echo new > ~/.rc
        mkdir -m 700 ~/tool
        install -m 755 /dev/null ~/tool/run
        ln -s run ~/tool/link
        touch ~/other";
    environment.run_in_box("", script).assert_success();

    environment.run_shell("belljar apply ~/.rc ~/missing").assert_rejected("holds no change");
    assert_eq!(environment.list_home_directory(), original_home);

    let report = environment.run_expecting_success("belljar apply ~/.rc ../tool/run");
    assert_contains(&report, "belljar undo 1");
    assert_eq!(environment.run_expecting_success("cat ~/.rc"), "new");
    assert_eq!(environment.run_expecting_success("stat -c %a ~/tool ~/tool/run"), "700\n755");
    assert_eq!(environment.run_expecting_success("ls ~; ls ~/tool"), "app\ntool\nrun");
    assert_eq!(list_overlay_changes(&environment), ["added ~/other", "added ~/tool/link"]);

    environment.run_expecting_success("belljar undo --yes");
    assert_eq!(environment.list_home_directory(), original_home);
}

#[test]
fn applied_path_shows_later_host_edits() {
    let environment = TestEnvironment::new();
    environment.write_file("../d/hidden", "");
    let script = "rm -r ~/d
        mkdir ~/d
        echo box > ~/d/f
        chmod 555 ~/d";
    environment.run_in_box("", script).assert_success();
    environment.run_expecting_success("belljar apply ~/d/f; echo host > ~/d/f");

    let output = environment.run_in_box("", "cat ~/d/*; ls ~/d; stat -c %a ~/d");
    assert_eq!(output.assert_success(), "host\nf\n555");
}

#[test]
fn apply_handles_entries_with_mode_zero() {
    let environment = TestEnvironment::new();
    environment.run_in_box("", "mkdir ~/d; echo x > ~/d/f; chmod 0 ~/d/f ~/d").assert_success();
    assert_eq!(list_overlay_changes(&environment), ["added ~/d/f"]);

    environment.run_expecting_success("belljar apply --all");
    assert_eq!(environment.run_expecting_success("stat -c %a ~/d"), "0");
    assert_eq!(environment.run_expecting_success("chmod -R u+rX ~/d; cat ~/d/f"), "x");
}

#[test]
fn apply_deletes_only_with_deletions_flag() {
    let environment = TestEnvironment::new();
    environment.write_file("../Documents/thesis", "x\n");
    environment.write_file("../replaced/f", "x\n");
    let original_home = environment.list_home_directory();
    let script = "rm -r ~/Documents ~/replaced; touch ~/replaced ~/new";
    environment.run_in_box("", script).assert_success();

    assert_contains(&environment.run_expecting_success("belljar apply --all"), "--deletions");
    environment.run_expecting_success(
        "test -e ~/Documents/thesis
        test -e ~/replaced/f
        rm ~/new
        belljar apply --all --deletions
        test ! -e ~/Documents
        test -f ~/replaced",
    );
    assert!(list_overlay_changes(&environment).is_empty());

    environment.run_expecting_success("belljar undo --yes");
    assert_eq!(environment.list_home_directory(), original_home);
}

#[test]
fn apply_handles_project_writes_of_readonly_run() {
    let environment = TestEnvironment::new();
    environment.run_expecting_success("echo old | tee f gone");
    let script = "echo new > f; rm gone; mkdir d; touch d/a";
    environment.run_in_box("--readonly", script).assert_success();
    assert_eq!(list_overlay_changes(&environment), ["added d/a", "changed f", "deleted gone"]);

    environment.run_expecting_success("belljar apply f d");
    assert_eq!(environment.run_expecting_success("cat f"), "new");
    let files = environment.run_expecting_success("find . -type f | sort | xargs");
    assert_eq!(files, "./d/a ./f ./gone");
}

#[test]
fn host_edit_between_two_saves_of_one_run_is_a_conflict() {
    let environment = TestEnvironment::new();
    environment.run_expecting_success("echo old | tee ~/contested ~/uncontested");
    let mut session = environment.start_session("");
    session.run("sed -i s/old/box/ ~/contested ~/uncontested");
    wait_until("the keeper has recorded the baseline", || {
        let script = "grep -qa /contested ~/.local/state/belljar/boxes/*/origins";
        environment.run_shell(script).status == 0
    });
    environment.run_expecting_success("echo host > ~/contested");
    environment.wait_for_new_timestamp();
    session.run("sed -i s/box/again/ ~/contested ~/uncontested");
    drop(session);

    environment.run_shell("belljar apply --all").assert_rejected("the host has changed");
    assert_eq!(environment.run_expecting_success("cat ~/contested ~/uncontested"), "host\nagain");
}

#[test]
fn host_change_after_run_is_a_conflict() {
    let environment = TestEnvironment::new();
    environment.run_expecting_success(
        "mkdir ~/directory
        echo old | tee ~/{edited,resaved,removed,uncontested,directory/a}",
    );
    let script = "echo box | tee -a ~/{edited,resaved,removed,uncontested,created}
        rm -r ~/directory";
    environment.run_in_box("", script).assert_success();
    // A run cannot start until the keeper has recorded the baselines of the previous run.
    environment.run_expecting_success("belljar true");

    environment.wait_for_new_timestamp();
    environment.run_expecting_success(
        "echo host | tee ~/{edited,resaved,created,directory/b}
        rm ~/removed",
    );
    environment.wait_for_new_timestamp();
    environment.run_in_box("", "sed -i s/box/again/ ~/resaved").assert_success();

    let changes = list_overlay_changes(&environment);
    let conflict_count = changes.iter().filter(|line| line.contains("hides a newer")).count();
    assert_eq!(conflict_count, 5, "{changes:?}");

    environment
        .run_shell("belljar apply --all --deletions")
        .assert_rejected("the host has changed");
    let contents = environment
        .run_expecting_success("cat ~/{edited,resaved,created,directory/b,uncontested} | xargs");
    assert_eq!(contents, "host host host host old box");
    assert!(!environment.home.join("removed").exists());
}

#[test]
fn apply_does_not_follow_symlinks() {
    let environment = TestEnvironment::new();
    environment.run_expecting_success(
        "mkdir ~/victim ~/swapped
        echo safe > ~/victim/f
        ln -s victim ~/link",
    );
    let script = "rm ~/link
        mkdir ~/link
        echo box | tee ~/link/f ~/swapped/f";
    environment.run_in_box("", script).assert_success();
    environment.run_expecting_success("rmdir ~/swapped; ln -s victim ~/swapped");

    environment.run_shell("belljar apply --all").assert_status(125);
    assert_eq!(environment.run_expecting_success("cat ~/victim/f ~/link/f"), "safe\nbox");
}

#[test]
fn reset_discards_only_selected_paths() {
    let environment = TestEnvironment::new();
    environment.run_expecting_success(
        "mkdir -p ~/d/sub
        echo host | tee ~/a ~/b ~/d/{one,two,sub/three}",
    );
    let script = "echo box | tee ~/a ~/b
        rm -r ~/d
        mkdir -p ~/new/deep
        chmod 555 ~/new";
    environment.run_in_box("", script).assert_success();

    environment.run_shell("belljar reset ~/a ~/untouched").assert_rejected("holds no change");
    environment.run_expecting_success("belljar reset ~/a ~/d/sub/three ~/new");
    let output = environment.run_in_box("", "cd ~; cat a b; find d -type f; test ! -e new");
    assert_eq!(output.assert_success(), "host\nbox\nd/sub/three");
}

#[test]
fn commands_on_whole_overlay_list_changes_before_confirmation() {
    if should_skip_without_programs(&["tmux"]) {
        return;
    }
    let environment = TestEnvironment::new();
    let tmux = Tmux::start(&environment);
    for command in ["reset", "apply --all"] {
        environment.run_in_box("", "touch ~/pending").assert_success();
        for (response, exit_code, remaining_count) in [("n", 1, 1), ("yes", 0, 0)] {
            tmux.send_line(&format!("clear; belljar {command}; echo status $?"));
            tmux.wait_for_screen("[y/N]", |screen| screen.trim_end().ends_with("[y/N]"));
            assert_contains(&tmux.capture_screen(), "added    ~/pending");
            tmux.send_line(response);
            tmux.wait_for_text(&format!("status {exit_code}"));
            assert_eq!(list_overlay_changes(&environment).len(), remaining_count);
        }
        assert_eq!(environment.home.join("pending").exists(), command != "reset");
    }
}

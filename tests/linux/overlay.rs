//! Which writes reach the host, and which are redirected to the overlay.

use std::path::Path;

use crate::support::{TestEnvironment, assert_contains, is_root, wait_until};

/// Returns a file name that no other test uses.
fn get_unique_name(environment: &TestEnvironment) -> &str {
    environment.root.file_name().unwrap().to_str().unwrap()
}

#[test]
fn only_project_writes_reach_host() {
    let environment = TestEnvironment::new();
    let name = get_unique_name(&environment);
    environment.run_expecting_success("mkdir ~/other ~/app-old");
    let outside_paths =
        format!("../f ../other/f ../app-old/f $SCRATCH/f /tmp/{name}.f /var/tmp/{name}.f");
    let write_files = format!("for file in f {outside_paths}; do echo x > $file; done");
    environment.run_in_box("", &write_files).assert_success();

    let count_files = format!("cat {outside_paths} 2> /dev/null | wc -l || true");
    assert_eq!(environment.run_expecting_success("cat f"), "x");
    assert_eq!(environment.run_expecting_success(&count_files), "0");
    assert_eq!(environment.run_in_box("", &count_files).assert_success(), "6");
    assert_eq!(environment.run_in_box("-C ../other", &count_files).assert_success(), "0");

    environment.run_expecting_success("belljar reset");
    assert_eq!(environment.run_in_box("", &count_files).assert_success(), "0");
    assert_eq!(environment.run_in_box("", "cat f").assert_success(), "x");
}

#[test]
fn deleting_home_directory_deletes_only_project_files() {
    let environment = TestEnvironment::new();
    for path in ["../Documents/a/f", "../.ssh/id", "../.profile", "f"] {
        environment.write_file(path, "x\n");
    }
    let original_home = environment.list_home_directory();
    let script = "rm -rf $SCRATCH/home 2> /dev/null || true
        test ! -e ~/Documents";
    environment.run_in_box("", script).assert_success();

    assert_eq!(environment.list_home_directory(), original_home);
    environment.run_expecting_success(
        "test ! -e f
        belljar undo --yes
        test -e f",
    );
}

#[test]
fn file_saved_by_rename_persists_in_box() {
    let environment = TestEnvironment::new();
    environment.write_file("../.claude.json", "host\n");
    let script = "mkdir ~/.c.lock
        echo box > ~/.tmp
        mv ~/.tmp ~/.claude.json
        rmdir ~/.c.lock";
    environment.run_in_box("", script).assert_success();
    assert_eq!(environment.run_in_box("", "cat ~/.claude.json").assert_success(), "box");
    assert_eq!(environment.run_expecting_success("cat ~/.claude.json"), "host");
}

#[test]
fn overlay_persists_after_keeper_exits() {
    let environment = TestEnvironment::new();
    environment.run_expecting_success("mkdir ~/d; touch ~/d/old ~/gone");
    environment.run_in_box("", "rm -r ~/d ~/gone; mkdir ~/d; touch ~/d/new").assert_success();
    wait_until("the keeper has exited", || environment.list_processes().is_empty());
    assert_eq!(environment.run_in_box("", "cd ~; echo * d/*").assert_success(), "app d d/new");
}

const CHANGE_HOST_FILES: &str = "echo new > ~/temporary
    mv ~/temporary ~/replaced
    echo made > ~/created";

#[test]
fn new_run_sees_host_changes() {
    let environment = TestEnvironment::new();
    environment.write_file("../replaced", "old\n");
    let mut session = environment.start_session("");
    assert_eq!(session.run("cat ~/replaced; test -e ~/created || echo missing"), "old\nmissing");

    environment.run_expecting_success(CHANGE_HOST_FILES);
    let output = environment.run_in_box("", "cat ~/replaced ~/created");
    assert_eq!(output.assert_success(), "new\nmade");
}

#[test]
fn active_run_sees_host_changes() {
    let environment = TestEnvironment::new();
    environment.write_file("../replaced", "old\n");
    let mut session = environment.start_session("");
    assert_eq!(session.run("cat ~/replaced ~/created 2> /dev/null"), "old");

    environment.run_expecting_success(CHANGE_HOST_FILES);
    wait_until("the run sees both files", || {
        session.run("cat ~/replaced ~/created") == "new\nmade"
    });
}

#[test]
fn entries_move_between_overlay_and_project() {
    let environment = TestEnvironment::new();
    environment.write_file("../lower/sub/f", "x\n");
    let script = "mv ~/lower ~/renamed
        mv ~/renamed/sub .
        cp -a sub ~/back
        mv sub/f ~/f";
    environment.run_in_box("", script).assert_success();

    assert_eq!(environment.run_in_box("", "cat ~/f ~/back/f").assert_success(), "x\nx");
    environment.run_expecting_success(
        "test -d sub
        test -f ~/lower/sub/f
        test ! -e ~/renamed",
    );
}

#[test]
fn readonly_redirects_project_writes_to_separate_overlay() {
    let environment = TestEnvironment::new();
    environment.write_file("f", "host\n");
    environment.run_in_box("--readonly", "echo box > f; touch new").assert_success();
    assert_eq!(environment.run_expecting_success("cat f; ls"), "host\nf");
    assert_eq!(environment.run_in_box("/READONLY", "cat f; ls").assert_success(), "box\nf\nnew");
    assert_eq!(environment.run_in_box("", "cat f; ls").assert_success(), "host\nf");
}

#[test]
fn allow_limits_host_writes_to_listed_paths() {
    let environment = TestEnvironment::new();
    environment.run_expecting_success("mkdir src src-old; touch notes");
    let script = "echo x | tee src/a src-old/a notes top";
    environment.run_in_box("--allow src /allow:notes", script).assert_success();

    assert_eq!(environment.run_expecting_success("grep -rl x . | sort"), "./notes\n./src/a");
    assert_eq!(environment.run_in_box("--allow src", "cat top src-old/a").assert_success(), "x\nx");
}

#[test]
fn writes_to_shared_paths_reach_host() {
    let environment = TestEnvironment::new();
    environment.run_expecting_success("mkdir ~/data ~/data2; touch ~/log");
    let script = "echo x | tee ~/data/f ~/data2/f ~/log";
    environment.run_in_box("--share ~/data --share ../log", script).assert_success();
    let written_files = environment.run_expecting_success("cd ~; grep -rlx x data data2 log");
    assert_eq!(written_files, "data/f\nlog");
}

#[test]
fn shared_file_is_remounted_after_host_replaces_it() {
    let environment = TestEnvironment::new();
    environment.write_file("../f", "old\n");
    let mut session = environment.start_session("--share ~/f");
    environment.run_expecting_success("echo new > ~/temporary; mv ~/temporary ~/f");

    wait_until("the run sees the new file", || session.run("cat ~/f") == "new");
    session.run("echo more >> ~/f");
    assert_eq!(environment.run_expecting_success("cat ~/f"), "new\nmore");
}

#[test]
fn links_from_project_cannot_modify_outside_file() {
    let environment = TestEnvironment::new();
    environment.run_expecting_success("echo host > ~/f; ln -s ~/f link");
    assert_eq!(environment.run_in_box("", "echo box > link; cat ~/f").assert_success(), "box");
    environment.run_in_box("", "ln ~/f hard").assert_failure("Invalid cross-device link");
    assert_eq!(environment.run_expecting_success("cat ~/f"), "host");
}

#[test]
fn existing_hard_link_in_project_modifies_outside_file() {
    let environment = TestEnvironment::new();
    environment.run_expecting_success("echo host > ~/f; ln ~/f hard");
    environment.run_in_box("", "echo box > hard").assert_success();
    assert_eq!(environment.run_expecting_success("cat ~/f"), "box");
}

/// Root's writes are redirected, and those of an ordinary user fail.
#[test]
fn writes_to_system_directories_never_reach_host() {
    let environment = TestEnvironment::new();
    let name = get_unique_name(&environment);
    let paths = format!("/etc/{name} /usr/{name} /{name}");
    let output = environment.run_in_box("", &format!("echo x | tee {paths}"));
    if is_root() {
        output.assert_success();
        environment.run_in_box("", &format!("chown 12:34 /etc/{name}")).assert_success();
        let output = environment.run_in_box("", &format!("cat {paths}; stat -c %u:%g /etc/{name}"));
        assert_eq!(output.assert_success(), "x\nx\nx\n12:34");
    } else {
        output.assert_failure("/etc/");
    }
    for path in paths.split(' ') {
        assert!(!Path::new(path).exists(), "{path} exists on the host");
    }
}

#[test]
fn project_that_contains_home_requires_readonly() {
    let environment = TestEnvironment::new();
    for project in ["~", "$SCRATCH", "/"] {
        environment.run_shell(&format!("cd {project}; belljar true")).assert_rejected("--readonly");
        let changes = environment.run_expecting_success(&format!(
            "cd {project}
            belljar --readonly touch ~/f
            test ! -e ~/f
            belljar changes"
        ));
        assert_contains(&changes, "added");
    }
}

#[test]
fn overlay_is_mounted_with_fsync_enabled() {
    let environment = TestEnvironment::new();
    let list_overlays = "grep ' overlay belljar ' /proc/self/mountinfo";
    let mounts = environment.run_in_box("", list_overlays).assert_success();
    assert_contains(&mounts, "upperdir=");
    assert!(!mounts.contains("volatile"), "{mounts}");
    environment.run_in_box("", "dd if=/dev/zero of=~/f count=1 conv=fsync").assert_success();
}

#[test]
fn reset_removes_unreadable_or_deeply_nested_directories() {
    let environment = TestEnvironment::new();
    let script = r#"cd ~
        mkdir unreadable
        touch unreadable/f
        chmod 0 unreadable
        perl -e 'for (1..3000) { mkdir "d" or die $!; chdir "d" or die $! }'"#;
    environment.run_in_box("", script).assert_success();

    environment.run_expecting_success("belljar /reset");
    assert_eq!(environment.run_expecting_success("find ~/.local -name d -o -name unreadable"), "");
    assert_eq!(environment.run_in_box("", "ls ~").assert_success(), "app");
}

//! Concurrent runs in one box, and recovery after a process of belljar is killed.

use std::time::Duration;

use crate::support::{TestEnvironment, assert_contains, send_signal, wait_until};

#[test]
fn concurrent_runs_share_overlay_under_separate_rules() {
    let environment = TestEnvironment::new();
    environment.write_file(".env", "made-up\n");
    let mut strict_session = environment.start_session("--deny .env --readonly");
    let mut default_session = environment.start_session("");
    assert_contains(&strict_session.run("cat .env"), "Permission denied");
    assert_eq!(default_session.run("cat .env; cat ~/note 2> /dev/null"), "made-up");

    strict_session.run("echo one > ~/note");
    assert_eq!(default_session.run("echo two >> ~/note; cat ~/note"), "one\ntwo");
    assert_eq!(strict_session.run("cat ~/note"), "one\ntwo");

    drop(strict_session);
    assert_eq!(default_session.run("touch real; cat ~/note"), "one\ntwo");
    assert!(environment.project.join("real").exists());
}

#[test]
fn readonly_run_that_deletes_project_does_not_affect_other_runs() {
    let environment = TestEnvironment::new();
    environment.write_file("old", "");
    environment.write_file("../.aws/credentials", "made-up\n");
    let mut other_session = environment.start_session("");
    let script = "cd /
        rm -rf $SCRATCH/home 2> /dev/null || true
        test ! -e ~/app/old";
    environment.run_in_box("--readonly", script).assert_success();

    assert_eq!(other_session.run("touch ~/app/new; ls ~/.aws"), "");
    assert_eq!(environment.run_expecting_success("ls | xargs"), "new old");
}

#[test]
fn share_is_remounted_after_another_run_deletes_it() {
    let environment = TestEnvironment::new();
    environment.write_file("../data/f", "");
    let mut session = environment.start_session("--share ~/data");
    environment.run_in_box("", "rm -r ~/data").assert_success();

    wait_until("the share is mounted again", || session.run("ls ~/data") == "f");
    session.run("touch ~/data/new");
    assert!(environment.home.join("data/new").exists());
}

#[test]
fn many_runs_start_concurrently_in_new_box() {
    let environment = TestEnvironment::new();
    environment.write_script(
        environment.root.join("bin/append-to-log"),
        r#"if test $(($1 % 3)) = 0; then flags=--readonly; fi
        belljar $flags sh -c "echo $1 >> ~/log""#,
    );
    environment.run_expecting_success("seq 48 | xargs -P 48 -n 1 append-to-log");
    assert_eq!(environment.run_in_box("", "sort -u ~/log | wc -l").assert_success(), "48");
}

#[test]
fn overlay_cannot_be_modified_from_host_during_run() {
    let environment = TestEnvironment::new();
    let mut session = environment.start_session("");
    session.run("touch ~/f");
    for command in ["reset", "reset ~/f", "apply --all"] {
        environment.run_shell(&format!("belljar {command}")).assert_rejected("is running");
    }
    assert_contains(&environment.run_expecting_success("belljar boxes"), "running");
    assert_eq!(session.run("ls ~ | xargs"), "app f");

    drop(session);
    environment.run_expecting_success("belljar reset; belljar test ! -e ~/f");
}

#[test]
fn no_process_outlives_the_command() {
    let environment = TestEnvironment::new();
    let script = "setsid sleep 600 &
        (trap '' TERM HUP; sleep 600) &";
    environment.run_in_box("", script).assert_success();
    assert_eq!(environment.find_process("sleep"), None);
}

#[test]
fn killing_init_terminates_the_run() {
    let environment = TestEnvironment::new();
    let mut session = environment.start_session("");
    session.run("touch ~/kept; sleep 600 &");
    send_signal(environment.find_process("belljar-init").unwrap(), "KILL");

    assert_eq!(session.belljar.wait().unwrap().code(), Some(137));
    assert_eq!(environment.find_process("sleep"), None);
    environment.run_in_box("", "test -e ~/kept").assert_success();
}

#[test]
fn runs_share_one_mount_after_keeper_is_killed() {
    let environment = TestEnvironment::new();
    let mut session = environment.start_session("");
    for iteration in 0..3 {
        let keeper_pid = environment.find_process("belljar-keeper").unwrap();
        send_signal(keeper_pid, "KILL");

        // The failed lookup is cached. A write through a second mount would not invalidate it.
        let path = format!("~/f{iteration}");
        assert_contains(&session.run(&format!("cat {path}")), "No such file");
        environment.run_in_box("--readonly", &format!("echo second > {path}")).assert_success();
        assert_eq!(session.run(&format!("cat {path}")), "second");
        wait_until("a new keeper is running", || {
            environment.find_process("belljar-keeper").is_some_and(|pid| pid != keeper_pid)
        });
    }
}

#[test]
fn box_works_after_all_its_processes_are_killed() {
    let environment = TestEnvironment::new();
    let mut session = environment.start_session("");
    session.run("touch ~/kept; sleep 600 &");
    let supervisor_pid = session.belljar.id();
    let keeper_pid = environment.find_process("belljar-keeper").unwrap();
    let init_pid = environment.find_process("belljar-init").unwrap();
    environment.run_expecting_success(&format!(
        "kill -KILL {supervisor_pid} {keeper_pid} {init_pid} || true"
    ));

    environment.run_in_box("", "test -e ~/kept").assert_success();
    wait_until("all processes have exited", || environment.list_processes().is_empty());
    let host_mounts = environment.run_expecting_success("cat /proc/self/mountinfo");
    assert!(!host_mounts.contains(environment.root.to_str().unwrap()));
}

#[test]
fn kill_during_startup_does_not_affect_later_runs() {
    const DELAY_STEP: Duration = Duration::from_micros(400);
    let environment = TestEnvironment::new();
    for iteration in 0..40 {
        let mut child = environment.command("belljar").args(["sleep", "600"]).spawn().unwrap();
        std::thread::sleep(DELAY_STEP * iteration);
        child.kill().unwrap();
        child.wait().unwrap();

        let script =
            if iteration % 2 == 0 { "belljar true" } else { "belljar true; belljar reset" };
        environment.run_expecting_success(script);
    }
    environment.wait_for_runs_to_exit();
}

//! `--timeout`. scripts/test-limits tests `--memory` and `--pids` in a virtual machine.

use crate::support::TestEnvironment;

#[test]
fn timeout_lets_every_process_clean_up() {
    let environment = TestEnvironment::new();
    let script = r#"setsid bash -c 'trap "touch child; exit" TERM; sleep 100 & wait' &
        trap 'wait; touch parent; exit 0' TERM
        sleep 100 &
        wait"#;
    let output = environment.run_in_box("--timeout 6s", script);
    output.assert_status(124).assert_failure("was ended at the limit of 6s");
    assert_eq!(environment.run_expecting_success("ls | xargs"), "child parent");

    environment.run_expecting_success("belljar undo --yes");
    assert_eq!(environment.run_expecting_success("ls"), "");
    environment.run_in_box("--timeout 1h", "exit 3").assert_status(3);
}

#[test]
fn timeout_kills_processes_that_ignore_sigterm() {
    let environment = TestEnvironment::new();
    let script = "trap '' TERM; sleep 1000 & sleep 1000";
    environment.run_in_box("--timeout 0.5", script).assert_status(124);
    assert_eq!(environment.find_process("sleep"), None);
}

#[test]
fn unenforceable_limit_stops_the_run() {
    let environment = TestEnvironment::new();
    let hide_cgroups = "mount -t tmpfs none /sys/fs/cgroup";
    for (controller, limit) in [("memory", "1G"), ("pids", "100")] {
        let script = format!("belljar --{controller} {limit} touch ran");
        environment.run_with_mounts(hide_cgroups, &script).assert_rejected(&format!(
            "cannot enforce --{controller}: cgroup v2 does not control {controller}"
        ));
    }
    let control = "test ! -e ran
        belljar --timeout 1h touch ran
        test -e ran";
    environment.run_with_mounts(hide_cgroups, control).assert_success();
}

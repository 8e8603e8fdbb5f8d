//! `BELLJAR_LOG`: where the supervisor, the init, the proxy and the mount server write their logs.

use std::path::PathBuf;
use std::process::Stdio;
use std::{fs, io};

use serde_json::json;

use crate::support::{TestEnvironment, assert_contains, wait_until};

/// Returns the path of `keeper.log` in the environment's only box.
fn get_mount_server_log_path(environment: &TestEnvironment) -> PathBuf {
    let box_directory = environment.run_expecting_success("echo ~/.local/state/belljar/boxes/*");
    PathBuf::from(box_directory).join("keeper.log")
}

#[test]
fn nothing_is_logged_by_default() {
    let environment = TestEnvironment::new();
    let output = environment.run_shell("belljar --net-allow site.test true");
    assert_eq!(output.stderr, "");
    output.assert_success();
    assert!(!get_mount_server_log_path(&environment).exists());
}

#[test]
fn processes_of_a_run_log_to_standard_error() {
    let environment = TestEnvironment::new();
    let output = environment.run_shell("BELLJAR_LOG=debug belljar --net-allow site.test echo done");
    for message in
        ["started the init", "started the command", "the proxy is ready", "the proxy has finished"]
    {
        assert_contains(&output.stderr, message);
    }
    assert!(!output.stderr.contains("granted a lease"), "{output:#?}");
    assert_eq!(output.assert_success(), "done");
}

#[test]
fn mount_server_appends_to_its_log_file() {
    let environment = TestEnvironment::new();
    // `reset` makes the first server exit.
    environment.run_expecting_success(
        "export BELLJAR_LOG=debug; belljar true; belljar reset; belljar true; belljar reset",
    );
    let log_path = get_mount_server_log_path(&environment);
    let read_log = || fs::read_to_string(&log_path).unwrap();
    wait_until("both servers have exited", || read_log().matches("exiting: ").count() >= 2);
    assert!(read_log().matches("mounted the box").count() >= 2, "{}", read_log());
    assert_eq!(read_log().matches("granted a lease").count(), 2, "{}", read_log());
}

#[test]
fn mount_server_does_not_hold_the_callers_standard_error() {
    let environment = TestEnvironment::new();
    // If the server held the pipe, `cat` would return only after the server's idle timeout.
    environment.run_expecting_success("BELLJAR_LOG=debug belljar true 2>&1 | cat");
    let log = fs::read_to_string(get_mount_server_log_path(&environment)).unwrap();
    assert_contains(&log, "mounted the box");
    assert!(!log.contains("idle timeout"), "{log}");
}

#[test]
fn command_inherits_no_log_descriptor() {
    let environment = TestEnvironment::new();
    let list_fds = "belljar ls /proc/self/fd";
    let expected = environment.run_expecting_success(list_fds);
    assert_eq!(
        environment.run_expecting_success(&format!("BELLJAR_LOG=trace {list_fds}")),
        expected
    );
}

#[test]
fn logs_contain_no_variable_value() {
    let environment = TestEnvironment::new();
    let output = environment.run_shell(
        "BELLJAR_LOG=trace GH_TOKEN=withheld-value belljar --env PASSED=passed-value printenv PASSED",
    );
    let server_log = fs::read_to_string(get_mount_server_log_path(&environment)).unwrap();
    for log in [&output.stderr, &server_log] {
        assert!(!log.is_empty());
        assert!(!log.contains("withheld-value") && !log.contains("passed-value"), "{log}");
    }
    assert_eq!(output.assert_success(), "passed-value");
}

#[test]
fn full_log_pipe_does_not_delay_the_timeout() {
    let environment = TestEnvironment::new();
    let mut supervisor = environment
        .command("belljar")
        .env("BELLJAR_LOG", "debug")
        .args(["--timeout", "1", "sh", "-c", "trap '' TERM; exec cat /dev/zero >&2"])
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    wait_until("the command is running", || environment.find_process("cat").is_some());
    wait_until("the command has been killed", || environment.find_process("cat").is_none());

    io::copy(&mut supervisor.stderr.take().unwrap(), &mut io::sink()).unwrap();
    assert_eq!(supervisor.wait().unwrap().code(), Some(124));
}

#[test]
fn mcp_messages_are_not_logged() {
    let environment = TestEnvironment::new();
    let messages = [
        json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {
            "protocolVersion": "2025-06-18",
            "capabilities": {},
            "clientInfo": {"name": "test", "version": "1"},
        }}),
        json!({"jsonrpc": "2.0", "method": "notifications/initialized"}),
        json!({"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": {
            "name": "run",
            "arguments": {"command": "echo made-up-secret"},
        }}),
    ];
    environment.write_file("../requests", messages.map(|message| format!("{message}\n")).concat());
    environment.run_expecting_success(
        "touch ~/responses
        { cat ~/requests; timeout 60 sh -c 'until grep -q secret ~/responses; do sleep 0.05; done'; } |
            BELLJAR_LOG=trace belljar mcp > ~/responses 2> ~/log",
    );
    assert_contains(&environment.run_expecting_success("cat ~/responses"), "made-up-secret");
    let log = environment.run_expecting_success("cat ~/log");
    assert_contains(&log, "opened the project");
    assert!(!log.contains("made-up-secret"), "{log}");
}

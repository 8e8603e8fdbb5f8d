//! Running commands through the Rust library.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;
use std::time::Duration;

use belljar::{Command, ErrorKind, Limit, Network, Policy};

use crate::support::{TestEnvironment, assert_contains, wait_until};

fn build_shell_command(environment: &TestEnvironment, script: &str) -> Command {
    Command::new("bash")
        .args(["-c", script])
        .project(&environment.project)
        .env_clear()
        .env("HOME", &environment.home)
        .env("PATH", "/usr/bin:/bin")
}

#[test]
fn threads_run_commands_concurrently_under_separate_policies() {
    let environment = &TestEnvironment::new();
    let run_with_denied_file = |index: i32| {
        let policy = Policy { deny: vec![format!("{index}.txt").into()], ..Policy::default() };
        let script = format!(
            r"cat *.txt | tr -d '\n'
            touch {index}.real ~/boxed
            exit {index}"
        );
        let output = build_shell_command(environment, &script).policy(policy).output().unwrap();
        assert_eq!(output.stdout, "01234567".replace(&index.to_string(), "").as_bytes());
        assert_eq!(output.outcome.status, index);
    };
    for index in 0..8 {
        environment.write_file(format!("{index}.txt"), format!("{index}\n"));
    }
    std::thread::scope(|scope| {
        for index in 0..8 {
            scope.spawn(move || run_with_denied_file(index));
        }
    });
    assert!(!environment.home.join("boxed").exists());
    assert_eq!(environment.run_expecting_success("ls *.real | wc -l"), "8");
}

#[test]
fn only_failures_of_belljar_are_errors() {
    let environment = TestEnvironment::new();
    assert_eq!(build_shell_command(&environment, "exit 125").status().unwrap().status, 125);

    let policy = Policy { allow: vec!["..".into()], ..Policy::default() };
    let error = build_shell_command(&environment, "true").policy(policy).output().unwrap_err();
    assert_contains(&error.message, "outside the project");
    assert!(error.hint.is_some(), "{error}");

    let command = build_shell_command(&environment, "true").env("PATH", "/nowhere");
    let error = command.output().unwrap_err();
    assert_eq!(error.kind, ErrorKind::CommandNotFound);
    assert_eq!(error.exit_code(), 127);
}

#[test]
fn outcome_reports_blocked_connections_and_reached_limits() {
    let environment = TestEnvironment::new();
    environment.write_file(".belljar.toml", "timeout = 2\n");
    let policy = Policy { network: Network::Only(vec!["a.test".into()]), ..Policy::default() };
    let script = "env | grep -o '^BELLJAR_[A-Z]*'
        : < /dev/tcp/203.0.113.5/81
        sleep 100";

    let output = build_shell_command(&environment, script).policy(policy).output().unwrap();
    assert_eq!(output.outcome.status, 124);
    assert_eq!(output.stdout, b"BELLJAR_BOX\n");
    assert_eq!(output.outcome.reached_limits, [Limit::Time(Duration::from_secs(2))]);
    assert_eq!(output.outcome.refused[0].suggested_allow_rule(), "203.0.113.5:81");
}

#[test]
fn child_with_piped_streams_is_terminated_on_drop() {
    let environment = TestEnvironment::new();
    let mut child = build_shell_command(&environment, "sleep 1000 & cat; wait")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();

    writeln!(child.stdin.as_ref().unwrap(), "hello").unwrap();
    let mut response = String::new();
    BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut response).unwrap();
    assert_eq!(response, "hello\n");
    assert_eq!(child.try_wait(), Ok(None));

    wait_until("sleep has started", || environment.find_process("sleep").is_some());
    drop(child);
    wait_until("sleep has exited", || environment.find_process("sleep").is_none());
}
